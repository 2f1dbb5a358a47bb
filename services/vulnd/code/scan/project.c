#include "services/vulnd/code/scan/project.h"

#include "services/vulnd/code/headers.h"
#include "services/vulnd/code/scan/reach.h"

typedef struct {
    code_file *file;
    code_unit *unit; /* NULL if it could not be read */
    /* The headers of its variant, which has the features that #if asks about; or NULL if it needs
     * none. Nothing calls into a variant, so it is parsed only for as long as it is analysed. */
    GPtrArray *variant_includes;
    code_unit *rest; /* for a second pass: the variant, with only the functions that `unit` lacks */
    code_results *results;
} part;

struct code_project {
    code_plan *plan;
    project_depth depth;
    code_headers *headers;
    code_program *program;
    GHashTable *reach; /* of the changed files; NULL if all are */
    GPtrArray *parts;
};

static void free_part(void *element)
{
    part *one = element;
    code_unit_free(one->unit);
    code_unit_free(one->rest);
    g_clear_pointer(&one->variant_includes, g_ptr_array_unref);
    code_results_free(one->results);
    g_free(one);
}

/* One that is there but cannot be read is taken as blank, so that it joins the plan and is listed.
 */
static GBytes *read_header(const char *path, void *context)
{
    const code_plan *plan = context;
    GBytes *content = code_plan_read(plan, path, NULL);
    bool is_unreadable = !content && !plan->contents && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    return is_unreadable ? g_bytes_new_static("\n", 1) : content;
}

static bool may_be_built(const code_gap *gap)
{
    return gap->is_branch && !g_str_has_suffix(gap->reason, "if 0") &&
           !strstr(gap->reason, "__cplusplus");
}

static bool skips_features(const code_unit *unit)
{
    for (guint i = 0; i < unit->gaps->len; i++) {
        if (may_be_built(&g_array_index(unit->gaps, code_gap, i)))
            return true;
    }
    return false;
}

static code_unit *parse(const code_project *project, const code_file *file, const char *source,
                        size_t size, code_parse_options options)
{
    options.defines = (const char *const *)file->build->defines->pdata;
    options.undefines = (const char *const *)file->build->undefines->pdata;
    options.include_folders = (const char *const *)file->build->include_folders->pdata;
    options.first_headers = (const char *const *)file->build->first_headers->pdata;
    options.kept_macros = code_rules_user_names(project->plan->rules);
    options.headers = project->headers;
    return code_unit_parse(file->path, source, size, &options);
}

static code_unit *parse_variant(const code_project *project, const part *one, bool only_directives)
{
    return parse(project, one->file, one->unit->source, strlen(one->unit->source),
                 (code_parse_options){.assume_features = true, .only_directives = only_directives});
}

static void parse_part(void *element, void *context)
{
    part *one = element;
    const code_project *project = context;
    ferrule_error error;
    g_autoptr(GBytes) content = code_plan_read(project->plan, one->file->path, &error);
    if (!content) {
        code_omit(one->results->undetermined, one->file->path, NULL, 0, 0, error.message);
        return;
    }
    one->unit =
        parse(project, one->file, g_bytes_get_data(content, NULL), g_bytes_get_size(content),
              (code_parse_options){.only_directives = project->depth == PROJECT_DIRECTIVES});
    if (project->depth == PROJECT_PLAIN || one->file->build->is_complete || one->file->is_context ||
        !skips_features(one->unit))
        return;
    g_autoptr(code_unit) variant = parse_variant(project, one, true);
    one->variant_includes = g_ptr_array_ref(variant->includes);
}

static void run_on_threads(code_project *project, GFunc work, guint first)
{
    guint threads = MIN(project->plan->threads, project->parts->len - first);
    GThreadPool *pool =
        threads > 1 ? g_thread_pool_new(work, project, (gint)threads, TRUE, NULL) : NULL;
    for (guint i = first; i < project->parts->len; i++) {
        if (pool)
            g_thread_pool_push(pool, project->parts->pdata[i], NULL);
        else
            work(project->parts->pdata[i], project);
    }
    if (pool)
        g_thread_pool_free(pool, FALSE, TRUE);
}

static void parse_new_files(code_project *project)
{
    guint first = project->parts->len;
    for (guint i = first; i < project->plan->files->len; i++) {
        part *one = g_new(part, 1);
        *one = (part){.file = project->plan->files->pdata[i], .results = code_results_new()};
        g_ptr_array_add(project->parts, one);
    }
    run_on_threads(project, parse_part, first);
}

static void add_included(code_plan *plan, const GPtrArray *includes, const code_build *build)
{
    for (guint i = 0; includes && i < includes->len; i++) {
        if (g_hash_table_contains(plan->by_path, includes->pdata[i]))
            continue;
        code_file *header = code_plan_add_file(plan, includes->pdata[i]);
        header->is_context = true;
        header->build = build;
    }
}

static bool includes_change(const code_plan *plan, const GPtrArray *includes)
{
    for (guint i = 0; includes && i < includes->len; i++) {
        if (code_plan_reports(plan, includes->pdata[i]))
            return true;
    }
    return false;
}

