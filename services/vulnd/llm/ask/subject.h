/* A function made ready to be shown to a model: its rows of normalised code, and what each depends
 * on. Prompts number the rows from 1, so a cached reply outlives comments and shifted lines. */
#ifndef LLM_SUBJECT_H
#define LLM_SUBJECT_H

#include "services/vulnd/code/graph.h"
#include "services/vulnd/llm/known/listing.h"

typedef struct {
    const code_function *function; /* borrowed; NULL for code that did not parse */
    code_graph *graph;             /* of statements; NULL likewise */
    GArray *rows;                  /* of listing_row; never empty */
} subject;

subject *subject_of_function(const code_function *function);

/* For a unit that was parsed from one function's text, however badly. */
subject *subject_of_unit(const code_unit *unit);
void subject_free(subject *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(subject, subject_free)

/* The row that holds a line of the source. */
guint subject_row(const subject *code, uint32_t line);

/* A selection of rows is an array with a byte for each row, 1 if it is in. NULL stands for all. */
char *subject_text(const subject *code, const GByteArray *selection);

/* The graph of the selected rows, as two tables. With `expressions` it has every node and edge,
 * and without, statements and their dependences. Both stay NULL if there are no edges. */
void subject_tables(const subject *code, const GByteArray *selection, bool expressions,
                    char **nodes, char **edges);

#endif
