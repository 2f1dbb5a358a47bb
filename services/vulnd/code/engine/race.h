/* Races, by lock sets. A new thread is run to its end on the spot, and every access to memory that
 * it shares is noted with the locks held. Two accesses race if they come from threads that are
 * alive together, one writes, and they have no lock in common. */
#ifndef CODE_RACE_H
#define CODE_RACE_H

#include "services/vulnd/code/engine/memory.h"

void race_note_access(machine *state, place at, bool writes);

/* What stands for the file at a constant path, inside a thread. `path` may be NULL; so may this. */
object *race_shared_file(machine *state, const char *path);

/* `argument` may be NULL. A signal handler is a thread that is never joined. */
void race_run_thread(machine *state, value routine, const value *argument, bool is_handler);

/* `lock` may be NULL, for one that is global, such as masking interrupts. */
void race_set_lock(machine *state, const value *lock, bool held);

#endif
