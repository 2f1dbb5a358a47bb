#include "services/anomalyd/detect/codec.h"

#include <math.h>
#include <string.h>

static void write_number(codec *record, uint64_t value)
{
    g_assert(record->used + 10 <= CODEC_MAX_BYTES);
    uint8_t *at = record->out + record->used;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    record->used = (size_t)(at - record->out);
}

static uint64_t read_number(codec *record)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && record->used < record->size; shift += 7) {
        uint8_t byte = record->in[record->used++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    record->damaged = true;
    return 0;
}

uint64_t codec_number(codec *record, uint64_t value, uint64_t highest)
{
    if (record->out) {
        write_number(record, value);
        return value;
    }
    value = read_number(record);
    record->damaged |= value > highest;
    return record->damaged ? 0 : value;
}

void codec_time(codec *record, int64_t *time_ms)
{
    *time_ms = (int64_t)codec_number(record, (uint64_t)*time_ms, UINT64_MAX);
}

void codec_doubles(codec *record, void *doubles, size_t size)
{
    for (char *at = doubles; at < (char *)doubles + size; at += sizeof(double)) {
        uint64_t bits;
        double value;
        memcpy(&bits, at, sizeof bits);
        bits = __builtin_bswap64(codec_number(record, __builtin_bswap64(bits), UINT64_MAX));
        memcpy(&value, &bits, sizeof value);
        record->damaged |= !isfinite(value);
        if (!record->damaged)
            memcpy(at, &value, sizeof value);
    }
}

char *codec_text(codec *record, const char *text, size_t longest)
{
    size_t length = codec_number(record, text ? strlen(text) : 0, longest);
    char *copy = g_malloc0(length + 1);
    for (size_t index = 0; index < length; index++)
        copy[index] = (char)codec_number(record, text ? (uint8_t)text[index] : 0, UINT8_MAX);
    record->damaged |= strlen(copy) != length;
    return copy;
}
