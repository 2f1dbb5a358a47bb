/* A vector of length 1 for a function: its normalised code is cut into chunks, each is embedded,
 * and the mean is taken. */
#ifndef LLM_EMBEDDING_H
#define LLM_EMBEDDING_H

#include "services/vulnd/llm/backend/client.h"

enum { EMBEDDING_MOST_DIMENSIONS = 16384 };

/* With no model the built-in embedding is used, and no client is needed. */
typedef struct {
    const llm_model *model;
    llm_client *client;
} embedder;

/* Tells vectors that can be compared from those that cannot. */
const char *embedder_name(const embedder *source);

/* `vector` is an array of float that it may keep a reference to; or NULL, with a `problem`. */
typedef void (*embedding_handler)(void *context, GArray *vector, const char *problem);

/* Calls `handle` once: now, or while the client works. */
void embedder_embed(const embedder *source, const char *code, embedding_handler handle,
                    void *context);

#endif
