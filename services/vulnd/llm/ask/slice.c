/* Rows are tied to one another in three ways, and a slice grows along the ties, nearest first, for
 * as long as there is room:
 *
 * - companions come with a row or not at all: the rest of its statement, the braces around it and
 *   their heading, its labels, and, for a condition, the jumps by which it guards what follows;
 * - causes are the definitions that reach it and the conditions that decide whether it runs;
 * - uses of the same definitions, such as a free or a check, come last and bring no causes. */
#include "services/vulnd/llm/ask/slice.h"

#include "services/vulnd/llm/backend/model.h"

enum { ROW_OVERHEAD_TOKENS = 6 }; /* its number, indent and newline, and a share of the "..." */
enum { COMPANION, CAUSE, USE, TIE_KINDS };

typedef struct {
    GSList *ties[TIE_KINDS];
    size_t tokens;
    bool has_vertex;
} row_facts;

typedef struct {
    row_facts *rows;
    guint count;
} slicer;

typedef struct {
    const slicer *source;
    GByteArray *selection;
    GArray *order; /* the selected rows, as they were taken */
    size_t tokens;
} growth;

static void tie(slicer *source, guint from, int kind, guint to)
{
    if (from != to)
        source->rows[from].ties[kind] =
            g_slist_prepend(source->rows[from].ties[kind], GUINT_TO_POINTER(to));
}

static void tie_statements(slicer *source, const subject *code)
{
    for (guint i = 0; i < code->graph->vertices->len; i++) {
        const code_vertex *vertex = &g_array_index(code->graph->vertices, code_vertex, i);
        if (vertex->kind != VERTEX_STATEMENT && vertex->kind != VERTEX_CONDITION)
            continue;
        guint first = subject_row(code, vertex->first_line),
              last = subject_row(code, vertex->last_line);
        source->rows[first].has_vertex = true;
        for (guint row = first + 1; row <= last; row++) {
            source->rows[row].has_vertex = true;
            tie(source, row - 1, COMPANION, row);
            tie(source, row, COMPANION, row - 1);
        }
    }
}

static bool is_jump(const code_vertex *vertex)
{
    code_node_kind kind = vertex->syntax ? vertex->syntax->kind : NODE_EMPTY;
    return kind == NODE_RETURN || kind == NODE_GOTO || kind == NODE_BREAK ||
           kind == NODE_CONTINUE || kind == NODE_THROW;
}

/* Whether `row` is the one after `condition`, or the last of a short block there. */
static bool follows_closely(guint condition, guint row)
{
    return row >= condition && row - condition <= 4;
}

static void tie_dependences(slicer *source, const subject *code)
{
    const code_vertex *vertices = (const code_vertex *)code->graph->vertices->data;
    for (guint i = 0; i < code->graph->edges->len; i++) {
        const code_edge *edge = &g_array_index(code->graph->edges, code_edge, i);
        if (edge->kind != EDGE_DATA && edge->kind != EDGE_CONTROL)
            continue;
        guint from = subject_row(code, vertices[edge->from].first_line);
        guint to = subject_row(code, vertices[edge->to].first_line);
        tie(source, to, CAUSE, from);
        if (edge->kind == EDGE_DATA)
            tie(source, from, USE, to);
        else if (vertices[edge->from].kind == VERTEX_CONDITION && is_jump(&vertices[edge->to]))
            tie(source, from,
                follows_closely(subject_row(code, vertices[edge->from].last_line), to) ? COMPANION
                                                                                       : USE,
                to);
    }
}

/* Whether the row only makes sense with the next: a label, an "else", a condition with no brace. */
static bool leads_on(const subject *code, const slicer *source, guint row)
{
    const char *text = listing_at(code->rows, row)->text;
    return (!source->rows[row].has_vertex &&
            (g_str_has_suffix(text, ":") || g_str_has_suffix(text, "else"))) ||
           g_str_has_suffix(text, ")") || listing_at(code->rows, row + 1)->text[0] == '{';
}

static void tie_structure(slicer *source, const subject *code)
{
    g_autoptr(GArray) openers = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint row = 0; row < source->count; row++) {
        uint32_t depth = listing_at(code->rows, row)->depth;
        for (; openers->len > 0; g_array_set_size(openers, openers->len - 1)) {
            guint opener = g_array_index(openers, guint, openers->len - 1);
            bool closes = listing_at(code->rows, row)->text[0] == '}';
            if (listing_at(code->rows, opener)->depth < depth || closes)
                tie(source, row, COMPANION, opener);
            if (listing_at(code->rows, opener)->depth < depth)
                break;
            if (closes)
                tie(source, opener, COMPANION, row);
        }
        if (row + 1 == source->count)
            break;
        if (listing_at(code->rows, row + 1)->depth > depth ||
            g_str_has_suffix(listing_at(code->rows, row)->text, "{"))
            g_array_append_val(openers, row);
        if (leads_on(code, source, row) || (depth == 0 && openers->len == 0))
            tie(source, row + 1, COMPANION, row);
    }
}

