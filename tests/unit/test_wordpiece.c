#include "common/ml/text/wordpiece.h"
#include "tests/unit/kit.h"

static const char vocabulary[] = "[UNK]\n[CLS]\n[SEP]\n[MASK]\n/\n[\n]\nmask\nku\nKü\n##che\n##c\n"
                                 "temp\ntemperature\n##s\n温\n度\na\n##a\r\n\n \n";

/* Each piece but the first and last, and after '=' the text that it stands for. */
static void assert_split(wordpiece_options options, const char *text, const char *expected)
{
    g_autoptr(wordpiece) tokeniser = wordpiece_new(bytes_of_text(vocabulary), "in", options, NULL);
    g_autoptr(GArray) pieces = wordpiece_split(tokeniser, text);
    assert_int_equal(wordpiece_count(tokeniser), 19);
    g_autoptr(GString) found = g_string_new(NULL);
    for (size_t index = 1; index + 1 < pieces->len; index++) {
        word_piece piece = g_array_index(pieces, word_piece, index);
        g_string_append_printf(found, "%s=%.*s ", wordpiece_text(tokeniser, piece.id),
                               (int)(piece.to - piece.from), text + piece.from);
    }
    assert_string_equal(g_strchomp(found->str), expected);
}

static const wordpiece_options uncased = {true, true, true}, cased = {false, false, false};

static void the_longest_pieces_cover_each_word(void **state)
{
    assert_split(uncased, "Küche/Temperatures",
                 "ku=Kü ##che=che /=/ temperature=Temperature ##s=s");
    assert_split(cased, "Küche/Temperatures", "Kü=Kü ##che=che /=/ [UNK]=Temperatures");
    assert_split(uncased, "tempz temp", "[UNK]=tempz temp=temp");
    assert_split(uncased, "温度", "温=温 度=度");
    assert_split(cased, "温度", "[UNK]=温度");
    assert_split(uncased, "", "");
}

static void markers_in_a_text_stay_text(void **state)
{
    assert_split(uncased, "[MASK]", "[=[ mask=MASK ]=]");
}

static void invisible_and_broken_characters_are_passed_over(void **state)
{
    assert_split(uncased, "a\u200Ba\xFF\ta", "a=a ##a=a a=a");
}

static void an_overlong_word_is_unknown(void **state)
{
    g_autofree char *word = g_strnfill(101, 'a'), *expected = g_strconcat("[UNK]=", word, NULL);
    assert_split(uncased, word, expected);
}

static void a_vocabulary_needs_its_markers(void **state)
{
    ferrule_error error;
    assert_null(wordpiece_new(bytes_of_text("[UNK]\n"), "vocab.txt", cased, &error));
    assert_contains(error.message, "vocab.txt lacks [CLS]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_pieces_cover_each_word),
        cmocka_unit_test(markers_in_a_text_stay_text),
        cmocka_unit_test(invisible_and_broken_characters_are_passed_over),
        cmocka_unit_test(an_overlong_word_is_unknown),
        cmocka_unit_test(a_vocabulary_needs_its_markers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
