#include "common/ml/random.h"
#include "services/anomalyd/topics/list.h"
#include "services/anomalyd/topics/synonyms.h"
#include "tests/unit/kit.h"

static const char *const machines[] = {"press1", "oven-4c11ae", "filler", "boiler"};
static const char *const readings[] = {"motor/temperature", "motor/current", "state",
                                       "tank/2/fill_level", "run_hours"};

static topic_baseline *plant(size_t capacity)
{
    topic_baseline *baseline = topic_baseline_new(capacity);
    for (size_t machine = 0; machine < G_N_ELEMENTS(machines); machine++)
        for (size_t reading = 0; reading < G_N_ELEMENTS(readings); reading++) {
            g_autofree char *topic =
                g_strdup_printf("works/line1/%s/%s", machines[machine], readings[reading]);
            assert_true(topic_baseline_learn(baseline, topic));
        }
    assert_true(topic_baseline_learn(baseline, "works/Küche/aa:bb:cc:00:11:22/state"));
    return baseline;
}

static void each_kind_of_name_gets_its_verdict(void **state)
{
    static const struct {
        const char *topic;
        topic_fit fit;
    } cases[] = {
        {"works/line1/filler/state", FIT_KNOWN},
        {"works/line12/press7/tank/30/fill_level", FIT_SIBLING},
        {"works/line1/filler_2/state", FIT_SIBLING},
        {"works/line1/oven-FFA0b3/run_hours", FIT_SIBLING},
        {"works/line1/oven-123456/run_hours", FIT_SIBLING},
        {"works/Küche/12:34:ef:ab:cd:9e/state", FIT_SIBLING},
        {"works/line1/oven-84cca8b1f00d/state", FIT_SIBLING},
        {"works/line1/oven-4c11ae-2/state", FIT_SIBLING},
        {"works/line1/oven-4c1111ae/state", FIT_COUNTERFEIT},
        {"works/line1/washer/motor/current", FIT_SIBLING},
        {"works/line1/filler/motor/speed", FIT_PLAUSIBLE},
        {"works/line1/filler/State", FIT_CASE_TWIN},
        {"works/line2/filler/State", FIT_CASE_TWIN},
        {"works/line1/oven-4C11AE/state", FIT_CASE_TWIN},
        {"works/KÜche/aa:bb:cc:00:11:22/state", FIT_CASE_TWIN},
        {"works/line1/filler/motor/tempcurture", FIT_COUNTERFEIT},
        {"works/line1/filler/motor/motor", FIT_COUNTERFEIT},
        {"works/line1//state", FIT_COUNTERFEIT},
        {"works/line1/filler/c2VjcmV0IHBsYW5z", FIT_COUNTERFEIT},
        {"works/line1/filler/state/736563726574", FIT_COUNTERFEIT},
        {"Zigbee2MQTT/Bridge/Info", FIT_UNFAMILIAR},
    };
    g_autoptr(topic_baseline) baseline = plant(100);
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        topic_verdict verdict = topic_baseline_judge(baseline, cases[index].topic);
        if (verdict.fit != cases[index].fit)
            fail_msg("%s is %s", cases[index].topic, topic_fit_name(verdict.fit));
        assert_int_equal(topic_fit_is_suspect(verdict.fit), verdict.score >= 0.5);
    }
}

static void few_names_settle_only_twins_and_siblings(void **state)
{
    g_autoptr(topic_baseline) baseline = topic_baseline_new(100);
    topic_baseline_learn(baseline, "a/pump1");
    assert_int_equal(topic_baseline_judge(baseline, "a/qzx").fit, FIT_UNDETERMINED);
    assert_int_equal(topic_baseline_judge(baseline, "a/pump2").fit, FIT_SIBLING);
    topic_verdict twin = topic_baseline_judge(baseline, "a/Pump1");
    assert_true(topic_verdict_is_certain(&twin));
}

static char *random_name(random_source *random)
{
    static const char *const parts[] = {"works/", "line1/", "filler", "/",     "motor", "State",
                                        "_",      "7",      "tank",   "qzxer", "/state"};
    GString *name = g_string_new(NULL);
    for (size_t left = 2 + random_below(random, 7); left > 0; left--)
        g_string_append(name, parts[random_below(random, G_N_ELEMENTS(parts))]);
    return g_string_free(name, FALSE);
}

