/* What a simulation is to do: read from a CSV or YAML file, or taken from a capture. It never names
 * a broker, so a file from elsewhere cannot aim the tool. */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include <glib.h>
#include <stdio.h>

#include "common/sdk/member/error.h"

enum {
    SIM_MAX_CLIENTS = 100 * 1000,
    SIM_MAX_PAYLOAD = 16 << 20,
    SIM_MAX_SECONDS = 7 * 24 * 60 * 60,
};

typedef enum { ROLE_SENSOR, ROLE_SUBSCRIBER, ROLE_FLOOD, ROLE_COVERT } sim_role;
typedef enum { CHANNEL_CASE, CHANNEL_SUFFIX, CHANNEL_TIMING } sim_channel;

typedef enum {
    TIMING_PERIODIC,
    TIMING_UNIFORM,
    TIMING_EXPONENTIAL,
    TIMING_NORMAL,
    TIMING_REPLAYED,  /* its script, as it stands */
    TIMING_EMPIRICAL, /* gaps and messages drawn from its script */
} sim_timing;

typedef struct {
    int64_t time_us;
    const char *topic;
    bytes payload;
    size_t size; /* more than the payload's, if the capture had only its start */
    uint8_t qos;
} sim_line;

/* `count` devices that behave alike. Parts with one name share their connections. */
typedef struct {
    const char *name;
    sim_role role;
    uint32_t count;
    const char *topic; /* {n} is the device's number, and {i} the message's */
    uint8_t qos;
    bool retain;
    size_t least_size, most_size;
    sim_timing timing;
    double interval_us, spread_us;
    int64_t start_us, end_us;
    const char *identity; /* seals what it publishes; or NULL */
    sim_channel channel;
    const char *message;
    GArray *script; /* of sim_line; or NULL */
} sim_part;

typedef struct {
    GArray *parts;
    GStringChunk *texts;
    int64_t duration_us;
    uint64_t seed;
} sim_scenario;

sim_scenario *sim_scenario_new(void);
void sim_scenario_free(sim_scenario *scenario);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_scenario, sim_scenario_free)

/* YAML if the name ends in .yaml or .yml, and else a table. */
MUST_CHECK sim_scenario *sim_scenario_load(const char *path, ferrule_error *error);
MUST_CHECK sim_scenario *sim_scenario_parse(bytes text, const char *path, ferrule_error *error);

/* "normal", "flood", "case-channel" and so on: the truth about what the part sends. */
const char *sim_part_label(const sim_part *part);

/* Seconds, or a number with ms, s, m, h or d; up to SIM_MAX_SECONDS. */
MUST_CHECK bool sim_parse_time(const char *text, double *time_us);

#endif
