#include "services/anomalyd/incident_store.h"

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