/* Leaving a name out of an experiment depends on this. */
static void forgetting_leaves_no_trace(void **state)
{
    g_autoptr(topic_baseline) untouched = plant(1000), touched = plant(1000);
    g_autoptr(GPtrArray) visitors = g_ptr_array_new_with_free_func(g_free);
    random_source random = {1};
    while (visitors->len < 300) {
        g_autofree char *name = random_name(&random);
        if (!topic_baseline_knows(touched, name) && topic_baseline_learn(touched, name))
            g_ptr_array_add(visitors, g_steal_pointer(&name));
    }
    for (guint index = 0; index < visitors->len; index++)
        topic_baseline_forget(touched, visitors->pdata[index]);
    for (guint index = 0; index < visitors->len; index++) {
        topic_verdict expected = topic_baseline_judge(untouched, visitors->pdata[index]);
        topic_verdict found = topic_baseline_judge(touched, visitors->pdata[index]);
        assert_true(found.fit == expected.fit && found.score == expected.score);
    }
}

static char *noise(random_source *random, size_t size)
{
    char *name = g_malloc0(size + 1);
    for (size_t at = 0; at < size; at++)
        name[at] = (char)(at % 9 == 8 ? '/' : 'g' + random_below(random, 20));
    return name;
}

static void a_flood_displaces_nothing(void **state)
{
    const size_t sizes[] = {8, 1000};
    for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++) {
        g_autoptr(topic_baseline) baseline = plant(200);
        random_source random = {2};
        for (size_t left = 300; left > 0; left--) {
            g_autofree char *name = noise(&random, sizes[index]);
            topic_baseline_learn(baseline, name);
        }
        /* Short names reach the limit on their number, and long ones that on memory. */
        assert_in_range(topic_baseline_count(baseline), index ? 22 : 200, index ? 100 : 200);
        assert_true(topic_baseline_knows(baseline, "works/line1/filler/state"));
    }
}

static void names_that_come_and_go_give_their_room_back(void **state)
{
    g_autoptr(topic_baseline) baseline = plant(50);
    random_source random = {3};
    for (size_t left = 500; left > 0; left--) {
        g_autofree char *name = noise(&random, 200);
        assert_true(topic_baseline_learn(baseline, name));
        topic_baseline_forget(baseline, name);
    }
    assert_int_equal(topic_baseline_judge(baseline, "works/line2/filler/state").fit, FIT_SIBLING);
}

static void a_synonym_is_not_suspect(void **state)
{
    g_autoptr(topic_baseline) baseline = plant(100);
    g_autoptr(GPtrArray) names = topic_baseline_names(baseline);
    g_autoptr(word_vectors) vectors = word_vectors_new(2);
    word_vectors_add(vectors, "temperature", (float[]){2, 0});
    word_vectors_add(vectors, "temp", (float[]){3, 1});
    word_vectors_add(vectors, "tempo", (float[]){1, 3});
    g_autoptr(synonyms) thesaurus =
        synonyms_new(word_embedder_of_vectors(vectors), names, SYNONYMS_LEAST_COSINE);
    const char *topic = "works/line1/filler/motor/temp";
    assert_int_equal(topic_baseline_judge(baseline, topic).fit, FIT_COUNTERFEIT);
    assert_int_equal(synonyms_judge(thesaurus, baseline, topic).fit, FIT_SYNONYM);
    g_autofree char *rewritten = synonyms_rewrite(thesaurus, "MaxTemp/TEMP_2/tempo");
    assert_string_equal(rewritten, "MaxTemperature/TEMPERATURE_2/tempo");
}

static void lists_are_read_as_editors_save_them(void **state)
{
    g_autoptr(GPtrArray) topics = topic_list_parse(bytes_of_text("\xEF\xBB\xBF"
                                                                 "a/b c \r\n\r\nd\ra/b c\ne"),
                                                   "in", NULL);
    assert_int_equal(topics->len, 3);
    assert_string_equal(topics->pdata[0], "a/b c");
    ferrule_error error;
    assert_null(topic_list_parse(bytes_of_text("a\r\nK\xFC"
                                               "che\n"),
                                 "in", &error));
    assert_contains(error.message, "in: line 2 is not UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_name_gets_its_verdict),
        cmocka_unit_test(few_names_settle_only_twins_and_siblings),
        cmocka_unit_test(forgetting_leaves_no_trace),
        cmocka_unit_test(a_flood_displaces_nothing),
        cmocka_unit_test(names_that_come_and_go_give_their_room_back),
        cmocka_unit_test(a_synonym_is_not_suspect),
        cmocka_unit_test(lists_are_read_as_editors_save_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
