/* The options that `code scan`, `code eval` and `code index` share, as they were typed. */
#ifndef LLM_OPTIONS_H
#define LLM_OPTIONS_H

#include "services/vulnd/llm/backend/client.h"

/* The entries from OPTIONS_CONNECTION on are all that `code index` needs. */
enum { OPTIONS_CONNECTION = 12, OPTIONS_COUNT = 21 };

typedef struct {
    char **models, **classes;
    char *judge, *strategy, *reasoning, *layout, *threshold, *examples;
    gboolean triage, rebuttal;
    char *index, *templates;
    char *embedder, *endpoint, *timeout, *retries, *concurrency, *token_budget, *cache, *log;
    gboolean no_cache;
    GOptionEntry entries[OPTIONS_COUNT + 1];
} review_options;

/* The entries point into `options`, so it must not move. */
void review_options_init(review_options *options);
void review_options_clear(review_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(review_options, review_options_clear)

/* The entries of both, in an array to be freed with g_free. */
GOptionEntry *options_join(const GOptionEntry *first, const GOptionEntry *second);

/* Leaves `*number` alone if `text` is NULL. */
MUST_CHECK bool options_number(const char *option, const char *text, uint64_t least, uint64_t most,
                               uint64_t *number, ferrule_error *error);

MUST_CHECK llm_client *options_connect(const review_options *options, ferrule_error *error);

/* Sets `*model` if `text` is not NULL. */
MUST_CHECK bool options_model(const review_options *options, const char *text, llm_model **model,
                              ferrule_error *error);

#endif
