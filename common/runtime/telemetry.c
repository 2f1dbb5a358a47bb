#include "common/runtime/telemetry.h"

#include <zlib.h>

const config_field telemetry_config_fields[] = {
    CONFIG_FIELD(telemetry_config, partitions, CONFIG_NUMBER, .fallback = "8", .least = 1,
                 .most = 256),
    CONFIG_FIELD(telemetry_config, max_megabytes, CONFIG_NUMBER, .least = 16, .most = UINT32_MAX),
    CONFIG_FIELD(telemetry_config, max_age, CONFIG_LENGTH, .required = false),
    {0},
};

enum { USUAL_MEGABYTES = 1024, USUAL_AGE_SECONDS = 7 * 24 * 60 * 60 };

#define DESCRIPTION "partitions: "

uint32_t telemetry_count_partitions(bus *link, ferrule_error *error)
{
    stream_extent extent;
    guint64 count;
    if (!stream_measure(link, STREAM_TELEMETRY, &extent, error))
        return 0;
    if (!extent.exists)
        return error_set(error, FERRULE_UNREACHABLE,
                         "smqtt-bridge has not made the telemetry stream yet");
    if (g_str_has_prefix(extent.description, DESCRIPTION) &&
        g_ascii_string_to_unsigned(extent.description + strlen(DESCRIPTION), 10, 1, 256, &count,
                                   NULL))
        return (uint32_t)count;
    return error_set(error, FERRULE_INVALID,
                     "the stream " STREAM_TELEMETRY " is not Ferrule's own; remove it");
}

bool telemetry_ensure_stream(bus *link, const telemetry_config *config, ferrule_error *error)
{
    g_autofree char *description = g_strdup_printf(DESCRIPTION "%u", config->partitions);
    const stream_plan plan = {
        .name = STREAM_TELEMETRY,
        .subject = SUBJECT_TELEMETRY "*",
        .description = description,
        .max_megabytes = config->max_megabytes ? config->max_megabytes : USUAL_MEGABYTES,
        .max_age_seconds = config->max_age ? config->max_age : USUAL_AGE_SECONDS};
    uint32_t count =
        stream_ensure(link, &plan, error) ? telemetry_count_partitions(link, error) : 0;
    if (count && count != config->partitions)
        return error_set(
            error, FERRULE_INVALID,
            "telemetry.partitions is %u, but the stream was made with %u; set it to %u",
            config->partitions, count, count);
    return count != 0;
}

bool telemetry_ensure_commands(bus *link, ferrule_error *error)
{
    const stream_plan plan = {.name = STREAM_COMMANDS,
                              .subject = SUBJECT_COMMANDS "*",
                              .max_megabytes = 64,
                              .max_age_seconds = 24 * 60 * 60};
    return stream_ensure(link, &plan, error);
}

static const char *next_level(const char *level)
{
    const char *end = strchrnul(level, '/');
    return end + (*end != '\0');
}

static uLong hash_level(uLong hash, const char *level)
{
    return crc32(hash, (const uint8_t *)level, (uInt)strcspn(level, "/"));
}

/* A Sparkplug topic is spBv1.0/GROUP/TYPE/NODE[/DEVICE], and a node's data cannot be read without
 * its birth messages. So only the group and node count. */
uint32_t telemetry_hash(const char *topic)
{
    if (!g_str_has_prefix(topic, "spBv1.0/"))
        return (uint32_t)crc32(0, (const uint8_t *)topic, (uInt)strlen(topic));
    const char *group = next_level(topic);
    return (uint32_t)hash_level(hash_level(0, group), next_level(next_level(group)));
}

char *telemetry_subject(uint32_t partition)
{
    return g_strdup_printf(SUBJECT_TELEMETRY "%u", partition);
}
