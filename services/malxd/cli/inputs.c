#include "services/malxd/cli/inputs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/sdk/member/file.h"

typedef struct {
    uint8_t *data;
    size_t size, room;
} read_buffer;

typedef struct {
    input_visitor visit;
    void *context;
    size_t *passed_over;
    read_buffer buffer; /* reused, which spares most page faults */
} walker;

/* With `only_programs`, a file that does not start with "MZ" reads as empty. */
static bool read_into(read_buffer *buffer, const char *path, bool only_programs,
                      ferrule_error *error)
{
    g_auto(file_descriptor) file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    char start[2] = {0};
    buffer->size = 0;
    if (file < 0 || fstat(file, &about) != 0)
        return file_fail(error, "read", path);
    if (!S_ISREG(about.st_mode))
        return error_set(error, FERRULE_INVALID, "%s is not an ordinary file; give one", path);
    if (only_programs && pread(file, start, 2, 0) >= 0 && memcmp(start, "MZ", 2) != 0)
        return true;
    size_t size = (size_t)about.st_size;
    if (size >= buffer->room && size < UINT32_MAX) {
        g_free(buffer->data);
        buffer->data = g_try_malloc(size + 1);
        buffer->room = buffer->data ? size + 1 : 0;
    }
    if (size >= buffer->room)
        return error_set(error, FERRULE_INVALID,
                         "%s is over 4 GiB, which Windows does not run, or too large for memory",
                         path);
    for (ssize_t got = 1; buffer->size < size && got > 0; buffer->size += (size_t)got)
        if ((got = read(file, buffer->data + buffer->size, size - buffer->size)) < 0)
            return file_fail(error, "read", path);
    return true;
}

GByteArray *inputs_read(const char *path, ferrule_error *error)
{
    read_buffer buffer = {0};
    if (read_into(&buffer, path, false, error))
        return g_byte_array_new_take(buffer.data, buffer.size);
    g_free(buffer.data);
    return NULL;
}

static bool visit_file(walker *walk, const char *path, bool named, ferrule_error *error)
{
    ferrule_error trouble;
    bool read = read_into(&walk->buffer, path, !named, &trouble);
    if (read && !named && walk->buffer.size == 0) {
        ++*walk->passed_over;
        return true;
    }
    input_file file = {path, named, {walk->buffer.data, walk->buffer.size}, read ? NULL : &trouble};
    return walk->visit(walk->context, &file, error);
}

static bool visit_folder(walker *walk, const char *path, ferrule_error *error);

static bool visit_entry(walker *walk, const char *folder, const char *name, ferrule_error *error)
{
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return true;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat about;
    bool known = lstat(path, &about) == 0;
    if (known && S_ISDIR(about.st_mode))
        return visit_folder(walk, path, error);
    if (!known || S_ISREG(about.st_mode) || g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return visit_file(walk, path, false, error);
    ++*walk->passed_over;
    return true;
}

static bool visit_folder(walker *walk, const char *path, ferrule_error *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0) {
        ferrule_error trouble;
        (void)file_fail(&trouble, "list", path);
        return walk->visit(walk->context, &(input_file){.path = path, .trouble = &trouble}, error);
    }
    bool going = true;
    for (int index = 0; index < count; index++) {
        going = going && visit_entry(walk, path, entries[index]->d_name, error);
        free(entries[index]);
    }
    free(entries);
    return going;
}

bool inputs_visit(const char *const *paths, input_visitor visit, void *context, size_t *passed_over,
                  ferrule_error *error)
{
    walker walk = {visit, context, passed_over, {0}};
    bool going = true;
    for (; going && *paths; paths++)
        going = g_file_test(*paths, G_FILE_TEST_IS_DIR) ? visit_folder(&walk, *paths, error)
                                                        : visit_file(&walk, *paths, true, error);
    g_free(walk.buffer.data);
    return going;
}
