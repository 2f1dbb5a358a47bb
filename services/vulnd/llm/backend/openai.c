/* OpenAI's chat completions, as llama.cpp, vLLM and OpenRouter serve them. */
#include "services/vulnd/llm/backend/protocol.h"

static char *url(const llm_model *model, bool embeds)
{
    return g_strconcat(model->url, embeds ? "/embeddings" : "/chat/completions", NULL);
}

static json_t *chat(const llm_model *model, const llm_question *question)
{
    json_t *format = NULL;
    if (model->format == LLM_FORMAT_SCHEMA)
        format = json_pack("{ss s{ss sb sO}}", "type", "json_schema", "json_schema", "name",
                           "answer", "strict", true, "schema", question->schema);
    else if (model->format == LLM_FORMAT_OBJECT)
        format = json_pack("{ss}", "type", "json_object");
    /* OpenAI's reasoning models refuse a temperature and max_tokens; not every server knows the
     * name that they take instead. */
    return json_pack("{ss so sb so* si so*}", "model", model->name, "messages",
                     llm_messages(question), "stream", false, "temperature",
                     model->thinks ? NULL : json_integer(0),
                     model->thinks ? "max_completion_tokens" : "max_tokens",
                     (int)model->reply_tokens, "response_format", format);
}

/* Left to itself, OpenRouter cuts the middle out of a prompt that a small model cannot hold. */
static json_t *chat_uncut(const llm_model *model, const llm_question *question)
{
    json_t *body = chat(model, question);
    json_object_set_new(body, "plugins",
                        json_pack("[{ss sb}]", "id", "context-compression", "enabled", false));
    return body;
}

static json_t *embed(const llm_model *model, json_t *texts)
{
    return json_pack("{ss sO ss}", "model", model->name, "input", texts, "encoding_format",
                     "float");
}

/* A model's thinking, under "reasoning" or "reasoning_content", is never taken for its answer. */
static void read_chat(json_t *body, llm_reply *reply)
{
    const json_t *choice = json_array_get(json_object_get(body, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    const json_t *error = json_object_get(choice, "error");
    const char *stop_reason = json_text(choice, "finish_reason");
    reply->tokens = llm_count_at(json_object_get(body, "usage"), "total_tokens");
    if (json_is_object(error) || strcmp(stop_reason, "error") == 0)
        llm_reply_take_error(reply, 200, error);
    else if (*json_text(message, "refusal"))
        llm_reply_fail(reply, LLM_REFUSED, "the model refused to answer; try another model");
    else if (json_is_object(message))
        llm_reply_take_text(reply, json_text(message, "content"), stop_reason);
}

/* Vectors may come in any order, each with its index. */
static json_t *read_vectors(json_t *body)
{
    const json_t *items = json_object_get(body, "data");
    json_t *vectors = items ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(items); i++)
        json_array_append_new(vectors, json_null());
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        json_array_set(vectors, llm_count_at(item, "index"), json_object_get(item, "embedding"));
    }
    return vectors;
}

const llm_protocol llm_openai = {
    "Authorization: Bearer ", url, chat, embed, read_chat, read_vectors};
const llm_protocol llm_openrouter = {
    "Authorization: Bearer ", url, chat_uncut, embed, read_chat, read_vectors};
