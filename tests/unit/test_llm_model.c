/* How models are named. Nothing here opens a connection. */
#include "services/vulnd/llm/backend/protocol.h"
#include "tests/unit/kit.h"

static void reads_a_name_and_its_settings(void **state)
{
    g_autoptr(llm_model) model =
        llm_model_parse("ollama:coder:7b, context=2048,format=text", "http://gpu.invalid:1/", NULL);
    assert_string_equal(model->name, "coder:7b");
    assert_string_equal(model->url, "http://gpu.invalid:1");
    assert_true(model->protocol == &llm_ollama && model->format == LLM_FORMAT_TEXT && !model->key);
    assert_true(model->context_tokens == 2048 && model->reply_tokens == 512);
}

static void a_key_crosses_a_network_in_clear_only_by_choice(void **state)
{
    g_setenv("TEST_KEY", "0123456789", TRUE);
    ferrule_error error;
    assert_null(llm_model_parse("openai:m,key-env=TEST_KEY", "HTTP://gpu.invalid/v1", &error));
    assert_contains(error.message, "cleartext=yes");
    static const char *const allowed[] = {"https://gpu.invalid", "http://[::1]:1",
                                          "http://gpu.invalid,cleartext=yes"};
    for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++) {
        g_autofree char *text = g_strconcat("openai:m,key-env=TEST_KEY,url=", allowed[i], NULL);
        g_autoptr(llm_model) model = llm_model_parse(text, NULL, NULL);
        assert_string_equal(model->key, "0123456789");
    }
}

static void a_key_cannot_add_a_header(void **state)
{
    g_setenv("TEST_KEY", "01234\r\nHost: other", TRUE);
    ferrule_error error;
    assert_null(llm_model_parse("openai:m,key-env=TEST_KEY", "https://gpu.invalid", &error));
    assert_null(strstr(error.message, "01234"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_name_and_its_settings),
        cmocka_unit_test(a_key_crosses_a_network_in_clear_only_by_choice),
        cmocka_unit_test(a_key_cannot_add_a_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
