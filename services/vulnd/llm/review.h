/* The scan's second pass: unpatched copies of known functions, and the opinions of models. */
#ifndef LLM_REVIEW_H
#define LLM_REVIEW_H

#include "services/vulnd/code/pass.h"
#include "services/vulnd/llm/panel.h"

typedef struct {
    review_options options;
    known_index *index;
    panel *models;
    code_pass pass;
} review;

/* `pass` points into the review, so it must not move. */
void review_init(review *second);
void review_clear(review *second);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(review, review_clear)

#endif
