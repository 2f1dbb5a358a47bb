/* Vendors' and products' names, brought to one spelling. Free each result with g_free. */
#ifndef DATA_NAMES_H
#define DATA_NAMES_H

#include <glib.h>
#include <stdbool.h>

/* Lower-case words with one space between: "TL-WR841N+" gives "tl wr841n plus". */
char *name_words(const char *text);

/* The same with no spaces, so that "TP-Link", "TP Link" and "tplink" are equal. */
char *name_key(const char *text);

/* A key without "GmbH", "Electric" and the like, and the same for a vendor's other names. */
char *name_vendor(const char *text);

/* The words of a product's name, without its vendor before or "firmware" and the like after. */
char *name_product(const char *vendor_key, const char *text);

/* Where `key` next stands in running text as a whole name, whatever spaces and marks it is written
 * with; or NULL. "DIR-850" does not stand in "DIR-850L" or "DIR-850-A". `end` may be NULL. */
const char *name_find(const char *text, const char *key, const char **end);

/* Whether it stands at the very start. */
bool name_starts(const char *text, const char *key);

/* What a text is indexed under: its numbers, its words, and the pairs of words that could be one
 * name. */
void name_terms(const char *text, GString *terms);

#endif
