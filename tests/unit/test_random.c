#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/ml/random.h"

static void sequence_is_splitmix64(void **state)
{
    random_source random = {0};
    assert_true(random_next(&random) == 0xe220a8397b1dcdaf);
    assert_true(random_next(&random) == 0x6e789e6aa1b965f4);
}

static void distributions_have_their_moments(void **state)
{
    enum { DRAWS = 50000 };
    random_source random = {1};
    double uniform = 0, normal = 0, squares = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        double flat = random_uniform(&random, 2, 4), bell = random_normal(&random);
        assert_true(flat >= 2 && flat < 4);
        uniform += flat / DRAWS;
        normal += bell / DRAWS;
        squares += bell * bell / DRAWS;
    }
    assert_float_equal(uniform, 3, 0.01);
    assert_float_equal(normal, 0, 0.02);
    assert_float_equal(squares, 1, 0.02);
}

static void permutation_holds_each_index_once(void **state)
{
    size_t order[50], in_place = 0;
    uint64_t seen = 0;
    random_permutation(&(random_source){2}, order, 50);
    for (size_t index = 0; index < 50; index++) {
        seen |= UINT64_C(1) << order[index];
        in_place += order[index] == index;
    }
    assert_true(seen == (UINT64_C(1) << 50) - 1);
    assert_true(in_place < 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sequence_is_splitmix64),
        cmocka_unit_test(distributions_have_their_moments),
        cmocka_unit_test(permutation_holds_each_index_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
