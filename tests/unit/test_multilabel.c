#include <math.h>

#include "common/ml/multilabel.h"
#include "tests/unit/kit.h"

#define assert_near(found, expected) assert_true(fabs((found) - (expected)) < 1e-12)

/* Right; one label missed and one false; wholly wrong; rightly empty. Label 3 never occurs. */
static const unsigned actual[] = {3, 3, 1, 0}, predicted[] = {3, 5, 2, 0};
static const multilabel_results results = {actual, predicted, 4, 4};

static void averages_follow_their_definitions(void **state)
{
    assert_near(multilabel_exact(&results), 0.5);
    assert_near(multilabel_accuracy(&results), 12 / 16.0);
    assert_near(multilabel_micro(&results).precision, 3 / 5.0);
    assert_near(multilabel_micro(&results).recall, 3 / 5.0);
    assert_near(multilabel_macro(&results).precision, (1 + 0.5 + 0) / 3);
    assert_near(multilabel_macro(&results).recall, (2 / 3.0 + 0.5 + 0) / 3);
    assert_near(multilabel_macro(&results).f1, (0.8 + 0.5 + 0) / 3);
    assert_true(isnan(multilabel_measures(&results, 3).f1));
}

static void the_alpha_score_forgives_as_told(void **state)
{
    assert_near(multilabel_alpha(&results, (alpha_terms){0, 1, 1}), 3 / 4.0);
    assert_near(multilabel_alpha(&results, (alpha_terms){1, 1, 1}), (2 + 1 / 3.0) / 4);
    assert_near(multilabel_alpha(&results, (alpha_terms){2, 1, 0}), (2 + 4 / 9.0 + 0.25) / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(averages_follow_their_definitions),
        cmocka_unit_test(the_alpha_score_forgives_as_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
