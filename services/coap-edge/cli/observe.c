#include "services/coap-edge/cli/session.h"

enum { WAIT_MS = 100 };

typedef struct {
    session base;
    int count;
    double seconds;
} observer;

static bool has_enough(const observer *job)
{
    return job->count > 0 && job->base.printed >= (uint64_t)job->count;
}

static void on_response(void *context, const ferrule_coap_response *response)
{
    if (!has_enough(context))
        session_print_response(context, response);
}

static bool begin(observer *job, ferrule_error *error)
{
    session *base = &job->base;
    const locator *target = &base->target;
    const ferrule_coap_options subscriber = {.handlers.on_message = session_print_message,
                                             .max_messages = (uint64_t)MAX(job->count, 0)};
    const ferrule_coap_request request = session_request(base, FERRULE_GET);
    if (!target->origin)
        return session_open(base, subscriber, error) &&
               ferrule_coap_subscribe(base->coap, target->path, error);
    return session_open(base, (ferrule_coap_options){0}, error) &&
           ferrule_coap_observe(base->coap, target->origin, &request, on_response, job, error);
}

static bool observe(command_line *line, void *context, ferrule_error *error)
{
    observer *job = context;
    if (!begin(job, error))
        return false;
    session_catch_signals();
    if (job->base.code < 400)
        fputs("observing\n", stderr);
    int64_t deadline_ms = job->seconds > 0
                              ? clock_steady_ms() + (int64_t)(MIN(job->seconds, 1e9) * 1000)
                              : CLOCK_NEVER;
    bool fine = true;
    while (fine && !has_enough(job) && job->base.code < 400 && !session_is_stopping() &&
           clock_steady_ms() < deadline_ms)
        fine = ferrule_coap_run(job->base.coap, WAIT_MS, error);
    ferrule_statistics statistics = ferrule_coap_statistics(job->base.coap);
    printer_summary(&statistics);
    line->findings = job->count > 0 && !has_enough(job);
    return fine;
}

int observe_command(int argc, char **argv)
{
    observer job = {0};
    const GOptionEntry own[] = {
        {"count", 'C', 0, G_OPTION_ARG_INT, &job.count,
         "End after this many; exit with 1 if fewer came", "COUNT"},
        {"wait", 'W', 0, G_OPTION_ARG_DOUBLE, &job.seconds, "End after this long", "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    const session_command definition = {
        {"ferrule coap observe", "URL|FILTER",
         "Prints a server's resource each time that it changes, or each message that coap-edge "
         "gets on a topic filter.",
         "ferrule coap observe 'line1/#' -v --as scada.identity", own},
        SESSION_REQUESTS,
        observe};
    return session_run(&definition, argc, argv, &job.base);
}
