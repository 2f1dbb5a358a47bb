#include "services/vulnd/code/token.h"

#include <stdlib.h>

enum { LONGEST_RAW_DELIMITER = 16, TAB_WIDTH = 4 };

typedef struct {
    const char *at, *end;
    uint32_t line;
} scanner;

static char peek(const scanner *in, size_t ahead)
{
    return *(ahead < (size_t)(in->end - in->at) ? in->at + ahead : "");
}

static void advance(scanner *in, size_t count)
{
    for (; count && in->at < in->end; count--)
        in->line += *in->at++ == '\n';
}

static bool is_name_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

/* Code that was pasted from a web page or a data sheet has these. */
static bool is_no_break_space(const scanner *in)
{
    return peek(in, 0) == '\xC2' && peek(in, 1) == '\xA0';
}

/* The length of a backslash and the line ending that it escapes; or 0. */
static size_t splice_length(const scanner *in)
{
    if (peek(in, 0) != '\\')
        return 0;
    if (peek(in, 1) == '\r' && peek(in, 2) == '\n')
        return 3;
    return peek(in, 1) == '\n' ? 2 : 0;
}

static void skip_past(scanner *in, const char *ending, size_t length)
{
    const char *found = memmem(in->at, (size_t)(in->end - in->at), ending, length);
    advance(in, (size_t)((found ? found + length : in->end) - in->at));
}

static void skip_line_comment(scanner *in)
{
    while (in->at < in->end && *in->at != '\n')
        advance(in, MAX(splice_length(in), 1));
}

static void skip_gap(scanner *in, code_token *token)
{
    size_t spaces = 0;
    while (in->at < in->end) {
        char byte = *in->at;
        if (byte == '\n') {
            token->starts_line = true;
            spaces = 0;
            advance(in, 1);
            continue;
        }
        if ((unsigned char)byte <= ' ') {
            in->at++;
        } else if (byte == '/' && peek(in, 1) == '/') {
            skip_line_comment(in);
        } else if (byte == '/' && peek(in, 1) == '*') {
            in->at += 2;
            skip_past(in, "*/", 2);
        } else if (is_no_break_space(in)) {
            in->at += 2;
        } else if (splice_length(in)) {
            advance(in, splice_length(in));
        } else {
            break;
        }
        spaces += byte == '\t' ? TAB_WIDTH : 1;
    }
    token->spaces = (uint16_t)MIN(spaces, UINT8_MAX);
}

/* One that is never closed, such as an apostrophe after #error, ends with its line. */
static code_token_kind read_quoted(scanner *in)
{
    char quote = *in->at++;
    while (in->at < in->end && *in->at != quote && *in->at != '\n')
        advance(in, *in->at == '\\' ? MAX(splice_length(in), 2) : 1);
    if (peek(in, 0) == quote)
        in->at++;
    return quote == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
}

static code_token_kind read_raw_string(scanner *in)
{
    char ending[LONGEST_RAW_DELIMITER + 2] = ")";
    size_t length = 1;
    for (; length <= LONGEST_RAW_DELIMITER && peek(in, length) != '('; length++)
        ending[length] = peek(in, length);
    if (peek(in, length) != '(')
        return read_quoted(in);
    ending[length] = '"';
    skip_past(in, ending, length + 1);
    return TOKEN_STRING;
}

static code_token_kind read_name(scanner *in)
{
    code_token prefix = {.text = in->at};
    while (is_name_byte(peek(in, 0)) && !is_no_break_space(in))
        in->at++;
    prefix.length = (uint32_t)(in->at - prefix.text);
    if (peek(in, 0) == '"' && code_token_among(&prefix, "R LR uR UR u8R"))
        return read_raw_string(in);
    if ((peek(in, 0) == '"' || peek(in, 0) == '\'') && code_token_among(&prefix, "L u U u8"))
        return read_quoted(in);
    return TOKEN_NAME;
}

