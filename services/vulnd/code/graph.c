#include "services/vulnd/code/graph.h"

#include "services/vulnd/code/dependence.h"
#include "services/vulnd/code/flow.h"

enum { ENTRY, EXIT, LONGEST_TEXT = 240 };

typedef struct {
    code_graph *graph;
    const code_flow *flow;
    uint32_t *vertex_of; /* by step; ENTRY for a step that has none */
    GHashTable *callees; /* name to vertex */
    uint32_t caller;
} builder;

static void clear_vertex(void *element)
{
    g_free(((code_vertex *)element)->text);
}

static uint32_t append(code_graph *graph, code_vertex vertex)
{
    g_array_append_val(graph->vertices, vertex);
    return graph->vertices->len - 1;
}

void graph_connect(code_graph *graph, code_edge_kind kind, uint32_t from, uint32_t to,
                   const char *label)
{
    code_edge edge = {kind, from, to, label};
    g_array_append_val(graph->edges, edge);
}

static code_vertex describe(const code_graph *graph, code_vertex_kind kind, const code_node *node)
{
    const code_unit *unit = graph->function->unit;
    code_vertex vertex = {kind,
                          code_node_kind_name(node->kind),
                          code_node_text(unit, node, LONGEST_TEXT),
                          node->line,
                          node->line,
                          node};
    for (uint32_t at = node->start; at < node->end; at++)
        vertex.last_line += unit->text[at] == '\n';
    if (kind == VERTEX_CONDITION)
        vertex.label = "condition";
    return vertex;
}

static void add_ends(code_graph *graph)
{
    const code_function *function = graph->function;
    code_node signature = {
        .line = function->first_line, .start = function->start, .end = function->body->start};
    code_vertex entry = describe(graph, VERTEX_ENTRY, &signature);
    entry.label = "entry";
    entry.syntax = NULL;
    append(graph, entry);
    append(graph, (code_vertex){VERTEX_EXIT, "exit", g_strdup("exit"), function->last_line,
                                function->last_line, NULL});
    for (const code_variable *one = function->type->members; one; one = one->next) {
        if (one->name)
            append(graph, (code_vertex){VERTEX_PARAMETER, "parameter", g_strdup(one->name),
                                        one->line, one->line, NULL});
    }
}

static bool is_shown(const flow_step *step)
{
    if (step->kind == FLOW_BRANCH)
        return step->node->kind != NODE_EMPTY;
    return step->kind == FLOW_RUN || step->kind == FLOW_SWITCH || step->kind == FLOW_CASE ||
           step->kind == FLOW_RETURN || step->kind == FLOW_CHOICE;
}

static int by_position(const void *left, const void *right)
{
    const flow_step *a = *(const flow_step *const *)left, *b = *(const flow_step *const *)right;
    return (a->node->start > b->node->start) - (a->node->start < b->node->start);
}

static void add_steps(builder *state)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (uint32_t i = 0; i < state->flow->count; i++) {
        if (is_shown(&state->flow->steps[i]))
            g_ptr_array_add(shown, (void *)&state->flow->steps[i]);
    }
    g_ptr_array_sort(shown, by_position);
    state->vertex_of[0] = EXIT;
    for (guint i = 0; i < shown->len; i++) {
        const flow_step *step = shown->pdata[i];
        uint32_t line = step->node->line;
        bool acts = step->kind == FLOW_RUN || step->kind == FLOW_RETURN;
        code_vertex vertex =
            step->kind == FLOW_CHOICE
                ? (code_vertex){VERTEX_CONDITION, "try", g_strdup("try"), line, line, NULL}
                : describe(state->graph, acts ? VERTEX_STATEMENT : VERTEX_CONDITION, step->node);
        state->vertex_of[step - state->flow->steps] = append(state->graph, vertex);
    }
}

/* Passes over the steps that only lead on. A ring of them, as in `for (;;);`, leads nowhere. */
static void connect_flow(builder *state, uint32_t from, uint32_t step, const char *label)
{
    for (uint32_t hops = 0; !state->vertex_of[step] && hops < state->flow->count; hops++)
        step = state->flow->steps[step].next;
    if (state->vertex_of[step])
        graph_connect(state->graph, EDGE_FLOW, from, state->vertex_of[step], label);
}

static void add_flow(builder *state)
{
    connect_flow(state, ENTRY, state->flow->entry, NULL);
    for (uint32_t i = state->flow->count - 1; i > 0; i--) {
        const flow_step *step = &state->flow->steps[i];
        uint32_t successors[2];
        size_t count = state->vertex_of[i] ? code_flow_successors(step, successors) : 0;
        const char *labels[] = {step->kind == FLOW_CASE ? "case" : "true", "false"};
        for (size_t way = 0; way < count; way++)
            connect_flow(state, state->vertex_of[i], successors[way],
                         count == 2 ? labels[way] : NULL);
    }
}

static bool add_call(const code_node *node, void *context)
{
    builder *state = context;
    const char *name = code_node_callee(node);
    if (node->kind == NODE_CALL && node->first->kind == NODE_MEMBER)
        name = node->first->name;
    if (!name)
        return false;
    uint32_t callee = GPOINTER_TO_UINT(g_hash_table_lookup(state->callees, name));
    if (!callee) {
        callee = append(state->graph,
                        (code_vertex){VERTEX_CALLEE, "callee", g_strdup(name), 0, 0, NULL});
        g_hash_table_insert(state->callees, (void *)name, GUINT_TO_POINTER(callee));
    }
    graph_connect(state->graph, EDGE_CALL, state->caller, callee, NULL);
    return false;
}

static void add_syntax(code_graph *graph, uint32_t parent, const code_node *node)
{
    CODE_EACH_CHILD (child, node) {
        if (child->kind == NODE_EMPTY)
            continue;
        uint32_t vertex = append(graph, describe(graph, VERTEX_SYNTAX, child));
        graph_connect(graph, EDGE_SYNTAX, parent, vertex, NULL);
        add_syntax(graph, vertex, child);
    }
}

code_graph *code_graph_new(const code_function *function, bool expressions)
{
    code_graph *graph = g_new(code_graph, 1);
    *graph = (code_graph){function, g_array_new(FALSE, FALSE, sizeof(code_vertex)),
                          g_array_new(FALSE, FALSE, sizeof(code_edge))};
    g_array_set_clear_func(graph->vertices, clear_vertex);
    g_autofree uint32_t *vertex_of = g_new0(uint32_t, function->flow->count);
    g_autoptr(GHashTable) callees = g_hash_table_new(NULL, NULL);
    builder state = {graph, function->flow, vertex_of, callees, 0};
    add_ends(graph);
    add_steps(&state);
    add_flow(&state);
    graph_add_dependence(graph);
    for (uint32_t statements = graph->vertices->len; state.caller < statements; state.caller++) {
        const code_node *syntax = g_array_index(graph->vertices, code_vertex, state.caller).syntax;
        if (expressions && state.caller > EXIT)
            graph_connect(graph, EDGE_SYNTAX, ENTRY, state.caller, NULL);
        if (syntax)
            code_node_find(syntax, add_call, &state);
        if (syntax && expressions)
            add_syntax(graph, state.caller, syntax);
    }
    return graph;
}

void code_graph_free(code_graph *graph)
{
    if (!graph)
        return;
    g_array_unref(graph->vertices);
    g_array_unref(graph->edges);
    g_free(graph);
}

const char *code_edge_kind_name(code_edge_kind kind)
{
    static const char *const names[] = {"AST", "CFG", "DDG", "CDG", "CALL"};
    return names[kind];
}
