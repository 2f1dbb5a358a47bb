/* An actuator: a CoAP server for line1/valve, which also publishes each movement.
 *
 *     cc valve.c -lferrule -o valve
 *     ./valve valve.identity coap://127.0.0.1:5683
 *     ferrule coap put coap://127.0.0.1:5683/line1/valve -m open --as scada.identity */
#include <ferrule/coap.h>
#include <stdio.h>
#include <string.h>

#define PATH "line1/valve"

typedef struct {
    ferrule_coap *coap;
    const char *position;
} valve;

static int move(valve *device, const ferrule_coap_request *request)
{
    /* The group decides who may ask at all. Finer rules are the server's own. */
    if (strcmp(request->sender, "scada") != 0)
        return 403;
    if (strcmp(request->payload, "open") != 0 && strcmp(request->payload, "shut") != 0)
        return 400;
    device->position = strcmp(request->payload, "open") == 0 ? "open" : "shut";
    ferrule_coap_notify(device->coap, PATH);

    ferrule_error error;
    if (!ferrule_coap_publish(device->coap, PATH "/moved", device->position,
                              strlen(device->position), false, &error))
        fprintf(stderr, "%s\n", error.message);
    return 204;
}

static void on_request(void *context, const ferrule_coap_request *request,
                       ferrule_coap_response *response)
{
    valve *device = context;
    if (strcmp(request->path, PATH) != 0)
        return;
    if (request->method == FERRULE_GET)
        *response = (ferrule_coap_response){
            .code = 205, .payload = device->position, .size = strlen(device->position)};
    else
        response->code = request->method == FERRULE_PUT ? move(device, request) : 405;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: valve IDENTITY_FILE URL\n", stderr);
        return 2;
    }
    valve device = {.position = "shut"};
    const ferrule_coap_options options = {.handlers.context = &device,
                                          .listen = (const char *[]){argv[2], NULL},
                                          .on_request = on_request};
    ferrule_error error;
    device.coap = ferrule_coap_open(argv[1], &options, &error);
    if (device.coap)
        fputs("serving\n", stderr);
    while (device.coap && ferrule_coap_run(device.coap, 1000, &error))
        continue;
    fprintf(stderr, "%s\n", error.message);
    ferrule_coap_close(device.coap);
    return 1;
}
