#include "common/ml/random.h"
#include "services/vulnd/assess/version.h"
#include "tests/unit/kit.h"

static void versions_order_as_vendors_mean_them(void **state)
{
    static const char *const rising[] = {
        "0.9",    "1.0beta2", "1.0-rc1", "1.0",    "1.0a",    "1.0b", "1.0.1",
        "1.0.02", "1.9",      "1.10",    "1.10b2", "1.10b10", "2",    "2.99999999999999999999999"};
    for (size_t low = 0; low < G_N_ELEMENTS(rising); low++)
        for (size_t high = low + 1; high < G_N_ELEMENTS(rising); high++) {
            version_order back = version_compare(rising[high], rising[low]);
            if (version_compare(rising[low], rising[high]) != VERSION_EARLIER ||
                (back != VERSION_LATER && back != VERSION_BUILD_OF))
                fail_msg("%s should come before %s", rising[low], rising[high]);
        }
    assert_int_equal(version_compare("V4.02", "4.2.0"), VERSION_SAME);
    assert_int_equal(version_compare("FW v1,03", "1.03"), VERSION_SAME);
    assert_int_equal(version_compare("1.03b02", "1.03"), VERSION_BUILD_OF);
    assert_int_equal(version_compare("jakarta", "2.1"), VERSION_UNORDERED);
    assert_int_equal(version_compare("A1 1.0", "B1 1.0"), VERSION_UNORDERED);
    assert_int_equal(version_compare("", "0"), VERSION_UNORDERED);
}

static void other_schemes_are_not_compared(void **state)
{
    assert_int_equal(version_compare("45567", "1.10"), VERSION_UNORDERED);
    assert_int_equal(version_compare("3.16.9", "150310"), VERSION_UNORDERED);
    assert_int_equal(version_compare("2019-01-02", "2020"), VERSION_EARLIER);
    assert_int_equal(version_compare("2:1.0-3", "1.5"), VERSION_EARLIER);
}

static void patterns_lists_and_dates_are_vague(void **state)
{
    static const char *const vague[] = {"4.x",        "4.*",      "<2.0",    "4.1+",
                                        "1.2 / 1.4",  "1.2, 1.4", "01. Okt", "4-Feb",
                                        "01.02.2003", "1/2/2003", "1.10E+00"};
    static const char *const definite[] = {"",        "1,10",     "V4.02",   "15.2(4)E10",
                                           "1.0.2x1", "2.4+deb1", "1.2-3.4", "3.16.9 Build 150310"};
    for (size_t index = 0; index < G_N_ELEMENTS(vague); index++)
        if (!version_is_vague(vague[index]))
            fail_msg("%s is vague", vague[index]);
    for (size_t index = 0; index < G_N_ELEMENTS(definite); index++)
        if (version_is_vague(definite[index]))
            fail_msg("%s is definite", definite[index]);
}

static void dotted_numbers_order_as_tuples(void **state)
{
    random_source random = {1};
    for (int round = 0; round < 2000; round++) {
        size_t ranks[2] = {random_below(&random, 12 * 12 * 12),
                           random_below(&random, 12 * 12 * 12)};
        char texts[2][32];
        for (size_t side = 0; side < 2; side++) {
            size_t rank = ranks[side];
            g_snprintf(texts[side], 32, rank % 12 ? "%zu.%zu.%zu" : "v%zu.%02zu", rank / 144,
                       rank / 12 % 12, rank % 12);
        }
        assert_int_equal(version_compare(texts[0], texts[1]), ranks[0] < ranks[1] ? VERSION_EARLIER
                                                              : ranks[0] > ranks[1] ? VERSION_LATER
                                                                                    : VERSION_SAME);
    }
}

static void ranges_keep_their_ends(void **state)
{
    const version_range before = {"", "", "2.0", "2.4", false, false};
    const version_range through = {"", "", "2.0", "2.4", true, true};
    assert_int_equal(version_fit_range("2.0", &before), FIT_INSIDE);
    assert_int_equal(version_fit_range("2.4rc1", &before), FIT_INSIDE);
    assert_int_equal(version_fit_range("2.4", &before), FIT_OUTSIDE);
    assert_int_equal(version_fit_range("2.0", &through), FIT_OUTSIDE);
    assert_int_equal(version_fit_range("2.4.0", &through), FIT_INSIDE);
    assert_int_equal(version_fit_range("2.4b07", &through), FIT_UNDECIDED);
    assert_int_equal(version_fit_range("newest", &through), FIT_UNDECIDED);
    assert_int_equal(version_fit_range("1", &VERSION_RANGE_UNSTATED), FIT_UNSTATED);
}

static void updates_are_part_of_a_version(void **state)
{
    assert_int_equal(version_fit_range("9.8P1", &(version_range){"9.8", "p1", "", ""}), FIT_INSIDE);
    assert_int_equal(version_fit_range("9.8P2", &(version_range){"9.8", "p1", "", ""}),
                     FIT_OUTSIDE);
    assert_int_equal(version_fit_range("9.8", &(version_range){"9.8", "p1", "", ""}),
                     FIT_UNDECIDED);
    assert_int_equal(version_fit_range("9.8", &(version_range){"9.8", "rc1", "", ""}), FIT_OUTSIDE);
    assert_int_equal(version_fit_range("9.8P1", &(version_range){"9.8", "-", "", ""}), FIT_OUTSIDE);
    assert_int_equal(version_fit_range("9.8P1", &(version_range){"9.8", "", "", ""}), FIT_INSIDE);
    assert_int_equal(version_fit_range("9.7", &(version_range){"9.8", "", "", ""}), FIT_BELOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_order_as_vendors_mean_them),
        cmocka_unit_test(other_schemes_are_not_compared),
        cmocka_unit_test(patterns_lists_and_dates_are_vague),
        cmocka_unit_test(dotted_numbers_order_as_tuples),
        cmocka_unit_test(ranges_keep_their_ends),
        cmocka_unit_test(updates_are_part_of_a_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
