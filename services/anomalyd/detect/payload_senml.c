/* SenML in JSON, RFC 8428. */
#include <math.h>

#include "common/sdk/member/json.h"
#include "services/anomalyd/detect/payload.h"

/* Section 4.1: a base field applies to its record and to all later ones, until it is set again. */
typedef struct {
    const char *name;
    double time, value, sum;
} base_fields;

static bool is_named(const json_t *record)
{
    return json_is_string(json_object_get(record, "n")) ||
           json_is_string(json_object_get(record, "bn"));
}

/* The first record may hold base fields alone. */
static bool is_pack(const json_t *pack)
{
    return is_named(json_array_get(pack, 0)) || is_named(json_array_get(pack, 1));
}

static double number_or(const json_t *record, const char *key, double otherwise)
{
    const json_t *number = json_object_get(record, key);
    if (json_is_string(number))
        return payload_word_value(json_string_value(number), json_string_length(number));
    return json_is_number(number) ? json_number_value(number) : otherwise;
}

static const char *string_or(const json_t *record, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : otherwise;
}

/* Section 4.5.3: a time below 2^28 seconds is relative to now. */
static int64_t resolve_time(double seconds, int64_t now_ms)
{
    double time_ms = seconds * 1000 + (seconds < 0x1p28 ? (double)now_ms : 0);
    return fabs(time_ms) < 1e15 ? llround(time_ms) : now_ms;
}

static void add_record(payload *out, const json_t *record, const base_fields *base)
{
    double value = base->value + number_or(record, "v", NAN);
    const json_t *state = json_object_get(record, "vb");
    if (json_is_boolean(state))
        value = json_is_true(state);
    if (isnan(value))
        value = base->sum + number_or(record, "s", NAN);
    g_autofree char *name = g_strconcat(base->name, string_or(record, "n", ""), NULL);
    payload_add(out, name, strlen(name), value,
                resolve_time(base->time + number_or(record, "t", 0), out->time_ms));
}

/* Firmware prints a failed reading as a bare nan or inf, which must not cost the pack its others.
 */
static json_t *load(const char *text, size_t size)
{
    json_t *pack = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
    if (pack)
        return pack;
    g_autoptr(GRegex) failed = g_regex_new("(?<=\":) ?[-+]?(nan|inf|infinity)\\b",
                                           G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autofree char *mended =
        g_regex_replace_literal(failed, text, (gssize)size, 0, "null", 0, NULL);
    return mended ? json_loads(mended, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}

bool payload_parse_senml(payload *out, const char *text, size_t size)
{
    if (!memmem(text, size, "n\"", 2)) /* so that a plain array builds no tree */
        return false;
    g_autoptr(json_t) pack = load(text, size);
    if (!is_pack(pack))
        return false;
    base_fields base = {.name = ""};
    for (size_t index = 0; index < json_array_size(pack); index++) {
        const json_t *record = json_array_get(pack, index);
        base =
            (base_fields){string_or(record, "bn", base.name), number_or(record, "bt", base.time),
                          number_or(record, "bv", base.value), number_or(record, "bs", base.sum)};
        if (strnlen(base.name, PAYLOAD_MAX_NAME + 1) > PAYLOAD_MAX_NAME)
            out->dropped++;
        else
            add_record(out, record, &base);
    }
    return true;
}
