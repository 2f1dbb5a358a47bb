#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "services/vulnd/code/graph.h"

static const char program[] = "int f(int n, char *out)\n"
                              "{\n"
                              "    int sum = 0;\n"
                              "    while (n > 0) {\n"
                              "        if (n == 3)\n"
                              "            break;\n"
                              "        sum += g(n);\n"
                              "        n--;\n"
                              "    }\n"
                              "    fill(out);\n"
                              "    return sum + *out;\n"
                              "}\n";

/* The edges of one kind, as sorted "from>to:label", by line. */
static char *list_edges(const char *source, code_edge_kind kind)
{
    g_autoptr(code_unit) unit = code_unit_parse("f.c", source, strlen(source), NULL);
    g_autoptr(code_graph) graph = code_graph_new(unit->functions->pdata[0], false);
    g_autoptr(GPtrArray) found = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    const code_vertex *vertices = (const code_vertex *)(void *)graph->vertices->data;
    for (guint i = 0; i < graph->edges->len; i++) {
        const code_edge *edge = &g_array_index(graph->edges, code_edge, i);
        const char *label = kind == EDGE_CALL ? vertices[edge->to].text : edge->label;
        if (edge->kind == kind)
            g_ptr_array_add(found, g_strdup_printf("%02u>%02u%s%s", vertices[edge->from].first_line,
                                                   vertices[edge->to].first_line, label ? ":" : "",
                                                   label ? label : ""));
    }
    for (guint i = 1; i < found->len; i++) {
        for (guint j = i; j && strcmp(found->pdata[j - 1], found->pdata[j]) > 0; j--)
            g_ptr_array_insert(found, (gint)j - 1, g_ptr_array_steal_index(found, j));
    }
    return g_strjoinv(" ", (char **)found->pdata);
}

static void assert_edges(const char *source, code_edge_kind kind, const char *expected)
{
    g_autofree char *edges = list_edges(source, kind);
    assert_string_equal(edges, expected);
}

static void flow_follows_loops_and_breaks(void **state G_GNUC_UNUSED)
{
    assert_edges(
        program, EDGE_FLOW,
        "01>03 03>04 04>05:true 04>10:false 05>07:false 05>10:true 07>08 08>04 10>11 11>12");
}

static void flow_follows_switches_and_gotos(void **state G_GNUC_UNUSED)
{
    assert_edges("void f(int n) {\nswitch (n) {\ncase 1:\na();\ndefault:\nb(); goto end; }\nc();\n"
                 "end: d();\n}",
                 EDGE_FLOW, "01>02 02>03 03>04:case 03>06:false 04>06 06>08 07>08 08>09");
}

static void each_use_depends_on_the_definitions_that_reach_it(void **state G_GNUC_UNUSED)
{
    assert_edges(
        program, EDGE_DATA,
        "01>04:n 01>05:n 01>07:n 01>08:n 01>10:out 03>07:sum 03>11:sum 07>07:sum 07>11:sum "
        "08>04:n 08>05:n 08>07:n 08>08:n 10>11:out");
}

static void a_statement_depends_on_the_conditions_that_decide_it(void **state G_GNUC_UNUSED)
{
    assert_edges(program, EDGE_CONTROL, "04>05:true 05>04:false 05>07:false 05>08:false");
}

static void calls_lead_to_their_callees(void **state G_GNUC_UNUSED)
{
    assert_edges(program, EDGE_CALL, "07>00:g 10>00:fill");
}

static void syntax_edges_form_a_tree(void **state G_GNUC_UNUSED)
{
    g_autoptr(code_unit) unit = code_unit_parse("f.c", program, strlen(program), NULL);
    g_autoptr(code_graph) graph = code_graph_new(unit->functions->pdata[0], true);
    g_autofree unsigned *parents = g_new0(unsigned, graph->vertices->len);
    for (guint i = 0; i < graph->edges->len; i++) {
        const code_edge *edge = &g_array_index(graph->edges, code_edge, i);
        parents[edge->to] += edge->kind == EDGE_SYNTAX;
    }
    for (guint i = 0; i < graph->vertices->len; i++) {
        code_vertex_kind kind = g_array_index(graph->vertices, code_vertex, i).kind;
        assert_int_equal(parents[i],
                         kind != VERTEX_ENTRY && kind != VERTEX_EXIT && kind != VERTEX_CALLEE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flow_follows_loops_and_breaks),
        cmocka_unit_test(flow_follows_switches_and_gotos),
        cmocka_unit_test(each_use_depends_on_the_definitions_that_reach_it),
        cmocka_unit_test(a_statement_depends_on_the_conditions_that_decide_it),
        cmocka_unit_test(calls_lead_to_their_callees),
        cmocka_unit_test(syntax_edges_form_a_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
