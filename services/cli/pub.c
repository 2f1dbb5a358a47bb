#include <math.h>

#include "common/io/table.h"
#include "common/runtime/times.h"
#include "common/sdk/member/file.h"
#include "services/cli/bus_sender.h"
#include "services/cli/commands.h"
#include "services/cli/connection.h"

#define MIN_RATE 0.00001 /* about one a day */

typedef struct {
    connection_options connection;
    char *topic, *message, *file, *csv, *bus;
    gboolean lines, whole_input, empty, retain;
    double rate;

    ferrule_client *client;
    bus_sender *sender;
    uint64_t sent;
    int64_t began_us;
} publisher;

static bool send_one(publisher *job, bytes payload, ferrule_error *error)
{
    int64_t early_us = job->rate > 0
                           ? job->began_us + (int64_t)((double)job->sent * 1e6 / job->rate) -
                                 g_get_monotonic_time()
                           : 0;
    if (early_us > 0)
        g_usleep((gulong)early_us);
    int qos = job->connection.qos;
    bool sent = job->sender
                    ? bus_sender_publish(job->sender, job->topic, payload, qos, job->retain, error)
                    : ferrule_publish(job->client, job->topic, payload.data, payload.size,
                                      qos | (job->retain ? FERRULE_RETAIN : 0), error);
    job->sent += sent;
    return sent;
}

static bool send_lines(publisher *job, ferrule_error *error)
{
    g_autofree uint8_t *text = g_malloc(FERRULE_MAX_PAYLOAD);
    size_t size = 0;
    for (int next; (next = getchar_unlocked()) != EOF;) {
        if (next != '\n' && size == FERRULE_MAX_PAYLOAD)
            return error_set(error, FERRULE_INVALID,
                             "line %" G_GUINT64_FORMAT " is over the limit of %d bytes",
                             job->sent + 1, FERRULE_MAX_PAYLOAD);
        if (next != '\n')
            text[size++] = (uint8_t)next;
        else if (send_one(job, (bytes){text, size}, error))
            size = 0;
        else
            return false;
    }
    return ferror(stdin) ? file_fail(error, "read", "the input")
                         : size == 0 || send_one(job, (bytes){text, size}, error);
}

/* The row's time and readings. Fifteen digits are enough for most numbers to come back the same. */
static char *encode_row(const table *input, ferrule_error *error)
{
    g_autoptr(json_t) row = json_object();
    int64_t time_ms = 0;
    int digits = 15;
    if (table_has_time(input) && !table_time(input, &time_ms, error))
        return NULL;
    if (table_has_time(input))
        json_object_set_new(row, "time", json_string(times_format(time_ms).text));
    for (size_t column = 0; column < table_width(input); column++) {
        double value;
        char brief[G_ASCII_DTOSTR_BUF_SIZE];
        if (!table_is_numeric(input, column))
            continue;
        if (!table_reading(input, column, &value, error))
            return NULL;
        if (isfinite(value) &&
            g_ascii_strtod(g_ascii_formatd(brief, sizeof brief, "%.15g", value), NULL) != value)
            digits = 17;
        json_object_set_new(row, table_name(input, column),
                            isfinite(value) ? json_real(value) : json_null());
    }
    return json_dumps(row, JSON_COMPACT | (size_t)JSON_REAL_PRECISION(digits));
}

static void say_what_is_left_out(const table *input)
{
    g_autoptr(GString) sent = g_string_new(table_has_time(input) ? "time" : "");
    size_t count = table_has_time(input);
    for (size_t column = 0; column < table_width(input); column++)
        if (table_is_numeric(input, column))
            g_string_append_printf(sent, "%s%s", count++ ? ", " : "", table_name(input, column));
    g_autofree char *names = command_printable(sent->str);
    if (count < table_width(input))
        fprintf(stderr, "only times and readings are sent, which here are: %s\n", names);
}

static bool send_rows(publisher *job, table *input, ferrule_error *error)
{
    say_what_is_left_out(input);
    table_step step;
    while ((step = table_next(input, error)) == TABLE_ROW) {
        g_autofree char *text = encode_row(input, error);
        if (!text || !send_one(job, bytes_of_text(text), error))
            return false;
    }
    return step == TABLE_END;
}

