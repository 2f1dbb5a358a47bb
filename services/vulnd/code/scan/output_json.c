#include "services/vulnd/code/scan/output.h"
#include "services/vulnd/code/scan/sift.h"

static json_t *finding_to_json(const code_finding *finding)
{
    json_t *steps = json_array();
    for (guint i = 0; i < finding->steps->len; i++) {
        const code_step *step = &g_array_index(finding->steps, code_step, i);
        json_array_append_new(steps, json_pack("{s:s, s:i, s:s}", "path", step->path, "line",
                                               (int)step->line, "note", step->note));
    }
    const char *status = finding->suppression   ? "suppressed"
                         : finding->in_baseline ? "baseline"
                                                : "open";
    return json_pack(
        "{s:s, s:i, s:s, s:s, s:s, s:s, s:i, s:s?, s:s, s:s, s:o, s:s, s:s*, s:s*, s:s}", "rule",
        finding->rule, "cwe", (int)finding->cwe, "title", finding->title, "confidence",
        code_confidence_name(finding->confidence), "status", status, "path", finding->path, "line",
        (int)finding->line, "function", finding->function, "message", finding->message, "excerpt",
        finding->excerpt, "steps", steps, "hint", finding->hint, "review", finding->review,
        "suppression", finding->suppression, "fingerprint", finding->fingerprint);
}

static json_t *omissions_to_json(const GArray *omissions)
{
    json_t *list = json_array();
    for (guint i = 0; i < omissions->len; i++) {
        const code_omission *one = &g_array_index(omissions, code_omission, i);
        json_array_append_new(list,
                              json_pack("{s:s, s:s?, s:i, s:i, s:s}", "path", one->path, "function",
                                        one->function, "first_line", (int)one->first_line,
                                        "last_line", (int)one->last_line, "reason", one->reason));
    }
    return list;
}

json_t *output_json(const code_results *results)
{
    json_t *findings = json_array();
    json_int_t suppressed = 0, open = (json_int_t)code_count_open(results, CONFIDENCE_LOW);
    for (guint i = 0; i < results->findings->len; i++) {
        const code_finding *finding = results->findings->pdata[i];
        json_array_append_new(findings, finding_to_json(finding));
        suppressed += finding->suppression != NULL;
    }
    return json_pack("{s:s, s:{s:I, s:I, s:I, s:I, s:I, s:I}, s:o, s:o, s:o}", "format",
                     CODE_REPORT_FORMAT, "summary", "files", (json_int_t)results->files, "lines",
                     (json_int_t)results->lines, "functions", (json_int_t)results->functions,
                     "open", open, "suppressed", suppressed, "baseline",
                     results->findings->len - open - suppressed, "findings", findings,
                     "undetermined", omissions_to_json(results->undetermined), "skipped",
                     omissions_to_json(results->skipped));
}

static bool read_finding(code_results *results, json_t *entry)
{
    code_rule rule;
    const char *confidence, *path, *message;
    int cwe, line;
    json_t *function, *steps;
    code_confidence level = CONFIDENCE_LOW;
    if (json_unpack(entry, "{s:s, s:i, s:s, s:s, s:s, s:s, s:i, s:o, s:s, s:o}", "rule", &rule.id,
                    "cwe", &cwe, "title", &rule.title, "hint", &rule.hint, "confidence",
                    &confidence, "path", &path, "line", &line, "function", &function, "message",
                    &message, "steps", &steps) != 0)
        return false;
    rule.cwe = (unsigned)cwe;
    while (level < CONFIDENCE_HIGH && !g_str_equal(confidence, code_confidence_name(level)))
        level++;
    code_finding *finding = code_results_add(results, &rule, level, path,
                                             json_string_value(function), (uint32_t)line, message);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        if (json_unpack(json_array_get(steps, i), "{s:s, s:i, s:s}", "path", &path, "line", &line,
                        "note", &message) != 0)
            return false;
        code_finding_add_step(finding, path, (uint32_t)line, message);
    }
    return true;
}

static bool read_omissions(GArray *omissions, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *path, *reason;
        json_t *function;
        int first, last;
        if (json_unpack(json_array_get(list, i), "{s:s, s:o, s:i, s:i, s:s}", "path", &path,
                        "function", &function, "first_line", &first, "last_line", &last, "reason",
                        &reason) != 0)
            return false;
        code_omit(omissions, path, json_string_value(function), (uint32_t)first, (uint32_t)last,
                  reason);
    }
    return true;
}

code_results *output_read_json(json_t *report)
{
    g_autoptr(code_results) results = code_results_new();
    const char *format;
    json_int_t files, lines, functions;
    json_t *findings, *undetermined, *skipped;
    if (json_unpack(report, "{s:s, s:{s:I, s:I, s:I}, s:o, s:o, s:o}", "format", &format, "summary",
                    "files", &files, "lines", &lines, "functions", &functions, "findings",
                    &findings, "undetermined", &undetermined, "skipped", &skipped) != 0 ||
        !g_str_equal(format, CODE_REPORT_FORMAT) ||
        !read_omissions(results->undetermined, undetermined) ||
        !read_omissions(results->skipped, skipped))
        return NULL;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (!read_finding(results, json_array_get(findings, i)))
            return NULL;
    }
    results->files = (size_t)files;
    results->lines = (size_t)lines;
    results->functions = (size_t)functions;
    return g_steal_pointer(&results);
}
