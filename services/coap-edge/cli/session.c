#include "services/coap-edge/cli/session.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "common/sdk/mqtt/link.h"

enum { POLL_MS = 20, READ_BYTES = 64 * 1024 };

/* Global because a signal is. */
static volatile sig_atomic_t stopping;

static void on_signal(int number G_GNUC_UNUSED)
{
    stopping = 1;
}

void session_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool session_is_stopping(void)
{
    return stopping;
}

static GOptionEntry *all_options(const session_command *definition, session *job)
{
    const GOptionEntry sending[] = {
        {"message", 'm', 0, G_OPTION_ARG_FILENAME, &job->message, "This text", "TEXT"},
        {"file", 'f', 0, G_OPTION_ARG_FILENAME, &job->file, "A file's content; - for the input",
         "FILE"},
        {"stdin-line", 'l', 0, G_OPTION_ARG_NONE, &job->lines, "Each line of the input", NULL},
        {"format", 0, 0, G_OPTION_ARG_INT, &job->format,
         "With a URL: the Content-Format, such as 50 for JSON (default: 0, text)", "NUMBER"},
    };
    const GOptionEntry requesting[] = {
        {"server", 0, 0, G_OPTION_ARG_STRING, &job->server,
         "With a URL: the only member that may act and answer", "NAME"},
    };
    const GOptionEntry shared[] = {
        {"as", 0, 0, G_OPTION_ARG_FILENAME, &job->identity,
         "The member's identity, which also names its coap-edge", "FILE"},
        {"edge", 0, 0, G_OPTION_ARG_STRING, &job->edge,
         "Another coap-edge: coap://HOST:PORT, coaps:// or coap+tcp://", "URL"},
        {"keys", 0, 0, G_OPTION_ARG_STRING, &job->keys,
         "Get keys over coap (the default), or over mqtt from the identity's broker", "WAY"},
        {"username", 'u', 0, G_OPTION_ARG_STRING, &job->username,
         "Another login: the identity of DTLS's pre-shared key", "NAME"},
        {"password-file", 0, 0, G_OPTION_ARG_FILENAME, &job->password_file,
         "That key (or $FERRULE_COAP_PASSWORD)", "FILE"},
        {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &job->timeout_seconds,
         "Give up after this long with no answer (default: 30)", "SECONDS"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &job->out.verbose,
         "Print the topic, or the response's code, before each payload", NULL},
        {"no-newline", 'N', 0, G_OPTION_ARG_NONE, &job->out.no_newline,
         "Print no newline after each payload", NULL},
        {"id", 'i', 0, G_OPTION_ARG_STRING, &job->consumer, "Names its record of frames seen",
         "ID"},
        {"state", 0, 0, G_OPTION_ARG_FILENAME, &job->state_directory,
         "The folder for keys and that record (default: beside the identity)", "FOLDER"},
    };
    GArray *all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (const GOptionEntry *own = definition->syntax.options; own && own->long_name; own++)
        g_array_append_vals(all, own, 1);
    g_array_append_vals(all, sending,
                        definition->traits & SESSION_SENDS ? G_N_ELEMENTS(sending) : 0);
    g_array_append_vals(all, requesting,
                        definition->traits & SESSION_REQUESTS ? G_N_ELEMENTS(requesting) : 0);
    g_array_append_vals(all, shared, G_N_ELEMENTS(shared));
    return (GOptionEntry *)g_array_free(all, FALSE);
}

static bool check_options(const session *job, ferrule_error *error)
{
    if (!job->identity)
        return error_set(error, FERRULE_INVALID, "say who you are, with --as IDENTITY_FILE");
    if (job->keys && strcmp(job->keys, "coap") != 0 && strcmp(job->keys, "mqtt") != 0)
        return error_set(error, FERRULE_INVALID, "--keys is coap or mqtt");
    if (!!job->message + !!job->file + job->lines > 1)
        return error_set(error, FERRULE_INVALID, "give only one of -m, -f and -l");
    if (job->format < 0 || job->format > UINT16_MAX)
        return error_set(error, FERRULE_INVALID, "--format is from 0 to %d", UINT16_MAX);
    if (!(job->timeout_seconds >= 0 && job->timeout_seconds <= 86400))
        return error_set(error, FERRULE_INVALID, "--timeout is up to 86400 seconds");
    return job->target.origin || (!job->server && !job->format) ||
           error_set(error, FERRULE_INVALID,
                     "--server and --format are for a request; give a URL instead of a topic");
}

static bool prepare(session *job, const command_line *line, ferrule_error *error)
{
    const char *target = line->operands[0];
    printer_start(&job->out, line);
    if (!strstr(target, "://"))
        job->target.path = g_strdup(target);
    else if (!locator_parse(target, &job->target, error))
        return false;
    if (!check_options(job, error))
        return false;
    const char *path = g_strcmp0(job->file, "-") == 0 ? "/dev/stdin" : job->file;
    return !path || (job->content = file_read(path, FERRULE_MAX_PAYLOAD, error));
}

typedef struct {
    const session_command *definition;
    session *job;
} invocation;

