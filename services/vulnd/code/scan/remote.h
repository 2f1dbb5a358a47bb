/* The client's side of a scan as a job. */
#ifndef CODE_REMOTE_H
#define CODE_REMOTE_H

#include "services/vulnd/code/scan/plan.h"

/* Sends the plan's files to the deployment in `directory`, and waits for findings of every
 * confidence. `rules` holds the text of each of the user's files of rules. */
MUST_CHECK code_results *code_scan_remotely(const code_plan *plan, const GPtrArray *rules,
                                            const char *directory, ferrule_error *error);

#endif
