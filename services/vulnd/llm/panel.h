/* The models that the user named, with all that they need to give one opinion of a function: its
 * examples are chosen, each model is heard, and they vote. */
#ifndef LLM_PANEL_H
#define LLM_PANEL_H

#include "services/vulnd/code/finding.h"
#include "services/vulnd/llm/ask/hearing.h"
#include "services/vulnd/llm/known/index.h"
#include "services/vulnd/llm/options.h"

typedef struct panel panel;

/* Checks every option, and sends nothing. With no --model the panel is empty. */
MUST_CHECK panel *panel_open(const review_options *options, ferrule_error *error);
void panel_free(panel *models);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(panel, panel_free)

bool panel_is_empty(const panel *models);
const strategy *panel_strategy(const panel *models);
const embedder *panel_embedder(const panel *models);

/* Where examples come from. The index is borrowed. */
MUST_CHECK bool panel_use_index(panel *models, const known_index *index, ferrule_error *error);

typedef struct {
    const char *label;           /* for the log */
    const subject *code;         /* borrowed until the handler has been called */
    const code_finding *warning; /* to judge only that; or NULL */
    unsigned suspected_cwe;      /* for the cwe strategy, if --cwe names none; or 0 */
} panel_question;

/* Calls `handle` once: now, or during a later call. Returns when there is room for another. */
void panel_ask(panel *models, const panel_question *question, opinion_handler handle,
               void *context);

/* Waits for every opinion, and says on stderr what was spent. */
MUST_CHECK bool panel_finish(panel *models, llm_usage *usage, ferrule_error *error);

#endif
