/* Random bytes seldom get past a parser's first check. So these fuzzers take their input as edits
 * to a valid sample: each is an offset, a number of bytes to cut there, and bytes to insert. */
#ifndef TESTS_SPLICE_H
#define TESTS_SPLICE_H

#include "common/sdk/member/buffer.h"

/* Of exactly its size, so that reading past the end is caught. */
typedef struct {
    uint8_t *data;
    size_t size;
} spliced;

static inline void spliced_clear(spliced *result)
{
    g_free(result->data);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(spliced, spliced_clear)

static inline bytes bytes_of_spliced(spliced result)
{
    return (bytes){result.data, result.size};
}

static inline spliced splice_sample(bytes sample, bytes_reader *edits)
{
    g_autoptr(GString) text = g_string_new_len((const char *)sample.data, (gssize)sample.size);
    while (edits->rest.size >= 4) {
        size_t offset = bytes_read_number(edits, 2) % (text->len + 1);
        size_t cut = bytes_read_u8(edits), length = bytes_read_u8(edits);
        bytes inserted = bytes_read(edits, MIN(length % 32, edits->rest.size));
        cut = cut < 128 ? inserted.size : cut - 128; /* half the edits overwrite */
        g_string_erase(text, (gssize)offset, (gssize)MIN(cut, text->len - offset));
        g_string_insert_len(text, (gssize)offset, (const char *)inserted.data,
                            (gssize)inserted.size);
    }
    return (spliced){g_memdup2(text->str, MAX(text->len, 1)), text->len};
}

static inline bool splice_changed(spliced result, bytes sample)
{
    return result.size != sample.size || memcmp(result.data, sample.data, sample.size) != 0;
}

#endif
