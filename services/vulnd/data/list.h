/* Lists kept in one string, as the data's sources write them. */
#ifndef DATA_LIST_H
#define DATA_LIST_H

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline void list_append(GString *list, const char *separator, const char *item)
{
    if (*item)
        g_string_append(g_string_append(list, list->len ? separator : ""), item);
}

/* Steps `rest` past the next number in "CWE-79; CWE-89" or "79;89". False if there is none. */
static inline bool list_next_number(const char **rest, unsigned *number)
{
    char *end;
    *rest += strcspn(*rest, "0123456789");
    if (!**rest)
        return false;
    unsigned long value = strtoul(*rest, &end, 10);
    *number = (unsigned)MIN(value, G_MAXINT);
    *rest = end;
    return true;
}

/* The weaknesses in a cell: "CWE-79, CWE-89: SQL injection", or bare numbers. A number among other
 * words, as in "UTF-8", is none. */
typedef struct {
    const char *rest;
    bool is_bare;
} cwe_reader;

cwe_reader list_read_cwes(const char *cell);
bool list_next_cwe(cwe_reader *reader, unsigned *number);

/* Whether the cell has one of those two forms. */
bool list_has_cwes(const char *cell);

#endif
