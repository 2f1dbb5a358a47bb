#include "common/sdk/member/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

secret_bytes *file_read(const char *path, size_t limit, ferrule_error *error)
{
    enum { STEP = 64 * 1024 };
    g_auto(file_descriptor) file = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(secret_bytes) content = secret_bytes_new(0);
    struct stat facts = {0}; /* a pipe has no size, so the loop counts too */
    ssize_t got = file < 0 || fstat(file, &facts) != 0 ? -1 : 1;
    bool may_fit = !S_ISREG(facts.st_mode) || (size_t)facts.st_size <= limit;
    while (may_fit && got > 0 && content->len <= limit) {
        bytes_writer room = buffer_extend(content, STEP);
        got = read(file, room.data, STEP);
        room.size = got > 0 ? (size_t)got : 0;
        buffer_keep(content, &room);
    }
    if (got == 0)
        return g_steal_pointer(&content);
    if (got < 0)
        error_format(error, FERRULE_INVALID, "cannot read %s: %s", path, g_strerror(errno));
    else
        error_format(error, FERRULE_INVALID, "%s is larger than the limit of %zu bytes", path,
                     limit);
    return NULL;
}

bool file_write(const char *path, bytes content, ferrule_error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *target = realpath(path, NULL); /* a link stays one; NULL for a new file */
    if (g_file_set_contents_full(
            target ? target : path, (const char *)content.data, (gssize)content.size,
            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &failure))
        return true;
    return error_set(error, FERRULE_SYSTEM, "cannot write %s: %s", path, failure->message);
}

bool file_keep_random(const char *path, void *out, size_t size, ferrule_error *error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        crypto_random(out, size);
        return file_write(path, (bytes){out, size}, error);
    }
    g_autoptr(secret_bytes) kept = file_read(path, size, error);
    if (kept && kept->len == size)
        memcpy(out, kept->data, size);
    return kept && (kept->len == size ||
                    error_set(error, FERRULE_INVALID, "%s is cut short; remove it", path));
}

bool file_make_directory(const char *path, ferrule_error *error)
{
    return g_mkdir_with_parents(path, 0700) == 0 || file_fail(error, "make the folder", path);
}

void file_close(file_descriptor descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

file_descriptor file_lock_parent(const char *path, ferrule_error *error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_auto(file_descriptor) folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX) == 0)
        return g_steal_fd(&folder);
    (void)file_fail(error, "lock", parent);
    return -1;
}
