/* A model at an endpoint, as the user names it: BACKEND:NAME[,SETTING=VALUE]... */
#ifndef LLM_MODEL_H
#define LLM_MODEL_H

#include "common/sdk/member/json.h"

/* How firmly the server can be made to answer in JSON. */
typedef enum { LLM_FORMAT_SCHEMA, LLM_FORMAT_OBJECT, LLM_FORMAT_TEXT } llm_format;

typedef struct {
    const struct llm_protocol *protocol;
    char *label; /* "ollama:qwen2.5-coder" */
    char *name;
    char *url; /* no password, query or final slash: safe to show */
    char *key; /* or NULL */
    char *ca_file;
    unsigned context_tokens, reply_tokens;
    llm_format format;
    bool has_endpoint; /* its URL is the shared one */
    bool thinks;       /* as OpenAI's reasoning models do */
} llm_model;

/* `endpoint`, which may be NULL, is the URL of a model that gives none of its own. */
MUST_CHECK llm_model *llm_model_parse(const char *text, const char *endpoint, ferrule_error *error);
void llm_model_free(llm_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(llm_model, llm_model_free)

/* Replaces the model's key in every string of `value`. */
void llm_model_redact(const llm_model *model, json_t *value);

/* An estimate that errs on the high side for source code under common vocabularies. */
size_t llm_count_tokens(const char *text);

#endif
