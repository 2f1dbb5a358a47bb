#include "services/vulnd/code/unit.h"

#include "services/vulnd/code/parse/lower.h"
#include "services/vulnd/code/parse/preprocess.h"

const TSLanguage *tree_sitter_c(void);
const TSLanguage *tree_sitter_cpp(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TSParser, ts_parser_delete)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TSTree, ts_tree_delete)

/* Sound code takes about 0.2 µs a byte. Recovery from errors can take far longer on garbage. */
enum { LEAST_MICROSECONDS = 30 * 1000 * 1000, MICROSECONDS_PER_BYTE = 20 };

void unit_add_failure(code_unit *unit, uint32_t first_line, uint32_t last_line, const char *reason)
{
    code_gap gap = {first_line, last_line, reason, .is_failure = true};
    g_array_append_val(unit->gaps, gap);
}

static bool mentions_cpp(const char *text)
{
    static const char *const signs[] = {"::",   "class ",  "template", "namespace ", "_cast<",
                                        "new ", "delete ", "& ",       " &",         "try"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (strstr(text, signs[i]))
            return true;
    }
    return false;
}

/* NULL if it takes too long. */
static TSTree *parse_as(const char *text, bool cpp)
{
    size_t size = strlen(text);
    g_autoptr(TSParser) parser = ts_parser_new();
    ts_parser_set_language(parser, cpp ? tree_sitter_cpp() : tree_sitter_c());
    ts_parser_set_timeout_micros(parser, LEAST_MICROSECONDS + size * MICROSECONDS_PER_BYTE);
    return ts_parser_parse_string(parser, NULL, text, (uint32_t)size);
}

/* How badly a parse went: the bytes inside errors, and a few for each error. */
static size_t damage(const TSTree *tree)
{
    enum { PER_ERROR = 8 };
    size_t total = 0;
    TSTreeCursor cursor = ts_tree_cursor_new(ts_tree_root_node(tree));
    for (bool more = true; more;) {
        TSNode node = ts_tree_cursor_current_node(&cursor);
        if (ts_node_is_error(node) || ts_node_is_missing(node))
            total += PER_ERROR + ts_node_end_byte(node) - ts_node_start_byte(node);
        else if (ts_node_has_error(node) && ts_tree_cursor_goto_first_child(&cursor))
            continue;
        while (more && !ts_tree_cursor_goto_next_sibling(&cursor))
            more = ts_tree_cursor_goto_parent(&cursor);
    }
    ts_tree_cursor_delete(&cursor);
    return total;
}

/* A second parse of a long C file with one stray macro is rarely worth its time. */
static bool other_grammar_may_help(const code_unit *unit, size_t errors)
{
    enum { SHORT_FILE = 16 * 1024 };
    if (!errors || (!unit->is_cpp && !mentions_cpp(unit->text)))
        return false;
    return strlen(unit->text) < SHORT_FILE || strstr(unit->text, "::") ||
           !code_path_ends_among(unit->path, "c");
}

static TSTree *parse(code_unit *unit)
{
    g_autoptr(TSTree) tree = parse_as(unit->text, unit->is_cpp);
    size_t errors = tree ? damage(tree) : 0;
    if (other_grammar_may_help(unit, errors)) {
        g_autoptr(TSTree) other = parse_as(unit->text, !unit->is_cpp);
        if (other && damage(other) < errors) {
            unit->is_cpp = !unit->is_cpp;
            return g_steal_pointer(&other);
        }
    }
    return g_steal_pointer(&tree);
}

static uint32_t count_lines(const char *source)
{
    uint32_t count = 0;
    for (const char *at = source; *at; at += *at == '\n', count++)
        at = strchrnul(at, '\n');
    return count;
}

static char *prepare(code_unit *unit, const code_parse_options *options)
{
    static const code_parse_options plain = {0};
    g_autoptr(arena) scratch = arena_new();
    g_autoptr(GArray) tokens = preprocess(unit, options ? options : &plain, scratch);
    return options && options->only_directives ? g_strdup("") : repair(unit, tokens);
}

code_unit *code_unit_parse(const char *path, const char *source, size_t size,
                           const code_parse_options *options)
{
    code_unit *unit = g_new(code_unit, 1);
    *unit = (code_unit){.path = code_intern(path),
                        .source = code_source_text(source, size),
                        .is_cpp = code_path_is_cpp(path),
                        .functions = g_ptr_array_new(),
                        .globals = g_ptr_array_new(),
                        .constants = g_ptr_array_new(),
                        .types = g_ptr_array_new(),
                        .gaps = g_array_new(FALSE, FALSE, sizeof(code_gap)),
                        .text_macros = g_array_new(FALSE, FALSE, sizeof(code_text_macro)),
                        .written = g_ptr_array_new(),
                        .includes = g_ptr_array_new(),
                        .arena = arena_new()};
    unit->line_count = count_lines(unit->source);
    unit->text = prepare(unit, options);
    if (options && options->only_directives)
        return unit;
    g_autoptr(TSTree) tree = parse(unit);
    if (!tree) {
        unit_add_failure(unit, 1, unit->line_count, "text that took too long to parse");
        return unit;
    }
    unit->clean = !ts_node_has_error(ts_tree_root_node(tree));
    lower_unit(unit, ts_tree_root_node(tree));
    return unit;
}

void code_unit_subtract(code_unit *unit, const code_unit *other)
{
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < other->functions->len; i++) {
        const code_function *function = other->functions->pdata[i];
        g_hash_table_add(ends, GUINT_TO_POINTER(function->last_line));
    }
    guint kept = 0;
    for (guint i = 0; i < unit->functions->len; i++) {
        code_function *function = unit->functions->pdata[i];
        if (!g_hash_table_contains(ends, GUINT_TO_POINTER(function->last_line)))
            unit->functions->pdata[kept++] = function;
    }
    g_ptr_array_set_size(unit->functions, (gint)kept);
}

void code_unit_free(code_unit *unit)
{
    if (!unit)
        return;
    GPtrArray *lists[] = {unit->functions, unit->globals, unit->constants,
                          unit->types,     unit->written, unit->includes};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    g_array_unref(unit->gaps);
    g_array_unref(unit->text_macros);
    arena_free(unit->arena);
    g_free((char *)unit->source);
    g_free((char *)unit->text);
    g_free(unit);
}

GArray *code_function_tokens(const code_function *function)
{
    return code_tokenise(function->unit->text + function->start, function->end - function->start,
                         function->first_line);
}

char *code_node_text(const code_unit *unit, const code_node *node, size_t limit)
{
    GString *text = g_string_new(NULL);
    const char *at = unit->text + node->start, *end = unit->text + node->end;
    for (; at < end && (text->len < limit || (*at & 0xC0) == 0x80); at++) {
        if (!g_ascii_isspace(*at))
            g_string_append_c(text, *at);
        else if (text->len && text->str[text->len - 1] != ' ')
            g_string_append_c(text, ' ');
    }
    if (at < end)
        g_string_append(text, "...");
    return g_strchomp(g_string_free(text, FALSE));
}
