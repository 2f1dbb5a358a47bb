/* Ollama's own API. Left to itself it drops the start of a long prompt without a word, so every
 * request gives the context's size and forbids that. */
#include "services/vulnd/llm/backend/protocol.h"

static char *url(const llm_model *model, bool embeds)
{
    return g_strconcat(model->url, embeds ? "/api/embed" : "/api/chat", NULL);
}

static json_t *chat(const llm_model *model, const llm_question *question)
{
    json_t *format = model->format == LLM_FORMAT_SCHEMA   ? json_incref(question->schema)
                     : model->format == LLM_FORMAT_OBJECT ? json_string("json")
                                                          : NULL;
    return json_pack("{ss so sb sb sb so* s{si si si}}", "model", model->name, "messages",
                     llm_messages(question), "stream", false, "truncate", false, "shift", false,
                     "format", format, "options", "temperature", 0, "num_ctx",
                     (int)model->context_tokens, "num_predict", (int)model->reply_tokens);
}

static json_t *embed(const llm_model *model, json_t *texts)
{
    return json_pack("{ss sO sb}", "model", model->name, "input", texts, "truncate", false);
}

static void read_chat(json_t *body, llm_reply *reply)
{
    const json_t *message = json_object_get(body, "message");
    reply->tokens = llm_count_at(body, "prompt_eval_count") + llm_count_at(body, "eval_count");
    if (json_is_false(json_object_get(body, "done")))
        llm_reply_fail(reply, LLM_REFUSED, "the server gave up on the reply; see its log");
    else if (json_is_object(message))
        llm_reply_take_text(reply, json_text(message, "content"), json_text(body, "done_reason"));
}

static json_t *read_vectors(json_t *body)
{
    return json_incref(json_object_get(body, "embeddings"));
}

const llm_protocol llm_ollama = {
    "Authorization: Bearer ", url, chat, embed, read_chat, read_vectors};
