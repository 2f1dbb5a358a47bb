#include <math.h>

#include "common/ml/random.h"
#include "services/anomalyd/topics/cosine.h"
#include "tests/unit/kit.h"

static void the_cosine_is_of_sets_of_trigrams(void **state)
{
    assert_true(fabs(cosine_between("abcde", "bcdbcd") - 1 / 3.0) < 1e-12);
    assert_true(cosine_between("ab", "ab") == 0);
}

static char *random_name(random_source *random, size_t longest)
{
    size_t size = random_below(random, longest);
    char *name = g_malloc0(size + 1);
    for (size_t at = 0; at < size; at++)
        name[at] = "abcd/"[random_below(random, 5)];
    return name;
}

static void the_search_finds_what_trying_every_name_does(void **state)
{
    random_source random = {1};
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    while (names->len < 1600)
        g_ptr_array_add(names, random_name(&random, 50));
    g_autoptr(cosine_index) index = cosine_index_new((const char *const *)names->pdata, names->len);
    for (size_t turn = 0; turn < 40; turn++) {
        g_autofree char *fresh = random_name(&random, turn % 8 ? 50 : 300);
        const char *excluded = turn % 2 ? names->pdata[turn] : NULL;
        const char *query = excluded ? excluded : fresh;
        double best = 0;
        for (guint at = 0; at < names->len; at++)
            if (g_strcmp0(names->pdata[at], excluded) != 0)
                best = fmax(best, cosine_between(query, names->pdata[at]));
        cosine_match match = cosine_index_nearest(index, query, excluded);
        assert_true(fabs(match.cosine - best) < 1e-12);
        assert_true(match.name ? cosine_between(query, match.name) == match.cosine : best == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cosine_is_of_sets_of_trigrams),
        cmocka_unit_test(the_search_finds_what_trying_every_name_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
