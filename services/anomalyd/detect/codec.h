/* The fields of saved records. Each call writes its field or reads it, whichever the codec was made
 * for, so a record's layout is written down once.
 *
 * Everything is a base-128 varint. A double's bytes are reversed first, which makes zeros and whole
 * numbers short. Reading stops at the first field that is out of range, and sets `damaged`. */
#ifndef DETECT_CODEC_H
#define DETECT_CODEC_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { CODEC_MAX_BYTES = 65535 };

typedef struct {
    uint8_t *out;      /* CODEC_MAX_BYTES to write to; or NULL to read */
    const uint8_t *in; /* `size` bytes */
    size_t size, used;
    bool damaged;
} codec;

/* Returns `value` when writing, and what was stored when reading. */
uint64_t codec_number(codec *record, uint64_t value, uint64_t highest);

/* For an integer, enum or bool that is never negative. */
#define CODEC_FIELD(record, field, highest)                                                        \
    ((field) = (__typeof__(field))codec_number(record, (uint64_t)(field), highest))

void codec_time(codec *record, int64_t *time_ms);

/* For a double, or an array or struct of nothing but doubles. All must be finite. */
#define CODEC_DOUBLES(record, object) codec_doubles(record, &(object), sizeof(object))
void codec_doubles(codec *record, void *doubles, size_t size);

/* Returns a copy of `text` when writing, and of what was stored when reading. */
char *codec_text(codec *record, const char *text, size_t longest);

#endif
