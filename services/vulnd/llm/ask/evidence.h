/* The part of a prompt that every step of a strategy shares: the code, and whatever else there is
 * room for. It comes first, so that a server can reuse its work on it. */
#ifndef LLM_EVIDENCE_H
#define LLM_EVIDENCE_H

#include "services/vulnd/llm/ask/subject.h"
#include "services/vulnd/llm/ask/template.h"

/* The most that is shown beside the code. */
typedef enum {
    LAYOUT_AUTO,
    LAYOUT_FULL,    /* whole examples, and the whole graph */
    LAYOUT_COMPACT, /* the examples' causes and fixes, and the dependences between statements */
    LAYOUT_NOTES,   /* the examples' causes and fixes */
    LAYOUT_PLAIN,   /* nothing */
} evidence_layout;

typedef struct {
    const subject *code;
    const GPtrArray *examples; /* of sample, best first; or NULL */
    const char *warning;       /* of the static engine; or NULL */
    const GArray *lines;       /* of uint32_t: the warning's own, then those that lead to it */
} evidence;

/* Texts of at most `tokens` each: one for a warning's slice or a function that fits, and else one
 * for each slice. NULL if even slices do not fit. */
GPtrArray *evidence_fit(const evidence *facts, const templates *wording, evidence_layout layout,
                        size_t tokens);

#endif
