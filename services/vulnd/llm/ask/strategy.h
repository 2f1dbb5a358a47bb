/* The five ways of questioning a model. A strategy does no I/O: given the answers so far, it says
 * which steps come next, or what the decision is. */
#ifndef LLM_STRATEGY_H
#define LLM_STRATEGY_H

#include "services/vulnd/llm/ask/answer.h"
#include "services/vulnd/llm/ask/template.h"

typedef enum {
    STRATEGY_BASIC,
    STRATEGY_CWE,
    STRATEGY_FIX,
    STRATEGY_GRADES,
    STRATEGY_COURT
} strategy_kind;

typedef struct {
    strategy_kind kind;
    unsigned threshold; /* the lowest grade that counts as vulnerable */
    bool rebuttal;
    const templates *wording;
    size_t passage_tokens; /* the most of one answer that a later step is shown */
} strategy;

typedef enum {
    STEP_DETECT,
    STEP_CWE,
    STEP_FIX,
    STEP_RECHECK,
    STEP_GRADE,
    STEP_PROSECUTE,
    STEP_DEFEND,
    STEP_REBUT_PROSECUTION,
    STEP_REBUT_DEFENCE,
    STEP_JUDGE,
    STEP_COUNT
} strategy_step;

typedef struct {
    const char *name;
    answer_kind kind;
    bool is_for_judge; /* it goes to the judging model, if there is one */
} step_facts;

extern const step_facts strategy_steps[STEP_COUNT];

/* The questioning of one model about one piece of evidence. */
typedef struct {
    unsigned cwe;               /* the class in question, or 0 */
    bool defence_first;         /* in what the judge reads */
    answer answers[STEP_COUNT]; /* a step that has none yet has no text */
} proceedings;

void proceedings_clear(proceedings *record);

/* A bit for each step that can be asked now; 0 once there is a decision. */
unsigned strategy_next(const strategy *way, const proceedings *record);

/* Appends what a step asks. */
void strategy_ask(const strategy *way, const proceedings *record, strategy_step step,
                  GString *prompt);

/* The most tokens that strategy_ask adds. */
size_t strategy_tokens(const strategy *way);

/* Its text is borrowed, as is `*fix`, which is NULL unless one was proposed and upheld. */
answer strategy_decision(const strategy *way, const proceedings *record, const char **fix);

#endif
