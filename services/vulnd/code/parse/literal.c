#include "services/vulnd/code/parse/literal.h"

#include <string.h>

number_literal literal_number(const char *text, size_t length)
{
    char digits[80] = "";
    size_t count = 0;
    for (size_t i = 0; i < length && count + 1 < sizeof digits; i++) {
        if (text[i] != '\'')
            digits[count++] = g_ascii_tolower(text[i]);
    }
    bool hexadecimal = g_str_has_prefix(digits, "0x"), binary = g_str_has_prefix(digits, "0b");
    if (strpbrk(digits, hexadecimal ? ".p" : ".e"))
        return (number_literal){.real = g_ascii_strtod(digits, NULL), .is_real = true};

    char *suffix;
    uint64_t value = g_ascii_strtoull(digits + (binary ? 2 : 0), &suffix, binary ? 2 : 0);
    number_literal number = {.integer = (int64_t)MIN(value, INT64_MAX),
                             .is_unsigned = strchr(suffix, 'u') || value > INT64_MAX,
                             .is_long = strchr(suffix, 'l') || value > UINT32_MAX};
    if (!number.is_long && !number.is_unsigned && value > INT32_MAX) {
        number.is_unsigned = digits[0] == '0'; /* C11 6.4.4.1: a decimal one grows instead */
        number.is_long = !number.is_unsigned;
    }
    return number;
}

static char read_digits(const char **at, const char *end, int base, int most)
{
    int value = 0;
    for (; most && *at < end && g_ascii_isxdigit(**at) && g_ascii_xdigit_value(**at) < base; most--)
        value = (value * base + g_ascii_xdigit_value(*(*at)++)) & 0xFF;
    return (char)value;
}

/* `*at` is just past the backslash. */
static char read_escape(const char **at, const char *end)
{
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    if (**at >= '0' && **at <= '7')
        return read_digits(at, end, 8, 3);
    char letter = *(*at)++;
    if (letter == 'x')
        return read_digits(at, end, 16, 8);
    const char *known = letter ? strchr(letters, letter) : NULL;
    return *(known ? &meanings[known - letters] : &letter);
}

/* `*at` is on the u of \u00e9, or the U of its long form. */
static gunichar read_universal_name(const char **at, const char *end)
{
    gunichar character = 0;
    for (int most = *(*at)++ == 'u' ? 4 : 8; most && *at < end && g_ascii_isxdigit(**at); most--)
        character = character << 4 | (gunichar)g_ascii_xdigit_value(*(*at)++);
    return character;
}

/* Lengths must be the compiler's. A wide character is one element, and U+FFFD stands for one byte
 * of a file that was not UTF-8. */
static void append_character(GString *out, gunichar character, bool is_wide)
{
    if (character < 0x80)
        g_string_append_c(out, (char)character);
    else if (is_wide || character == 0xFFFD || !g_unichar_validate(character))
        g_string_append_c(out, '\xBF');
    else
        g_string_append_unichar(out, character);
}

void literal_append_string(GString *out, const char *text, size_t length)
{
    const char *at = text, *end = text + length - 1;
    while (at < end && *at != '"' && *at != '\'')
        at++;
    bool raw = at > text && at[-1] == 'R';
    const char *bracket = raw ? memchr(at, '(', (size_t)(end - at)) : NULL;
    if (bracket) {
        end -= bracket - at;
        at = bracket;
    }
    for (at++; at < end;) {
        bool escapes = *at == '\\' && !raw;
        at += escapes;
        if (escapes && g_ascii_tolower(*at) == 'u') {
            append_character(out, read_universal_name(&at, end), *text == 'L');
        } else if (escapes) {
            g_string_append_c(out, read_escape(&at, end));
        } else {
            append_character(out, g_utf8_get_char_validated(at, text + length - at), *text == 'L');
            at = g_utf8_next_char(at);
        }
    }
}

int64_t literal_character(const char *text, size_t length)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    literal_append_string(bytes, text, length);
    return (unsigned char)bytes->str[0];
}

code_operator literal_operator(const char *text, size_t length)
{
    static const char *const spellings[] = {"",  "+", "-",  "*", "/",  "%",  "<<", ">>", "&", "|",
                                            "^", "<", "<=", ">", ">=", "==", "!=", "&&", "||"};
    for (size_t op = OP_ADD; op < G_N_ELEMENTS(spellings); op++) {
        if (strlen(spellings[op]) == length && memcmp(spellings[op], text, length) == 0)
            return (code_operator)op;
    }
    return OP_NONE;
}

static int64_t fold_comparison(code_operator op, int64_t left, int64_t right)
{
    switch (op) {
    case OP_LESS:
        return left < right;
    case OP_LESS_EQUAL:
        return left <= right;
    case OP_GREATER:
        return left > right;
    case OP_GREATER_EQUAL:
        return left >= right;
    case OP_EQUAL:
        return left == right;
    case OP_UNEQUAL:
        return left != right;
    case OP_AND:
        return left && right;
    case OP_OR:
        return left || right;
    default:
        return 0;
    }
}

int64_t literal_fold(code_operator op, int64_t left, int64_t right)
{
    uint64_t a = (uint64_t)left, b = (uint64_t)right;
    bool divisible = right != 0 && (left != INT64_MIN || right != -1);
    switch (op) {
    case OP_ADD:
        return (int64_t)(a + b);
    case OP_SUBTRACT:
        return (int64_t)(a - b);
    case OP_MULTIPLY:
        return (int64_t)(a * b);
    case OP_DIVIDE:
        return divisible ? left / right : 0;
    case OP_REMAINDER:
        return divisible ? left % right : 0;
    case OP_SHIFT_LEFT:
        return b < 64 ? (int64_t)(a << b) : 0;
    case OP_SHIFT_RIGHT:
        return b < 64 ? left >> b : 0;
    case OP_BIT_AND:
        return left & right;
    case OP_BIT_OR:
        return left | right;
    case OP_BIT_XOR:
        return left ^ right;
    default:
        return fold_comparison(op, left, right);
    }
}
