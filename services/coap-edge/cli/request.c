#include "services/coap-edge/cli/session.h"

typedef struct {
    session base;
    ferrule_coap_method method;
    int window;
    uint64_t published;
} requester;

static bool send_one(requester *job, bytes payload, ferrule_error *error)
{
    session *base = &job->base;
    if (!base->target.origin) {
        job->published++;
        return ferrule_coap_publish(base->coap, base->target.path, payload.data, payload.size,
                                    job->method == FERRULE_PUT, error);
    }
    ferrule_coap_request request = session_request(base, job->method);
    request.payload = payload.data;
    request.size = payload.size;
    return ferrule_coap_send(base->coap, base->target.origin, &request, session_print_response,
                             base, error);
}

/* Stops at a line that the server refuses, since the later ones may depend on it. */
static bool send_lines(requester *job, ferrule_error *error)
{
    bytes line;
    session_step step;
    while ((step = session_next_line(&job->base, &line, error)) == SESSION_LINE) {
        if (!send_one(job, line, error))
            return false;
        if (job->base.code >= 400)
            return true;
    }
    return step == SESSION_END;
}

static bool check(const requester *job, ferrule_error *error)
{
    const session *base = &job->base;
    if (job->method == FERRULE_DELETE && !base->target.origin)
        return error_set(error, FERRULE_INVALID,
                         "a topic cannot be deleted; give a server's URL, as coap://HOST/PATH");
    if (job->window < 1 || job->window > CALLER_MAX_WINDOW)
        return error_set(error, FERRULE_INVALID, "--window is from 1 to %d", CALLER_MAX_WINDOW);
    bool needs_payload =
        job->method == FERRULE_PUT || (job->method == FERRULE_POST && !base->target.origin);
    return !needs_payload || base->message || base->file || base->lines ||
           error_set(error, FERRULE_INVALID, "say what to send, with one of -m, -f and -l");
}

static bool request(command_line *line, void *context, ferrule_error *error)
{
    requester *job = context;
    session *base = &job->base;
    bool reads_topic = job->method == FERRULE_GET && !base->target.origin;
    const ferrule_coap_options options = {.handlers.on_message =
                                              reads_topic ? session_print_message : NULL,
                                          .window = (uint32_t)job->window};
    if (!check(job, error) || !session_open(base, options, error))
        return false;
    if (reads_topic)
        return ferrule_coap_read(base->coap, base->target.path, error);
    if (!(base->lines ? send_lines(job, error) : send_one(job, session_payload(base), error)) ||
        !ferrule_coap_flush(base->coap, error))
        return false;
    if (line->json && !base->target.origin)
        command_print_json(json_pack("{sI}", "published", (json_int_t)job->published));
    return true;
}

static int run(ferrule_coap_method method, command_syntax syntax, int argc, char **argv)
{
    requester job = {.method = method, .window = 1};
    bool sends = method == FERRULE_PUT || method == FERRULE_POST;
    const GOptionEntry own[] = {
        {"window", 0, 0, G_OPTION_ARG_INT, &job.window,
         "With a topic and -l: have up to 32 on their way at once, which may reorder them", "N"},
        G_OPTION_ENTRY_NULL,
    };
    syntax.options = sends ? own : NULL;
    return session_run(
        &(session_command){syntax, SESSION_REQUESTS | (sends ? SESSION_SENDS : 0), request}, argc,
        argv, &job.base);
}

#define FINDINGS "\nExits with 1 if the server answers 4.xx or 5.xx."

int get_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule coap get", "URL|TOPIC",
        "Prints a server's resource, or the latest message on a topic at coap-edge." FINDINGS,
        "ferrule coap get coap://10.0.0.7/line1/valve --as scada.identity", NULL};
    return run(FERRULE_GET, syntax, argc, argv);
}

int put_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule coap put", "URL|TOPIC",
        "Sets a server's resource, or publishes a retained message through coap-edge." FINDINGS,
        "ferrule coap put coap://10.0.0.7/line1/valve -m open --as scada.identity", NULL};
    return run(FERRULE_PUT, syntax, argc, argv);
}

int post_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule coap post", "URL|TOPIC",
        "Posts to a server's resource, or publishes a message through coap-edge." FINDINGS,
        "ferrule coap post line1/oven -m 21.5 --as sensor-7.identity", NULL};
    return run(FERRULE_POST, syntax, argc, argv);
}

int delete_command(int argc, char **argv)
{
    const command_syntax syntax = {
        "ferrule coap delete", "URL", "Deletes a server's resource." FINDINGS,
        "ferrule coap delete coap://10.0.0.7/line1/recipe --as scada.identity", NULL};
    return run(FERRULE_DELETE, syntax, argc, argv);
}
