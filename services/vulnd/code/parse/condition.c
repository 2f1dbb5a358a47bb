#include "services/vulnd/code/parse/condition.h"

#include "services/vulnd/code/parse/literal.h"

enum { DEEPEST = 200 };

typedef struct {
    const code_token *at; /* runs up to a TOKEN_END */
    const macros *table;
    bool assume_features;
    unsigned depth;
} reader;

bool condition_defined(const macros *table, const code_token *name, bool assume_features)
{
    macro_state state = macros_state(table, name);
    return state == MACRO_DEFINED || (state == MACRO_UNHEARD_OF && assume_features);
}

static bool accept(reader *in, char mark)
{
    bool found = token_is_mark(in->at, mark);
    in->at += found;
    return found;
}

static int64_t read_expression(reader *in);

/* A name that is left after expansion, with any arguments: __has_include(...), say. */
static int64_t read_unknown(reader *in, const code_token *name)
{
    for (size_t depth = accept(in, '('); depth && in->at->kind != TOKEN_END; in->at++)
        depth += (size_t)token_is_mark(in->at, '(') - token_is_mark(in->at, ')');
    return code_token_is(name, "true") || (!code_token_is(name, "false") &&
                                           condition_defined(in->table, name, in->assume_features));
}

static int64_t read_primary(reader *in)
{
    if (accept(in, '(')) {
        int64_t inner = read_expression(in);
        accept(in, ')');
        return inner;
    }
    const code_token *token = in->at;
    in->at += token->kind != TOKEN_END;
    if (token->kind == TOKEN_NAME)
        return read_unknown(in, token);
    if (token->kind == TOKEN_CHARACTER)
        return literal_character(token->text, token->length);
    return token->kind == TOKEN_NUMBER ? literal_number(token->text, token->length).integer : 0;
}

static int64_t read_unary(reader *in)
{
    if (in->depth >= DEEPEST)
        return 0;
    in->depth++;
    int64_t value;
    accept(in, '+');
    if (accept(in, '!'))
        value = !read_unary(in);
    else if (accept(in, '~'))
        value = ~read_unary(in);
    else if (accept(in, '-'))
        value = literal_fold(OP_SUBTRACT, 0, read_unary(in));
    else
        value = read_primary(in);
    in->depth--;
    return value;
}

static int precedence_of(code_operator op)
{
    static const int levels[OP_ARRAY + 1] = {
        [OP_OR] = 1,          [OP_AND] = 2,       [OP_BIT_OR] = 3,        [OP_BIT_XOR] = 4,
        [OP_BIT_AND] = 5,     [OP_EQUAL] = 6,     [OP_UNEQUAL] = 6,       [OP_LESS] = 7,
        [OP_LESS_EQUAL] = 7,  [OP_GREATER] = 7,   [OP_GREATER_EQUAL] = 7, [OP_SHIFT_LEFT] = 8,
        [OP_SHIFT_RIGHT] = 8, [OP_ADD] = 9,       [OP_SUBTRACT] = 9,      [OP_MULTIPLY] = 10,
        [OP_DIVIDE] = 10,     [OP_REMAINDER] = 10};
    return levels[op];
}

static int64_t read_binary(reader *in, int weakest)
{
    int64_t left = read_unary(in);
    for (;;) {
        code_operator op = literal_operator(in->at->text, in->at->length);
        if (precedence_of(op) < weakest)
            return left;
        in->at++;
        left = literal_fold(op, left, read_binary(in, precedence_of(op) + 1));
    }
}

static int64_t read_expression(reader *in)
{
    int64_t value = read_binary(in, 1);
    if (in->depth >= DEEPEST || !accept(in, '?'))
        return value;
    in->depth++;
    int64_t then = read_expression(in);
    accept(in, ':');
    int64_t otherwise = read_expression(in);
    in->depth--;
    return value ? then : otherwise;
}

bool condition_holds(macros *table, token_span expression, bool assume_features)
{
    g_autoptr(GArray) answered = token_array_new();
    for (const code_token *at = expression.at; at < expression.end; at++) {
        code_token token = *at;
        if (code_token_is(at, "defined") && at + 1 < expression.end) {
            bool bracketed = token_is_mark(at + 1, '(') && at + 3 < expression.end;
            bool defined = condition_defined(table, at + 1 + bracketed, assume_features);
            token = token_of(TOKEN_NUMBER, defined ? "1" : "0", at->line);
            at += bracketed ? 3 : 1;
        }
        g_array_append_val(answered, token);
    }
    g_autoptr(GArray) expanded = token_array_new();
    macros_expand(table, token_span_of(answered), expanded);
    reader in = {token_span_of(expanded).at, table, assume_features, 0};
    return read_expression(&in) != 0;
}
