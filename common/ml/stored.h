/* The fields of stored models: 32-bit little-endian integers and floats. */
#ifndef ML_STORED_H
#define ML_STORED_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

void stored_put(GByteArray *out, size_t number);
void stored_put_floats(GByteArray *out, const float *values, size_t count);

/* After the first bad field `damaged` stays set and every read gives its lowest allowed value, so
 * that a parser need check only once, at its end. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool damaged;
} stored_reader;

/* An integer that must lie from `lowest` to `highest`. */
uint32_t stored_get(stored_reader *reader, size_t lowest, size_t highest);

/* A count of items, each at least `item_size` bytes, that must fit in what is left. */
uint32_t stored_get_count(stored_reader *reader, size_t item_size);

/* Floats that must be finite. */
void stored_get_floats(stored_reader *reader, float *values, size_t count);

#endif
