/* The forms in which a model is asked to answer, and the reading of its replies. */
#ifndef LLM_ANSWER_H
#define LLM_ANSWER_H

#include "common/sdk/member/json.h"

typedef enum {
    ANSWER_VERDICT,
    ANSWER_JUDGEMENT, /* a verdict with a confidence */
    ANSWER_GRADE,
    ANSWER_ARGUMENT,
    ANSWER_FIX,
} answer_kind;

enum { ANSWER_HIGHEST_GRADE = 3 };

typedef struct {
    answer_kind kind;
    bool explicit_reasoning; /* the model sets out its steps before it answers */
    bool free_text;          /* for a model with no JSON mode */
    size_t reply_tokens;
} answer_form;

typedef struct {
    bool vulnerable;
    unsigned grade;
    unsigned cwe, line, confidence; /* each 0 if it was not given */
    char *text;                     /* the reason, argument or fix; never NULL */
} answer;

void answer_clear(answer *said);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(answer, answer_clear)

json_t *answer_schema(const answer_form *form);

/* Appends the last lines of a prompt. */
void answer_instruct(const answer_form *form, GString *prompt);

/* Takes a JSON object, or free text that holds <result> YES </result>, after any <think> block.
 * A reply that is unclear, or that says both things, is an error and never a guess. */
MUST_CHECK bool answer_parse(answer_kind kind, const char *reply, answer *said,
                             ferrule_error *error);

#endif
