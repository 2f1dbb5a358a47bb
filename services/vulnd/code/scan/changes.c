/* Asking Git which files have changed. */
#include <stdlib.h>

#include "services/vulnd/code/scan/plan.h"

static bool ask_git(const char *folder, const char *const *words, char **answer,
                    ferrule_error *error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", folder, "-c", "core.quotePath=false", "-c",
                            "core.fsmonitor=false", NULL);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *complaint = NULL;
    g_autoptr(GError) failure = NULL;
    int status;
    if (g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, answer, &complaint, &status,
                     &failure) &&
        g_spawn_check_wait_status(status, NULL))
        return true;
    const char *cause = failure ? failure->message : complaint;
    return error_set(
        error, FERRULE_INVALID,
        "--changed needs a Git work tree and a revision that it has, but git says: %.*s",
        (int)strcspn(cause, "\n"), cause);
}

/* Git quotes a path that has unusual characters as C would. */
static void add_listed(GHashTable *changed, const char *top, const char *listing)
{
    g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        bool is_quoted = **line == '"';
        if (is_quoted)
            (*line)[strlen(*line) - 1] = '\0';
        g_autofree char *name = is_quoted ? g_strcompress(*line + 1) : g_strdup(*line);
        g_hash_table_add(changed, g_canonicalize_filename(name, top));
    }
}

/* Git names only the folder of a submodule that differs, or of a repository inside this one. */
static bool is_listed(GHashTable *changed, const char *real_path)
{
    g_autofree char *path = g_strdup(real_path);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        if (g_hash_table_contains(changed, path))
            return true;
    }
    return false;
}

bool code_plan_keep_changed(code_plan *plan, const char *revision, ferrule_error *error)
{
    g_autofree char *folder = g_path_get_dirname(((code_file *)plan->files->pdata[0])->path);
    g_autofree char *top = NULL, *edited = NULL, *untracked = NULL;
    const char *find_top[] = {"rev-parse", "--show-toplevel", NULL};
    const char *find_edited[] = {"diff", "--name-only", "--end-of-options", revision, "--", NULL};
    const char *find_untracked[] = {"ls-files", "--others", "--exclude-standard", NULL};
    if (!ask_git(folder, find_top, &top, error) ||
        !ask_git(g_strchomp(top), find_edited, &edited, error) ||
        !ask_git(top, find_untracked, &untracked, error))
        return false;
    g_autoptr(GHashTable) changed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_listed(changed, top, edited);
    add_listed(changed, top, untracked);
    g_autofree char *inside = g_strconcat(top, "/", NULL);
    for (guint i = 0; i < plan->files->len; i++) {
        code_file *file = plan->files->pdata[i];
        g_autofree char *real = realpath(file->path, NULL);
        file->is_unchanged = real && g_str_has_prefix(real, inside) && !is_listed(changed, real);
    }
    return true;
}
