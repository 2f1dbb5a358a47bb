#include "services/vulnd/llm/known/walk.h"

#include <fts.h>

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

GPtrArray *walk_files(const char *folder, bool (*is_wanted)(const char *name), ferrule_error *error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *root = g_build_filename(folder, ".", NULL);
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; files && tree && (entry = fts_read(tree));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
            fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_errno) {
            error_format(error, FERRULE_INVALID, "cannot read %s: %s", entry->fts_path,
                         g_strerror(entry->fts_errno));
            g_clear_pointer(&files, g_ptr_array_unref);
        } else if (is_wanted(entry->fts_name) &&
                   g_file_test(entry->fts_path, G_FILE_TEST_IS_REGULAR)) {
            g_ptr_array_add(files, g_strdup(entry->fts_path + strlen(root) + 1));
        }
    }
    if (tree)
        fts_close(tree);
    return g_steal_pointer(&files);
}
