/* Finding the files to scan. */
#include "services/vulnd/code/scan/plan.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/sdk/member/file.h"

void code_selection_options(code_selection *chosen, GOptionEntry entries[CODE_SELECTION_OPTIONS])
{
    const GOptionEntry own[CODE_SELECTION_OPTIONS] = {
        {"define", 'D', 0, G_OPTION_ARG_STRING_ARRAY, &chosen->defines,
         "Define a macro, and scan only that configuration", "NAME[=VALUE]"},
        {"undefine", 'U', 0, G_OPTION_ARG_STRING_ARRAY, &chosen->undefines,
         "Keep a macro undefined, and scan only that configuration", "NAME"},
        {"include", 'I', 0, G_OPTION_ARG_FILENAME_ARRAY, &chosen->include_folders,
         "Look for headers in this folder too", "FOLDER"},
        {"exclude", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &chosen->excludes,
         "Leave out the files and folders that match", "PATTERN"},
        {"compile-commands", 0, 0, G_OPTION_ARG_FILENAME, &chosen->compile_commands,
         "Take each file's -D, -U and -I from a compile_commands.json", "FILE"},
    };
    memcpy(entries, own, sizeof own);
}

static bool is_source(const char *name)
{
    const char *dot = strrchr(name, '.');
    g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);
    code_token token = {.text = suffix, .length = (uint32_t)strlen(suffix)};
    return code_token_among(&token, "c h cc cpp cxx c++ hh hpp hxx h++ ino ipp tpp");
}

/* A pattern may match from the start of any part of the path below `top`, or of the whole. */
static bool is_excluded(const char *path, size_t top, char *const *patterns)
{
    for (; patterns && *patterns; patterns++) {
        g_autofree char *tidy = code_path_usual(*patterns, NULL);
        if (fnmatch(tidy, path, 0) == 0)
            return true;
        for (const char *at = path + top; at; at = strchr(at + 1, '/')) {
            if (fnmatch(tidy, at + (*at == '/'), 0) == 0)
                return true;
        }
    }
    return false;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_regular(const FTSENT *entry)
{
    return entry->fts_info == FTS_F ||
           (entry->fts_info == FTS_SL && g_file_test(entry->fts_path, G_FILE_TEST_IS_REGULAR));
}

/* Hidden folders, and links to folders, are not entered. */
static bool walk(code_plan *plan, const char *top, char *const *excludes, ferrule_error *error)
{
    g_autofree char *start = code_path_usual(top, NULL);
    size_t top_length = g_str_equal(start, ".") ? 0 : strlen(start);
    FTS *tree =
        fts_open((char *[]){start, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return file_fail(error, "list", top);
    for (FTSENT *entry; (entry = fts_read(tree));) {
        const char *path = entry->fts_path + (top_length || !entry->fts_level ? 0 : strlen("./"));
        bool is_named = entry->fts_level == 0;
        if (is_named ? entry->fts_info == FTS_F && is_excluded(path, 0, excludes)
                     : is_excluded(path, top_length, excludes) ||
                           (entry->fts_name[0] == '.' && entry->fts_info == FTS_D))
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_errno)
            code_omit(plan->unread, path, NULL, 0, 0, g_strerror(entry->fts_errno));
        else if (is_regular(entry) && (is_named || is_source(entry->fts_name)))
            code_plan_add_file(plan, path);
    }
    fts_close(tree);
    return true;
}

static void copy_all(GPtrArray *to, char *const *texts)
{
    for (; texts && *texts; texts++)
        g_ptr_array_add(to, g_strdup(*texts));
}

bool code_plan_select(code_plan *plan, const code_selection *chosen, char **paths,
                      ferrule_error *error)
{
    code_build *build = plan->builds->pdata[0];
    copy_all(build->defines, chosen->defines);
    copy_all(build->undefines, chosen->undefines);
    for (char **folder = chosen->include_folders; folder && *folder; folder++)
        g_ptr_array_add(build->include_folders, code_path_usual(*folder, NULL));
    build->is_complete = chosen->defines || chosen->undefines;
    for (char **path = paths; *path; path++) {
        if (access(*path, R_OK) != 0)
            return error_set(error, FERRULE_INVALID, "cannot read %s: %s; check the path", *path,
                             g_strerror(errno));
        if (!walk(plan, *path, chosen->excludes, error))
            return false;
    }
    if (!plan->files->len)
        return error_set(error, FERRULE_INVALID,
                         "there is no C or C++ file in %s; check the path and any --exclude",
                         paths[0]);
    return !chosen->compile_commands ||
           code_plan_read_commands(plan, chosen->compile_commands, error);
}

static bool ask_git(const char *folder, const char *const *words, char **answer,
                    ferrule_error *error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", folder, "-c", "core.quotePath=false", NULL);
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
        g_hash_table_add(changed, g_build_filename(top, name, NULL));
    }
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
        file->is_unchanged =
            real && g_str_has_prefix(real, inside) && !g_hash_table_contains(changed, real);
    }
    return true;
}
