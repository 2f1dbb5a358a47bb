#include "common/runtime/incidents.h"

enum { ID_DIGITS = 16 };

bool incidents_ensure(bus *link, ferrule_error *error)
{
    const stream_plan plan = {
        .name = STREAM_INCIDENTS, .subject = SUBJECT_INCIDENTS ">", .max_megabytes = 128};
    return stream_ensure(link, &plan, error);
}

pb_incident *incident_new(const char *identity_format, ...)
{
    va_list arguments;
    va_start(arguments, identity_format);
    g_autofree char *identity = g_strdup_vprintf(identity_format, arguments);
    va_end(arguments);
    pb_incident *incident = pb_incident_new();
    incident->id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    incident->id[ID_DIGITS] = '\0';
    return incident;
}

stream_outcome incidents_put(bus *link, const pb_incident *incident, ferrule_error *error)
{
    g_autofree char *subject = g_strconcat(SUBJECT_INCIDENTS, incident->id,
                                           incident->closed_ms ? ".closed" : ".open", NULL);
    g_autoptr(GByteArray) packed = message_pack(incident);
    return stream_append(link, subject, bytes_of_array(packed), &(uint64_t){0}, error);
}
