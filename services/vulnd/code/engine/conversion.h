/* The conversions in a format of printf or scanf. */
#ifndef CODE_CONVERSION_H
#define CODE_CONVERSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t literal_length;    /* of the output between the last conversion and this one */
    char letter;              /* 0 at the end of the format */
    uint8_t size;             /* of an integer, in bytes, by the length modifier; 0 without one */
    int64_t width, precision; /* -1 if absent */
    unsigned stars;
    bool is_unusual; /* positional, or otherwise not understood */
    bool allocates;  /* scanf's m */
} conversion;

/* Reads up to and through the next conversion. */
conversion conversion_next(const char **format, bool scanning);

#endif
