#include <ferrule/message.h>

#include "common/sdk/core/topic.h"
#include "tests/unit/kit.h"

/* Every valid text of one to `depth` of these levels. */
static GPtrArray *spell_all(const char *const *levels, size_t count, int depth)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(texts, g_strdup(levels[i]));
    for (guint start = 0, end = texts->len; --depth > 0; start = end, end = texts->len)
        for (guint t = start; t < end; t++)
            for (size_t i = 0; i < count; i++)
                g_ptr_array_add(texts, g_strconcat(texts->pdata[t], "/", levels[i], NULL));
    for (guint t = texts->len; t-- > 0;)
        if (!topic_filter_is_valid(texts->pdata[t]))
            g_ptr_array_remove_index(texts, t);
    return g_steal_pointer(&texts);
}

/* MQTT 5.0, section 4.7, as a regular expression. */
static GRegex *expression_for(const char *filter)
{
    g_autoptr(GString) pattern = g_string_new(filter);
    g_string_replace(pattern, "$", "\\$", 0);
    g_string_replace(pattern, "+", "[^/]*", 0);
    g_string_replace(pattern, "/#", "(/.*)?", 0);
    g_string_replace(pattern, "#", ".*", 0);
    g_string_prepend(pattern, strchr("+#", filter[0]) ? "^(?!\\$)" : "^");
    return g_regex_new(g_string_append(pattern, "$")->str, 0, 0, NULL);
}

static void matching_and_overlap_agree_with_brute_force(void **state)
{
    const char *levels[] = {"a", "ab", "", "$a", "+", "#"};
    g_autoptr(GPtrArray) topics = spell_all(levels, 4, 4), filters = spell_all(levels, 6, 3);
    g_autofree bool *matches = g_malloc_n(filters->len, topics->len);
    for (guint f = 0; f < filters->len; f++) {
        g_autoptr(GRegex) expression = expression_for(filters->pdata[f]);
        for (guint t = 0; t < topics->len; t++) {
            bool expected = g_regex_match(expression, topics->pdata[t], 0, NULL);
            assert_int_equal(topic_matches(filters->pdata[f], topics->pdata[t]), expected);
            matches[f * topics->len + t] = expected;
        }
    }
    for (guint one = 0; one < filters->len; one++) {
        for (guint other = 0; other < filters->len; other++) {
            bool shared = false;
            for (guint t = 0; t < topics->len && !shared; t++)
                shared = matches[one * topics->len + t] && matches[other * topics->len + t];
            /* "+" and "/#" count as overlapping, though only in the empty topic. */
            bool only_empty =
                strcmp(filters->pdata[one], "+") == 0 || strcmp(filters->pdata[other], "+") == 0;
            if (shared || !only_empty)
                assert_int_equal(topic_filters_overlap(filters->pdata[one], filters->pdata[other]),
                                 shared);
        }
    }
}

static void wildcards_fill_a_level_and_belong_only_in_filters(void **state)
{
    const char *wrong[] = {"", "a#", "#/a", "a/#/", "a+", "+a", "a/++"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_false(topic_filter_is_valid(wrong[i]));
    assert_true(topic_filter_is_valid("+/a/+/#"));
    assert_false(topic_is_valid("a/+"));
    assert_false(topic_matches("a/b", "a/#"));
    assert_true(topic_is_valid("spBv1.0/Hall 2/DDATA/a*b>"));
    assert_true(topic_is_internal("gkd/request") && !topic_is_internal("gkdx/request"));
}

static void a_topic_is_at_most_1024_bytes_in_200_levels(void **state)
{
    g_autofree char *text = g_strnfill(FERRULE_MAX_TOPIC + 1, 'a');
    assert_false(topic_is_valid(text));
    assert_true(topic_is_valid(text + 1));
    g_autofree char *deep = g_strnfill(TOPIC_MAX_LEVELS, '/');
    assert_false(topic_is_valid(deep));
    assert_true(topic_is_valid(deep + 1));
}

static void a_topic_is_utf8_without_controls_or_noncharacters(void **state)
{
    for (gunichar code = 1; code <= 0x110000; code++) {
        char text[8] = {0};
        g_unichar_to_utf8(code, text);
        bool control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
        bool noncharacter = (code >= 0xFDD0 && code <= 0xFDEF) || code % 0x10000 >= 0xFFFE;
        assert_int_equal(topic_filter_is_valid(text),
                         g_utf8_validate(text, -1, NULL) && !control && !noncharacter);
    }
    const char *broken[] = {"\xC0\xAF", "\xE0\x82\xA0", "\xF0\x80\xA0\x80",
                            "\xE2\x82", "\x80",         "\xE9t"};
    for (size_t i = 0; i < G_N_ELEMENTS(broken); i++)
        assert_false(topic_is_valid(broken[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matching_and_overlap_agree_with_brute_force),
        cmocka_unit_test(wildcards_fill_a_level_and_belong_only_in_filters),
        cmocka_unit_test(a_topic_is_at_most_1024_bytes_in_200_levels),
        cmocka_unit_test(a_topic_is_utf8_without_controls_or_noncharacters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