static code_token_kind read_number(scanner *in)
{
    for (in->at++;; in->at++) {
        char byte = peek(in, 0), before = g_ascii_tolower(in->at[-1]);
        bool sign = (byte == '+' || byte == '-') && (before == 'e' || before == 'p');
        bool separator = byte == '\'' && g_ascii_isxdigit(peek(in, 1));
        if ((!is_name_byte(byte) && byte != '.' && !sign && !separator) || is_no_break_space(in))
            return TOKEN_NUMBER;
    }
}

static code_token_kind read_punctuation(scanner *in)
{
    char first = *in->at, second = peek(in, 1), third = peek(in, 2);
    bool doubled = first == second;
    if (doubled && (first == '.' ? third == '.' : strchr("<>", first) && third == '='))
        in->at += 3;
    else if ((doubled && strchr("+-<>&|:#", first)) || (first == '-' && second == '>') ||
             (second == '=' && strchr("+-*/%&|^<>=!", first)))
        in->at += 2;
    else
        in->at++;
    return TOKEN_PUNCTUATION;
}

static code_token_kind read_token(scanner *in)
{
    char byte = *in->at;
    if (g_ascii_isdigit(byte) || (byte == '.' && g_ascii_isdigit(peek(in, 1))))
        return read_number(in);
    if (is_name_byte(byte))
        return read_name(in);
    return byte == '"' || byte == '\'' ? read_quoted(in) : read_punctuation(in);
}

GArray *code_tokenise(const char *text, size_t size, uint32_t first_line)
{
    /* The zeroed element past the last is a TOKEN_END. */
    GArray *tokens =
        g_array_sized_new(TRUE, FALSE, sizeof(code_token), (guint)MIN(size / 8, CODE_MOST_TOKENS));
    scanner in = {text, text + size, first_line};
    for (;;) {
        code_token token = {.starts_line = tokens->len == 0};
        skip_gap(&in, &token);
        if (in.at >= in.end || tokens->len > CODE_MOST_TOKENS)
            return tokens;
        token.text = in.at;
        token.line = in.line;
        token.kind = (uint8_t)read_token(&in);
        token.length = (uint32_t)(in.at - token.text);
        g_array_append_val(tokens, token);
    }
}

bool code_token_among(const code_token *token, const char *words)
{
    if (!token->length)
        return false;
    for (const char *at = words; (at = strchr(at, token->text[0])); at++) {
        if ((at == words || at[-1] == ' ') && strncmp(at, token->text, token->length) == 0 &&
            strcspn(at, " ") == token->length)
            return true;
    }
    return false;
}

static int compare_with_word(const void *key, const void *word)
{
    const code_token *token = key;
    const char *letters = word;
    if (token->text[0] != letters[0])
        return token->text[0] - letters[0];
    int order = strncmp(token->text, letters, token->length);
    return order ? order : -(letters[token->length] != '\0');
}

bool code_token_is_keyword(const code_token *token)
{
    // clang-format off
    static const char sorted[][16] = {
        "_Alignas", "_Alignof", "_Atomic", "_Bool", "_Complex", "_Generic", "_Noreturn",
        "_Static_assert", "_Thread_local", "alignas", "alignof", "and", "auto", "bool", "break",
        "case", "catch", "char", "class", "co_await", "co_return", "co_yield", "const",
        "constexpr", "continue", "decltype", "default", "delete", "do", "double", "else", "enum",
        "explicit", "extern", "final", "float", "for", "friend", "goto", "if", "inline", "int",
        "long", "mutable", "namespace", "new", "noexcept", "not", "operator", "or", "override",
        "private", "protected", "public", "register", "restrict", "return", "short", "signed",
        "sizeof", "static", "static_assert", "struct", "switch", "template", "thread_local",
        "throw", "try", "typedef", "typename", "typeof", "union", "unsigned", "using", "virtual",
        "void", "volatile", "while"};
    // clang-format on
    return token->kind == TOKEN_NAME && token->length < sizeof *sorted &&
           bsearch(token, sorted, G_N_ELEMENTS(sorted), sizeof *sorted, compare_with_word);
}
