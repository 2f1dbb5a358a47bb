/* Without headers, a macro is just a name, and many are used where no name may stand. Each rule
 * here recognises one such use by tokens that could not be valid C or C++, and marks the tokens to
 * drop or the text to put around them. Lines never move. */
#include "services/vulnd/code/parse/preprocess.h"

enum { LONGEST_INITIALISER = 16384, LONGEST_RUN = 24 };

typedef enum {
    WORD_NONE,      /* not a name at all */
    WORD_PLAIN,     /* an identifier */
    WORD_TYPE,      /* int, unsigned */
    WORD_TAG,       /* struct, enum */
    WORD_QUALIFIER, /* const, static */
    WORD_OTHER,     /* any other keyword */
} word_class;

typedef struct piece {
    const code_token *token;
    const char *before, *after; /* text to add; or NULL */
    struct piece *partner;      /* an opening bracket's closing one; or NULL */
    uint8_t word;
    bool dropped;
} piece;

typedef struct {
    code_unit *unit;
    piece *function_end; /* the closing brace of the function that is being passed */
    piece *record_end;   /* and of the outermost struct or class */
    piece *previous;     /* the last piece that was kept */
} mender;

static bool is(const piece *at, char mark)
{
    return token_is_mark(at->token, mark);
}

static bool among(const piece *at, const char *words)
{
    return code_token_among(at->token, words);
}

static word_class classify(const code_token *token)
{
    if (token->kind != TOKEN_NAME)
        return WORD_NONE;
    if (!code_token_is_keyword(token))
        return WORD_PLAIN;
    if (code_token_among(token, "void char short int long float double signed unsigned bool _Bool"))
        return WORD_TYPE;
    if (code_token_among(token, "struct union enum class"))
        return WORD_TAG;
    return code_token_among(token, "const volatile static extern inline register typedef restrict "
                                   "virtual explicit constexpr mutable friend _Atomic")
               ? WORD_QUALIFIER
               : WORD_OTHER;
}

/* The parenthesis that closes a call of `name`; or NULL. */
static piece *call_end(const piece *name)
{
    return name->token->kind != TOKEN_END && is(name + 1, '(') ? name[1].partner : NULL;
}

static void drop(piece *first, const piece *last)
{
    for (; first <= last; first++)
        first->dropped = true;
}

static void replace(piece *first, const piece *last, const char *text)
{
    drop(first, last);
    first->before = text;
}

static bool contains(const piece *at, const char *part)
{
    g_autofree char *lower = g_ascii_strdown(at->token->text, at->token->length);
    return strstr(lower, part);
}

/* How much a name looks like an annotation rather than a type or a variable. */
static int annotation_score(const piece *at)
{
    const char *text = at->token->text;
    size_t length = at->token->length, lower = 0;
    for (size_t i = 0; i < length; i++)
        lower += g_ascii_islower(text[i]);
    if (length > 2 && text[0] == '_' && !g_ascii_isdigit(text[length - 1]) &&
        text[length - 2] != '_')
        return 3;
    if (contains(at, "unused") || contains(at, "inline") || contains(at, "attribute"))
        return 3;
    return lower == 0 && length > 1 ? 2 : 0;
}

/* Keeps `allowed` of the identifiers in [first, end), dropping the likeliest annotations. */
static void thin_out(piece *first, const piece *end, size_t allowed)
{
    for (;;) {
        piece *worst = NULL;
        size_t count = 0;
        for (piece *at = first; at < end; at++)
            count += at->word == WORD_PLAIN && !at->dropped && at[-1].word != WORD_TAG;
        if (count <= allowed)
            return;
        for (piece *at = first; at < end; at++) {
            bool is_function_name = at + 1 == end && is(end, '(') && allowed;
            if (at->word == WORD_PLAIN && !at->dropped && at[-1].word != WORD_TAG &&
                !is_function_name && (!worst || annotation_score(at) > annotation_score(worst)))
                worst = at;
        }
        if (!worst)
            return;
        worst->dropped = true;
    }
}

