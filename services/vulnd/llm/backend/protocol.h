/* What each kind of server is sent, and what its answers mean. Nothing here does I/O. */
#ifndef LLM_PROTOCOL_H
#define LLM_PROTOCOL_H

#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/llm/backend/model.h"

/* Either a prompt to answer, or `texts` to embed. */
typedef struct {
    const char *system, *prompt;
    json_t *schema;
    json_t *texts;
} llm_question;

typedef enum {
    LLM_ANSWERED,
    LLM_BUSY,     /* the same request may succeed later */
    LLM_TOO_LONG, /* a shorter one may */
    LLM_REFUSED,  /* this one will not, though others may */
    LLM_UNUSABLE, /* none will, until the user steps in */
} llm_outcome;

typedef struct {
    llm_outcome outcome;
    json_t *content;  /* a string, or an array with a vector for each text */
    uint64_t tokens;  /* in and out, as the server counts them; 0 if it does not say */
    int64_t pause_ms; /* that the body asks for */
    ferrule_error problem;
} llm_reply;

typedef struct llm_protocol {
    const char *key_header;
    char *(*url)(const llm_model *model, bool embeds);
    json_t *(*chat)(const llm_model *model, const llm_question *question);
    json_t *(*embed)(const llm_model *model, json_t *texts);
    void (*read_chat)(json_t *body, llm_reply *reply);
    json_t *(*read_vectors)(json_t *body);
} llm_protocol;

extern const llm_protocol llm_ollama, llm_openai, llm_openrouter, llm_gemini;

/* Makes sense of any status and body. Release `reply->content` afterwards. */
void llm_reply_read(const llm_model *model, bool embeds, long status, bytes body, llm_reply *reply);

void llm_reply_fail(llm_reply *reply, llm_outcome outcome, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* For the protocols */

uint64_t llm_count_at(const json_t *object, const char *key);
json_t *llm_messages(const llm_question *question);

/* `error` is what servers put under "error": a string, or an object with a message. */
void llm_reply_take_error(llm_reply *reply, long status, const json_t *error);

/* Takes `text` if the model stopped of its own accord. */
void llm_reply_take_text(llm_reply *reply, const char *text, const char *stop_reason);

#endif
