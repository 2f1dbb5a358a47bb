/* Runs the programs in code_cases. A line that should have a finding ends with "//!" and the
 * rules; no other line may have one that is shown by default. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "services/vulnd/code/engine.h"

static char *expected_findings(const char *program)
{
    GString *list = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(program, "\n", -1);
    for (guint i = 0; lines[i]; i++) {
        const char *mark = strstr(lines[i], "//! ");
        g_auto(GStrv) rules = g_strsplit(mark ? mark + strlen("//! ") : "", " ", -1);
        g_autoptr(GList) sorted = NULL;
        for (char **rule = rules; *rule; rule++)
            sorted = g_list_insert_sorted(sorted, *rule, (GCompareFunc)strcmp);
        for (const GList *rule = sorted; rule; rule = rule->next)
            g_string_append_printf(list, "%u:%s ", i + 1, (char *)rule->data);
    }
    return g_string_free(list, FALSE);
}

static char *actual_findings(const code_rules *rules, const char *path, const char *program)
{
    g_autoptr(code_unit) unit = code_unit_parse(path, program, strlen(program), NULL);
    g_autoptr(code_results) results = code_results_new();
    code_analyse(rules, unit, results);
    GString *list = g_string_new(unit->clean && !results->undetermined->len ? "" : "undetermined ");
    for (guint i = 0; i < results->findings->len; i++) {
        const code_finding *finding = results->findings->pdata[i];
        if (finding->confidence >= CONFIDENCE_MEDIUM)
            g_string_append_printf(list, "%u:%s ", finding->line, finding->rule);
    }
    return g_string_free(list, FALSE);
}

static bool agrees(const code_rules *rules, const char *title, const char *program)
{
    const char *path = g_str_has_prefix(title, "C++") ? "case.cpp" : "case.c";
    g_autofree char *expected = expected_findings(program);
    g_autofree char *actual = actual_findings(rules, path, program);
    if (!g_str_equal(expected, actual))
        print_error("%s: expected [%s], found [%s]\n", title, expected, actual);
    return g_str_equal(expected, actual);
}

static void run_cases(void **state)
{
    g_autofree char *path =
        g_strdup_printf(SOURCE_DIR "/tests/unit/code_cases/%s.txt", (char *)*state);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_autoptr(code_rules) rules = code_rules_new();
    g_auto(GStrv) cases = g_strsplit(text + strlen("--- "), "\n--- ", -1);
    size_t failures = 0;
    for (char **title = cases; *title; title++) {
        char *program = strchr(*title, '\n');
        *program++ = '\0';
        failures += !agrees(rules, *title, program);
    }
    assert_int_equal(failures, 0);
}

static void users_rules_extend_the_built_in_ones(void **state G_GNUC_UNUSED)
{
    static const char program[] = "void f(void) { char b[16], c[16], table[4];\n"
                                  "  uart_line(b, sizeof b);\n"
                                  "  shell_run(b); //! command-injection\n"
                                  "  shell_run(shell_quote(b));\n"
                                  "  table[can_byte()] = 0; //! out-of-bounds-write\n"
                                  "  uart_line(c, 17); //! out-of-bounds-write\n"
                                  "  check_name(c); shell_run(c);\n"
                                  "  char *p = pool_get(4); //! memory-leak\n"
                                  "}";
    g_autoptr(code_rules) rules = code_rules_new();
    g_autofree char *without = actual_findings(rules, "case.c", program);
    assert_string_equal(without, "");
    assert_true(code_rules_add(rules,
                               "# ours\r\n"
                               "uart_line: writes_string(1, 2) source(1)\r\n"
                               "can_byte: returns(0, 255) source(return)\n"
                               "shell_run: sink(command, 1)\n"
                               "shell_quote: propagates(1, return) sanitises(command, return)\n"
                               "check_name: sanitises(any, 1)\n"
                               "pool_get: like(malloc)\n",
                               "ours", NULL));
    assert_true(agrees(rules, "with the rules", program));
}

static void bad_rules_are_refused_by_line(void **state G_GNUC_UNUSED)
{
    static const char *const bad[][2] = {
        {"\nf source(1)", "line 2"},         {"f: sauce(1)", "not an effect"},
        {"f: source(0)", "counted from 1"},  {"f: source", "too few"},
        {"f: source(1, 2)", "too many"},     {"f: sink(shell, 1)", "not command"},
        {"f: source(1", "closing"},          {"f: like(nothing)", "no rule"},
        {"f: report(x)", "name of a check"}, {"ferrule-rules/2", "this version"}};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(code_rules) rules = code_rules_new();
        ferrule_error error;
        assert_false(code_rules_add(rules, bad[i][0], "ours", &error));
        assert_non_null(strstr(error.message, bad[i][1]));
    }
}

#define CASES(name)                                                                                \
    {                                                                                              \
        name, run_cases, .initial_state = (name)                                                   \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASES("bounds"),
        CASES("calls"),
        CASES("control"),
        CASES("injection"),
        CASES("numbers"),
        CASES("parsing"),
        CASES("pointers"),
        CASES("programs"),
        cmocka_unit_test(users_rules_extend_the_built_in_ones),
        cmocka_unit_test(bad_rules_are_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
