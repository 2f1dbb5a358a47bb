/* Takes one model through a strategy, for each slice of a function and each class in question. */
#ifndef LLM_HEARING_H
#define LLM_HEARING_H

#include "services/vulnd/llm/ask/evidence.h"
#include "services/vulnd/llm/ask/opinion.h"
#include "services/vulnd/llm/ask/strategy.h"
#include "services/vulnd/llm/backend/client.h"

typedef struct {
    llm_client *client;
    const llm_model *model, *judge; /* which may be the same */
    strategy way;
    evidence_layout layout;
    bool explicit_reasoning;
    size_t evidence_tokens; /* see examiner_measure */
} examiner;

/* Works out the room in the models' contexts. Fails if there is too little for any code. */
MUST_CHECK bool examiner_measure(examiner *asker, ferrule_error *error);

/* All of it is borrowed until the handler has been called. */
typedef struct {
    const char *label; /* for the log */
    evidence facts;
    const GArray *classes; /* of unsigned: CWEs to ask about in turn; one 0 for none */
} hearing_matter;

/* It may take over the opinion's texts. */
typedef void (*opinion_handler)(void *context, opinion *view);

/* Calls `handle` once: now, or while the client works. */
void hearing_hold(const examiner *asker, const hearing_matter *matter, opinion_handler handle,
                  void *context);

#endif
