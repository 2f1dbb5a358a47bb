/* Puts questions to models, several at a time on one thread, with retries, a cache, a budget of
 * tokens and a log. */
#ifndef LLM_CLIENT_H
#define LLM_CLIENT_H

#include "services/vulnd/llm/backend/protocol.h"

typedef struct {
    unsigned concurrency, retries;
    long timeout_ms;
    uint64_t token_budget;    /* 0 for none */
    const char *cache_folder; /* or NULL */
    const char *log_path;     /* or NULL; outlives the client */
} llm_client_options;

typedef struct {
    const llm_model *model;     /* outlives the client */
    const char *subject, *step; /* for the log */
    llm_question question;
    /* Takes in the content if it is a valid answer. If not, the model is asked once more. */
    bool (*accept)(void *context, json_t *content, ferrule_error *error);
    /* Called exactly once, from llm_client_wait, and may ask further questions. */
    void (*finish)(void *context, llm_outcome outcome, const char *problem);
    void *context;
} llm_request;

typedef struct {
    size_t sent, cached;
    uint64_t tokens;
} llm_usage;

typedef struct llm_client llm_client;

MUST_CHECK llm_client *llm_client_new(const llm_client_options *options, ferrule_error *error);

/* Wait for every request first. */
void llm_client_free(llm_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(llm_client, llm_client_free)

/* Copies what it needs of the request. */
void llm_client_ask(llm_client *client, const llm_request *request);

/* Works until few enough requests are unfinished that it is worth asking more. */
void llm_client_make_room(llm_client *client);

/* Works until none is unfinished. Fails if the log or the cache could not be written. */
MUST_CHECK bool llm_client_wait(llm_client *client, ferrule_error *error);

llm_usage llm_client_usage(const llm_client *client);

#endif