code_project *code_project_parse(code_plan *plan, project_depth depth)
{
    code_project *project = g_new(code_project, 1);
    *project = (code_project){plan, depth, code_headers_new(read_header, plan),
                              .parts = g_ptr_array_new_with_free_func(free_part)};
    for (guint i = 0; i < plan->files->len; i++) {
        const code_file *file = plan->files->pdata[i];
        if (!file->is_context)
            code_headers_add(project->headers, file->path);
    }
    parse_new_files(project);
    for (guint i = 0; i < project->parts->len; i++) {
        const part *one = project->parts->pdata[i];
        if (!one->unit || one->file->is_context)
            continue;
        if (includes_change(plan, one->unit->includes) ||
            includes_change(plan, one->variant_includes))
            one->file->is_unchanged = false;
        add_included(plan, one->unit->includes, one->file->build);
        add_included(plan, one->variant_includes, one->file->build);
    }
    parse_new_files(project);
    return project;
}

void code_project_free(code_project *project)
{
    if (!project)
        return;
    code_headers_free(project->headers);
    code_program_free(project->program);
    g_clear_pointer(&project->reach, g_hash_table_unref);
    g_ptr_array_unref(project->parts);
    g_free(project);
}

static void parse_rest(void *element, void *context)
{
    part *one = element;
    const code_project *project = context;
    if (!one->variant_includes || !code_plan_reports(project->plan, one->file->path))
        return;
    one->rest = parse_variant(project, one, false);
    code_unit_subtract(one->rest, one->unit);
}

GPtrArray *code_project_units(code_project *project)
{
    run_on_threads(project, parse_rest, 0);
    GPtrArray *units = g_ptr_array_new();
    for (guint i = 0; i < project->parts->len; i++) {
        const part *one = project->parts->pdata[i];
        if (one->unit && code_plan_reports(project->plan, one->file->path))
            g_ptr_array_add(units, one->unit);
        if (one->rest)
            g_ptr_array_add(units, one->rest);
    }
    return units;
}

/* The lines of a skipped branch that the variant did not see either. */
static void list_unseen(const part *one, const code_unit *variant, const code_gap *gap)
{
    for (guint i = 0; i < variant->gaps->len; i++) {
        const code_gap *other = &g_array_index(variant->gaps, code_gap, i);
        uint32_t first = MAX(gap->first_line, other->first_line);
        uint32_t last = MIN(gap->last_line, other->last_line);
        if (first <= last)
            code_omit(other->is_failure ? one->results->undetermined : one->results->skipped,
                      one->file->path, NULL, first, last,
                      first == other->first_line || !other->is_branch ? other->reason
                                                                      : gap->reason);
    }
}

static void list_gaps(const part *one, const code_unit *variant)
{
    for (guint i = 0; i < one->unit->gaps->len; i++) {
        const code_gap *gap = &g_array_index(one->unit->gaps, code_gap, i);
        if (gap->is_branch && variant)
            list_unseen(one, variant, gap);
        else
            code_omit(gap->is_failure ? one->results->undetermined : one->results->skipped,
                      one->file->path, NULL, gap->first_line, gap->last_line, gap->reason);
    }
}

static bool has_skipped_lines(const code_function *function, const code_unit *unit)
{
    for (guint i = 0; i < unit->gaps->len; i++) {
        const code_gap *gap = &g_array_index(unit->gaps, code_gap, i);
        if (gap->is_branch && gap->first_line <= function->last_line &&
            gap->last_line >= function->first_line)
            return true;
    }
    return false;
}

/* Of a variant, only what is newly seen; of an unchanged file, only what leads to a changed one. */
static void analyse_unit(const code_project *project, const code_program *program, const part *one,
                         const code_unit *unit)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (guint i = 0; i < unit->functions->len; i++) {
        code_function *function = unit->functions->pdata[i];
        if ((unit == one->unit || has_skipped_lines(function, one->unit)) &&
            (!one->file->is_unchanged || code_reach_holds(project->reach, function)))
            g_ptr_array_add(chosen, function);
    }
    code_analyse_in(program, project->plan->rules, unit, chosen, one->results);
}

static void analyse_part(void *element, void *context)
{
    const part *one = element;
    const code_project *project = context;
    if (!one->unit || one->file->is_context)
        return;
    analyse_unit(project, project->program, one, one->unit);
    g_autoptr(code_unit) variant =
        one->variant_includes ? parse_variant(project, one, false) : NULL;
    if (variant) {
        g_autoptr(code_program) extended = code_program_with(project->program, variant);
        analyse_unit(project, extended, one, variant);
    }
    list_gaps(one, variant);
    code_results_settle(one->results);
    if (one->file->is_unchanged)
        return;
    one->results->files = 1;
    one->results->lines = one->unit->line_count;
    one->results->functions = one->unit->functions->len;
}

code_results *code_project_analyse(code_project *project)
{
    g_autoptr(GPtrArray) units = g_ptr_array_new(), changed = g_ptr_array_new();
    bool any_unchanged = false;
    for (guint i = 0; i < project->parts->len; i++) {
        const part *one = project->parts->pdata[i];
        any_unchanged |= one->file->is_unchanged;
        if (one->unit)
            g_ptr_array_add(units, one->unit);
        if (one->unit && code_plan_reports(project->plan, one->file->path))
            g_ptr_array_add(changed, one->unit);
    }
    project->reach = any_unchanged ? code_reach_new(units, changed) : NULL;
    project->program = code_program_new((const code_unit *const *)units->pdata, units->len);
    run_on_threads(project, analyse_part, 0);
    code_results *results = code_results_new();
    for (guint i = 0; i < project->parts->len; i++)
        code_results_merge(results, ((part *)project->parts->pdata[i])->results);
    code_results_settle(results);
    return results;
}
