#include "services/anomalyd/forward/format.h"

#include "common/runtime/times.h"

enum {
    /* These keep a record within the 2,048 bytes that RFC 5424, section 6.1, asks receivers to
     * take. Some would cut a longer one, and take its remainder for a message of its own. */
    CEF_WORD_BYTES = 40,
    CEF_TOPIC_BYTES = 760,
    CEF_FIELD_BYTES = 250,
    CEF_REASON_BYTES = 400,
    SYSLOG_HOST_BYTES = 255,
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

/* NULL if there are none. */
static json_t *json_texts(char *const *texts, size_t count)
{
    json_t *list = count > 0 ? json_array() : NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_text(texts[i]));
    return list;
}

json_t *format_webhook(const alert *event)
{
    const pb_incident *incident = event->incident;
    return json_pack(
        "{ss so ss so so so so so? ss ss? so so* so* so*}", "format", "ferrule-alert/1", "id",
        json_text(incident->id), "state", state_of(incident), "kind", json_text(incident->kind),
        "topic", json_text(incident->topic), "field", json_text(incident->field), "reason",
        json_text(incident->reason), "score", json_real(incident->score), "opened",
        times_format(incident->opened_ms).text, "closed",
        incident->closed_ms ? times_format(incident->closed_ms).text : NULL, "summary",
        summarise(incident), "broker", *incident->broker ? json_text(incident->broker) : NULL,
        "topics", json_texts(incident->topics, incident->n_topics), "senders",
        json_texts(incident->senders, incident->n_senders));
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

/* `delimiter` is '|' in the header, and '=' after it. Text that is cut ends in "...". */
static void append_escaped(GString *record, const char *before, const char *text, char delimiter,
                           size_t most_bytes)
{
    g_autofree char *printable = command_printable(text);
    size_t end = g_string_append(record, before)->len + most_bytes;
    const char *at = printable;
    for (; *at && record->len < end; at = g_utf8_next_char(at)) {
        if (*at == delimiter || *at == '\\')
            g_string_append_c(record, '\\');
        g_string_append_unichar(record, g_utf8_get_char(at));
    }
    g_string_append(record, *at ? "..." : "");
}

GString *format_cef(const alert *event, const char *host, int64_t now_ms)
{
    const pb_incident *incident = event->incident;
    bool closed = incident->closed_ms != 0;
    g_autofree char *sender = g_strcanon(g_strndup(host, SYSLOG_HOST_BYTES),
                                         G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    GString *record = g_string_new(NULL);
    g_string_printf(record, "<%d>1 %s %s ferrule - - - CEF:0|Ferrule|anomalyd|" FERRULE_VERSION,
                    SYSLOG_LOCAL0 | (closed ? SYSLOG_NOTICE : SYSLOG_WARNING),
                    times_format(now_ms).text, sender);
    append_escaped(record, "|", incident->kind, '|', CEF_WORD_BYTES);
    g_string_append_printf(record, "|Anomaly %s|%d|act=%s start=%" G_GINT64_FORMAT,
                           closed ? "closed" : "opened", closed ? CEF_INFORMATION : CEF_MEDIUM,
                           state_of(incident), incident->opened_ms);
    if (closed)
        g_string_append_printf(record, " end=%" G_GINT64_FORMAT, incident->closed_ms);
    append_escaped(record, " externalId=", incident->id, '=', CEF_WORD_BYTES);
    append_escaped(record, " cs1Label=topic cs1=", incident->topic, '=', CEF_TOPIC_BYTES);
    if (*incident->field)
        append_escaped(record, " cs2Label=field cs2=", incident->field, '=', CEF_FIELD_BYTES);
    g_string_append_printf(record, " cfp1Label=score cfp1=%.3f", incident->score);
    append_escaped(record, " msg=", incident->reason, '=', CEF_REASON_BYTES);
    return g_string_append_c(record, '\n');
}
