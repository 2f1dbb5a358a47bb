#include "services/vulnd/llm/ask/subject.h"

#include "services/vulnd/llm/known/similarity.h"

enum { LONGEST_NODE_TEXT = 40 };

static subject *subject_new(const GArray *tokens, const code_function *function)
{
    subject *code = g_new(subject, 1);
    *code =
        (subject){function, function ? code_graph_new(function, false) : NULL, listing_new(tokens)};
    if (code->rows->len == 0)
        g_array_append_vals(code->rows, &(listing_row){.line = 1, .text = g_strdup("")}, 1);
    return code;
}

subject *subject_of_function(const code_function *function)
{
    g_autoptr(GArray) tokens = code_function_tokens(function);
    return subject_new(tokens, function);
}

subject *subject_of_unit(const code_unit *unit)
{
    g_autoptr(GArray) tokens = listing_tokenise(unit->text);
    return subject_new(tokens, sole_function(unit));
}

void subject_free(subject *code)
{
    if (!code)
        return;
    g_clear_pointer(&code->graph, code_graph_free);
    g_array_unref(code->rows);
    g_free(code);
}

guint subject_row(const subject *code, uint32_t line)
{
    guint low = 0, high = code->rows->len;
    while (high - low > 1) {
        guint middle = low + (high - low) / 2;
        if (listing_at(code->rows, middle)->line <= line)
            low = middle;
        else
            high = middle;
    }
    return low;
}

char *subject_text(const subject *code, const GByteArray *selection)
{
    GString *text = g_string_new(NULL);
    for (guint row = 0; row < code->rows->len; row++) {
        if (!selection || selection->data[row]) {
            g_string_append_printf(text, "%u ", row + 1);
            listing_append(text, listing_at(code->rows, row));
        } else if (row == 0 || selection->data[row - 1]) {
            g_string_append(text, "...\n");
        }
    }
    return g_string_free(text, FALSE);
}

static bool is_shown(const subject *code, const GByteArray *selection, const code_vertex *vertex)
{
    return !selection || vertex->first_line == 0 ||
           selection->data[subject_row(code, vertex->first_line)];
}

static void append_node(GString *table, const subject *code, guint id, const code_vertex *vertex)
{
    g_autofree char *text = g_utf8_make_valid(vertex->text ? vertex->text : "", -1);
    bool cut = g_utf8_strlen(text, -1) > LONGEST_NODE_TEXT;
    if (cut)
        *g_utf8_offset_to_pointer(text, LONGEST_NODE_TEXT) = '\0';
    g_string_append_printf(table, "%u %s %u %s%s\n", id, vertex->label,
                           vertex->first_line ? subject_row(code, vertex->first_line) + 1 : 0, text,
                           cut ? "..." : "");
}

void subject_tables(const subject *code, const GByteArray *selection, bool expressions,
                    char **nodes, char **edges)
{
    if (!code->graph)
        return;
    g_autoptr(code_graph) detailed = expressions ? code_graph_new(code->function, true) : NULL;
    const code_graph *graph = detailed ? detailed : code->graph;
    const code_vertex *vertices = (const code_vertex *)graph->vertices->data;
    g_autofree bool *linked = g_new0(bool, graph->vertices->len);
    g_autoptr(GString) edge_table = g_string_new(NULL);
    for (guint i = 0; i < graph->edges->len; i++) {
        const code_edge *edge = &g_array_index(graph->edges, code_edge, i);
        if ((!expressions && edge->kind != EDGE_DATA && edge->kind != EDGE_CONTROL) ||
            !is_shown(code, selection, &vertices[edge->from]) ||
            !is_shown(code, selection, &vertices[edge->to]))
            continue;
        linked[edge->from] = linked[edge->to] = true;
        g_string_append_printf(edge_table, "%u %u %s%s%s\n", edge->from, edge->to,
                               code_edge_kind_name(edge->kind), edge->label ? " " : "",
                               edge->label ? edge->label : "");
    }
    if (edge_table->len == 0)
        return;
    GString *node_table = g_string_new("node type line code\n");
    for (guint id = 0; id < graph->vertices->len; id++)
        if (linked[id])
            append_node(node_table, code, id, &vertices[id]);
    *nodes = g_string_free(node_table, FALSE);
    *edges = g_strconcat("from to type label\n", edge_table->str, NULL);
}
