/* One pass over JSON that builds no tree, since every reading takes this path. It also accepts the
 * bare nan and inf that firmware prints. A leaf's name is its path: "a.t", or "power.0". */
#include <math.h>
#include <string.h>

#include "common/sdk/member/json.h"
#include "services/anomalyd/detect/payload.h"

typedef struct {
    payload *out;
    const char *at, *end;
    char path[PAYLOAD_MAX_NAME];
} scanner;

typedef struct {
    const char *start;
    size_t length;
    bool escaped;
} token;

static char peek(scanner *input)
{
    while (input->at < input->end && g_ascii_isspace(*input->at))
        input->at++;
    if (input->at == input->end)
        return '\0';
    return *input->at;
}

static bool take(scanner *input, char wanted)
{
    bool found = peek(input) == wanted;
    input->at += found;
    return found;
}

static bool take_string(scanner *input, token *text)
{
    if (!take(input, '"'))
        return false;
    *text = (token){.start = input->at};
    for (; input->at < input->end && *input->at != '"'; input->at++) {
        if (*input->at == '\\' && input->at + 1 < input->end) {
            text->escaped = true;
            input->at++;
        }
    }
    text->length = (size_t)(input->at - text->start);
    return take(input, '"');
}

static bool take_word(scanner *input, token *word)
{
    *word = (token){.start = input->at};
    while (input->at < input->end && (g_ascii_isalnum(*input->at) || *input->at == '.' ||
                                      *input->at == '-' || *input->at == '+'))
        input->at++;
    word->length = (size_t)(input->at - word->start);
    return word->length > 0;
}

/* Returns the new length of the path. One that does not fit is only counted. */
static size_t extend_path(scanner *input, size_t length, const char *part, size_t part_length)
{
    size_t start = length + (length > 0);
    if (start + part_length <= sizeof input->path) {
        if (length > 0)
            input->path[length] = '.';
        memcpy(input->path + start, part, part_length);
    }
    return start + part_length;
}

static bool take_key(scanner *input, size_t *length)
{
    token key;
    if (!take_string(input, &key) || !take(input, ':'))
        return false;
    g_autoptr(json_t) plain =
        key.escaped ? json_loadb(key.start - 1, key.length + 2, JSON_DECODE_ANY, NULL) : NULL;
    if (plain)
        key = (token){json_string_value(plain), json_string_length(plain), false};
    *length = extend_path(input, *length, key.start, key.length);
    return !key.escaped;
}

static size_t extend_path_by_index(scanner *input, size_t length, size_t index)
{
    char digits[24];
    return extend_path(input, length, digits,
                       (size_t)g_snprintf(digits, sizeof digits, "%zu", index));
}

static bool take_value(scanner *input, size_t length, unsigned depth);

static bool take_members(scanner *input, size_t length, unsigned depth, char closer)
{
    if (take(input, closer))
        return true;
    size_t index = 0;
    do {
        size_t inner = closer == ']' ? extend_path_by_index(input, length, index++) : length;
        if ((closer == '}' && !take_key(input, &inner)) || !take_value(input, inner, depth))
            return false;
    } while (take(input, ','));
    return take(input, closer);
}

static bool take_value(scanner *input, size_t length, unsigned depth)
{
    char first = peek(input);
    if (first == '{' || first == '[') {
        input->at++;
        return depth < PAYLOAD_MAX_DEPTH &&
               take_members(input, length, depth + 1, first == '{' ? '}' : ']');
    }
    token leaf;
    if (first == '"' ? !take_string(input, &leaf) : !take_word(input, &leaf))
        return false;
    payload_add(input->out, input->path, length, payload_word_value(leaf.start, leaf.length),
                input->out->time_ms);
    return true;
}

bool payload_parse_json(payload *out, const char *text, size_t size)
{
    scanner input = {.out = out, .at = text, .end = text + size};
    return take_value(&input, 0, 0) && input.at == input.end;
}
