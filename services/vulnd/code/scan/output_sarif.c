/* SARIF 2.1.0, with what GitHub's import also needs: relative URIs, help for each rule, and
 * primaryLocationLineHash. */
#include "services/vulnd/code/scan/output.h"

typedef struct {
    const char *root; /* or NULL */
    json_t *rules;
    json_t *rule_indices; /* by id */
} run;

/* Brackets would start a link, and braces a placeholder (3.11.5, 3.11.6). */
static json_t *message_of(const char *text)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    for (; *text; text++) {
        if (*text == '[' || *text == ']')
            g_string_append_c(plain, '\\');
        else if (*text == '{' || *text == '}')
            g_string_append_c(plain, *text);
        g_string_append_c(plain, *text);
    }
    return json_pack("{s:s}", "text", plain->str);
}

static json_t *location_of(const run *out, const char *path, uint32_t first_line,
                           uint32_t last_line)
{
    g_autofree char *absolute = out->root ? g_canonicalize_filename(path, NULL) : NULL;
    if (absolute && g_str_has_prefix(absolute, out->root))
        path = absolute + strlen(out->root);
    g_autofree char *uri = g_uri_escape_string(path + strspn(path, "/"), "/", FALSE);
    json_t *region = first_line ? json_pack("{s:i, s:i}", "startLine", (int)first_line, "endLine",
                                            (int)MAX(first_line, last_line))
                                : NULL;
    return json_pack("{s:{s:{s:s, s:s}, s:o*}}", "physicalLocation", "artifactLocation", "uri", uri,
                     "uriBaseId", "SRCROOT", "region", region);
}

static json_t *index_rule(run *out, const code_finding *finding)
{
    json_t *index = json_object_get(out->rule_indices, finding->rule);
    if (index)
        return index;
    g_autofree char *tag =
        finding->cwe ? g_strdup_printf("external/cwe/cwe-%u", finding->cwe) : NULL;
    g_autofree char *page =
        tag ? g_strdup_printf("https://cwe.mitre.org/data/definitions/%u.html", finding->cwe)
            : NULL;
    index = json_integer((json_int_t)json_array_size(out->rules));
    json_object_set_new(out->rule_indices, finding->rule, index);
    json_array_append_new(
        out->rules, json_pack("{s:s, s:o, s:o, s:o, s:s*, s:{s:[s, s*]}}", "id", finding->rule,
                              "shortDescription", message_of(finding->title), "fullDescription",
                              message_of(finding->title), "help", message_of(finding->hint),
                              "helpUri", page, "properties", "tags", "security", tag));
    return index;
}

static json_t *step_of(const run *out, const char *path, uint32_t line, const char *note)
{
    json_t *location = location_of(out, path, line, line);
    json_object_set_new(location, "message", message_of(note));
    return json_pack("{s:o}", "location", location);
}

static json_t *flows_of(const run *out, const code_finding *finding)
{
    if (!finding->steps->len)
        return NULL;
    json_t *steps = json_array();
    for (guint i = 0; i < finding->steps->len; i++) {
        const code_step *step = &g_array_index(finding->steps, code_step, i);
        json_array_append_new(steps, step_of(out, step->path, step->line, step->note));
    }
    json_array_append_new(steps, step_of(out, finding->path, finding->line, finding->message));
    return json_pack("[{s:[{s:o}]}]", "threadFlows", "locations", steps);
}

static json_t *suppressions_of(const code_finding *finding)
{
    if (finding->suppression)
        return json_pack("[{s:s, s:s}]", "kind", "inSource", "justification", finding->suppression);
    if (finding->in_baseline)
        return json_pack("[{s:s, s:s}]", "kind", "external", "justification", "in the baseline");
    return NULL;
}

static json_t *result_of(run *out, const code_finding *finding)
{
    static const char *const levels[] = {"note", "warning", "error"};
    json_t *location = location_of(out, finding->path, MAX(finding->line, 1), finding->line);
    json_object_set_new(json_object_get(json_object_get(location, "physicalLocation"), "region"),
                        "snippet", json_pack("{s:s}", "text", finding->excerpt));
    if (finding->function)
        json_object_set_new(
            location, "logicalLocations",
            json_pack("[{s:s, s:s}]", "name", finding->function, "kind", "function"));
    return json_pack("{s:s, s:O, s:s, s:o, s:[o], s:o*, s:{s:s}, s:o*, s:s*, s:{s:s, s:s*}}",
                     "ruleId", finding->rule, "ruleIndex", index_rule(out, finding), "level",
                     levels[finding->confidence], "message", message_of(finding->message),
                     "locations", location, "codeFlows", flows_of(out, finding),
                     "partialFingerprints", "primaryLocationLineHash", finding->fingerprint,
                     "suppressions", suppressions_of(finding), "baselineState",
                     finding->in_baseline ? "unchanged" : NULL, "properties", "confidence",
                     code_confidence_name(finding->confidence), "review", finding->review);
}

static void add_notifications(const run *out, json_t *list, const GArray *omissions,
                              const char *label, const char *level)
{
    for (guint i = 0; i < omissions->len; i++) {
        const code_omission *one = &g_array_index(omissions, code_omission, i);
        g_autofree char *text =
            g_strdup_printf("%s: %s%s%s", label, one->function ? one->function : "",
                            one->function ? ": " : "", one->reason);
        json_array_append_new(
            list,
            json_pack("{s:s, s:o, s:[o]}", "level", level, "message", message_of(text), "locations",
                      location_of(out, one->path, one->first_line, one->last_line)));
    }
}

json_t *output_sarif(const code_results *results, const char *root)
{
    g_autoptr(json_t) rule_indices = json_object();
    g_autofree char *folder = root ? g_build_filename(root, "/", NULL) : NULL;
    g_autofree char *uri = folder ? g_filename_to_uri(folder, NULL, NULL) : NULL;
    run out = {folder, json_array(), rule_indices};
    json_t *list = json_array(), *notifications = json_array();
    for (guint i = 0; i < results->findings->len; i++)
        json_array_append_new(list, result_of(&out, results->findings->pdata[i]));
    add_notifications(&out, notifications, results->undetermined, "undetermined", "warning");
    add_notifications(&out, notifications, results->skipped, "skipped", "note");
    return json_pack("{s:s, s:s, s:[{s:{s:{s:s, s:s, s:o}}, s:{s:{s:s*}}, s:[{s:b, s:o}], s:o}]}",
                     "$schema", "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0",
                     "runs", "tool", "driver", "name", "Ferrule", "version", FERRULE_VERSION,
                     "rules", out.rules, "originalUriBaseIds", "SRCROOT", "uri", uri, "invocations",
                     "executionSuccessful", true, "toolExecutionNotifications", notifications,
                     "results", list);
}
