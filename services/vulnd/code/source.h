/* Files of source and other text: which they are, and reading them. */
#ifndef CODE_SOURCE_H
#define CODE_SOURCE_H

#include <glib.h>

#include "common/sdk/member/error.h"

enum { CODE_LARGEST_FILE = 32 << 20 };

/* Each goes by what follows the last dot, in either case. `suffixes` are separated by spaces. */
bool code_path_ends_among(const char *path, const char *suffixes);
bool code_path_is_source(const char *path);
bool code_path_is_cpp(const char *path);

/* Fails if it is over `limit`, or is not text. `error` may be NULL, here and below. */
MUST_CHECK bool code_check_content(const char *path, GBytes *content, size_t limit,
                                   ferrule_error *error);

/* A regular file of up to `limit` bytes; and one that is text as well. */
MUST_CHECK GBytes *code_read_bytes(const char *path, size_t limit, ferrule_error *error);
MUST_CHECK GBytes *code_read_file(const char *path, size_t limit, ferrule_error *error);

/* A file's bytes as valid UTF-8 with no byte order mark. Free it with g_free. */
char *code_source_text(const char *content, size_t size);

/* code_read_file, and then that. */
MUST_CHECK char *code_read_text(const char *path, size_t limit, ferrule_error *error);

#endif
