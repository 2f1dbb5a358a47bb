#include "services/anomalyd/detect/payload.h"

#include <math.h>
#include <string.h>

#include "common/io/cell.h"
#include "common/sdk/member/buffer.h"

void payload_start(payload *out, int64_t time_ms)
{
    out->count = out->dropped = 0;
    out->time_ms = time_ms;
}

void payload_clear(payload *out)
{
    g_free(out->readings);
    *out = (payload){0};
}

void payload_add(payload *out, const char *name, size_t length, double value, int64_t time_ms)
{
    if (out->count == MONITOR_MAX_FIELDS || length > PAYLOAD_MAX_NAME) {
        out->dropped += isnan(value) ? 0 : 1;
        return;
    }
    if (out->count == out->capacity) {
        out->capacity = MAX(4, 2 * out->capacity);
        out->readings = g_renew(payload_reading, out->readings, out->capacity);
    }
    payload_reading *reading = &out->readings[out->count++];
    reading->value = isfinite(value) ? value : NAN;
    reading->time_ms = time_ms;
    *(char *)mempcpy(reading->name, name, length) = '\0';
}

double payload_word_value(const char *text, size_t length)
{
    char word[64], *end;
    if (length == 0 || length >= sizeof word)
        return NAN;
    *(char *)mempcpy(word, text, length) = '\0';
    double value = g_ascii_strtod(word, &end);
    bool is_hexadecimal = length > 2 && g_ascii_tolower(word[1]) == 'x'; /* an address, as a rule */
    if (end == word + length && !is_hexadecimal)
        return isfinite(value) ? value : NAN;
    return cell_switch(word, &value) ? value : NAN;
}

static bool says_unavailable(const char *text, size_t length)
{
    static const char *const words[] = {"",    "unavailable", "unknown", "null",   "none",
                                        "nan", "-nan",        "n/a",     "offline"};
    for (size_t index = 0; index < G_N_ELEMENTS(words); index++)
        if (strlen(words[index]) == length && g_ascii_strncasecmp(text, words[index], length) == 0)
            return true;
    return false;
}

static payload_result parse_bare(payload *out, const char *text, size_t length)
{
    if (length >= 2 && text[0] == '"' && text[length - 1] == '"') {
        text++;
        length -= 2;
    }
    double value = payload_word_value(text, length);
    if (isnan(value))
        return says_unavailable(text, length) ? PAYLOAD_UNAVAILABLE : PAYLOAD_UNREADABLE;
    payload_add(out, "", 0, value, out->time_ms);
    return PAYLOAD_READINGS;
}

payload_result payload_parse(payload *out, const uint8_t *data, size_t size, int64_t time_ms)
{
    bytes unmarked = bytes_unmarked((bytes){data, size});
    size = unmarked.size;
    const char *text = size > 0 ? (const char *)unmarked.data : "";
    payload_start(out, time_ms);
    for (; size > 0 && g_ascii_isspace(*text); size--)
        text++;
    while (size > 0 && (g_ascii_isspace(text[size - 1]) || text[size - 1] == '\0'))
        size--; /* firmware often sends a string's terminator too */
    if (size == 0 || (*text != '{' && *text != '['))
        return parse_bare(out, text, size);
    if ((*text == '[' && payload_parse_senml(out, text, size)) ||
        payload_parse_json(out, text, size))
        return PAYLOAD_READINGS;
    payload_start(out, time_ms);
    return PAYLOAD_UNREADABLE;
}
