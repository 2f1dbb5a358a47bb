#include "services/anomalyd/incident_store.h"

enum { ID_DIGITS = 16 };

bool incident_store_ensure(bus *link, ferrule_error *error)
{
    const stream_plan plan = {
        .name = STREAM_INCIDENTS, .subject = SUBJECT_INCIDENTS ">", .max_megabytes = 128};
    return stream_ensure(link, &plan, error);
}

pb_incident *incident_from_monitor(const monitor_incident *found)
{
    g_autofree char *identity = g_strdup_printf(
        "%zu:%s%s:%" G_GUINT64_FORMAT ":%" G_GINT64_FORMAT ":%d", strlen(found->topic),
        found->topic, found->field, found->reading, found->opened_ms, found->kind == FAULT_SILENT);
    pb_incident *incident = pb_incident_new();
    incident->id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    incident->id[ID_DIGITS] = '\0';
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

stream_outcome incident_store_put(bus *link, const pb_incident *incident, ferrule_error *error)
{
    g_autofree char *subject = g_strconcat(SUBJECT_INCIDENTS, incident->id,
                                           incident->closed_ms ? ".closed" : ".open", NULL);
    g_autoptr(GByteArray) packed = message_pack(incident);
    return stream_append(link, subject, bytes_of_array(packed), &(uint64_t){0}, error);
}
