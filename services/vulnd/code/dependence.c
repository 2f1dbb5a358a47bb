#include "services/vulnd/code/dependence.h"

enum { ENTRY, EXIT, NONE = -1 };

/* A variable is known by its declaration, or by its name if it is not local. */
typedef struct {
    const void *identity;
    const char *name;
} symbol;

typedef struct {
    GArray *predecessors; /* of uint32_t */
    uint32_t successors[2];
    size_t successor_count;
    GArray *uses, *definitions; /* of symbol */
    uint32_t seen;              /* the search that last came by */
    int32_t order, dominator;   /* towards the exit */
} site;

static bool lists(const GArray *symbols, const void *identity)
{
    for (guint i = 0; i < symbols->len; i++) {
        if (g_array_index(symbols, symbol, i).identity == identity)
            return true;
    }
    return false;
}

static void note(GArray *symbols, const code_node *name)
{
    if (!name)
        return;
    symbol entry = {name->variable ? (const void *)name->variable : name->name, name->name};
    if (!lists(symbols, entry.identity))
        g_array_append_val(symbols, entry);
}

static bool may_be_filled(const code_node *argument)
{
    argument = code_node_uncast(argument);
    if (argument->kind == NODE_UNARY)
        return argument->op == OP_ADDRESS;
    const code_variable *variable = argument->kind == NODE_NAME ? argument->variable : NULL;
    return variable && !variable->is_const &&
           (variable->type->kind == TYPE_ARRAY || variable->type->kind == TYPE_POINTER);
}

/* A write through a variable, or a call that may make one, both uses and defines it, so the
 * definitions of a buffer form a chain. */
static void note_accesses(site *here, const code_node *node)
{
    const code_node *target = code_node_target(node), *unread = NULL;
    if (node->kind == NODE_NAME)
        note(here->uses, node);
    else if (node->kind == NODE_DECLARE)
        note(here->definitions, node);
    else if (target)
        note(here->definitions, code_node_root(target));
    if (code_node_callee(node) ||
        (target && node->kind == NODE_ASSIGN && node->op == OP_NONE && target->kind == NODE_NAME))
        unread = node->first;
    CODE_EACH_CHILD (child, node) {
        if (child != unread)
            note_accesses(here, child);
        if (node->kind == NODE_CALL && child != node->first && may_be_filled(child))
            note(here->definitions, code_node_root(child));
    }
}

static void connect_parameter(code_graph *graph, uint32_t user, symbol used)
{
    uint32_t vertex = EXIT;
    for (const code_variable *one = graph->function->type->members; one; one = one->next) {
        vertex += one->name != NULL;
        if (one == used.identity)
            graph_connect(graph, EDGE_DATA, vertex, user, used.name);
    }
}

/* Walks back from a use along every path, as far as the nearest definition. */
static void connect_definitions(code_graph *graph, site *sites, uint32_t user, symbol used,
                                uint32_t search)
{
    g_autoptr(GArray) waiting = g_array_copy(sites[user].predecessors);
    for (guint i = 0; i < waiting->len; i++) {
        uint32_t vertex = g_array_index(waiting, uint32_t, i);
        site *here = &sites[vertex];
        if (here->seen == search)
            continue;
        here->seen = search;
        if (vertex == ENTRY)
            connect_parameter(graph, user, used);
        else if (lists(here->definitions, used.identity))
            graph_connect(graph, EDGE_DATA, vertex, user, used.name);
        else
            g_array_append_vals(waiting, here->predecessors->data, here->predecessors->len);
    }
}

/* Numbers the vertices depth first from the exit, against the flow, and lists them as finished. */
static GArray *order_from_exit(site *sites)
{
    GArray *finished = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_append_val(stack, (uint32_t){EXIT});
    sites[EXIT].order = 0;
    while (stack->len) {
        uint32_t vertex = g_array_index(stack, uint32_t, stack->len - 1);
        site *here = &sites[vertex];
        if ((guint)here->order == here->predecessors->len) { /* it counts them until it is done */
            here->order = (int32_t)finished->len;
            g_array_append_val(finished, vertex);
            g_array_set_size(stack, stack->len - 1);
            continue;
        }
        uint32_t before = g_array_index(here->predecessors, uint32_t, here->order++);
        if (sites[before].order == NONE) {
            sites[before].order = 0;
            g_array_append_val(stack, before);
        }
    }
    return finished;
}

static int32_t common_dominator(const site *sites, int32_t a, int32_t b)
{
    while (a != b) {
        if (sites[a].order < sites[b].order)
            a = sites[a].dominator;
        else
            b = sites[b].dominator;
    }
    return a;
}

/* Immediate post-dominators, by Cooper, Harvey and Kennedy's iteration. */
static void find_post_dominators(site *sites)
{
    g_autoptr(GArray) finished = order_from_exit(sites);
    sites[EXIT].dominator = EXIT;
    for (bool changed = true; changed;) {
        changed = false;
        for (guint i = finished->len - 1; i > 0; i--) {
            site *here = &sites[g_array_index(finished, uint32_t, i - 1)];
            int32_t found = NONE;
            for (size_t way = 0; way < here->successor_count; way++) {
                int32_t next = (int32_t)here->successors[way];
                if (sites[next].dominator != NONE)
                    found = found == NONE ? next : common_dominator(sites, found, next);
            }
            changed |= found != here->dominator;
            here->dominator = found;
        }
    }
}

/* A condition controls what lies between each of its successors and its own post-dominator. */
static void connect_controlled(code_graph *graph, const site *sites, code_edge flow)
{
    int32_t end = sites[flow.from].dominator;
    for (int32_t at = (int32_t)flow.to; at != end && at != NONE && at != EXIT;
         at = sites[at].dominator) {
        if ((uint32_t)at != flow.from)
            graph_connect(graph, EDGE_CONTROL, flow.from, (uint32_t)at, flow.label);
    }
}

static site *make_sites(const code_graph *graph)
{
    site *sites = g_new(site, graph->vertices->len);
    for (guint i = 0; i < graph->vertices->len; i++) {
        sites[i] = (site){.predecessors = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                          .uses = g_array_new(FALSE, FALSE, sizeof(symbol)),
                          .definitions = g_array_new(FALSE, FALSE, sizeof(symbol)),
                          .order = NONE,
                          .dominator = NONE};
        const code_node *syntax = g_array_index(graph->vertices, code_vertex, i).syntax;
        if (syntax)
            note_accesses(&sites[i], syntax);
    }
    for (guint i = 0; i < graph->edges->len; i++) {
        code_edge flow = g_array_index(graph->edges, code_edge, i);
        g_array_append_val(sites[flow.to].predecessors, flow.from);
        sites[flow.from].successors[sites[flow.from].successor_count++] = flow.to;
    }
    return sites;
}

void graph_add_dependence(code_graph *graph)
{
    g_autofree site *sites = make_sites(graph);
    find_post_dominators(sites);
    for (guint i = 0, flows = graph->edges->len; i < flows; i++) {
        code_edge flow = g_array_index(graph->edges, code_edge, i);
        if (sites[flow.from].successor_count == 2)
            connect_controlled(graph, sites, flow);
    }
    uint32_t search = 0;
    for (uint32_t user = 0; user < graph->vertices->len; user++) {
        for (guint i = 0; i < sites[user].uses->len; i++)
            connect_definitions(graph, sites, user, g_array_index(sites[user].uses, symbol, i),
                                ++search);
    }
    for (guint i = 0; i < graph->vertices->len; i++) {
        g_array_unref(sites[i].predecessors);
        g_array_unref(sites[i].uses);
        g_array_unref(sites[i].definitions);
    }
}
