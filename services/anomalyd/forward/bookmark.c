#include "services/anomalyd/forward/bookmark.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define FORMAT "ferrule-forwarder/1"

static bool take_lock(bookmark *mark, const char *stem, ferrule_error *error)
{
    g_autofree char *folder = g_path_get_dirname(stem), *path = g_strconcat(stem, ".lock", NULL);
    if (!file_make_directory(folder, error))
        return false;
    if ((mark->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return file_fail(error, "open", path);
    return flock(mark->lock, LOCK_EX | LOCK_NB) == 0 ||
           error_set(error, FERRULE_INVALID,
                     "another forwarder is using %s; stop it, or give this one a --name",
                     mark->path);
}

static bool load(bookmark *mark, ferrule_error *error)
{
    g_autoptr(json_t) file = json_document_load(mark->path, FORMAT, error);
    json_int_t sequence, time_ns;
    json_t *withheld;
    if (!file)
        return false;
    if (json_unpack(file, "{sI sI so}", "sequence", &sequence, "time_ns", &time_ns, "withheld",
                    &withheld) != 0)
        return error_set(error, FERRULE_INVALID,
                         "%s is damaged; remove it to forward every stored alert again",
                         mark->path);
    mark->position = (follower_position){(uint64_t)sequence, time_ns};
    for (size_t i = 0; json_is_string(json_array_get(withheld, i)); i++)
        g_hash_table_add(mark->withheld, g_strdup(json_string_value(json_array_get(withheld, i))));
    return true;
}

bookmark *bookmark_open(const char *stem, ferrule_error *error)
{
    g_autoptr(bookmark) mark = g_new(bookmark, 1);
    *mark = (bookmark){.withheld = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .path = g_strconcat(stem, ".json", NULL),
                       .rejected_path = g_strconcat(stem, ".rejected", NULL),
                       .lock = -1};
    if (!take_lock(mark, stem, error))
        return NULL;
    mark->is_new = !g_file_test(mark->path, G_FILE_TEST_EXISTS);
    return mark->is_new || load(mark, error) ? g_steal_pointer(&mark) : NULL;
}

void bookmark_free(bookmark *mark)
{
    file_close(mark->lock);
    g_hash_table_unref(mark->withheld);
    g_free(mark->rejected_path);
    g_free(mark->path);
    g_free(mark);
}

bool bookmark_save(const bookmark *mark, ferrule_error *error)
{
    json_t *withheld = json_array();
    GHashTableIter all;
    g_hash_table_iter_init(&all, mark->withheld);
    for (void *id; g_hash_table_iter_next(&all, &id, NULL);)
        json_array_append_new(withheld, json_string(id));
    g_autoptr(json_t) file = json_pack("{ss sI sI so}", "format", FORMAT, "sequence",
                                       (json_int_t)mark->position.sequence, "time_ns",
                                       (json_int_t)mark->position.time_ns, "withheld", withheld);
    return json_document_save(mark->path, file, error);
}

bool bookmark_set_aside(const bookmark *mark, const json_t *event, ferrule_error *error)
{
    g_autofree char *text = json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII);
    g_auto(file_descriptor) file =
        open(mark->rejected_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return (file >= 0 && dprintf(file, "%s\n", text) > 0 && fsync(file) == 0) ||
           file_fail(error, "write", mark->rejected_path);
}
