/* BERT's tokeniser. It gives the ids that Hugging Face's does, except that "[MASK]" and the like
 * in a text stay text. */
#ifndef TEXT_WORDPIECE_H
#define TEXT_WORDPIECE_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct wordpiece wordpiece;

typedef struct {
    bool lower_case, strip_accents;
    bool split_ideographs; /* each Chinese character is a word */
} wordpiece_options;

/* `vocabulary` is the content of vocab.txt: a piece a line. */
MUST_CHECK wordpiece *wordpiece_new(bytes vocabulary, const char *name, wordpiece_options options,
                                    ferrule_error *error);
void wordpiece_free(wordpiece *tokeniser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(wordpiece, wordpiece_free)

typedef enum { PIECE_UNKNOWN, PIECE_START, PIECE_END, PIECE_MASK, PIECE_MARKERS } piece_marker;

uint32_t wordpiece_marker(const wordpiece *tokeniser, piece_marker marker);
size_t wordpiece_count(const wordpiece *tokeniser);
bool wordpiece_keeps_case(const wordpiece *tokeniser);

/* As the vocabulary has it: "##ing" continues a word. */
const char *wordpiece_text(const wordpiece *tokeniser, uint32_t id);

typedef struct {
    uint32_t id;
    uint32_t from, to; /* the bytes of the text that it stands for */
} word_piece;

/* An array of word_piece: [CLS], the text, [SEP]. Bytes that are not UTF-8 are passed over. */
GArray *wordpiece_split(const wordpiece *tokeniser, const char *text);

#endif
