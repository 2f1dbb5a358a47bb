/* Chooses the paths through one function. The choices made so far form a tree, and no path is run
 * twice, so a small function is explored completely. In a large one the explorer takes the ways
 * that are untried, then those that last led to something new, and stops when nothing new comes. */
#ifndef CODE_EXPLORE_H
#define CODE_EXPLORE_H

#include "services/vulnd/code/engine/machine.h"

explorer *explorer_new(void);
void explorer_free(explorer *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(explorer, explorer_free)

/* Which way to go at a fork in `node`. A path that has stopped makes no more choices. */
bool explorer_choose(explorer *paths, const code_node *node, bool stopped);

/* Ends a path. False if there is no other. */
bool explorer_finish_path(explorer *paths);

/* How many paths in a row have found no new way. */
unsigned explorer_staleness(const explorer *paths);

/* Forks in called functions are taken too, but do not keep the search going for as long. */
void explorer_focus(explorer *paths, const code_function *function);

#endif
