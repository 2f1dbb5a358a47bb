#ifndef LLM_WALK_H
#define LLM_WALK_H

#include <glib.h>

#include "common/sdk/member/error.h"

/* The files under `folder` whose names are wanted, sorted, and relative to the
 * folder. Hidden files and links to folders are passed over. */
MUST_CHECK GPtrArray *walk_files(const char *folder, bool (*is_wanted)(const char *name),
                                 ferrule_error *error);

#endif
