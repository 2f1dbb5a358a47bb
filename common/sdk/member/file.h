/* Whole files, private to their owner. */
#ifndef SDK_FILE_H
#define SDK_FILE_H

#include "common/sdk/member/buffer.h"
#include "common/sdk/member/error.h"

MUST_CHECK secret_bytes *file_read(const char *path, size_t limit, ferrule_error *error);

/* Replaces the file in one step. It is on disk when this returns. */
MUST_CHECK bool file_write(const char *path, bytes content, ferrule_error *error);

/* Random bytes that are drawn the first time, and read from the file ever after. */
MUST_CHECK bool file_keep_random(const char *path, void *out, size_t size, ferrule_error *error);

MUST_CHECK bool file_make_directory(const char *path, ferrule_error *error);

/* Says "cannot VERB PATH: " and what errno means. Always false. */
#define file_fail(error, verb, path)                                                               \
    error_set(error, FERRULE_SYSTEM, "cannot %s %s: %s", verb, path, g_strerror(errno))

/* g_auto(file_descriptor) descriptor = open(...); */
typedef int file_descriptor;
void file_close(file_descriptor descriptor);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(file_descriptor, file_close, -1)

/* Waits for a lock on the folder that holds `path`, and returns what to close to release it. */
MUST_CHECK file_descriptor file_lock_parent(const char *path, ferrule_error *error);

#endif