static bool act(command_line *line, void *context, ferrule_error *error)
{
    const invocation *call_for = context;
    session *job = call_for->job;
    bool done = prepare(job, line, error) && call_for->definition->act(line, job, error);
    line->findings |= job->code >= 400;
    ferrule_coap_close(job->coap);
    locator_clear(&job->target);
    g_clear_pointer(&job->content, secret_bytes_free);
    g_clear_pointer(&job->input, secret_bytes_free);
    return done;
}

int session_run(const session_command *definition, int argc, char **argv, session *job)
{
    g_autofree GOptionEntry *options = all_options(definition, job);
    command_syntax syntax = definition->syntax;
    syntax.options = options;
    return command_run(&syntax, argc, argv, act, &(invocation){definition, job});
}

static void on_refusal(void *job, const char *topic, ferrule_reason reason)
{
    printer_refusal(&((session *)job)->out, topic, reason);
}

/* Being turned away also ends the command, which says so then. */
static void on_trouble(void *context, const ferrule_error *trouble)
{
    const session *job = context;
    if (!job->coap || job->coap->member->exchange.denial.status == FERRULE_OK)
        command_fail(trouble);
}

bool session_open(session *job, ferrule_coap_options options, ferrule_error *error)
{
    g_autofree char *password = NULL;
    if (!command_read_secret(job->password_file, "FERRULE_COAP_PASSWORD", &password, error))
        return false;
    options.handlers.on_refusal = on_refusal;
    options.handlers.on_trouble = on_trouble;
    options.handlers.context = job;
    options.edge = job->edge;
    options.username = job->username;
    options.password = password;
    options.keys_over_mqtt = g_strcmp0(job->keys, "mqtt") == 0;
    options.state_directory = job->state_directory;
    options.consumer = job->consumer;
    options.timeout_ms = (uint32_t)(job->timeout_seconds * 1000);
    mqtt_link_leave_threads();
    return (job->coap = ferrule_coap_open(job->identity, &options, error)) != NULL;
}

ferrule_coap_request session_request(const session *job, ferrule_coap_method method)
{
    return (ferrule_coap_request){.method = method,
                                  .path = job->target.path,
                                  .query = job->target.query,
                                  .format = (uint16_t)job->format,
                                  .server = job->server};
}

bytes session_payload(const session *job)
{
    return job->content ? bytes_of_array(job->content)
                        : bytes_of_text(job->message ? job->message : "");
}

void session_print_message(void *context, const ferrule_message *message)
{
    session *job = context;
    printer_message(&job->out, message);
    job->printed++;
}

void session_print_response(void *context, const ferrule_coap_response *response)
{
    session *job = context;
    char code[16];
    g_snprintf(code, sizeof code, "%d.%02d", response->code / 100, response->code % 100);
    job->code = response->code;
    job->printed += response->code < 400;
    if (response->code >= 400 && !job->out.json) {
        const char *phrase = coap_response_phrase((uint8_t)COAP_RESPONSE_CODE(response->code));
        g_autofree char *detail = command_printable(response->payload);
        fprintf(stderr, "%s answered %s %s%s%.400s\n", response->sender, code, phrase ? phrase : "",
                *detail ? ": " : "", detail);
    } else if (response->size || response->code == 205 || job->out.json || job->out.verbose) {
        printer_payload(&job->out, code, (bytes){response->payload, response->size},
                        json_pack("{ss ss ss si}", "path", job->target.path, "code", code, "sender",
                                  response->sender, "format", response->format));
    }
}

static bool read_more(session *job, ferrule_error *error)
{
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = ferrule_coap_descriptor(job->coap), .events = POLLIN}};
    poll(sources, G_N_ELEMENTS(sources), POLL_MS);
    if (!ferrule_coap_run(job->coap, 0, error))
        return false;
    if (!sources[0].revents)
        return true;
    g_byte_array_remove_range(job->input, 0, job->input_start);
    job->input_start = 0;
    bytes_writer room = buffer_extend(job->input, READ_BYTES);
    ssize_t size = read(STDIN_FILENO, room.data, room.capacity);
    room.size = (size_t)MAX(size, 0);
    buffer_keep(job->input, &room);
    job->input_ended = size == 0;
    return size >= 0 || file_fail(error, "read", "the input");
}

session_step session_next_line(session *job, bytes *line, ferrule_error *error)
{
    if (!job->input)
        job->input = secret_bytes_new(0);
    while (!stopping) {
        bytes rest = {job->input->data + job->input_start, job->input->len - job->input_start};
        const uint8_t *newline = memchr(rest.data, '\n', rest.size);
        *line = (bytes){rest.data, newline ? (size_t)(newline - rest.data) : rest.size};
        if (line->size > FERRULE_MAX_PAYLOAD) {
            error_format(error, FERRULE_INVALID, "a line is over the limit of %d bytes",
                         FERRULE_MAX_PAYLOAD);
            return SESSION_FAILED;
        }
        if (newline || job->input_ended) {
            job->input_start += (guint)line->size + (newline != NULL);
            return rest.size ? SESSION_LINE : SESSION_END;
        }
        if (!read_more(job, error))
            return SESSION_FAILED;
    }
    return SESSION_END;
}
