/* The input is both the end of a vocabulary and a text. Pieces stay in order, inside the text. */
#include "common/ml/text/wordpiece.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *lines = g_strconcat("[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##a\n", text, NULL);
    wordpiece_options options = {size & 1, size & 2, size & 4};
    g_autoptr(wordpiece) tokeniser = wordpiece_new(bytes_of_text(lines), "in", options, NULL);
    g_autoptr(GArray) pieces = wordpiece_split(tokeniser, text);
    for (size_t index = 1; index < pieces->len; index++) {
        const word_piece *piece = &g_array_index(pieces, word_piece, index);
        g_assert_true(piece->id < wordpiece_count(tokeniser) && piece[-1].from <= piece->from &&
                      piece->from <= piece->to && piece->to <= strlen(text));
    }
    return 0;
}
