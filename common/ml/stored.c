#include "common/ml/stored.h"

#include <math.h>
#include <string.h>

void stored_put(GByteArray *out, size_t number)
{
    uint32_t field = GUINT32_TO_LE((uint32_t)number);
    g_byte_array_append(out, (const uint8_t *)&field, sizeof field);
}

void stored_put_floats(GByteArray *out, const float *values, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        uint32_t bits;
        memcpy(&bits, &values[index], sizeof bits);
        stored_put(out, bits);
    }
}

uint32_t stored_get(stored_reader *reader, size_t lowest, size_t highest)
{
    uint32_t field;
    if (!reader->damaged && reader->left >= sizeof field) {
        memcpy(&field, reader->at, sizeof field);
        field = GUINT32_FROM_LE(field);
        reader->at += sizeof field;
        reader->left -= sizeof field;
        if (field >= lowest && field <= highest)
            return field;
    }
    reader->damaged = true;
    return (uint32_t)lowest;
}

uint32_t stored_get_count(stored_reader *reader, size_t item_size)
{
    return stored_get(reader, 0, reader->left / item_size);
}

void stored_get_floats(stored_reader *reader, float *values, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        uint32_t bits = stored_get(reader, 0, UINT32_MAX);
        memcpy(&values[index], &bits, sizeof bits);
        if (!isfinite(values[index])) {
            values[index] = 0;
            reader->damaged = true;
        }
    }
}
