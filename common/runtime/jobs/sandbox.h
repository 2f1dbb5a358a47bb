/* Rights that a process gives up for good, for itself and its children. */
#ifndef JOBS_SANDBOX_H
#define JOBS_SANDBOX_H

#include "common/sdk/member/json.h"

/* Whether the kernel has Landlock, without which sandbox_limit_files does nothing. */
bool sandbox_can_limit_files(void);

/* Leaves it the system's libraries, reading under the array `readable`, and all under `scratch`. */
MUST_CHECK bool sandbox_limit_files(const json_t *readable, const char *scratch,
                                    ferrule_error *error);

/* It cannot open a socket, touch another process, leave its process group, dump core, or take more
 * than `megabytes` on top of what it has. */
MUST_CHECK bool sandbox_limit_process(uint32_t megabytes, ferrule_error *error);

#endif
