#include "common/runtime/printer.h"

#include <unistd.h>

#include "common/runtime/times.h"

enum { REFUSALS_PER_SECOND = 20 };

void printer_start(printer *out, const command_line *line)
{
    out->json = line->json;
    out->to_terminal = isatty(STDOUT_FILENO);
}

static void print_json(bytes payload, json_t *facts)
{
    const char *text = (const char *)payload.data;
    bool is_text = g_utf8_validate_len(text, payload.size, NULL);
    g_autofree char *encoded = is_text ? NULL : g_base64_encode(payload.data, payload.size);
    json_object_set_new(facts, is_text ? "payload" : "payload_base64",
                        json_string(is_text ? text : encoded));
    command_print_json(json_incref(facts));
}

/* A program gets the bytes as they are, and a terminal their spelling. A NUL follows them. */
static void print_bytes(const printer *out, bytes text)
{
    if (!out->to_terminal) {
        fwrite(text.data, 1, text.size, stdout);
        return;
    }
    for (size_t at = 0; at <= text.size; at += strlen((const char *)text.data + at) + 1) {
        g_autofree char *printable = command_printable((const char *)text.data + at);
        printf("%s%s", at ? "\\u0000" : "", printable);
    }
}

static void print_text(const printer *out, const char *label, bytes payload)
{
    if (out->verbose) {
        print_bytes(out, bytes_of_text(label));
        putchar(' ');
    }
    print_bytes(out, payload);
    if (!out->no_newline)
        putchar('\n');
}

void printer_payload(const printer *out, const char *label, bytes payload, json_t *facts)
{
    if (out->json)
        print_json(payload, facts);
    else
        print_text(out, label, payload);
    json_decref(facts);
    if (fflush(stdout) != 0 || ferror(stdout))
        _exit(errno == EPIPE ? EXIT_FINE : EXIT_USAGE);
}

static json_t *facts_of(const ferrule_message *message)
{
    g_autofree char *id = g_strdup_printf("%u-%016" G_GINT64_MODIFIER "x-%u", message->id.sender,
                                          message->id.key, message->id.counter);
    return json_pack("{ss ss ss ss sI sI sI sb sb sb sb}", "topic", message->topic, "group",
                     message->group, "sender", message->sender, "id", id, "time_ms",
                     (json_int_t)message->time_ms, "generation", (json_int_t)message->generation,
                     "missed", (json_int_t)message->missed, "late", message->late, "will",
                     message->will, "retained", message->retained, "last_known",
                     message->last_known);
}

G_GNUC_PRINTF(1, 2) static void remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments),
                    *printable = command_printable(text);
    va_end(arguments);
    fprintf(stderr, "%s\n", printable);
}

void printer_message(const printer *out, const ferrule_message *message)
{
    if (message->missed && !out->json)
        remark("gap on %s: %u frames from %s did not arrive", message->topic, message->missed,
               message->sender);
    if (message->last_known && !out->json)
        remark("last known on %s, from %s:", message->topic,
               times_format_short(message->time_ms).text);
    printer_payload(out, message->topic, (bytes){message->payload, message->size},
                    out->json ? facts_of(message) : NULL);
}

void printer_refusal(printer *out, const char *topic, ferrule_reason reason)
{
    if (out->refusal_second != clock_steady_ms() / 1000) {
        out->refusal_second = clock_steady_ms() / 1000;
        out->refusals = 0;
    }
    if (out->refusals++ < REFUSALS_PER_SECOND)
        remark("refused a frame on %s: %s", topic, ferrule_reason_text(reason));
}

void printer_summary(const ferrule_statistics *statistics)
{
    for (ferrule_reason reason = 0; reason < FERRULE_REASON_COUNT; reason++)
        if (statistics->refused[reason])
            fprintf(stderr, "refused as %s: %" G_GUINT64_FORMAT "\n", ferrule_reason_name(reason),
                    statistics->refused[reason]);
    if (statistics->missed)
        fprintf(stderr, "missed: %" G_GUINT64_FORMAT "\n", statistics->missed);
}
