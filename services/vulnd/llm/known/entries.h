/* Reads the entries of a data set one at a time, each as a JSON object, from JSON lines, one JSON
 * array, or CSV with a header. Source code is full of semicolons and tabs, so the separator of a
 * table is taken from its header alone. */
#ifndef LLM_ENTRIES_H
#define LLM_ENTRIES_H

#include "common/sdk/member/json.h"

/* An error that it reports is given the file's name and the entry's place. */
typedef bool (*entry_handler)(const json_t *entry, void *context, ferrule_error *error);

MUST_CHECK bool entries_read(FILE *stream, const char *name, entry_handler handle, void *context,
                             ferrule_error *error);

#endif
