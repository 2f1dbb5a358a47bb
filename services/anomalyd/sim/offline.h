/* Runs a fleet with no network, as fast as it can, against a model of a broker that answers and
 * delivers at once. The same scenario and seed give the same files, byte for byte. */
#ifndef SIM_OFFLINE_H
#define SIM_OFFLINE_H

#include "common/io/report/progress.h"
#include "services/anomalyd/sim/fleet.h"

MUST_CHECK bool sim_run_offline(sim_fleet *fleet, progress *bar, ferrule_error *error);

#endif
