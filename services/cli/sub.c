#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/runtime/printer.h"
#include "common/runtime/times.h"
#include "services/cli/commands.h"
#include "services/cli/connection.h"

typedef struct {
    connection_options connection;
    char **filters;
    int count;
    double seconds;
    gboolean no_retained;
    printer out;

    _Atomic int printed;
    _Atomic bool denied;
    ferrule_error denial;
} subscriber;

static bool has_enough(const subscriber *job)
{
    return job->count > 0 && job->printed >= job->count;
}

/* The main thread waits for this signal, which every thread blocks. */
static void finish(void)
{
    kill(getpid(), SIGTERM);
}

static void await_end(const sigset_t *signals, double seconds)
{
    int64_t deadline_ms =
        clock_steady_ms() + (int64_t)(MIN(seconds > 0 ? seconds : 1e9, 1e9) * 1000);
    for (int64_t left_ms; (left_ms = deadline_ms - clock_steady_ms()) > 0;)
        if (sigtimedwait(signals, NULL,
                         &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000}) > 0)
            return;
}

static void on_message(void *context, const ferrule_message *message)
{
    subscriber *job = context;
    if ((job->no_retained && message->retained) || has_enough(job))
        return;
    printer_message(&job->out, message);
    job->printed++;
    if (has_enough(job))
        finish();
}

static void on_refusal(void *context, const char *topic, ferrule_reason reason)
{
    printer_refusal(&((subscriber *)context)->out, topic, reason);
}

static void on_trouble(void *context, const ferrule_error *trouble)
{
    subscriber *job = context;
    if (trouble->status != FERRULE_DENIED) {
        command_fail(trouble);
    } else if (!job->denied) {
        job->denial = *trouble;
        job->denied = true;
        finish();
    }
}

static bool subscribe(command_line *line, void *context, ferrule_error *error)
{
    subscriber *job = context;
    if (!job->filters)
        return error_set(error, FERRULE_INVALID, "name the topics, with -t FILTER");
    if (job->count < 0 || !(job->seconds >= 0))
        return error_set(error, FERRULE_INVALID, "-C and -W take a number above 0");
    job->connection.max_messages = job->count > 0 && !job->no_retained ? (uint64_t)job->count : 0;
    printer_start(&job->out, line);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    ferrule_client *client = connection_open(
        &job->connection, (ferrule_handlers){on_message, on_refusal, on_trouble, job}, error);
    bool subscribed = client != NULL;
    for (char **filter = job->filters; subscribed && *filter; filter++)
        subscribed = ferrule_subscribe(client, *filter, job->connection.qos, error);
    if (subscribed) {
        fputs("subscribed\n", stderr);
        await_end(&signals, job->seconds);
    }
    ferrule_statistics statistics =
        client ? ferrule_get_statistics(client) : (ferrule_statistics){0};
    ferrule_close(client);
    printer_summary(&statistics);
    if (statistics.held_bytes && !has_enough(job))
        fputs("some frames were still waiting for keyd\n", stderr);
    if (job->denied)
        *error = job->denial;
    line->findings = job->count > 0 && !has_enough(job);
    return (subscribed || has_enough(job)) && !job->denied;
}

int sub_command(int argc, char **argv)
{
    subscriber job = {0};
    const GOptionEntry own[] = {
        {"topic", 't', 0, G_OPTION_ARG_STRING_ARRAY, &job.filters,
         "A topic filter, which may span groups; may be repeated", "FILTER"},
        {"count", 'C', 0, G_OPTION_ARG_INT, &job.count,
         "End after this many messages; exit with 1 if fewer came", "COUNT"},
        {"wait", 'W', 0, G_OPTION_ARG_DOUBLE, &job.seconds, "End after this long", "SECONDS"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &job.out.verbose,
         "Print the topic before each payload", NULL},
        {"no-retained", 'R', 0, G_OPTION_ARG_NONE, &job.no_retained, "Leave out retained messages",
         NULL},
        {"no-newline", 'N', 0, G_OPTION_ARG_NONE, &job.out.no_newline,
         "Print no newline after each payload", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree GOptionEntry *options = connection_add_options(&job.connection, own);
    const command_syntax syntax = {"ferrule sub", NULL,
                                   "Prints each message that opens, one a line. Frames that do not "
                                   "are named on stderr, with the reason.",
                                   "ferrule sub --as scada.identity -t 'line1/#' -v", options};
    return command_run(&syntax, argc, argv, subscribe, &job);
}
