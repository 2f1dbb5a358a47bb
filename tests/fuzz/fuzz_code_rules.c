#include "services/vulnd/code/engine.h"

/* Whatever rules are accepted for `f` must be safe to apply to any call of it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char program[] = "int main(int n, char **v) { char b[4], *p = f(b, n, v[1]);\n"
                                  "  f(); f(0, 0, 0); f(p, \"%s\", &p, main); return *p; }";
    g_autofree char *text = g_strdup_printf("f: %.*s", (int)size, (const char *)data);
    g_autoptr(code_rules) rules = code_rules_new();
    if (!code_rules_add(rules, text, "in", NULL))
        return 0;
    g_autoptr(code_unit) unit = code_unit_parse("in.c", program, strlen(program), NULL);
    g_autoptr(code_results) results = code_results_new();
    code_analyse(rules, unit, results);
    return 0;
}
