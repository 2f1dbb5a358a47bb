/* A second pass that `ferrule code scan` runs after the static engine: on the user's own machine,
 * even with --remote. */
#ifndef CODE_PASS_H
#define CODE_PASS_H

#include "common/sdk/member/error.h"
#include "services/vulnd/code/finding.h"

typedef struct {
    void *context;

    /* Joined to the command's own. command_run frees their strings. */
    const GOptionEntry *options;

    /* Checks the options before any file is read. */
    bool (*start)(void *context, ferrule_error *error);

    /* Whether the options ask for anything. If this is NULL, they do. */
    bool (*is_wanted)(void *context);

    /* `units` holds one or two code_unit for each file to report on. `found` has the static
     * findings of every confidence: the pass may set their `review` and raise their confidence. A
     * lowered confidence is put back, so nothing that a pass does hides one. Its own findings and
     * undetermined functions go in `added`. */
    bool (*run)(void *context, const GPtrArray *units, const GPtrArray *found, code_results *added,
                ferrule_error *error);
} code_pass;

/* `ferrule code scan`. `pass` may be NULL. */
int code_scan_command(int argc, char **argv, const code_pass *pass);

#endif
