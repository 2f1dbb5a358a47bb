#include "services/anomalyd/forward/format.h"

#include "common/runtime/times.h"

enum {
    CEF_MAX_CHARACTERS = 1023,
    CEF_INFORMATION = 1,
    CEF_MEDIUM = 6,
    SYSLOG_LOCAL0 = 16 << 3,
    SYSLOG_WARNING = 4,
    SYSLOG_NOTICE = 5,
};

static json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static const char *state_of(const pb_incident *incident)
{
    return incident->closed_ms ? "closed" : "open";
}

static json_t *summarise(const pb_incident *incident)
{
    g_autofree char *line =
        g_strdup_printf("%s: %s on %s%s%s: %s", state_of(incident), incident->kind, incident->topic,
                        *incident->field ? " " : "", incident->field, incident->reason);
    g_autofree char *printable = command_printable(line);
    return json_string(printable);
}

json_t *format_webhook(const alert *event)
{
    const pb_incident *incident = event->incident;
    return json_pack("{ss so ss so so so so so? ss ss? so}", "format", "ferrule-alert/1", "id",
                     json_text(incident->id), "state", state_of(incident), "kind",
                     json_text(incident->kind), "topic", json_text(incident->topic), "field",
                     json_text(incident->field), "reason", json_text(incident->reason), "score",
                     json_real(incident->score), "opened", times_format(incident->opened_ms).text,
                     "closed", incident->closed_ms ? times_format(incident->closed_ms).text : NULL,
                     "summary", summarise(incident));
}

/* Alertmanager knows an alert by its labels, so they are the same at its close as at its opening.
 * An incident is dated by its sender's clock, and must not start or end in Alertmanager's future.
 */
json_t *format_alertmanager(const alert *event, int64_t now_ms, int64_t life_ms)
{
    const pb_incident *incident = event->incident;
    int64_t start_ms = MIN(incident->opened_ms, now_ms);
    int64_t end_ms =
        incident->closed_ms ? CLAMP(incident->closed_ms, start_ms, now_ms) : now_ms + life_ms;
    return json_pack("{s{ss ss so so so so*} s{so so} ss ss}", "labels", "alertname",
                     "FerruleAnomaly", "severity", "warning", "id", json_text(incident->id), "kind",
                     json_text(event->first_kind), "topic", json_text(incident->topic), "field",
                     *incident->field ? json_text(incident->field) : NULL, "annotations", "summary",
                     summarise(incident), "description", json_text(incident->reason), "startsAt",
                     times_format(start_ms).text, "endsAt", times_format(end_ms).text);
}

/* `delimiter` is '|' in the header, and '=' after it. */
static void append_escaped(GString *record, const char *before, const char *text, char delimiter)
{
    g_autofree char *printable = command_printable(text);
    const char *end = g_utf8_offset_to_pointer(
        printable, MIN(g_utf8_strlen(printable, -1), (glong)CEF_MAX_CHARACTERS));
    g_string_append(record, before);
    for (const char *at = printable; at < end; at++) {
        if (*at == delimiter || *at == '\\')
            g_string_append_c(record, '\\');
        g_string_append_c(record, *at);
    }
}

GString *format_cef(const alert *event, const char *host, int64_t now_ms)
{
    const pb_incident *incident = event->incident;
    bool closed = incident->closed_ms != 0;
    GString *record = g_string_new(NULL);
    g_string_printf(record, "<%d>1 %s %s ferrule - - - CEF:0|Ferrule|anomalyd|" FERRULE_VERSION,
                    SYSLOG_LOCAL0 | (closed ? SYSLOG_NOTICE : SYSLOG_WARNING),
                    times_format(now_ms).text, host);
    append_escaped(record, "|", incident->kind, '|');
    g_string_append_printf(record, "|Anomaly %s|%d|act=%s start=%" G_GINT64_FORMAT,
                           closed ? "closed" : "opened", closed ? CEF_INFORMATION : CEF_MEDIUM,
                           state_of(incident), incident->opened_ms);
    if (closed)
        g_string_append_printf(record, " end=%" G_GINT64_FORMAT, incident->closed_ms);
    append_escaped(record, " externalId=", incident->id, '=');
    append_escaped(record, " cs1Label=topic cs1=", incident->topic, '=');
    if (*incident->field)
        append_escaped(record, " cs2Label=field cs2=", incident->field, '=');
    g_string_append_printf(record, " cfp1Label=score cfp1=%.3f", incident->score);
    append_escaped(record, " msg=", incident->reason, '=');
    return g_string_append_c(record, '\n');
}
