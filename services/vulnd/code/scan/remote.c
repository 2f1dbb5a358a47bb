#include "services/vulnd/code/scan/remote.h"

#include "common/runtime/jobs/job_client.h"
#include "services/vulnd/code/scan/job.h"
#include "services/vulnd/code/scan/output.h"

static char **copy_texts(const GPtrArray *texts, size_t *count)
{
    *count = texts->len;
    char **copies = g_new(char *, texts->len);
    for (guint i = 0; i < texts->len; i++)
        copies[i] = g_utf8_make_valid(texts->pdata[i], -1);
    return copies;
}

static pb_code_build *describe_build(const code_build *build)
{
    pb_code_build *sent = pb_code_build_new();
    sent->defines = copy_texts(build->defines, &sent->n_defines);
    sent->undefines = copy_texts(build->undefines, &sent->n_undefines);
    sent->include_folders = copy_texts(build->include_folders, &sent->n_include_folders);
    sent->first_headers = copy_texts(build->first_headers, &sent->n_first_headers);
    sent->complete = build->is_complete;
    return sent;
}

static pb_code_file *describe_file(const code_plan *plan, const code_file *file)
{
    pb_code_file *about = pb_code_file_new();
    g_autofree char *path = g_utf8_make_valid(file->path, -1);
    message_set_text(&about->path, path);
    about->context = file->is_context;
    about->unchanged = file->is_unchanged;
    if (file->build != plan->builds->pdata[0])
        about->build = describe_build(file->build);
    return about;
}

/* A file that cannot be read here is undetermined, as it would be in a local scan. The files go by
 * number, since a path may be absolute. */
static pb_job_request *make_request(const code_plan *plan, const GPtrArray *rules,
                                    code_results *unread)
{
    g_autoptr(pb_code_scan) scan = pb_code_scan_new();
    scan->confidence = FERRULE__V1__CODE_CONFIDENCE__CODE_CONFIDENCE_LOW;
    scan->build = describe_build(plan->builds->pdata[0]);
    scan->rules = copy_texts(rules, &scan->n_rules);
    pb_job_request *request = job_request_new(code_job.name, scan);
    size_t total = 0; /* past the limit it will be refused, so no more is read */
    for (guint i = 0; i < plan->files->len && total <= JOB_MAX_BYTES; i++) {
        const code_file *file = plan->files->pdata[i];
        ferrule_error error;
        g_autoptr(GBytes) content = code_plan_read(plan, file->path, &error);
        if (!content) {
            code_omit(unread->undetermined, file->path, NULL, 0, 0, error.message);
            continue;
        }
        g_autofree char *name = g_strdup_printf("%u", i);
        job_request_add(request, name,
                        (bytes){g_bytes_get_data(content, NULL), g_bytes_get_size(content)});
        MESSAGE_APPEND(scan, files, describe_file(plan, file));
        total += g_bytes_get_size(content);
    }
    g_autoptr(GByteArray) packed = message_pack(scan);
    message_set_bytes(&request->parameters, bytes_of_array(packed));
    return request;
}

code_results *code_scan_remotely(const code_plan *plan, const GPtrArray *rules,
                                 const char *directory, ferrule_error *error)
{
    g_autoptr(code_results) unread = code_results_new();
    g_autoptr(pb_job_request) request = make_request(plan, rules, unread);
    if (!request->n_files)
        return g_steal_pointer(&unread);
    g_autoptr(pb_job_result) result = job_run(directory, "vulnd", request, error);
    if (!result)
        return NULL;
    g_autoptr(json_t) report =
        json_loadb((const char *)result->content.data, result->content.len, 0, NULL);
    code_results *results = output_read_json(report);
    if (results)
        code_results_merge(results, unread);
    else
        error_format(error, FERRULE_SYSTEM,
                     "vulnd's report is not " CODE_REPORT_FORMAT
                     "; run the same version of Ferrule on both sides");
    return results;
}
