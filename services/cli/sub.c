#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/runtime/times.h"
#include "services/cli/commands.h"
#include "services/cli/connection.h"

enum { POLL_MS = 20, REFUSALS_PER_SECOND = 20 };

typedef struct {
    connection_options connection;
    char **filters;
    int count;
    double seconds;
    gboolean verbose, no_retained, no_newline;

    bool json, to_terminal;
    _Atomic int printed;
    _Atomic bool denied;
    ferrule_error denial;
    int64_t refusal_second;
    int refusals;
} subscriber;

static void print_json(const ferrule_message *message)
{
    bool is_text = g_utf8_validate_len((const char *)message->payload, message->size, NULL);
    g_autofree char *encoded = is_text ? NULL : g_base64_encode(message->payload, message->size);
    g_autofree char *id = g_strdup_printf("%u-%016" G_GINT64_MODIFIER "x-%u", message->id.sender,
                                          message->id.key, message->id.counter);
    command_print_json(json_pack(
        "{ss ss ss ss ss sI sI sI sb sb sb sb}", "topic", message->topic,
        is_text ? "payload" : "payload_base64", is_text ? (const char *)message->payload : encoded,
        "group", message->group, "sender", message->sender, "id", id, "time_ms",
        (json_int_t)message->time_ms, "generation", (json_int_t)message->generation, "missed",
        (json_int_t)message->missed, "late", message->late, "will", message->will, "retained",
        message->retained, "last_known", message->last_known));
}

static void print_text(const subscriber *job, const ferrule_message *message)
{
    if (message->missed)
        fprintf(stderr, "gap on %s: %u frames from %s did not arrive\n", message->topic,
                message->missed, message->sender);
    if (message->last_known)
        fprintf(stderr, "last known on %s, from %s:\n", message->topic,
                times_format_short(message->time_ms).text);
    if (job->verbose)
        printf("%s ", message->topic);
    g_autofree char *printable =
        job->to_terminal ? command_printable((const char *)message->payload) : NULL;
    fwrite(printable ? printable : (const char *)message->payload, 1,
           printable ? strlen(printable) : message->size, stdout);
    if (!job->no_newline)
        putchar('\n');
}

static bool has_enough(const subscriber *job)
{
    return job->count > 0 && job->printed >= job->count;
}

/* When this returns, the frame counts as seen; so if it cannot be written, it must not return. */
static void on_message(void *context, const ferrule_message *message)
{
    subscriber *job = context;
    if ((job->no_retained && message->retained) || has_enough(job))
        return;
    if (job->json)
        print_json(message);
    else
        print_text(job, message);
    if (fflush(stdout) != 0 || ferror(stdout))
        _exit(errno == EPIPE ? EXIT_FINE : EXIT_USAGE);
    job->printed++;
}

static void on_refusal(void *context, const char *topic, ferrule_reason reason)
{
    subscriber *job = context;
    if (job->refusal_second != clock_steady_ms() / 1000) {
        job->refusal_second = clock_steady_ms() / 1000;
        job->refusals = 0;
    }
    g_autofree char *printable =
        job->refusals++ < REFUSALS_PER_SECOND ? command_printable(topic) : NULL;
    if (printable)
        fprintf(stderr, "refused a frame on %s: %s\n", printable, ferrule_reason_text(reason));
}

static void on_trouble(void *context, const ferrule_error *trouble)
{
    subscriber *job = context;
    if (trouble->status != FERRULE_DENIED) {
        command_fail(trouble);
    } else if (!job->denied) {
        job->denial = *trouble;
        job->denied = true;
    }
}

static void print_summary(const ferrule_statistics *statistics)
{
    for (ferrule_reason reason = 0; reason < FERRULE_REASON_COUNT; reason++)
        if (statistics->refused[reason])
            fprintf(stderr, "refused as %s: %" G_GUINT64_FORMAT "\n", ferrule_reason_name(reason),
                    statistics->refused[reason]);
    if (statistics->missed)
        fprintf(stderr, "missed: %" G_GUINT64_FORMAT "\n", statistics->missed);
}

static bool subscribe(command_line *line, void *context, ferrule_error *error)
{
    subscriber *job = context;
    if (!job->filters)
        return error_set(error, FERRULE_INVALID, "name the topics, with -t FILTER");
    job->connection.max_messages = job->count > 0 && !job->no_retained ? (uint64_t)job->count : 0;
    job->json = line->json;
    job->to_terminal = isatty(STDOUT_FILENO);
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
    if (subscribed)
        fputs("subscribed\n", stderr);
    int64_t deadline_ms = job->seconds > 0
                              ? clock_steady_ms() + (int64_t)(MIN(job->seconds, 1e9) * 1000)
                              : CLOCK_NEVER;
    while (subscribed && !has_enough(job) && !job->denied && clock_steady_ms() < deadline_ms &&
           sigtimedwait(&signals, NULL, &(struct timespec){0, POLL_MS * 1000000L}) < 0)
        continue;
    ferrule_statistics statistics =
        client ? ferrule_get_statistics(client) : (ferrule_statistics){0};
    ferrule_close(client);
    print_summary(&statistics);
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
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &job.verbose, "Print the topic before each payload",
         NULL},
        {"no-retained", 'R', 0, G_OPTION_ARG_NONE, &job.no_retained, "Leave out retained messages",
         NULL},
        {"no-newline", 'N', 0, G_OPTION_ARG_NONE, &job.no_newline,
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
