/* Expansion follows C11 6.10.3, with two departures that suit analysis. A long function-like macro
 * stays a call, since findings inside a container library's macros help nobody. A replacement is
 * rescanned alone, without the tokens that follow it. */
#include "services/vulnd/code/parse/macros.h"

enum { LONGEST_EXPANDED = 160, DEEPEST = 48, MOST_ARGUMENTS = 32 };

typedef struct {
    token_span parameters, body;
    bool defined, takes_arguments, expanding, kept;
} macro;

struct macros {
    arena *pool;
    GHashTable *by_name; /* code_token to macro */
    size_t budget;
    unsigned depth;
};

typedef struct {
    const macro *called;
    uint32_t line;
    token_span arguments[MOST_ARGUMENTS];
    size_t count;
} invocation;

static guint hash_token(const void *key)
{
    const code_token *token = key;
    guint hash = 5381;
    for (uint32_t i = 0; i < token->length; i++)
        hash = hash * 33 + (guchar)token->text[i];
    return hash;
}

static gboolean same_token(const void *left, const void *right)
{
    const code_token *a = left, *b = right;
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

macros *macros_new(arena *pool, size_t budget)
{
    macros *table = g_new(macros, 1);
    *table = (macros){pool, g_hash_table_new(hash_token, same_token), budget, 0};
    return table;
}

void macros_free(macros *table)
{
    g_hash_table_unref(table->by_name);
    g_free(table);
}

static macro *entry_for(macros *table, const code_token *name)
{
    macro *entry = g_hash_table_lookup(table->by_name, name);
    if (!entry) {
        code_token *key = ARENA_NEW(table->pool, code_token);
        *key = *name;
        entry = ARENA_NEW(table->pool, macro);
        g_hash_table_insert(table->by_name, key, entry);
    }
    return entry;
}

void macros_define(macros *table, token_span definition)
{
    if (definition.at == definition.end || definition.at->kind != TOKEN_NAME)
        return;
    macro *entry = entry_for(table, definition.at);
    const code_token *at = definition.at + 1;
    entry->defined = true;
    entry->takes_arguments = at < definition.end && token_is_mark(at, '(') && !at->spaces;
    entry->parameters = (token_span){at, at};
    if (entry->takes_arguments) {
        entry->parameters.at = ++at;
        while (at < definition.end && !token_is_mark(at, ')'))
            at++;
        entry->parameters.end = at;
        at += at < definition.end;
    }
    entry->body = (token_span){at, definition.end};
}

void macros_undefine(macros *table, const code_token *name)
{
    entry_for(table, name)->defined = false;
}

void macros_keep(macros *table, const char *name)
{
    code_token token = token_of(TOKEN_NAME, name, 0);
    entry_for(table, &token)->kept = true;
}

macro_state macros_state(const macros *table, const code_token *name)
{
    const macro *entry = g_hash_table_lookup(table->by_name, name);
    if (!entry)
        return MACRO_UNHEARD_OF;
    return entry->defined ? MACRO_DEFINED : MACRO_UNDEFINED;
}

bool macros_exhausted(const macros *table)
{
    return table->budget == 0;
}

static void spend(macros *table, ptrdiff_t tokens)
{
    table->budget -= MIN(table->budget, (size_t)tokens + 1);
}

/* A long literal counts as many tokens, since each use of it is written out. */
static void spend_on(macros *table, token_span tokens)
{
    enum { BYTES_PER_TOKEN = 16 };
    ptrdiff_t weight = 0;
    for (; tokens.at < tokens.end; tokens.at++)
        weight += 1 + tokens.at->length / BYTES_PER_TOKEN;
    spend(table, weight);
}

/* Splits the arguments after the parenthesis at `input.at`, and returns the closing one; or NULL.
 */
static const code_token *read_arguments(macros *table, token_span input, invocation *call)
{
    const code_token *start = input.at + 1, *at = start;
    for (size_t depth = 0; at < input.end && call->count < MOST_ARGUMENTS; at++) {
        bool closes = token_is_mark(at, ')');
        if (depth == 0 && (closes || token_is_mark(at, ','))) {
            call->arguments[call->count++] = (token_span){start, at};
            start = at + 1;
            if (closes)
                return at;
        }
        depth += (size_t)token_is_mark(at, '(') - closes;
    }
    spend(table, at - input.at);
    return NULL;
}

/* The tokens passed for a parameter; false if `name` is not one. */
static bool find_argument(const invocation *call, const code_token *name, token_span *argument)
{
    token_span parameters = call->called->parameters;
    size_t index = 0;
    for (const code_token *at = parameters.at; at < parameters.end; at++) {
        index += token_is_mark(at, ',');
        bool ellipsis = code_token_is(at, "...");
        if (name->kind != TOKEN_NAME ||
            (ellipsis ? !code_token_is(name, "__VA_ARGS__") : !same_token(at, name)))
            continue;
        *argument = index < call->count ? call->arguments[index] : (token_span){name, name};
        if (index < call->count && (ellipsis || code_token_is(at + 1, "...")))
            argument->end = call->arguments[call->count - 1].end;
        return true;
    }
    return false;
}

static void append(GArray *out, token_span tokens)
{
    g_array_append_vals(out, tokens.at, (guint)(tokens.end - tokens.at));
}

static void paste(macros *table, GArray *out, token_span right, bool left_is_empty)
{
    code_token *left = left_is_empty ? NULL : &g_array_index(out, code_token, out->len - 1);
    if (left && token_is_mark(left, ',')) {
        /* GNU C drops the comma in `, ## __VA_ARGS__` if nothing follows. */
        g_array_set_size(out, out->len - (right.at == right.end));
    } else if (left && right.at < right.end) {
        spend(table, left->length + right.at->length);
        if (macros_exhausted(table))
            return;
        left->text = arena_printf(table->pool, "%.*s%.*s", (int)left->length, left->text,
                                  (int)right.at->length, right.at->text);
        left->length = (uint32_t)strlen(left->text);
        if (right.at->kind == TOKEN_STRING || right.at->kind == TOKEN_CHARACTER)
            left->kind = right.at->kind;
        right.at++;
    }
    append(out, right);
}

static void substitute(macros *table, const invocation *call, GArray *out)
{
    token_span body = call->called->body;
    guint operand_start = 0;
    for (const code_token *at = body.at; at < body.end && !macros_exhausted(table); at++) {
        bool has_next = at + 1 < body.end;
        bool pasted = has_next && code_token_is(at, "##");
        at += pasted;
        code_token own = *at;
        own.line = call->line;
        token_span tokens = {&own, &own + 1};
        bool is_argument = find_argument(call, at, &tokens);
        if (at + 1 < body.end && token_is_mark(at, '#') && find_argument(call, at + 1, &tokens)) {
            own = token_of(TOKEN_STRING, "\"#\"", call->line);
            tokens = (token_span){&own, &own + 1};
            at++;
        }
        spend_on(table, tokens);
        if (pasted) {
            paste(table, out, tokens, out->len <= operand_start);
            continue;
        }
        operand_start = out->len;
        if (is_argument && !(has_next && code_token_is(at + 1, "##")))
            macros_expand(table, tokens, out);
        else
            append(out, tokens);
    }
}

static macro *expandable(const macros *table, const code_token *name)
{
    if (name->kind != TOKEN_NAME || table->depth >= DEEPEST || macros_exhausted(table))
        return NULL;
    macro *entry = g_hash_table_lookup(table->by_name, name);
    if (!entry || !entry->defined || entry->expanding || entry->kept)
        return NULL;
    bool too_long = entry->takes_arguments && entry->body.end - entry->body.at > LONGEST_EXPANDED;
    return too_long ? NULL : entry;
}

/* Expands the use at `input.at`, and returns its last token; or NULL if it is not a use. */
static const code_token *expand_use(macros *table, macro *entry, token_span input, GArray *out)
{
    const code_token *name = input.at++, *last = name;
    invocation call = {.called = entry, .line = name->line};
    if (entry->takes_arguments) {
        bool opens = input.at < input.end && token_is_mark(input.at, '(');
        last = opens ? read_arguments(table, input, &call) : NULL;
        if (!last)
            return NULL;
    }
    g_autoptr(GArray) replacement = token_array_new();
    guint start = out->len;
    table->depth++;
    substitute(table, &call, replacement);
    entry->expanding = true;
    macros_expand(table, token_span_of(replacement), out);
    entry->expanding = false;
    table->depth--;
    if (out->len > start)
        g_array_index(out, code_token, start).spaces = name->spaces;
    return last;
}

void macros_expand(macros *table, token_span input, GArray *out)
{
    const code_token *plain = input.at;
    for (const code_token *at = input.at; at < input.end; at++) {
        macro *entry = expandable(table, at);
        if (!entry)
            continue;
        append(out, (token_span){plain, at});
        const code_token *last = expand_use(table, entry, (token_span){at, input.end}, out);
        plain = last ? last + 1 : at;
        at = last ? last : at;
    }
    append(out, (token_span){plain, input.end});
}
