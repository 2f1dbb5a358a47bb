#include "services/vulnd/code/parse/preprocess.h"

#include "services/vulnd/code/headers.h"
#include "services/vulnd/code/parse/condition.h"
#include "services/vulnd/code/parse/literal.h"

enum { DEEPEST_INCLUDE = 24, LONGEST_REASON = 100, BUDGET_PER_BYTE = 4, LEAST_BUDGET = 1 << 20 };

/* One #if, from its first branch to its #endif. */
typedef struct {
    bool outer_active, taken, active;
    token_span directive; /* that opened the current branch */
    size_t code_before;   /* how many tokens had been skipped by then */
} group;

typedef struct {
    code_unit *unit;
    const code_parse_options *options;
    arena *scratch;
    macros *table;
    GHashTable *included;
    GArray *pending; /* active tokens, not yet expanded */
    GArray *out;
    size_t skipped_tokens;
} preprocessor;

/* The unit's own source, or a header. */
typedef struct {
    const char *path;
    unsigned depth;
    GArray *groups;
} input_file;

static void read_file(preprocessor *state, const char *path, token_span tokens, unsigned depth);

static group *innermost(const input_file *file)
{
    return file->groups->len ? &g_array_index(file->groups, group, file->groups->len - 1) : NULL;
}

static bool is_active(const input_file *file)
{
    const group *current = innermost(file);
    return !current || current->active;
}

static void flush(preprocessor *state)
{
    macros_expand(state->table, token_span_of(state->pending), state->out);
    g_array_set_size(state->pending, 0);
}

static char *spell(token_span tokens, size_t limit)
{
    GString *text = g_string_new(NULL);
    for (; tokens.at < tokens.end && text->len + tokens.at->length <= limit; tokens.at++) {
        if (tokens.at->spaces && text->len)
            g_string_append_c(text, ' ');
        g_string_append_len(text, tokens.at->text, tokens.at->length);
    }
    return g_string_free(text, FALSE);
}

static void end_branch(preprocessor *state, const input_file *file, uint32_t line)
{
    const group *current = innermost(file);
    if (file->depth || current->active || !current->outer_active ||
        state->skipped_tokens == current->code_before)
        return;
    g_autofree char *directive = spell(current->directive, LONGEST_REASON);
    code_gap gap = {current->directive.end[-1].line + 1, line - 1,
                    arena_printf(state->unit->arena, "the branch %s", directive),
                    .is_branch = true};
    g_array_append_val(state->unit->gaps, gap);
}

static bool branch_holds(preprocessor *state, token_span directive, bool is_guard)
{
    const code_token *keyword = directive.at + 1;
    token_span operand = {keyword + 1, directive.end};
    bool assume = state->options->assume_features && !is_guard;
    if (code_token_is(keyword, "else"))
        return true;
    if (code_token_among(keyword, "if elif"))
        return condition_holds(state->table, operand, assume);
    return operand.at < operand.end && condition_defined(state->table, operand.at, assume) ==
                                           code_token_among(keyword, "ifdef elifdef");
}

/* An include guard or a default: `#ifndef X`, and then `#define X`. */
static bool guards_definition(token_span directive)
{
    const code_token *next = directive.end;
    return token_is_mark(next, '#') && code_token_is(next + 1, "define") &&
           (code_token_is(directive.at + 1, "ifndef") || token_is_mark(directive.at + 2, '!'));
}

static void start_branch(preprocessor *state, const input_file *file, token_span directive)
{
    group *current = innermost(file);
    current->active = current->outer_active && !current->taken &&
                      branch_holds(state, directive, guards_definition(directive));
    current->taken |= current->active;
    current->directive = directive;
    current->code_before = state->skipped_tokens;
}

static void read_header(preprocessor *state, const code_header *header, unsigned depth)
{
    if (!header || g_str_equal(header->path, state->unit->path) ||
        !g_hash_table_add(state->included, header->path))
        return;
    g_ptr_array_add(state->unit->includes, (void *)code_intern(header->path));
    read_file(state, header->path, token_span_of(header->directives), depth);
}

static void include(preprocessor *state, const input_file *file, token_span operand)
{
    if (!state->options->headers || file->depth >= DEEPEST_INCLUDE)
        return;
    g_autofree char *written = spell(operand, PATH_MAX);
    bool quoted = written[0] == '"';
    if (!quoted && written[0] != '<')
        return;
    g_autofree char *name = g_strndup(written + 1, strcspn(written + 1, "\">"));
    const code_header *header =
        code_headers_find(state->options->headers, g_strdelimit(name, "\\", '/'), quoted,
                          file->path, state->options->include_folders);
    read_header(state, header, file->depth + 1);
}

static void note_text_macro(code_unit *unit, token_span definition)
{
    const code_token *name = definition.at, *value = name + 1;
    if (definition.end - name != 2 || value->kind != TOKEN_STRING)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    literal_append_string(text, value->text, value->length);
    code_text_macro entry = {arena_text(unit->arena, name->text, name->length),
                             arena_text(unit->arena, text->str, text->len), name->line};
    g_array_append_val(unit->text_macros, entry);
}

