#include "common/ml/random.h"
#include "common/ml/text/skip_gram.h"
#include "common/ml/text/vector.h"
#include "tests/unit/kit.h"
#include "tests/unit/scratch.h"

#define RAW(text) ((bytes){(const uint8_t *)(text), sizeof(text) - 1})

static void every_form_gives_the_same_vectors(void **state)
{
    const bytes forms[] = {
        RAW("2 2\nvalve 1 -2\nKüche 0.5 0\n"),
        RAW("\xEF\xBB\xBF"
            "2 2\r\nvalve 1.0 -2e0 \r\nKüche 0.5 0 \r\n\r\n"),
        RAW("valve 1 -2\nKüche 0.5 0"),
        RAW("\n2 2\n\nvalve\t1\t-2\nKüche\t0.5\t0"),
        RAW("2 2\nvalve \0\0\x80\x3F\0\0\0\xC0\nKüche \0\0\0\x3F\0\0\0\0\n"),
        RAW("2 2\nvalve \0\0\x80\x3F\0\0\0\xC0Küche \0\0\0\x3F\0\0\0\0"),
    };
    for (size_t index = 0; index < G_N_ELEMENTS(forms); index++) {
        g_autoptr(word_vectors) vectors = word_vectors_parse(forms[index], "in", 9, NULL);
        assert_non_null(vectors);
        assert_int_equal(word_vectors_count(vectors), 2);
        assert_memory_equal(word_vectors_find(vectors, "valve"), ((float[]){1, -2}), 8);
        assert_memory_equal(word_vectors_find(vectors, "Küche"), ((float[]){0.5F, 0}), 8);
        g_autoptr(word_vectors) first = word_vectors_parse(forms[index], "in", 1, NULL);
        assert_null(word_vectors_find(first, "Küche"));
    }
}

static void a_word_may_have_spaces_as_in_glove(void **state)
{
    g_autoptr(word_vectors) vectors =
        word_vectors_parse(RAW("valve 1 2\n. . . 3 4\nat 4@b.c 5 6\n"), "in", 9, NULL);
    assert_memory_equal(word_vectors_find(vectors, ". . ."), ((float[]){3, 4}), 8);
    assert_non_null(word_vectors_find(vectors, "at 4@b.c"));
}

static void damage_is_named(void **state)
{
    const bytes forms[] = {RAW("2 2\nvalve 1 2\n"), RAW("2 2\nvalve 1 2\npump 1\n"),
                           RAW("valve 1 2\npump 1 nan\n"),
                           RAW("2 2\nvalve \0\0\x80\x3F\0\0\0\xC0pump \0\0")};
    ferrule_error error;
    for (size_t index = 0; index < G_N_ELEMENTS(forms); index++) {
        assert_null(word_vectors_parse(forms[index], "in", 9, &error));
        assert_contains(error.message, "word 2 should have 2");
    }
    assert_null(word_vectors_parse(RAW("2 2\nvalve 1,0 2,0\npump 0,5 1,5\n"), "in", 9, &error));
    assert_null(word_vectors_parse(RAW("a list\nof words\n"), "in", 9, &error));
    assert_contains(error.message, "does not hold word vectors");
}

static float similarity(const word_vectors *vectors, const char *one, const char *other)
{
    const float *first = word_vectors_find(vectors, one),
                *second = word_vectors_find(vectors, other);
    size_t width = word_vectors_width(vectors);
    return vector_dot(first, second, width) /
           sqrtf(vector_dot(first, first, width) * vector_dot(second, second, width));
}

static void words_that_keep_the_same_company_grow_alike(void **state)
{
    const char *words[] = {"pump", "valve", "pipe", "flow", "volt", "fuse", "wire", "relay"};
    uint32_t tokens[6000];
    random_source random = {1};
    for (size_t index = 0; index < G_N_ELEMENTS(tokens); index++)
        tokens[index] = index % 6 == 5 ? SKIP_GRAM_BREAK
                                       : (uint32_t)(index / 6 % 2 * 4 + random_below(&random, 4));
    skip_gram_corpus corpus = {words, G_N_ELEMENTS(words), tokens, G_N_ELEMENTS(tokens)};
    skip_gram_options options = {.width = 20, .epochs = 2, .thinning = 1};
    g_autoptr(word_vectors) vectors = skip_gram_train(&corpus, &options);
    g_autoptr(word_vectors) again = skip_gram_train(&corpus, &options);
    assert_true(similarity(vectors, "pump", "valve") > 0.9);
    assert_true(similarity(vectors, "pump", "fuse") < 0.5);
    assert_memory_equal(word_vectors_find(vectors, "wire"), word_vectors_find(again, "wire"), 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_vectors),
        cmocka_unit_test(a_word_may_have_spaces_as_in_glove),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(words_that_keep_the_same_company_grow_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
