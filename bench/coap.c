/* The two C servers of the CoAP benchmark, and the load that every server is given:
 *
 *     bench-coap plain URL             also takes observers, and tells them of each PUT
 *     bench-coap sealed IDENTITY URL
 *     bench-coap load SOCKET REQUESTS RESPONSES
 *
 * The two files hold datagrams, each after its length in two bytes. */
#include <ferrule/coap.h>
#include <stdio.h>

#include "common/sdk/coap/locator.h"
#include "common/sdk/member/buffer.h"

enum { BODY_SIZE = 64, WINDOW = 16, MAX_DATAGRAM = 1500, PATIENCE_SECONDS = 20 };

static const uint8_t body[BODY_SIZE] = "21.5";

static int fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    return 1;
}

static void announce(void)
{
    puts("serving");
    fflush(stdout);
}

static void answer_plainly(coap_resource_t *resource G_GNUC_UNUSED,
                           coap_session_t *session G_GNUC_UNUSED,
                           const coap_pdu_t *request G_GNUC_UNUSED,
                           const coap_string_t *query G_GNUC_UNUSED, coap_pdu_t *response)
{
    coap_pdu_set_code(response, COAP_RESPONSE_CODE_CHANGED);
    coap_add_data(response, sizeof body, body);
}

static void show_plainly(coap_resource_t *resource, coap_session_t *session,
                         const coap_pdu_t *request, const coap_string_t *query,
                         coap_pdu_t *response)
{
    answer_plainly(resource, session, request, query, response);
    coap_pdu_set_code(response, COAP_RESPONSE_CODE_CONTENT);
}

static void change_plainly(coap_resource_t *resource, coap_session_t *session,
                           const coap_pdu_t *request, const coap_string_t *query,
                           coap_pdu_t *response)
{
    answer_plainly(resource, session, request, query, response);
    coap_resource_notify_observers(resource, NULL);
}

static int serve_plainly(const char *url)
{
    g_auto(locator) place = {0};
    coap_address_t address;
    ferrule_error error;
    if (!locator_parse(url, &place, &error) || !locator_resolve(&place, &address, &error))
        return fail(error.message);
    coap_startup();
    coap_context_t *context = coap_new_context(NULL);
    if (!coap_new_endpoint(context, &address, COAP_PROTO_UDP))
        return fail("cannot listen");
    coap_resource_t *resource =
        coap_resource_init(coap_make_str_const(place.path), COAP_RESOURCE_FLAGS_NOTIFY_NON_ALWAYS);
    coap_resource_set_get_observable(resource, true);
    coap_register_request_handler(resource, COAP_REQUEST_GET, show_plainly);
    coap_register_request_handler(resource, COAP_REQUEST_PUT, change_plainly);
    coap_register_request_handler(resource, COAP_REQUEST_POST, answer_plainly);
    coap_add_resource(context, resource);
    announce();
    while (coap_io_process(context, COAP_IO_WAIT) >= 0)
        continue;
    return fail("libcoap failed");
}

static void answer(void *context G_GNUC_UNUSED, const ferrule_coap_request *request G_GNUC_UNUSED,
                   ferrule_coap_response *response)
{
    *response = (ferrule_coap_response){.code = 204, .payload = body, .size = sizeof body};
}

static int serve_sealed(const char *identity, const char *url)
{
    const ferrule_coap_options options = {.listen = (const char *[]){url, NULL},
                                          .on_request = answer};
    ferrule_error error;
    ferrule_coap *coap = ferrule_coap_open(identity, &options, &error);
    if (coap)
        announce();
    while (coap && ferrule_coap_run(coap, 1000, &error))
        continue;
    return fail(error.message);
}

static void send_some(int server, bytes_reader *requests, unsigned room, unsigned *awaited)
{
    struct iovec parts[WINDOW];
    struct mmsghdr batch[WINDOW];
    unsigned count = 0;
    for (; count < room && requests->rest.size; count++) {
        bytes request = bytes_read_sized(requests, 2);
        parts[count] = (struct iovec){(void *)request.data, request.size};
        batch[count] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[count], .msg_iovlen = 1}};
    }
    if (count)
        sendmmsg(server, batch, count, 0);
    *awaited += count;
}

/* An empty acknowledgement is not a response. False if none came. */
static bool receive_some(int server, GByteArray *responses, unsigned *awaited)
{
    uint8_t buffers[WINDOW][MAX_DATAGRAM];
    struct iovec parts[WINDOW];
    struct mmsghdr batch[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        parts[i] = (struct iovec){buffers[i], MAX_DATAGRAM};
        batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    int count = recvmmsg(server, batch, WINDOW, MSG_WAITFORONE, NULL);
    for (int i = 0; i < count; i++) {
        if (buffers[i][1] == COAP_EMPTY_CODE)
            continue;
        if ((buffers[i][0] >> 4 & 3) == COAP_MESSAGE_CON) /* a slow server's separate response */
            send(server, (uint8_t[]){0x60, 0, buffers[i][2], buffers[i][3]}, 4, 0);
        bytes_writer writer = buffer_extend(responses, 2 + batch[i].msg_len);
        bytes_write_sized(&writer, (bytes){buffers[i], batch[i].msg_len}, 2);
        buffer_keep(responses, &writer);
        --*awaited;
    }
    return count > 0;
}

static int load(int server, const char *requests_path, const char *responses_path)
{
    g_autofree char *content = NULL;
    size_t size;
    if (!g_file_get_contents(requests_path, &content, &size, NULL))
        return fail("cannot read the requests");
    setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    g_autoptr(GByteArray) responses = g_byte_array_sized_new((guint)(2 * size));
    bytes_reader requests = {.rest = {(const uint8_t *)content, size}};
    int64_t began_us = g_get_monotonic_time();
    for (unsigned awaited = 0; awaited || requests.rest.size;) {
        send_some(server, &requests, WINDOW - awaited, &awaited);
        if (!receive_some(server, responses, &awaited))
            return fail("a request was not answered");
    }
    printf("{\"seconds\": %.6f}\n", (double)(g_get_monotonic_time() - began_us) / 1e6);
    return !g_file_set_contents_full(responses_path, (const char *)responses->data, responses->len,
                                     G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "plain") == 0)
        return serve_plainly(argv[2]);
    if (argc == 4 && strcmp(argv[1], "sealed") == 0)
        return serve_sealed(argv[2], argv[3]);
    if (argc == 5 && strcmp(argv[1], "load") == 0)
        return load((int)g_ascii_strtoll(argv[2], NULL, 10), argv[3], argv[4]);
    return fail("this is run by: bench/run coap");
}
