/* What models made of a function. */
#ifndef LLM_OPINION_H
#define LLM_OPINION_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { VERDICT_UNDETERMINED, VERDICT_CLEAN, VERDICT_VULNERABLE } verdict;

typedef struct {
    verdict verdict;
    unsigned cwe, grade, confidence;
    uint32_t line; /* in the source; 0 if none was named */
    char *reason;  /* the model's; or why it is undetermined */
    char *fix;     /* or NULL */
    char *voters;  /* the models that hold it */
} opinion;

void opinion_clear(opinion *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(opinion, opinion_clear)

/* Adds the opinion of one part of a function, which it takes over, to that of the rest. A flaw in
 * any part is a flaw, and the function is clean only if every part is. */
void opinion_add_part(opinion *whole, opinion *part);

/* What more than half of the models say. One that failed counts for neither side. */
opinion opinion_vote(const opinion *views, size_t count);

const char *verdict_name(verdict decision);

#endif
