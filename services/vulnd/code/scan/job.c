#include "services/vulnd/code/scan/job.h"

#include "services/vulnd/code/headers.h"
#include "services/vulnd/code/scan/output.h"
#include "services/vulnd/code/scan/project.h"
#include "services/vulnd/code/scan/sift.h"

typedef struct {
    uint32_t threads;
} code_settings;

static const config_field fields[] = {
    CONFIG_FIELD(code_settings, threads, CONFIG_NUMBER, .fallback = "1", .least = 1, .most = 256),
    {0}};

static void add_texts(GPtrArray *to, char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(to, g_strdup(texts[i]));
}

static void read_build(code_build *build, const pb_code_build *sent)
{
    add_texts(build->defines, sent->defines, sent->n_defines);
    add_texts(build->undefines, sent->undefines, sent->n_undefines);
    add_texts(build->include_folders, sent->include_folders, sent->n_include_folders);
    add_texts(build->first_headers, sent->first_headers, sent->n_first_headers);
    build->is_complete = sent->n_defines || sent->n_undefines || sent->complete;
}

/* The files stay in memory, so no path or #include in a job can lead to the disk. */
static void add_file(code_plan *plan, const pb_job_file *sent, const pb_code_file *about)
{
    g_autofree char *path = code_path_tidy(about && *about->path ? about->path : sent->name);
    code_file *file = code_plan_add_file(plan, path);
    g_hash_table_insert(plan->contents, file->path,
                        g_bytes_new_static(sent->content.data, sent->content.len));
    file->is_context = about && about->context;
    file->is_unchanged = about && about->unchanged;
    if (about && about->build) {
        code_build *own = code_plan_add_build(plan);
        read_build(own, about->build);
        file->build = own;
    }
}

static bool read_plan(code_plan *plan, const pb_job_request *request, const pb_code_scan *scan,
                      ferrule_error *error)
{
    if (!scan || (unsigned)scan->format > FORMAT_HTML ||
        (unsigned)scan->confidence > CONFIDENCE_HIGH + 1 ||
        (scan->n_files && scan->n_files != request->n_files) || !request->n_files)
        return error_set(error, FERRULE_INVALID,
                         "a scan needs files, and a CodeScan with a CodeFile for each or for none");
    plan->contents =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref);
    if (scan->build)
        read_build(plan->builds->pdata[0], scan->build);
    for (size_t i = 0; i < request->n_files; i++)
        add_file(plan, request->files[i], scan->n_files ? scan->files[i] : NULL);
    for (size_t i = 0; i < scan->n_rules; i++) {
        if (!code_rules_add(plan->rules, scan->rules[i], "the job's rules", error))
            return false;
    }
    return true;
}

static bool run(const void *settings, void *state G_GNUC_UNUSED, const pb_job_request *request,
                pb_job_result *result, ferrule_error *error)
{
    g_autoptr(pb_code_scan) scan = pb_code_scan_unpack(bytes_of_field(request->parameters));
    g_autoptr(code_plan) plan = code_plan_new();
    plan->threads = ((const code_settings *)settings)->threads;
    if (!read_plan(plan, request, scan, error))
        return false;
    g_autoptr(code_project) project = code_project_parse(plan, PROJECT_THOROUGH);
    g_autoptr(code_results) results = code_project_analyse(project);
    code_sift(results, plan,
              scan->confidence ? (code_confidence)(scan->confidence - 1) : CONFIDENCE_MEDIUM);
    g_autofree char *report = code_output(results, (code_format)MAX(scan->format, 1), NULL);
    message_set_bytes(&result->content, bytes_of_text(report));
    result->findings = (uint32_t)code_count_open(results, CONFIDENCE_LOW);
    return true;
}

const job_kind code_job = {"code", fields, sizeof(code_settings), .run = run};
