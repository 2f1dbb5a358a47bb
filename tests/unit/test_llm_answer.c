#include "services/vulnd/llm/ask/answer.h"
#include "tests/unit/kit.h"

enum { UNCLEAR = -1 };

static int verdict_of(const char *reply)
{
    g_auto(answer) said = {0};
    return answer_parse(ANSWER_VERDICT, reply, &said, NULL) ? said.vulnerable : UNCLEAR;
}

static void reads_only_clear_verdicts(void **state)
{
    static const struct {
        const char *reply;
        int expected;
    } cases[] = {
        {"{\"vulnerable\": true}", 1},
        {"```json\n{\"vulnerable\": false, \"reason\": \"<result>YES</result>\"}\n```", 0},
        {"{\"vulnerable\": \"yes\"}", 1},
        {"{\"vulnerable\": false, \"reason\": \"it prints <think>\"}", 0},
        {"<think>is it {\"vulnerable\": true}?</think>\n{\"vulnerable\": false}", 0},
        {"maybe <result>NO</result></think> <RESULT> **Yes** </RESULT>", 1},
        {"<result>NO</result> and again <result>no</result>", 0},
        {" Non-vulnerable.\n", 0},
        {"<result>YES</result> or <result>NO</result> or <result>NO</result>", UNCLEAR},
        {"<result>YES or NO</result>", UNCLEAR},
        {"<think>so <result>NO</result>", UNCLEAR},
        {"It prints {\"vulnerable\": false}, and overflows.", UNCLEAR},
        {"{\"vulnerable\": true, \"vulnerable\": false}", UNCLEAR},
        {"{\"vulnerable\": null}", UNCLEAR},
        {"{\"vulnerable\": false", UNCLEAR},
        {"No doubt it is vulnerable.", UNCLEAR},
        {"```\n```", UNCLEAR},
        {"", UNCLEAR},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (verdict_of(cases[i].reply) != cases[i].expected)
            fail_msg("%s gives %d", cases[i].reply, verdict_of(cases[i].reply));
}

static void reads_the_details(void **state)
{
    g_auto(answer) said = {0};
    assert_true(answer_parse(
        ANSWER_JUDGEMENT,
        "{\"vulnerable\":true,\"cwe\":\"CWE-787\",\"line\":4,\"confidence\":80,\"reason\":\"why\"}",
        &said, NULL));
    assert_true(said.cwe == 787 && said.line == 4 && said.confidence == 80);
    assert_string_equal(said.text, "why");
    assert_true(answer_parse(ANSWER_GRADE, "CWE-416 at line 12. <result>3</result>", &said, NULL));
    assert_true(said.grade == 3 && said.cwe == 416 && said.line == 12);
    assert_false(answer_parse(ANSWER_GRADE, "{\"grade\": 4}", &said, NULL));
    assert_false(answer_parse(ANSWER_FIX, "{\"fix\": \" \"}", &said, NULL));
}

/* The recording marks -1 where its own reader gave up. Two of those three hold a clear YES. */
static void agrees_with_recorded_replies(void **state)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(SHARED_DATA "/linuxvul/recorded_llm_replies.jsonl", &text, NULL, NULL))
        skip();
    g_auto(GStrv) lines = g_strsplit_set(g_strchomp(text), "\n", -1);
    size_t agreed = 0, recovered = 0, unclear = 0;
    for (char **line = lines; *line; line++) {
        g_autoptr(json_t) entry = json_loads(*line, 0, NULL);
        json_int_t recorded = json_integer_value(json_object_get(entry, "final_result"));
        int found = verdict_of(json_string_value(json_object_get(entry, "reply")));
        agreed += recorded != UNCLEAR && found == recorded;
        recovered += recorded == UNCLEAR && found == 1;
        unclear += found == UNCLEAR;
    }
    assert_int_equal(agreed, 397);
    assert_int_equal(recovered, 2);
    assert_int_equal(unclear, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_only_clear_verdicts),
        cmocka_unit_test(reads_the_details),
        cmocka_unit_test(agrees_with_recorded_replies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