static void obey_definition(preprocessor *state, const input_file *file, const code_token *keyword,
                            token_span operand)
{
    flush(state);
    if (code_token_is(keyword, "undef")) {
        macros_undefine(state->table, operand.at);
    } else if (code_token_is(keyword, "define")) {
        macros_define(state->table, operand);
        if (file->depth == 0)
            note_text_macro(state->unit, operand);
    } else {
        include(state, file, operand);
    }
}

static void obey(preprocessor *state, const input_file *file, token_span directive)
{
    if (directive.end - directive.at < 2)
        return;
    const code_token *keyword = directive.at + 1;
    token_span operand = {keyword + 1, directive.end};
    if (code_token_among(keyword, "if ifdef ifndef")) {
        group opened = {.outer_active = is_active(file)};
        g_array_append_val(file->groups, opened);
        start_branch(state, file, directive);
    } else if (innermost(file) && code_token_among(keyword, "else elif elifdef elifndef")) {
        end_branch(state, file, keyword->line);
        start_branch(state, file, directive);
    } else if (innermost(file) && code_token_is(keyword, "endif")) {
        end_branch(state, file, keyword->line);
        g_array_set_size(file->groups, file->groups->len - 1);
    } else if (is_active(file) && operand.at < operand.end &&
               code_token_among(keyword, "define undef include")) {
        obey_definition(state, file, keyword, operand);
    }
}

static void read_file(preprocessor *state, const char *path, token_span tokens, unsigned depth)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(group));
    input_file file = {path, depth, groups};
    for (token_span line = {tokens.at, tokens.at}; line.at < tokens.end; line.at = line.end) {
        do
            line.end++;
        while (line.end < tokens.end && !line.end->starts_line);
        if (token_is_mark(line.at, '#'))
            obey(state, &file, line);
        else if (!is_active(&file))
            state->skipped_tokens++;
        else if (!state->options->only_directives)
            g_array_append_vals(state->pending, line.at, (guint)(line.end - line.at));
    }
    for (; groups->len; g_array_set_size(groups, groups->len - 1))
        end_branch(state, &file, tokens.end[-1].line + 1);
}

/* `setting` is as after -D. */
static void define(preprocessor *state, const char *setting)
{
    char *text = arena_printf(state->scratch, "%s%s", setting, strchr(setting, '=') ? "" : "=1");
    *strchr(text, '=') = ' ';
    g_autoptr(GArray) tokens = code_tokenise(text, strlen(text), 0);
    code_token *kept = ARENA_ARRAY(state->scratch, code_token, tokens->len + 1);
    memcpy(kept, tokens->data, tokens->len * sizeof *kept);
    macros_define(state->table, (token_span){kept, kept + tokens->len});
}

static void undefine(preprocessor *state, const char *name)
{
    code_token token = token_of(TOKEN_NAME, name, 0);
    macros_undefine(state->table, &token);
}

static void predefine(preprocessor *state)
{
    const code_parse_options *options = state->options;
    define(state, "__STDC__");
    define(state, "__STDC_VERSION__=201112L");
    if (state->unit->is_cpp)
        define(state, "__cplusplus=201703L");
    else
        undefine(state, "__cplusplus");
    for (const char *const *name = options->defines; name && *name; name++)
        define(state, *name);
    for (const char *const *name = options->undefines; name && *name; name++)
        undefine(state, *name);
    for (const char *const *name = options->kept_macros; name && *name; name++)
        macros_keep(state->table, *name);
    for (const char *const *path = options->first_headers; path && *path; path++)
        read_header(state, code_headers_at(options->headers, *path), 1);
}

GArray *preprocess(code_unit *unit, const code_parse_options *options, arena *scratch)
{
    size_t size = strlen(unit->source);
    g_autoptr(GArray) tokens = code_tokenise(unit->source, size, 1);
    g_autoptr(GArray) pending = token_array_new();
    g_autoptr(macros) table =
        macros_new(scratch, LEAST_BUDGET + MIN(size, CODE_MOST_TOKENS) * BUDGET_PER_BYTE);
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    preprocessor state = {unit, options, scratch, table, included, pending, token_array_new(), 0};
    predefine(&state);
    if (tokens->len <= CODE_MOST_TOKENS)
        read_file(&state, unit->path, token_span_of(tokens), 0);
    flush(&state);
    if (MAX(tokens->len, state.out->len) > CODE_MOST_TOKENS) {
        unit_add_failure(unit, 1, unit->line_count, "it has over 4,000,000 tokens");
        g_array_set_size(state.out, 0);
    }
    code_token no_debugging = token_of(TOKEN_NAME, "NDEBUG", 0);
    unit->omits_assertions = macros_state(table, &no_debugging) == MACRO_DEFINED;
    if (macros_exhausted(table))
        unit_add_failure(unit, 1, unit->line_count, "macros that expand without bound");
    return state.out;
}
