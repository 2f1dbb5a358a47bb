/* Runs programs in a folder, each with a log in logs/ and its process id in run/, and starts again
 * any that ends. They die with this process. Make it before any thread: it takes over SIGTERM,
 * SIGINT and SIGHUP. */
#ifndef CLI_SUPERVISOR_H
#define CLI_SUPERVISOR_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct supervisor supervisor;

supervisor *supervisor_new(const char *directory);

/* Stops the programs, the last first, giving each time to drain. */
void supervisor_free(supervisor *keeper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(supervisor, supervisor_free)

/* Programs yield the processor to one that `goes_first`. */
MUST_CHECK bool supervisor_start(supervisor *keeper, const char *name, char **argv, bool goes_first,
                                 ferrule_error *error);

/* Looks after the programs for a while. False once it has been told to stop. */
bool supervisor_attend(supervisor *keeper, int milliseconds);

/* Fails, with its last words, if a program has ended since it was first started. */
MUST_CHECK bool supervisor_check(const supervisor *keeper, ferrule_error *error);

#endif
