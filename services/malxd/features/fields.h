/* The header fields and named constants behind EMBER's features. Tables end with a NULL name. */
#ifndef MALXD_FIELDS_H
#define MALXD_FIELDS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    uint32_t number;
} named_number;

extern const named_number section_flags[];

/* The entry of that name; else the one that ends the table, whose number is 0. */
const named_number *fields_find(const named_number *table, const char *name);

typedef enum { HEADER_DOS, HEADER_COFF, HEADER_OPTIONAL } header_part;

/* A number; or a choice, whose feature is its place in a list; or one of a word's flags. */
typedef struct {
    const char *name; /* in EMBER's JSON too */
    const char *words;
    header_part part;
    uint8_t offset, width;
    uint8_t wide_offset, wide_width; /* in PE32+, if they differ */
    const named_number *choices;
    uint16_t flag;
} header_field;

/* In the order of their features. */
extern const header_field header_fields[];

#endif
