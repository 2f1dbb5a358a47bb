/* Google's Gemini API. The key goes in a header, never in the URL. */
#include "services/vulnd/llm/backend/protocol.h"

#define COLLECTION "models/"

static const char *bare_name(const llm_model *model)
{
    return model->name + (g_str_has_prefix(model->name, COLLECTION) ? strlen(COLLECTION) : 0);
}

static char *url(const llm_model *model, bool embeds)
{
    g_autofree char *name = g_uri_escape_string(bare_name(model), NULL, FALSE);
    return g_strconcat(model->url, "/" COLLECTION, name,
                       embeds ? ":batchEmbedContents" : ":generateContent", NULL);
}

static json_t *chat(const llm_model *model, const llm_question *question)
{
    return json_pack(
        "{s{s[{ss}]} s[{ss s[{ss}]}] s{si si ss* sO*}}", "systemInstruction", "parts", "text",
        question->system, "contents", "role", "user", "parts", "text", question->prompt,
        "generationConfig", "temperature", 0, "maxOutputTokens", (int)model->reply_tokens,
        "responseMimeType", model->format == LLM_FORMAT_TEXT ? NULL : "application/json",
        "responseJsonSchema", model->format == LLM_FORMAT_SCHEMA ? question->schema : NULL);
}

static json_t *embed(const llm_model *model, json_t *texts)
{
    json_t *requests = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++)
        json_array_append_new(requests,
                              json_pack("{ss+ s{s[{sO}]}}", "model", COLLECTION, bare_name(model),
                                        "content", "parts", "text", json_array_get(texts, i)));
    return json_pack("{so}", "requests", requests);
}

static void read_chat(json_t *body, llm_reply *reply)
{
    const char *block_reason = json_text(json_object_get(body, "promptFeedback"), "blockReason");
    const json_t *candidate = json_array_get(json_object_get(body, "candidates"), 0);
    const json_t *parts = json_object_get(json_object_get(candidate, "content"), "parts");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!json_is_true(json_object_get(json_array_get(parts, i), "thought")))
            g_string_append(text, json_text(json_array_get(parts, i), "text"));

    reply->tokens = llm_count_at(json_object_get(body, "usageMetadata"), "totalTokenCount");
    if (*block_reason)
        llm_reply_fail(reply, LLM_REFUSED, "the prompt was blocked for %s; try another model",
                       block_reason);
    else if (candidate)
        llm_reply_take_text(reply, text->str, json_text(candidate, "finishReason"));
}

static json_t *read_vectors(json_t *body)
{
    const json_t *items = json_object_get(body, "embeddings");
    json_t *vectors = items ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(items); i++)
        json_array_append(vectors, json_object_get(json_array_get(items, i), "values"));
    return vectors;
}

const llm_protocol llm_gemini = {"x-goog-api-key: ", url, chat, embed, read_chat, read_vectors};
