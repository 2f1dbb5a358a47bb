/* What a scan is to read, and how each file is compiled. */
#ifndef CODE_PLAN_H
#define CODE_PLAN_H

#include "services/vulnd/code/engine.h"

enum { CODE_LARGEST_JSON = 256 << 20 };

/* Each list ends with a NULL. */
typedef struct {
    GPtrArray *defines, *undefines, *include_folders, *first_headers;
    bool is_complete; /* it is the compiler's own, so no other #if branch matters */
} code_build;

typedef struct {
    char *path;
    const code_build *build;
    bool is_context;   /* a header that is only included */
    bool is_unchanged; /* it matters only where it calls, or is called by, one that has changed */
} code_file;

typedef struct {
    GPtrArray *files;     /* of code_file */
    GHashTable *by_path;  /* the same */
    GPtrArray *builds;    /* of code_build; the first is for files that have no other */
    GHashTable *contents; /* path to GBytes; NULL to read the disk */
    GArray *unread;       /* of code_omission: folders that could not be listed */
    code_rules *rules;
    unsigned threads;
} code_plan;

code_plan *code_plan_new(void);
void code_plan_free(code_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_plan, code_plan_free)

/* The plan owns both. A path that it has already gives the same file again. */
code_build *code_plan_add_build(code_plan *plan);
code_file *code_plan_add_file(code_plan *plan, const char *path);

/* NULL, with the reason, if it cannot be read or is not text. `error` may be NULL. Thread-safe. */
GBytes *code_plan_read(const code_plan *plan, const char *path, ferrule_error *error);

/* Whether findings in a file are wanted. */
bool code_plan_reports(const code_plan *plan, const char *path);

/* The options that say what to read, which `scan` and `graph` share. */
typedef struct {
    char **defines, **undefines, **include_folders, **excludes;
    char *compile_commands;
} code_selection;

enum { CODE_SELECTION_OPTIONS = 5 };
void code_selection_options(code_selection *chosen, GOptionEntry entries[CODE_SELECTION_OPTIONS]);

/* Adds the C and C++ files under `paths`. */
MUST_CHECK bool code_plan_select(code_plan *plan, const code_selection *chosen, char **paths,
                                 ferrule_error *error);

/* Gives the files that a compilation database lists their own builds. `path` is where it lay. */
MUST_CHECK bool code_plan_add_commands(code_plan *plan, const char *text, const char *path,
                                       ferrule_error *error);

/* Marks the files that are as they were at a Git revision. */
MUST_CHECK bool code_plan_keep_changed(code_plan *plan, const char *revision, ferrule_error *error);

/* One spelling for each file: relative to the current folder if it is inside, else absolute.
 * `folder`, which may be NULL, is what a relative `path` starts from. Free it with g_free. */
char *code_path_usual(const char *path, const char *folder);

#endif
