#include "services/vulnd/code/engine.h"
#include "services/vulnd/code/graph.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static code_rules *rules;
    if (!rules)
        rules = code_rules_new();
    g_autoptr(code_unit) unit =
        code_unit_parse(size % 4 ? "in.c" : "in.cpp", (const char *)data, size, NULL);
    g_assert_true(g_utf8_validate(unit->text, -1, NULL));
    for (guint i = 0; i < unit->functions->len; i++)
        code_graph_free(code_graph_new(unit->functions->pdata[i], true));
    g_autoptr(code_results) results = code_results_new();
    code_analyse(rules, unit, results);
    return 0;
}
