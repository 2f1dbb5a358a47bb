#include "services/vulnd/data/sync_staging.h"

#include <fcntl.h>
#include <sys/file.h>

#define FORMAT "ferrule-sync/1"
#define RECORD_FILE "record.json"

static bool lock(staging *area, ferrule_error *error)
{
    area->lock = open(area->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (area->lock >= 0 && flock(area->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return file_fail(error, "lock", area->folder);
    return error_set(error, FERRULE_INVALID, "another sync is using %s; wait for it to end",
                     area->folder);
}

static bool load(staging *area, const char *const *afresh, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(area->folder, RECORD_FILE, NULL);
    ferrule_error problem;
    area->record = json_document_load(path, FORMAT, &problem);
    if (!area->record && !afresh && g_file_test(path, G_FILE_TEST_EXISTS))
        return error_set(error, problem.status, "%s; start afresh with --full", problem.message);
    if (!area->record)
        area->record = json_pack("{ss}", "format", FORMAT);
    for (; afresh && *afresh; afresh++)
        json_object_del(area->record, *afresh);
    return true;
}

staging *staging_open(const char *store_folder, const char *const *afresh, ferrule_error *error)
{
    g_autoptr(staging) area = g_new(staging, 1);
    *area = (staging){.folder = g_build_filename(store_folder, "sync", NULL),
                      .lock = -1,
                      .files = g_ptr_array_new_with_free_func(g_free),
                      .bar = progress_new(stderr)};
    bool ready =
        file_make_directory(area->folder, error) && lock(area, error) && load(area, afresh, error);
    return ready ? g_steal_pointer(&area) : NULL;
}

void staging_close(staging *area)
{
    if (!area)
        return;
    progress_free(area->bar);
    g_ptr_array_unref(area->files);
    json_decref(area->record);
    file_close(area->lock);
    g_free(area->folder);
    g_free(area);
}

json_t *staging_notes(staging *area, const char *source, const char *url)
{
    json_t *notes = json_object_get(area->record, source);
    if (g_strcmp0(json_string_value(json_object_get(notes, "url")), url) != 0)
        json_object_set_new(area->record, source, notes = json_pack("{ss}", "url", url));
    return notes;
}

bool staging_save(const staging *area, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(area->folder, RECORD_FILE, NULL);
    return json_document_save(path, area->record, error);
}