static slicer slicer_of(const subject *code)
{
    slicer source = {g_new0(row_facts, code->rows->len), code->rows->len};
    for (guint row = 0; row < source.count; row++)
        source.rows[row].tokens =
            llm_count_tokens(listing_at(code->rows, row)->text) + ROW_OVERHEAD_TOKENS;
    if (code->graph) {
        tie_statements(&source, code);
        tie_dependences(&source, code);
    }
    tie_structure(&source, code);
    return source;
}

static void slicer_clear(slicer *source)
{
    for (guint row = 0; row < source->count; row++)
        for (int kind = 0; kind < TIE_KINDS; kind++)
            g_slist_free(source->rows[row].ties[kind]);
    g_free(source->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(slicer, slicer_clear)

static growth growth_of(const slicer *source)
{
    return (growth){source, g_byte_array_new_take(g_malloc0(source->count), source->count),
                    g_array_new(FALSE, FALSE, sizeof(guint)), 0};
}

static void growth_clear(growth *slice)
{
    g_clear_pointer(&slice->selection, g_byte_array_unref);
    g_array_unref(slice->order);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(growth, growth_clear)

static void select_row(growth *slice, guint row)
{
    if (slice->selection->data[row])
        return;
    slice->selection->data[row] = 1;
    slice->tokens += slice->source->rows[row].tokens;
    g_array_append_val(slice->order, row);
}

static const GSList *ties_at(const growth *slice, guint place, int kind)
{
    return slice->source->rows[g_array_index(slice->order, guint, place)].ties[kind];
}

/* Takes a row with its companions, or, if that would pass `most` tokens, nothing. */
static bool take(growth *slice, guint row, size_t most)
{
    guint had = slice->order->len;
    size_t had_tokens = slice->tokens;
    select_row(slice, row);
    for (guint place = had; place < slice->order->len && slice->tokens <= most; place++)
        for (const GSList *link = ties_at(slice, place, COMPANION); link; link = link->next)
            select_row(slice, GPOINTER_TO_UINT(link->data));
    if (slice->tokens <= most)
        return true;
    for (guint place = had; place < slice->order->len; place++)
        slice->selection->data[g_array_index(slice->order, guint, place)] = 0;
    g_array_set_size(slice->order, had);
    slice->tokens = had_tokens;
    return false;
}

static void grow(growth *slice, size_t most)
{
    for (guint place = 0; place < slice->order->len; place++)
        for (const GSList *link = ties_at(slice, place, CAUSE); link; link = link->next)
            take(slice, GPOINTER_TO_UINT(link->data), most);
    for (guint place = 0, causes = slice->order->len; place < causes; place++)
        for (const GSList *link = ties_at(slice, place, USE); link; link = link->next)
            take(slice, GPOINTER_TO_UINT(link->data), most);
}

GByteArray *slice_around(const subject *code, const GArray *lines, size_t tokens)
{
    g_auto(slicer) source = slicer_of(code);
    g_auto(growth) slice = growth_of(&source);
    for (guint i = 0; i < lines->len; i++)
        if (!take(&slice, subject_row(code, g_array_index(lines, uint32_t, i)), tokens) && i == 0)
            return NULL;
    grow(&slice, tokens);
    return g_steal_pointer(&slice.selection);
}

/* Half of each slice is the next run of rows, and half is what they depend on. */
GPtrArray *slices_covering(const subject *code, size_t tokens)
{
    g_auto(slicer) source = slicer_of(code);
    g_autoptr(GPtrArray) slices =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    for (guint row = 0; row < source.count;) {
        g_auto(growth) slice = growth_of(&source);
        if (slices->len == SLICE_MOST || !take(&slice, row++, tokens))
            return NULL;
        size_t most = (tokens + slice.tokens) / 2;
        while (row < source.count && take(&slice, row, most))
            row++;
        grow(&slice, tokens);
        while (row < source.count && !source.rows[row].has_vertex && slice.selection->data[row])
            row++;
        g_ptr_array_add(slices, g_steal_pointer(&slice.selection));
    }
    return g_steal_pointer(&slices);
}