/* A declaration has at most one type name before its stars, and one name after them: in
 * `static av_cold int init(...)` or `char __user *to`, the rest are annotations. */
static void drop_annotations(piece *first)
{
    bool typed = false;
    piece *end = first;
    for (; end->word != WORD_NONE && end->word != WORD_OTHER && end - first < LONGEST_RUN; end++)
        typed |= end->word == WORD_TYPE || end->word == WORD_TAG;
    if (end - first < 2 || end[-1].token->kind == TOKEN_STRING || end->token->kind == TOKEN_STRING)
        return;
    if (among(first - 1, "* &") && !typed)
        thin_out(first, end, is(end, '*') ? 0 : 1);
    else
        thin_out(first, end, (size_t)!typed + !among(end, "* & &&"));
}

static bool drop_extension(piece *at)
{
    piece *end = call_end(at);
    if (among(at, "__extension__ __restrict __restrict__ __inline __inline__ __volatile__ "
                  "_Noreturn _Complex __cdecl __stdcall")) {
        drop(at, at);
    } else if (end && among(at, "__attribute__ __attribute __declspec _Pragma __pragma _Alignas "
                                "__aligned __section __printf")) {
        drop(at, end);
    } else if (end && among(at, "typeof __typeof__ __typeof")) {
        replace(at, end, "typeof_expression");
    } else if (end && among(at, "offsetof __builtin_offsetof")) {
        replace(at, end, "offset_of()");
    } else {
        return false;
    }
    return true;
}

static bool replace_assembly(const mender *state, piece *at)
{
    if (!among(at, "asm __asm __asm__"))
        return false;
    piece *open = at + 1;
    while (among(open, "volatile __volatile __volatile__ goto inline"))
        open++;
    if (!open->partner)
        return false;
    bool is_statement = state->function_end && among(state->previous, "; { } ) : else");
    replace(at, open->partner, !is_statement ? NULL : is(open, '{') ? "assembly();" : "assembly()");
    return true;
}

static bool spells_type(const piece *first, const piece *end)
{
    for (const piece *at = first; at < end; at++) {
        if (at->word == WORD_OTHER || (at->word == WORD_NONE && (at == first || !is(at, '*'))))
            return false;
    }
    return (first->word != WORD_PLAIN && !among(first, "class")) || is(end - 1, '*');
}

/* Only a macro takes a type, an operator or nothing for an argument: va_arg(list, char *). */
static void mend_arguments(piece *open)
{
    for (piece *first = open + 1, *end = first; first <= open->partner; first = ++end) {
        while (end < open->partner && !is(end, ','))
            end = (end->partner ? end->partner : end) + 1;
        if (end == first) {
            if (open + 1 != open->partner)
                first->before = "0";
        } else if (end == first + 1 && first->token->kind == TOKEN_PUNCTUATION) {
            replace(first, first, "0");
        } else if (end - first > 1 && end[-1].word == WORD_PLAIN && annotation_score(end - 1) &&
                   (end[-2].word == WORD_PLAIN || is(end - 2, ')')) && !is(first, '(')) {
            drop(end - 1, end - 1); /* a macro that brings its own comma */
        } else if (spells_type(first, end)) {
            first->before = "sizeof(";
            end[-1].after = ")";
        }
    }
}

static bool is_loop_macro(const piece *name, const piece *next)
{
    return is(next, '{') ||
           (!among(next, "; , ) } else") && (contains(name, "each") || contains(name, "for_")) &&
            (next->word != WORD_NONE || next->token->line > name->token->line));
}

static void mend_statement_macro(piece *name)
{
    piece *end = call_end(name), *last = end ? end : name;
    const piece *next = last + 1;
    if (end ? is_loop_macro(name, next)
            : is(next, '{') && annotation_score(name) && among(name - 1, "; { }")) {
        name->before = "while (";
        last->after = ")";
    } else if (is(next, '}') ? annotation_score(name) && name->token->line > name[-1].token->line &&
                                   among(name - 1, "; }")
               : end ? next->word != WORD_NONE && next->token->line > last->token->line
                     : among(next, "if for while do switch return goto break case")) {
        last->after = ";";
    }
}