static bool check(const publisher *job, ferrule_error *error)
{
    if (!job->topic)
        return error_set(error, FERRULE_INVALID, "name the topic, with -t TOPIC");
    if (!!job->message + !!job->file + !!job->csv + job->lines + job->whole_input + job->empty != 1)
        return error_set(error, FERRULE_INVALID,
                         "say what to send, with one of -m, -l, -f, -s, -n and --csv");
    if (!(job->rate == 0 || job->rate >= MIN_RATE))
        return error_set(error, FERRULE_INVALID, "--rate is %g or more", MIN_RATE);
    return connection_check(&job->connection, error);
}

static bool send_all(publisher *job, table *input, const secret_bytes *content,
                     ferrule_error *error)
{
    job->began_us = g_get_monotonic_time();
    if (input)
        return send_rows(job, input, error);
    if (job->lines)
        return send_lines(job, error);
    return send_one(
        job, content ? bytes_of_array(content) : bytes_of_text(job->message ? job->message : ""),
        error);
}

static bool publish(command_line *line, void *context, ferrule_error *error)
{
    publisher *job = context;
    const char *path = job->whole_input ? "/dev/stdin" : job->file;
    g_autoptr(table) input = NULL;
    g_autoptr(secret_bytes) content = NULL;
    if (!check(job, error) || (job->csv && !(input = table_open(job->csv, error))) ||
        (path && !(content = file_read(path, FERRULE_MAX_PAYLOAD, error))))
        return false;
    if (job->bus)
        job->sender = bus_sender_new(line->directory, job->connection.identity, job->bus, error);
    else
        job->client = connection_open(&job->connection, (ferrule_handlers){0}, error);
    bool sent = (job->sender || job->client) && send_all(job, input, content, error) &&
                (!job->client || ferrule_flush(job->client, error));
    ferrule_close(job->client);
    bus_sender_free(job->sender);
    if (sent && line->json)
        command_print_json(json_pack("{sI}", "published", (json_int_t)job->sent));
    return sent;
}

int pub_command(int argc, char **argv)
{
    publisher job = {0};
    const GOptionEntry own[] = {
        {"topic", 't', 0, G_OPTION_ARG_STRING, &job.topic, "The topic", "TOPIC"},
        {"message", 'm', 0, G_OPTION_ARG_FILENAME, &job.message, "Send this text", "TEXT"},
        {"stdin-line", 'l', 0, G_OPTION_ARG_NONE, &job.lines, "Send each line of the input", NULL},
        {"file", 'f', 0, G_OPTION_ARG_FILENAME, &job.file, "Send a file", "FILE"},
        {"stdin-file", 's', 0, G_OPTION_ARG_NONE, &job.whole_input, "Send the whole input", NULL},
        {"null-message", 'n', 0, G_OPTION_ARG_NONE, &job.empty, "Send an empty payload", NULL},
        {"csv", 0, 0, G_OPTION_ARG_FILENAME, &job.csv,
         "Send each row of a table of readings, as a JSON object", "FILE"},
        {"rate", 0, 0, G_OPTION_ARG_DOUBLE, &job.rate, "At most this many a second", "N"},
        {"retain", 'r', 0, G_OPTION_ARG_NONE, &job.retain, "Have the broker retain it", NULL},
        {"sign-each", 0, 0, G_OPTION_ARG_NONE, &job.connection.sign_each,
         "Never share a signature between messages: slower, with shorter frames", NULL},
        {"bus", 0, 0, G_OPTION_ARG_STRING, &job.bus,
         "Send through NATS and the bridge, to the broker of this name", "NAME"},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree GOptionEntry *options = connection_add_options(&job.connection, own);
    const command_syntax syntax = {
        "ferrule pub", NULL,
        "Seals and publishes messages. It ends once the broker has acknowledged them all.",
        "ferrule pub --as sensor-7.identity -t line1/oven -m 21.5", options};
    return command_run(&syntax, argc, argv, publish, &job);
}
