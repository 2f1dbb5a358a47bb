/* One POST to a model, ready for libcurl's multi interface. */
#ifndef LLM_TRANSFER_H
#define LLM_TRANSFER_H

#include "common/io/http/http.h"
#include "services/vulnd/llm/backend/protocol.h"

typedef struct {
    CURL *handle;
    http_headers *headers;
    GByteArray *received;
} llm_transfer;

/* `body` is borrowed. Clear the transfer whether or not this succeeds. */
MUST_CHECK bool llm_transfer_init(llm_transfer *transfer, const llm_model *model, const char *url,
                                  const char *body, long timeout_ms, ferrule_error *error);
void llm_transfer_clear(llm_transfer *transfer);

/* What came of it, given libcurl's result. */
void llm_transfer_read(const llm_transfer *transfer, CURLcode code, const llm_model *model,
                       bool embeds, llm_reply *reply);

#endif
