#include "services/vulnd/llm/backend/protocol.h"

enum { MOST_COUNTED_TOKENS = 1 << 30, LONGEST_PAUSE_SECONDS = 120 };

/* The first row that fits decides. Servers disagree on the status of an overflow, a bad key and an
 * empty account, so their words come first. */
static const struct {
    long first, last;
    const char *words;
    llm_outcome outcome;
    const char *advice;
} meanings[] = {
    {400, 500,
     "context.(size|length|window)|input token count|too large to process|"
     "maximum model length|prompt is too long",
     LLM_TOO_LONG, "give the model's true size with context="},
    {413, 413, NULL, LLM_TOO_LONG, "give a smaller context="},
    {400, 400, "unsupported.*(max_tokens|temperature)", LLM_UNUSABLE, "add thinks=yes"},
    {400, 400, "api.key", LLM_UNUSABLE, "check the key"},
    {400, 400, "FAILED_PRECONDITION", LLM_UNUSABLE, "check the account's billing and region"},
    {400, 422, "response_format|json_?schema", LLM_UNUSABLE, "add format=json or format=text"},
    {429, 429, "insufficient_quota", LLM_UNUSABLE, "add credit to the account"},
    {403, 403, "flagged|moderation", LLM_REFUSED, "try another model"},
    {300, 399, NULL, LLM_UNUSABLE, "redirections are not followed, so give the final URL"},
    {402, 402, NULL, LLM_UNUSABLE, "add credit to the account"},
    {401, 403, NULL, LLM_UNUSABLE, "check the key"},
    {404, 405, NULL, LLM_UNUSABLE, "check the model's name and the URL's path"},
    {407, 407, NULL, LLM_UNUSABLE, "give the proxy's login in http_proxy, or set no_proxy"},
    {408, 408, NULL, LLM_BUSY, "try again later"},
    {429, 429, NULL, LLM_BUSY, "lower --concurrency, or try again later"},
    {499, 499, NULL, LLM_BUSY, "try again later"},
    {501, 501, NULL, LLM_UNUSABLE, "start the server with that feature"},
    {500, 599, NULL, LLM_BUSY, "try again later"},
    {LONG_MIN, LONG_MAX, NULL, LLM_REFUSED, "see the server's log"},
};

void llm_reply_fail(llm_reply *reply, llm_outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reply->outcome = outcome;
    error_format(&reply->problem, FERRULE_UNREACHABLE, "%s", message);
    const char *whole_end; /* a long message may have been cut inside a character */
    g_utf8_validate(reply->problem.message, -1, &whole_end);
    reply->problem.message[whole_end - reply->problem.message] = '\0';
}

uint64_t llm_count_at(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return (uint64_t)CLAMP(count, 0, MOST_COUNTED_TOKENS);
}

json_t *llm_messages(const llm_question *question)
{
    return json_pack("[{ssss}{ssss}]", "role", "system", "content", question->system, "role",
                     "user", "content", question->prompt);
}

/* Google's RetryInfo: "details": [{"retryDelay": "12s"}] */
static int64_t asked_pause_ms(const json_t *error)
{
    const json_t *details = json_object_get(error, "details");
    for (size_t i = 0; i < json_array_size(details); i++) {
        double seconds = g_ascii_strtod(json_text(json_array_get(details, i), "retryDelay"), NULL);
        if (seconds > 0)
            return (int64_t)(1000 * MIN(seconds, LONGEST_PAUSE_SECONDS));
    }
    return 0;
}

void llm_reply_take_error(llm_reply *reply, long status, const json_t *error)
{
    if (status == 200) /* the model had started, so the true status is inside */
        status = llm_count_at(error, "code") ? (long)llm_count_at(error, "code") : 500;
    const char *message =
        json_is_string(error) ? json_string_value(error) : json_text(error, "message");
    g_autofree char *words = g_strjoin(" ", message, json_text(error, "type"),
                                       json_text(error, "code"), json_text(error, "status"), NULL);
    size_t row = 0;
    while (status < meanings[row].first || status > meanings[row].last ||
           (meanings[row].words &&
            !g_regex_match_simple(meanings[row].words, words, G_REGEX_CASELESS, 0)))
        row++;
    g_autofree char *brief = g_utf8_substring(message, 0, MIN(g_utf8_strlen(message, -1), 180));
    llm_reply_fail(reply, meanings[row].outcome, "HTTP %ld%s%s; %s", status, *brief ? ": " : "",
                   brief, meanings[row].advice);
    reply->pause_ms = asked_pause_ms(error);
}

void llm_reply_take_text(llm_reply *reply, const char *text, const char *stop_reason)
{
    if (g_strv_contains((const char *[]){"length", "MAX_TOKENS", NULL}, stop_reason))
        llm_reply_fail(reply, LLM_REFUSED, "the reply was cut short; raise the model's reply=");
    else if (!g_strv_contains((const char *[]){"", "stop", "STOP", "eos", "eos_token", NULL},
                              stop_reason))
        llm_reply_fail(reply, LLM_REFUSED, "the reply was stopped for %s; try another model",
                       stop_reason);
    else
        reply->content = json_string(text);
}

void llm_reply_read(const llm_model *model, bool embeds, long status, bytes body, llm_reply *reply)
{
    *reply = (llm_reply){0};
    g_autoptr(json_t) document = json_loadb((const char *)body.data, body.size, 0, NULL);
    llm_model_redact(model, document);
    const json_t *error = json_object_get(document, "error");
    bool has_error = error && !json_is_null(error);
    if (status != 200 || has_error) /* older vLLM puts the error's fields at the top */
        llm_reply_take_error(reply, status, has_error ? error : document);
    else if (embeds)
        reply->content = model->protocol->read_vectors(document);
    else
        model->protocol->read_chat(document, reply);
    if (reply->outcome == LLM_ANSWERED && !reply->content)
        llm_reply_fail(reply, LLM_BUSY,
                       "the answer is not in this back end's format; check the URL's path");
}