static void mend_in_function(const mender *state, piece *at)
{
    const piece *previous = state->previous;
    piece *end = call_end(at);
    if (at->word == WORD_PLAIN && end &&
        (previous->token->kind == TOKEN_STRING || end[1].token->kind == TOKEN_STRING)) {
        replace(at, end, "\"%s\"");
    } else if (at->word == WORD_PLAIN) {
        if (among(previous, "; { } ) : else do"))
            mend_statement_macro(at);
        if (end && previous->word != WORD_TYPE && previous->word != WORD_PLAIN)
            mend_arguments(at + 1);
    } else if (is(at, ':') && is(at + 1, '}')) {
        at->after = ";";
    } else if (among(at, "...") && !among(at + 1, ") > ,") && previous->word != WORD_OTHER &&
               (at + 1)->token->kind != TOKEN_END && !is(at + 1, '(')) {
        replace(at, at, "? case_range :"); /* GNU's `case 1 ... 5:` matches an unknown value */
    }
}

/* Whether the declarations of an old-style definition follow: `main(argc) int argc; {`. */
static bool has_old_parameters(const piece *open)
{
    const piece *at = open->partner + 1;
    for (const piece *limit = at + LONGEST_RUN; at < limit && at->token->kind != TOKEN_END; at++) {
        if (among(at, "; { ("))
            break;
        if (at->word == WORD_PLAIN && at->token->length == open[1].token->length &&
            memcmp(at->token->text, open[1].token->text, at->token->length) == 0)
            return true;
    }
    return false;
}

static void mend_outside_function(const mender *state, piece *at)
{
    const piece *previous = state->previous;
    piece *end = call_end(at);
    if (at->word != WORD_PLAIN)
        return;
    piece *last = end ? end : at;
    bool starts = previous->token->kind == TOKEN_END || among(previous, "; } {") ||
                  (previous->after && *previous->after == ';');
    if (!starts && among(previous, ") const") && annotation_score(at) &&
        (among(last + 1, "{ ;") || (annotation_score(last + 1) == 3 && last[1].word)) &&
        !(is(previous, ')') && !end && is(at + 1, ';') && annotation_score(at) < 3)) {
        drop(at, last);
    } else if (!end && annotation_score(at) &&
               (is(previous, '(') ? is(at + 1, '*') && at[2].word == WORD_PLAIN &&
                                        is(at + 3, ')') && is(at + 4, '(')
                                  : starts && at[1].token->line > at->token->line &&
                                        (at[1].token->kind == TOKEN_END ||
                                         (call_end(at + 1) && annotation_score(at + 1))))) {
        drop(at, at); /* a calling convention, or the start of a table of macros */
    } else if (end && !state->record_end && (starts || among(previous, "static inline")) &&
               (is(end + 1, '{') || has_old_parameters(at + 1))) {
        at->before = "int ";
    } else if (end && starts && annotation_score(at) &&
               (end[1].token->kind == TOKEN_END ||
                ((end[1].word || is(end + 1, '}')) && end[1].token->line > end->token->line))) {
        replace(at, end, NULL);
    } else if (end && starts && !state->record_end && is(end + 1, ';') && annotation_score(at)) {
        mend_arguments(at + 1);
    }
}

static void pass_brace(mender *state, piece *open)
{
    const piece *previous = state->previous;
    if (is(previous, '=') && open->partner - open > LONGEST_INITIALISER) {
        code_gap gap = {open->token->line, open->partner->token->line,
                        .reason = "the values of a very long initialiser"};
        g_array_append_val(state->unit->gaps, gap);
        replace(open, open->partner, "long_initialiser");
    } else if (state->function_end) {
        return;
    } else if (among(previous, ") ; const override noexcept final try")) {
        state->function_end = open->partner;
    } else if (!state->record_end && previous->token->kind != TOKEN_STRING &&
               !among(previous, "namespace") && !among(open - 2, "namespace")) {
        state->record_end = open->partner;
    }
}

