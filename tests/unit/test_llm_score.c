/* Votes, measures and splits. */
#include <math.h>

#include "services/vulnd/llm/eval/score.h"
#include "services/vulnd/llm/eval/split.h"
#include "tests/unit/kit.h"

static void a_vote_needs_a_majority_of_all(void **state)
{
    /* Clean, vulnerable or undetermined: the votes, and then the result. */
    static const char *const cases[] = {"v=v",   "u=u",   "vc=u",  "cu=u",
                                        "vvc=v", "ccu=c", "cuu=u", "vcu=u"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        opinion views[3];
        size_t count = strcspn(cases[i], "=");
        for (size_t j = 0; j < count; j++)
            views[j] = (opinion){.verdict = (verdict)strcspn("ucv", (char[]){cases[i][j], 0}),
                                 .reason = "why",
                                 .voters = "m"};
        g_auto(opinion) result = opinion_vote(views, count);
        assert_int_equal(verdict_name(result.verdict)[0], cases[i][count + 1]);
    }
}

static void a_function_is_clean_only_if_every_slice_is(void **state)
{
    static const verdict parts[] = {VERDICT_CLEAN, VERDICT_UNDETERMINED, VERDICT_CLEAN,
                                    VERDICT_VULNERABLE, VERDICT_UNDETERMINED};
    g_auto(opinion) whole = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        opinion_add_part(&whole, &(opinion){.verdict = parts[i], .reason = g_strdup("why")});
        assert_int_equal(verdict_name(whole.verdict)[0], "cuuvv"[i]);
    }
}

static void measures_follow_their_definitions(void **state)
{
    score total = {0};
    score_add_pair(&total, VERDICT_VULNERABLE, VERDICT_CLEAN);
    score_add_pair(&total, VERDICT_VULNERABLE, VERDICT_VULNERABLE);
    score_add_pair(&total, VERDICT_VULNERABLE, VERDICT_UNDETERMINED);
    score_add_pair(&total, VERDICT_CLEAN, VERDICT_VULNERABLE);
    score_measures found = score_measure(&total);
    assert_float_equal(found.precision, 3.0 / 5, 1e-6);
    assert_float_equal(found.recall, 3.0 / 4, 1e-6);
    assert_float_equal(found.f1, 6.0 / 9, 1e-6);
    assert_float_equal(found.mcc, 1 / sqrt(4 * 3 * 5 * 2), 1e-6);
    assert_float_equal(found.pair_accuracy, 0.25, 1e-6);
    assert_true(total.undetermined == 1 && total.pairs_reversed == 1 && total.true_negatives == 1);

    assert_true(score_measure(&(score){.true_positives = 5, .false_positives = 5}).mcc == 0);
    assert_true(isnan(score_measure(&(score){.true_positives = 5, .false_negatives = 5}).mcc));
}

static void a_split_keeps_each_commit_whole(void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        g_autoptr(GPtrArray) rest = samples_new();
        for (int i = 0; i < 200; i++)
            g_ptr_array_add(rest, g_memdup2(&(sample){.commit = g_strdup_printf("%d", i % 47)},
                                            sizeof(sample)));
        g_autoptr(GPtrArray) taken = split_take(rest, 40, seed);
        assert_in_range(taken->len, 40, 44);
        assert_int_equal(taken->len + rest->len, 200);
        for (guint i = 0; i < taken->len; i++)
            for (guint j = 0; j < rest->len; j++)
                assert_string_not_equal(((sample *)taken->pdata[i])->commit,
                                        ((sample *)rest->pdata[j])->commit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vote_needs_a_majority_of_all),
        cmocka_unit_test(a_function_is_clean_only_if_every_slice_is),
        cmocka_unit_test(measures_follow_their_definitions),
        cmocka_unit_test(a_split_keeps_each_commit_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
