/* The files that a command was pointed at. */
#ifndef MALXD_CLI_INPUTS_H
#define MALXD_CLI_INPUTS_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct {
    const char *path;
    bool named; /* on the command line, rather than found in a folder */
    bytes content;
    const ferrule_error *trouble; /* if it could not be read; else NULL */
} input_file;

typedef bool (*input_visitor)(void *context, const input_file *file, ferrule_error *error);

/* Visits each file, and in order of name each file under each folder. Those found in folders that
 * do not start with "MZ" are only counted, in `passed_over`. Links to folders are not followed. */
MUST_CHECK bool inputs_visit(const char *const *paths, input_visitor visit, void *context,
                             size_t *passed_over, ferrule_error *error);

/* One file's content. */
MUST_CHECK GByteArray *inputs_read(const char *path, ferrule_error *error);

#endif
