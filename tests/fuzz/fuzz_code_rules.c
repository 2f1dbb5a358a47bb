/* What a scan reads besides source: rules, baselines, compilation databases and vulnd's reports. */
#include "services/vulnd/code/engine/rules.h"
#include "services/vulnd/code/scan/output.h"
#include "services/vulnd/code/scan/sift.h"
#include "tests/fuzz/splice.h"

static const char *const samples[] = {
    "{\"format\":\"ferrule-code-scan/1\",\"summary\":{\"files\":1,\"lines\":1,\"functions\":1},"
    "\"findings\":[{\"rule\":\"r\",\"cwe\":798,\"title\":\"t\",\"hint\":\"h\",\"confidence\":"
    "\"low\",\"path\":\"/a.c\",\"line\":1,\"function\":null,\"message\":\"\\\"m\",\"fingerprint\":"
    "\"a:1\",\"steps\":[{\"path\":\"b\",\"line\":2,\"note\":\"n\"}]}],\"skipped\":[],"
    "\"undetermined\":[{\"path\":\"/a.c\",\"function\":\"f\",\"first_line\":1,\"last_line\":2,"
    "\"reason\":\"r\"}]}",
    "{\"runs\":[{\"results\":[{\"partialFingerprints\":{\"primaryLocationLineHash\":\"a:1\"},"
    "\"locations\":[{\"physicalLocation\":{\"artifactLocation\":{\"uri\":\"a%20b.c\"}}}]}]}]}",
    "[{\"directory\":\"/\",\"file\":\"a.c\",\"command\":\"cc -DA '-D' B -I. -include c.h -U\"},"
    "{\"directory\":\".\",\"file\":\"b.c\",\"arguments\":[\"cc\",\"-iquote\",\"x\"]}]",
};

static void read_json(const char *text)
{
    g_autoptr(code_plan) plan = code_plan_new();
    plan->contents = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GBytes) line = g_bytes_new_static("f(\"m\"); // ferrule-ignore r: x", 30);
    g_hash_table_insert(plan->contents, code_plan_add_file(plan, "/a.c")->path, line);
    if (code_plan_add_commands(plan, text, "in", NULL))
        return;
    g_autoptr(GHashTable) baseline = code_baseline_parse(text, "in", NULL);
    g_autoptr(json_t) report = json_loads(text, 0, NULL);
    g_autoptr(code_results) results = output_read_json(report);
    if (!results)
        return;
    code_sift(results, plan, CONFIDENCE_LOW);
    if (baseline)
        code_baseline_apply(baseline, results);
    for (code_format format = FORMAT_JSON; format <= FORMAT_HTML; format++) {
        g_autofree char *output = code_output(results, format, "/");
        g_assert_true(g_utf8_validate(output, -1, NULL) && !strchr(output, '\x1b'));
    }
}

/* The effects on one line of the built-in rules, as those of `f`. */
static char *borrow_rule(size_t choice)
{
    const char *effects = strchr(code_default_rules + choice % strlen(code_default_rules), ':');
    return effects ? g_strdup_printf("f%.*s", (int)strcspn(effects, "\n"), effects) : g_strdup("");
}

/* Whatever rules are accepted for `f` must be safe to apply to any call of it. */
static void apply_rules(const char *text)
{
    static const char program[] = "int main(int n, char **v) { char b[4], *p = f(b, n, v[1]);\n"
                                  "  f(); f(0, 0, 0); f(p, \"%s\", &p, main); return *p; }";
    g_autoptr(code_rules) rules = code_rules_new();
    if (!code_rules_add(rules, text, "in", NULL))
        return;
    g_autoptr(code_unit) unit = code_unit_parse("in.c", program, strlen(program), NULL);
    g_autoptr(code_results) results = code_results_new();
    code_analyse(rules, unit, results);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes_reader input = {.rest = {data, size}};
    size_t choice = bytes_read_u8(&input) % (2 * G_N_ELEMENTS(samples));
    bool is_json = choice < G_N_ELEMENTS(samples);
    g_autofree char *first = borrow_rule(bytes_read_number(&input, 2));
    g_autofree char *second = borrow_rule(bytes_read_number(&input, 2));
    g_autofree char *rules = g_strjoin("\n", first, second, NULL);
    g_auto(spliced) edited =
        splice_sample(bytes_of_text(is_json ? samples[choice] : rules), &input);
    g_autofree char *text = code_source_text((const char *)edited.data, edited.size);
    (is_json ? read_json : apply_rules)(text);
    return 0;
}
