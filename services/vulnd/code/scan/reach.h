/* Which functions can lead into a set of files, so that a scan of those can pass over the rest. */
#ifndef CODE_REACH_H
#define CODE_REACH_H

#include "services/vulnd/code/unit.h"

/* The interned names of what the `targets` define, and of each function and global in `units` that
 * mentions one of those names, however indirectly. Both arrays hold code_unit. */
GHashTable *code_reach_new(const GPtrArray *units, const GPtrArray *targets);

/* Whether a function, of any unit, mentions one of them. */
bool code_reach_holds(GHashTable *reach, const code_function *function);

#endif
