/* Scenarios taken from a capture. Each of its clients becomes one that publishes and subscribes as
 * it did, without the retain flag, so that a run leaves nothing behind on the broker. */
#ifndef SIM_RECORDING_H
#define SIM_RECORDING_H

#include "services/anomalyd/sim/scenario.h"

enum { RECORDING_MAX_BYTES = 1 << 30 };

typedef struct {
    sim_timing timing; /* TIMING_REPLAYED or TIMING_EMPIRICAL */
    int port;
    double speed;
    uint32_t copies; /* of each client */
} recording_options;

MUST_CHECK sim_scenario *recording_load(const char *path, const recording_options *options,
                                        ferrule_error *error);

#endif
