/* Shows what a store holds, and how old it is. */
#ifndef DATA_SOURCES_H
#define DATA_SOURCES_H

#include "common/io/report/grid.h"
#include "common/runtime/command.h"

/* A table of what store_sources gives. */
grid *sources_grid(const json_t *sources);

/* Prints that for the store in `folder`, or the list itself under --json. */
MUST_CHECK bool sources_print(const command_line *line, const char *folder, ferrule_error *error);

#endif
