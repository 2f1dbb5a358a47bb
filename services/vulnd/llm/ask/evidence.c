#include "services/vulnd/llm/ask/evidence.h"

#include "services/vulnd/llm/ask/slice.h"
#include "services/vulnd/llm/backend/model.h"
#include "services/vulnd/llm/known/sample.h"

enum { SMALL_ROOM_TOKENS = 2500, LARGE_ROOM_TOKENS = 12000, TRIVIAL_ROWS = 6, SHORT_ROWS = 40 };

typedef struct {
    const evidence *facts;
    const templates *wording;
    size_t tokens;
    const GByteArray *selection;
    char *code, *warning;
    GString *examples;
} page;

/* Tables say nothing that a few lines do not, they distract a model with a small context, and the
 * whole graph of a long function would bury its code. */
static evidence_layout choose_layout(const subject *code, size_t tokens)
{
    if (tokens < SMALL_ROOM_TOKENS || code->rows->len <= TRIVIAL_ROWS)
        return LAYOUT_NOTES;
    return tokens >= LARGE_ROOM_TOKENS && code->rows->len <= SHORT_ROWS ? LAYOUT_FULL
                                                                        : LAYOUT_COMPACT;
}

static bool is_partial(const GByteArray *selection)
{
    return selection && memchr(selection->data, 0, selection->len);
}

/* NULL if it does not fit. */
static char *render(const page *sheet, const char *nodes, const char *edges)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *quoted_nodes = template_quote(nodes), *quoted_edges = template_quote(edges);
    template_fill(sheet->wording, TEMPLATE_EVIDENCE,
                  TEMPLATE_VALUES({"code", sheet->code},
                                  {"sliced", TEMPLATE_FLAG(is_partial(sheet->selection))},
                                  {"nodes", quoted_nodes}, {"edges", quoted_edges},
                                  {"examples", sheet->examples->str}, {"warning", sheet->warning}),
                  text);
    return llm_count_tokens(text->str) <= sheet->tokens ? g_strdup(text->str) : NULL;
}

/* An example with no fix to show is its code, or nothing. */
static bool add_example(page *sheet, const sample *item, bool whole)
{
    g_autofree char *difference =
        sample_is_pair(item) ? listing_changes(item->code, item->fixed) : NULL;
    g_autofree char *changes = template_quote(difference);
    g_autofree char *code = whole || !changes ? template_quote(item->code) : NULL;
    g_autofree char *note = item->vulnerable ? template_quote(item->note) : NULL;
    g_autofree char *cwe = item->cwe ? g_strdup_printf("CWE-%u", item->cwe) : NULL;
    size_t had = sheet->examples->len;
    template_fill(sheet->wording, TEMPLATE_EXAMPLE,
                  TEMPLATE_VALUES({"vulnerable", TEMPLATE_FLAG(item->vulnerable)}, {"cwe", cwe},
                                  {"code", code}, {"note", note}, {"changes", changes}),
                  sheet->examples);
    g_autofree char *text = render(sheet, NULL, NULL);
    if (!text)
        g_string_truncate(sheet->examples, had);
    return text != NULL;
}

static char *render_with_graph(const page *sheet, bool expressions)
{
    g_autofree char *nodes = NULL, *edges = NULL;
    subject_tables(sheet->facts->code, sheet->selection, expressions, &nodes, &edges);
    return render(sheet, nodes, edges);
}

/* The code first; then each example, and the graph, in the fullest form that still fits. */
static char *compose(page sheet, const GByteArray *selection, evidence_layout layout)
{
    g_autofree char *listing = subject_text(sheet.facts->code, selection);
    g_autofree char *code = template_quote(listing);
    sheet.code = code;
    sheet.selection = selection;
    g_string_truncate(sheet.examples, 0);
    g_autofree char *bare = render(&sheet, NULL, NULL);
    if (!bare || layout == LAYOUT_PLAIN)
        return g_steal_pointer(&bare);
    const GPtrArray *examples = sheet.facts->examples;
    for (guint i = 0; examples && i < examples->len; i++)
        if (layout != LAYOUT_FULL || !add_example(&sheet, examples->pdata[i], true))
            add_example(&sheet, examples->pdata[i], false);
    char *text = layout == LAYOUT_FULL ? render_with_graph(&sheet, true) : NULL;
    if (!text && layout != LAYOUT_NOTES)
        text = render_with_graph(&sheet, false);
    return text ? text : render(&sheet, NULL, NULL);
}

/* The tokens left for a slice's code, less a tenth, since a slice's own count is rough. */
static size_t room_for_code(page sheet)
{
    g_autoptr(GByteArray) nothing = g_byte_array_new_take(g_malloc0(1), 1);
    sheet.selection = nothing;
    g_string_truncate(sheet.examples, 0);
    g_autofree char *frame = render(&sheet, NULL, NULL);
    return frame ? (sheet.tokens - llm_count_tokens(frame)) * 9 / 10 : 0;
}

static GPtrArray *cut(const page *sheet)
{
    const evidence *facts = sheet->facts;
    if (!facts->warning)
        return slices_covering(facts->code, room_for_code(*sheet));
    GByteArray *slice = slice_around(facts->code, facts->lines, room_for_code(*sheet));
    GPtrArray *slices =
        slice ? g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref) : NULL;
    if (slices)
        g_ptr_array_add(slices, slice);
    return slices;
}

GPtrArray *evidence_fit(const evidence *facts, const templates *wording, evidence_layout layout,
                        size_t tokens)
{
    g_autoptr(GString) examples = g_string_new(NULL);
    g_autofree char *warning = template_quote(facts->warning);
    const page sheet = {facts, wording, tokens, .warning = warning, .examples = examples};
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    if (layout == LAYOUT_AUTO)
        layout = choose_layout(facts->code, tokens);
    char *whole = facts->warning ? NULL : compose(sheet, NULL, layout);
    if (whole) {
        g_ptr_array_add(texts, whole);
        return g_steal_pointer(&texts);
    }
    g_autoptr(GPtrArray) slices = cut(&sheet);
    for (guint i = 0; slices && i < slices->len; i++) {
        char *text = compose(sheet, slices->pdata[i], layout);
        if (!text)
            return NULL;
        g_ptr_array_add(texts, text);
    }
    return slices ? g_steal_pointer(&texts) : NULL;
}
