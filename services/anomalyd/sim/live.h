/* Runs a fleet against a real broker, on one thread. Every client connects; the scenario runs for
 * its duration and no longer, however slow the broker; the last answers are awaited for a few
 * seconds. SIGINT or SIGTERM ends it early, with its figures whole. */
#ifndef SIM_LIVE_H
#define SIM_LIVE_H

#include "common/io/report/progress.h"
#include "services/anomalyd/sim/fleet.h"
#include "services/anomalyd/sim/target.h"

MUST_CHECK bool sim_run_live(sim_fleet *fleet, const sim_target *target, progress *bar,
                             ferrule_error *error);

#endif
