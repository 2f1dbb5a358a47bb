/* What a server sends: an answer has content and a failure has a reason, in valid UTF-8. */
#include "services/vulnd/llm/ask/answer.h"
#include "services/vulnd/llm/backend/protocol.h"
#include "tests/fuzz/splice.h"

static const char *const samples[] = {
    "{\"message\":{\"content\":\"{\\\"vulnerable\\\":true,\\\"cwe\\\":7}\"},\"done_reason\":"
    "\"stop\",\"embeddings\":[[1]]}",
    "{\"choices\":[{\"message\":{\"content\":\"<think>a</think>CWE-1 "
    "<result>NO</result>\"}}],\"data\":[{\"index\":0,\"embedding\":[1]}]}",
    "{\"candidates\":[{\"content\":{\"parts\":[{\"text\":\"```\\n{\\\"grade\\\":2}```\"}]}}],"
    "\"embeddings\":[{\"values\":[1]}]}",
    "{\"error\":{\"code\":429,\"message\":\"secret-key "
    "\xC3\xA9\",\"details\":[{\"retryDelay\":\"1s\"}]}}",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const llm_protocol *const protocols[] = {&llm_ollama, &llm_openai, &llm_gemini};
    bytes_reader input = {.rest = {data, size}};
    uint8_t choice = bytes_read_u8(&input), mode = bytes_read_u8(&input);
    const llm_model model = {.protocol = protocols[choice % 3], .key = "secret-key"};
    g_auto(spliced) body = splice_sample(bytes_of_text(samples[choice / 3 % 4]), &input);
    llm_reply reply;
    llm_reply_read(&model, mode & 8, mode & 16 ? 300 + mode : 200, (bytes){body.data, body.size},
                   &reply);
    g_assert_true((reply.outcome == LLM_ANSWERED) == (reply.content != NULL));
    g_assert_true(g_utf8_validate(reply.problem.message, -1, NULL) &&
                  !strstr(reply.problem.message, model.key));
    g_auto(answer) said = {0};
    if (json_is_string(reply.content) &&
        answer_parse(mode % 5, json_string_value(reply.content), &said, NULL))
        g_assert_true(g_utf8_validate(said.text, -1, NULL));
    json_decref(reply.content);
    return 0;
}
