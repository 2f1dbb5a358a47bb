#include "services/vulnd/data/import.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/runtime/command.h"
#include "common/sdk/member/file.h"
#include "services/vulnd/data/store_writer.h"

static void report_skipped(G_GNUC_UNUSED void *context, const char *name)
{
    g_autofree char *shown = command_printable(name);
    fprintf(stderr, "passed over %s: it is not a kind of data that is read here\n", shown);
}

static bool read_files(database *base, store_writer *writer, const import_request *request,
                       ferrule_error *error)
{
    feed_sink sink = store_writer_sink(writer);
    sink.skipped = report_skipped;
    guint count = g_strv_length((char **)request->paths);
    for (guint index = 0; index < count; index++) {
        const char *path = request->paths[index];
        size_t taken = store_writer_taken(writer);
        progress_show(request->bar, index / (count + 1.0), "importing");
        if (!feed_read(path, &sink, error))
            return false;
        if (base->failure)
            return error_set(error, FERRULE_INVALID, "cannot import %s: %s; nothing was changed",
                             path, base->failure);
        if (store_writer_taken(writer) == taken && !request->synced) /* no news is no fault */
            return error_set(error, FERRULE_INVALID,
                             "%s holds no entry with a CVE, CWE or CAPEC id; leave it out", path);
    }
    progress_show(request->bar, count / (count + 1.0), "indexing");
    return true;
}

static bool copy_store(database *base, const char *folder, ferrule_error *error)
{
    if (!store_exists(folder))
        return true;
    g_autoptr(store) old = store_open(folder, error);
    if (old)
        database_copy(base, old->base);
    return old != NULL;
}

static bool build(const char *folder, const char *path, const import_request *request,
                  ferrule_error *error)
{
    g_autoptr(database) base = database_open(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    /* No journal: a file that is not finished is thrown away. */
    database_script(base, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                          "PRAGMA cache_size = -200000; PRAGMA temp_store = MEMORY");
    if (!copy_store(base, folder, error))
        return false;
    g_autoptr(store_writer) writer = store_writer_new(base);
    if (!base->failure && !read_files(base, writer, request, error))
        return false;
    for (const char *const *source = request->synced; source && *source; source++)
        store_writer_confirm(writer, *source);
    store_writer_finish(writer);
    return !base->failure ||
           error_set(error, FERRULE_SYSTEM, "cannot write %s: %s; nothing was changed", path,
                     base->failure);
}

static bool put_in_place(const char *draft, const char *path, ferrule_error *error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_auto(file_descriptor) file = open(draft, O_RDONLY | O_CLOEXEC);
    g_auto(file_descriptor) folder = open(parent, O_RDONLY | O_CLOEXEC);
    return (file >= 0 && fsync(file) == 0 && rename(draft, path) == 0 && fsync(folder) == 0) ||
           file_fail(error, "write", path);
}

bool import_files(const char *folder, const import_request *request, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    if (!file_make_directory(folder, error))
        return false;
    g_auto(file_descriptor) lock = file_lock_parent(path, error);
    if (lock < 0)
        return false;
    unlink(draft); /* what an import that was killed left */
    bool done = build(folder, draft, request, error) && put_in_place(draft, path, error);
    unlink(draft);
    return done;
}

/* ZIP rather than gzip, since libarchive checks only ZIP's checksum when it reads one. */
static bool compress_file(const char *from, const char *to, ferrule_error *error)
{
    g_autoptr(GMappedFile) source = g_mapped_file_new(from, FALSE, NULL);
    if (!source)
        return file_fail(error, "read", from);
    size_t size = g_mapped_file_get_length(source);
    struct archive *out = archive_write_new();
    struct archive_entry *member = archive_entry_new();
    archive_entry_set_pathname(member, STORE_FILE);
    archive_entry_set_mode(member, AE_IFREG | 0644);
    archive_entry_set_size(member, (la_int64_t)size);
    archive_write_set_format_zip(out);
    bool written =
        archive_write_set_options(out, "compression-level=3") == ARCHIVE_OK &&
        archive_write_open_filename(out, to) == ARCHIVE_OK &&
        archive_write_header(out, member) == ARCHIVE_OK &&
        archive_write_data(out, g_mapped_file_get_contents(source), size) == (la_ssize_t)size &&
        archive_write_close(out) == ARCHIVE_OK;
    if (!written)
        error_format(error, FERRULE_SYSTEM, "cannot write %s: %s", to,
                     g_strerror(archive_errno(out)));
    archive_entry_free(member);
    archive_write_free(out);
    return written;
}

bool import_write_bundle(const char *folder, const char *path, ferrule_error *error)
{
    g_autoptr(store) data = store_open(folder, error);
    if (!data)
        return false;
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    bool done = compress_file(data->path, draft, error) && put_in_place(draft, path, error);
    unlink(draft);
    return done;
}
