#include "common/ml/text/word_vectors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ferrule_error error;
    g_autoptr(word_vectors) vectors = word_vectors_parse((bytes){data, size}, "in", 100, &error);
    g_assert_true(vectors ? word_vectors_count(vectors) <= 100 : error.status == FERRULE_INVALID);
    return 0;
}
