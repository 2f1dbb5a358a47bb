/* A finished run, for programs and for people. */
#ifndef SIM_OUTCOME_H
#define SIM_OUTCOME_H

#include "common/sdk/member/json.h"
#include "services/anomalyd/sim/fleet.h"

/* `broker` is NULL for a run that was offline, whose delays mean nothing. */
json_t *sim_outcome(const sim_fleet *fleet, const char *broker);

/* The outcome in a few sentences. Free them with g_strfreev. */
char **sim_outcome_sentences(const json_t *outcome);

MUST_CHECK bool sim_outcome_save_report(const sim_fleet *fleet, const json_t *outcome,
                                        const char *title, const char *path, ferrule_error *error);

#endif
