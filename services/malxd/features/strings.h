/* Finds a file's strings, which are runs of five or more bytes from 0x20 to 0x7f, and counts those
 * that match each of EMBER's patterns. */
#ifndef MALXD_STRINGS_H
#define MALXD_STRINGS_H

#include "services/malxd/features/ember.h"

enum { STRING_PATTERN_COUNT = EMBER_HEADER - EMBER_STRING_PATTERNS };

typedef enum {
    MATCH_ANY_CASE,
    MATCH_AFTER_ANY, /* in any case, and not at the string's start */
    MATCH_EXACT,
    MATCH_WORD_START, /* exact, and not after a letter, digit or underscore */
    MATCH_URL,
    MATCH_IPV4,
    MATCH_IPV6,
    MATCH_MAC,
    MATCH_WALLET,
    MATCH_KINDS,
} match_kind;

typedef struct {
    const char *name;
    const char *ember_key;
    const char *text; /* keywords, separated by '|'; from MATCH_URL on, a description */
    match_kind match;
} string_pattern;

/* In the order of their features. */
extern const string_pattern string_patterns[STRING_PATTERN_COUNT];

string_scanner *string_scanner_new(void);
void string_scanner_free(string_scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(string_scanner, string_scanner_free)

/* Fills the strings' part of a vector's sums. */
void string_scanner_run(const string_scanner *scanner, bytes file, double *sums);

#endif
