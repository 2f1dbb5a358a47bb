#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/sdk/member/file.h"
#include "services/vulnd/data/feed_formats.h"

enum { FILE_MAX_BYTES = 2000 << 20, BLOCK_BYTES = 1 << 18, MAX_DEPTH = 8 };

typedef struct archive archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(archive, archive_read_free)

feed_outcome feed_parse(GString *content, const char *name, const feed_sink *sink,
                        ferrule_error *error)
{
    bytes all = {(const uint8_t *)content->str, content->len};
    if (g_str_has_prefix(content->str, "SQLite format 3")) {
        if (!sink->bundle)
            return FEED_UNKNOWN;
        sink->bundle(sink->context, all);
        return FEED_READ;
    }
    g_string_erase(content, 0, (gssize)(all.size - bytes_unmarked(all).size));
    char first = content->str[strspn(content->str, " \t\r\n")];
    feed_reader *parse = first == '{'   ? feed_parse_json
                         : first == '<' ? feed_parse_xml
                                        : feed_parse_table;
    return parse(content, name, sink, error);
}

static bool refuse_archive(archive *source, const char *path, ferrule_error *error)
{
    const char *cause = archive_error_string(source);
    return error_set(error, FERRULE_INVALID, "cannot read %s: %s; copy or download it again", path,
                     cause ? cause : "it is cut short");
}

static bool refuse_size(const char *name, ferrule_error *error)
{
    return error_set(error, FERRULE_INVALID, "%s unpacks to more than %d MiB; split it", name,
                     FILE_MAX_BYTES >> 20);
}

static bool unpack(archive *source, const char *name, GString *content, ferrule_error *error)
{
    for (size_t size = 0; size < FILE_MAX_BYTES;) {
        g_string_set_size(content, size + BLOCK_BYTES);
        la_ssize_t got = archive_read_data(source, content->str + size, BLOCK_BYTES);
        if (got < 0)
            return refuse_archive(source, name, error);
        g_string_truncate(content, size += (size_t)got);
        if (got == 0)
            return true;
    }
    return refuse_size(name, error);
}

static bool read_member(archive *source, const char *name, bool may_skip, const feed_sink *sink,
                        ferrule_error *error)
{
    g_autoptr(GString) content = g_string_new(NULL);
    if (!unpack(source, name, content, error))
        return false;
    feed_outcome outcome = feed_parse(content, name, sink, error);
    if (outcome != FEED_UNKNOWN && !(outcome == FEED_NOT_TEXT && may_skip))
        return outcome == FEED_READ;
    if (may_skip && sink->skipped)
        sink->skipped(sink->context, name);
    return may_skip ||
           error_set(
               error, FERRULE_INVALID,
               "%s is not a kind of file that is read here; leave it out, or give NVD, CVE or "
               "KEV JSON, the CWE or CAPEC catalogue, or a table whose header "
               "has 'description' and 'cwe'",
               name);
}

static bool read_file(const char *path, bool may_skip, const feed_sink *sink, ferrule_error *error)
{
    g_auto(file_descriptor) file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (file < 0 || fstat(file, &about) != 0)
        return error_set(error, FERRULE_INVALID, "cannot open %s: %s; check the path", path,
                         g_strerror(errno));
    g_autoptr(archive) source = archive_read_new();
    archive_read_support_filter_gzip(source);
    archive_read_support_filter_xz(source);
    archive_read_support_format_zip(source);
    archive_read_support_format_tar(source);
    archive_read_support_format_raw(source);
    archive_read_support_format_empty(source);
    if (archive_read_open_fd(source, file, BLOCK_BYTES) != ARCHIVE_OK)
        return refuse_archive(source, path, error);

    struct archive_entry *member;
    size_t members = 0;
    int status;
    while ((status = archive_read_next_header(source, &member)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        bool alone = archive_format(source) == ARCHIVE_FORMAT_RAW;
        const char *inner = archive_entry_pathname(member);
        g_autofree char *name = g_strjoin(": ", path, alone ? NULL : inner, NULL);
        members++;
        if ((alone ? about.st_size : archive_entry_size(member)) > FILE_MAX_BYTES)
            return refuse_size(name, error);
        if (archive_entry_filetype(member) == AE_IFREG &&
            !read_member(source, name, may_skip || !alone, sink, error))
            return false;
    }
    if (status != ARCHIVE_EOF)
        return refuse_archive(source, path, error);
    return members || may_skip ||
           error_set(error, FERRULE_INVALID, "%s is empty; copy or download it again", path);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool read_path(const char *path, unsigned depth, const feed_sink *sink, ferrule_error *error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder)
        return read_file(path, depth > 0, sink, error);
    if (depth == MAX_DEPTH)
        return error_set(error, FERRULE_INVALID, "%s lies over %d folders deep; name it itself",
                         path, MAX_DEPTH);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.')
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    g_ptr_array_sort(paths, by_name);
    for (guint index = 0; index < paths->len; index++)
        if (!read_path(paths->pdata[index], depth + 1, sink, error))
            return false;
    return true;
}

bool feed_read(const char *path, const feed_sink *sink, ferrule_error *error)
{
    return read_path(path, 0, sink, error);
}