static void mend(mender *state, piece *at)
{
    if (at->word != WORD_NONE && (drop_extension(at) || replace_assembly(state, at)))
        return;
    if (is(at, '{') && at->partner)
        pass_brace(state, at);
    else if (state->function_end)
        mend_in_function(state, at);
    else
        mend_outside_function(state, at);
    bool starts_run = at[-1].word == WORD_NONE || at[-1].word == WORD_OTHER;
    if (at->word != WORD_NONE && starts_run && !at->dropped)
        drop_annotations(at);
    if (at == state->function_end)
        state->function_end = NULL;
    if (at == state->record_end)
        state->record_end = NULL;
}

static void match_brackets(piece *first, size_t count)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    for (piece *at = first; at < first + count; at++) {
        if (is(at, '(') || is(at, '{')) {
            g_ptr_array_add(open, at);
            continue;
        }
        while (is(at, '}') && open->len && is(open->pdata[open->len - 1], '('))
            g_ptr_array_set_size(open, (gint)open->len - 1);
        piece *last = open->len ? open->pdata[open->len - 1] : NULL;
        if (last && is(at, is(last, '(') ? ')' : '}')) {
            last->partner = at;
            g_ptr_array_set_size(open, (gint)open->len - 1);
        }
    }
}

/* A literal may span lines, which the tokens after it have counted already. */
static void append_token(GString *text, const code_token *token)
{
    if (!memchr(token->text, '\n', token->length)) {
        g_string_append_len(text, token->text, token->length);
        return;
    }
    for (uint32_t i = 0; i < token->length; i++) {
        char byte = token->text[i];
        if (byte == '\n' && text->str[text->len - 1] == '\\')
            g_string_truncate(text, text->len - 1);
        else if (byte != '\r')
            g_string_append_c(text, byte == '\n' ? ' ' : byte);
    }
}

/* Whether two tokens that were not written side by side would run together. */
static bool would_merge(const GString *text, const piece *at)
{
    const code_token *token = at->token, *previous = at[-1].token;
    if (!text->len || (!at->before && previous->length && !at[-1].dropped &&
                       previous->text + previous->length == token->text))
        return false;
    char last = text->str[text->len - 1];
    return !strchr("\n ([{", last) && !strchr("()[]{};,", token->text[0]);
}

static char *render(const piece *first, size_t count)
{
    GString *text = g_string_sized_new(count * 4);
    uint32_t line = 1;
    for (const piece *at = first; at < first + count; at++) {
        if (at->dropped && !at->before && !at->after)
            continue;
        for (; line < at->token->line; line++)
            g_string_append_c(text, '\n');
        for (unsigned i = MAX(at->token->spaces, would_merge(text, at)); i; i--)
            g_string_append_c(text, ' ');
        if (at->before)
            g_string_append(text, at->before);
        if (!at->dropped)
            append_token(text, at->token);
        if (at->after)
            g_string_append(text, at->after);
    }
    g_string_append_c(text, '\n');
    size_t size = text->len + 1;
    return g_realloc(g_string_free(text, FALSE), size);
}

char *repair(code_unit *unit, const GArray *tokens)
{
    enum { MARGIN = 4 }; /* TOKEN_END on both sides, so that rules can look around freely */
    static const code_token nothing = {.text = ""};
    size_t count = tokens->len;
    g_autofree piece *all = g_new(piece, count + 2 * MARGIN);
    piece *first = all + MARGIN;
    for (size_t i = 0; i < MARGIN; i++)
        all[i] = first[count + i] = (piece){.token = &nothing};
    for (size_t i = 0; i < count; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        first[i] = (piece){.token = token, .word = (uint8_t)classify(token)};
    }
    match_brackets(first, count);
    mender state = {.unit = unit, .previous = all};
    for (piece *at = first; at < first + count; at++) {
        if (!at->dropped)
            mend(&state, at);
        if (!at->dropped)
            state.previous = at;
    }
    return render(first, count);
}
