/* Finding the files to scan. */
#include "services/vulnd/code/scan/plan.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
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
         "Take each file's macros and headers from a compile_commands.json", "FILE"},
    };
    memcpy(entries, own, sizeof own);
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
        else if (is_regular(entry) && (is_named || code_path_is_source(entry->fts_name)))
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
    if (!chosen->compile_commands)
        return true;
    g_autofree char *text = code_read_text(chosen->compile_commands, CODE_LARGEST_JSON, error);
    return text && code_plan_add_commands(plan, text, chosen->compile_commands, error);
}
