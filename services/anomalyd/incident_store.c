#include "services/anomalyd/incident_store.h"

enum { MOST_AT_ONCE = 100 };

pb_incident *incident_from_monitor(const monitor_incident *found)
{
    pb_incident *incident = incident_new(
        "%zu:%s%s:%" G_GUINT64_FORMAT ":%" G_GINT64_FORMAT ":%d", strlen(found->topic),
        found->topic, found->field, found->reading, found->opened_ms, found->kind == FAULT_SILENT);
    message_set_text(&incident->topic, found->topic);
    message_set_text(&incident->field, found->field);
    message_set_text(&incident->kind, fault_kind_name(found->kind));
    message_set_text(&incident->reason, found->reason);
    incident->score = found->score;
    incident->reading = found->reading;
    incident->opened_ms = found->opened_ms;
    incident->closed_ms = found->open ? 0 : MAX(found->closed_ms, 1);
    return incident;
}

pb_incident *incident_from_traffic(const traffic_incident *found, const char *broker)
{
    pb_incident *incident = incident_new("traffic:%" G_GUINT64_FORMAT, found->id);
    message_set_text(&incident->topic, found->topic);
    message_set_text(&incident->field, found->measure);
    message_set_text(&incident->kind, traffic_kind_name(found->kind));
    message_set_text(&incident->reason, found->reason);
    message_set_text(&incident->broker, broker);
    for (char **topic = found->topics; *topic; topic++)
        MESSAGE_APPEND(incident, topics, g_strdup(*topic));
    for (char **sender = found->senders; *sender; sender++)
        MESSAGE_APPEND(incident, senders, g_strdup(*sender));
    incident->score = 1;
    incident->bit_rate = found->bit_rate;
    incident->opened_ms = found->opened_us / 1000;
    incident->closed_ms = found->closed_us ? MAX(found->closed_us / 1000, 1) : 0;
    return incident;
}

guint incident_store_drain(bus *link, GQueue *incidents, guint most, metric *opened)
{
    guint taken = 0;
    for (; taken < MIN(most, MOST_AT_ONCE); taken++) {
        const pb_incident *next = g_queue_peek_head(incidents);
        stream_outcome outcome = incidents_put(link, next, NULL);
        if (outcome == STREAM_FAILED)
            break;
        *opened += outcome == STREAM_STORED && !next->closed_ms;
        message_free(g_queue_pop_head(incidents));
    }
    return taken;
}
