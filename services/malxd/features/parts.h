/* The arithmetic that turns facts about a file into features. Sums are kept as doubles, and
 * rounded to floats once, at the end. */
#ifndef MALXD_PARTS_H
#define MALXD_PARTS_H

#include "services/malxd/features/ember.h"

/* scikit-learn's hashing trick: adds `value` to the bucket of `key`, with the sign of its hash. */
void parts_hash(double *buckets, size_t count, bytes key, double value);

/* Adds 1 to the bucket of `key`, whatever the sign. */
void parts_count(double *buckets, size_t count, bytes key);

/* Adds in NumPy's order, which decides the last bit. */
float parts_sum(const float *values, size_t count);

/* Turns 256 counts into shares of their total. */
void parts_share_out(double *counts);

/* `sums` has the count of strings, two free places, and then the count of each character. */
void parts_finish_strings(double *sums);

typedef struct {
    bytes name;
    double size, virtual_size, entropy;
    uint32_t flags;
} section_facts;

/* The rest take the sums of a whole version 3 vector, in which the file's size is set. */
void parts_add_section(double *sums, const section_facts *section);
void parts_add_overlay(double *sums, double size, double entropy);
void parts_add_export(double *sums, bytes name);
void parts_add_tool(double *sums, uint32_t identifier, uint32_t uses);
void parts_set_directories(double *sums, const pe_directory *directories, size_t count);
void parts_set_signatures(double *sums, const pe_signatures *signatures);
void parts_add_warning(double *sums, pe_warning warning);

/* Collects imports, library by library, for either version. */
typedef struct {
    double *libraries, *functions;
    bool keeps_sign;
    GHashTable *seen;
    GString *key;
    size_t prefix_length, function_count;
} import_tally;

import_tally import_tally_start(double *libraries, double *functions, bool keeps_sign);
void import_tally_library(import_tally *tally, const char *name);
void import_tally_function(import_tally *tally, bytes name);

/* Writes the number of functions and of libraries to `counts`, unless that is NULL. */
void import_tally_finish(import_tally *tally, double *counts);

void parts_round(const double *sums, size_t count, float *vector);

static inline bytes bytes_of_string(const GString *text)
{
    return (bytes){(const uint8_t *)text->str, text->len};
}

#endif
