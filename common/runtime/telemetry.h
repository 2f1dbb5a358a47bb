/* What relays and readers of the telemetry stream must agree on. */
#ifndef RUNTIME_TELEMETRY_H
#define RUNTIME_TELEMETRY_H

#include "common/runtime/stream.h"

typedef struct {
    uint32_t partitions;
    uint32_t max_megabytes, max_age; /* 0 unless stated, so that no default undoes another's */
} telemetry_config;

extern const config_field telemetry_config_fields[];

/* Creates the stream, or checks that it has the configured number of partitions. */
MUST_CHECK bool telemetry_ensure_stream(bus *link, const telemetry_config *config,
                                        ferrule_error *error);

/* The stream of frames on their way to brokers. */
MUST_CHECK bool telemetry_ensure_commands(bus *link, ferrule_error *error);

/* How many partitions the stream has; 0 on failure. */
MUST_CHECK uint32_t telemetry_count_partitions(bus *link, ferrule_error *error);

/* Modulo the number of partitions, this is a topic's partition. Topics may hold any character, so
 * subjects carry the partition and never the topic. */
uint32_t telemetry_hash(const char *topic);

char *telemetry_subject(uint32_t partition);

#endif
