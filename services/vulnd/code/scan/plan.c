#include "services/vulnd/code/scan/plan.h"

static void free_file(void *element)
{
    code_file *file = element;
    g_free(file->path);
    g_free(file);
}

static void free_build(void *element)
{
    code_build *build = element;
    g_ptr_array_unref(build->defines);
    g_ptr_array_unref(build->undefines);
    g_ptr_array_unref(build->include_folders);
    g_ptr_array_unref(build->first_headers);
    g_free(build);
}

code_plan *code_plan_new(void)
{
    code_plan *plan = g_new(code_plan, 1);
    *plan = (code_plan){.files = g_ptr_array_new_with_free_func(free_file),
                        .by_path = g_hash_table_new(g_str_hash, g_str_equal),
                        .builds = g_ptr_array_new_with_free_func(free_build),
                        .unread = code_omissions_new(),
                        .rules = code_rules_new(),
                        .threads = g_get_num_processors()};
    code_plan_add_build(plan);
    return plan;
}

void code_plan_free(code_plan *plan)
{
    if (!plan)
        return;
    g_hash_table_unref(plan->by_path);
    g_ptr_array_unref(plan->files);
    g_ptr_array_unref(plan->builds);
    g_clear_pointer(&plan->contents, g_hash_table_unref);
    g_array_unref(plan->unread);
    code_rules_free(plan->rules);
    g_free(plan);
}

code_build *code_plan_add_build(code_plan *plan)
{
    code_build *build = g_new0(code_build, 1);
    build->defines = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    build->undefines = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    build->include_folders = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    build->first_headers = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_ptr_array_add(plan->builds, build);
    return build;
}

code_file *code_plan_add_file(code_plan *plan, const char *path)
{
    code_file *file = g_hash_table_lookup(plan->by_path, path);
    if (file)
        return file;
    file = g_new(code_file, 1);
    *file = (code_file){.path = g_strdup(path), .build = plan->builds->pdata[0]};
    g_ptr_array_add(plan->files, file);
    g_hash_table_insert(plan->by_path, file->path, file);
    return file;
}

GBytes *code_plan_read(const code_plan *plan, const char *path, ferrule_error *error)
{
    if (!plan->contents)
        return code_read_file(path, CODE_LARGEST_FILE, error);
    GBytes *content = g_hash_table_lookup(plan->contents, path);
    if (!content)
        error_format(error, FERRULE_INVALID, "cannot read %s: it was not sent", path);
    return content && code_check_content(path, content, CODE_LARGEST_FILE, error)
               ? g_bytes_ref(content)
               : NULL;
}

bool code_plan_reports(const code_plan *plan, const char *path)
{
    const code_file *file = g_hash_table_lookup(plan->by_path, path);
    return file && !file->is_context && !file->is_unchanged;
}

char *code_path_usual(const char *path, const char *folder)
{
    g_autofree char *absolute = g_canonicalize_filename(path, folder);
    g_autofree char *current = g_get_current_dir();
    size_t length = g_str_equal(current, "/") ? 0 : strlen(current);
    if (g_str_equal(absolute, current))
        return g_strdup(".");
    bool inside = strncmp(absolute, current, length) == 0 && absolute[length] == '/';
    return g_strdup(inside ? absolute + length + 1 : absolute);
}
