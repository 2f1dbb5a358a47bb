/* What the two versions of EMBER's JSON have in common. An absent value reads as 0 or "". */
#ifndef MALXD_RAW_H
#define MALXD_RAW_H

#include "services/malxd/features/parts.h"

double raw_number(const json_t *object, const char *key);
bytes raw_text(const json_t *value);
bool raw_list_has(const json_t *list, const char *text);
void raw_numbers(const json_t *list, double *out, size_t count);

/* The first of `keys`, which end with NULL, that is missing or misshapen; or NULL. */
const char *raw_missing(const json_t *raw, const char *const *keys);

/* The two histograms, and the statistics of the strings, which follow them in both versions. */
void raw_add_content(const json_t *raw, double *sums);
void raw_add_imports(const json_t *raw, import_tally tally, double *counts);

/* Version 2's plain numbers, by their keys, in the order of their features. They end with NULL. */
extern const char *const ember2_string_keys[], *const ember2_general_keys[],
                                                   *const ember2_header_keys[];

#endif
