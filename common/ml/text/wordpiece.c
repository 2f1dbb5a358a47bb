#include "common/ml/text/wordpiece.h"

#include "common/sdk/member/buffer.h"

enum { LONGEST_WORD = 100, LONGEST_CHARACTER = 6 };

struct wordpiece {
    wordpiece_options options;
    char *lines;
    GPtrArray *pieces; /* into `lines` */
    GHashTable *ids;   /* from a piece to its id, plus 1 */
    uint32_t markers[PIECE_MARKERS];
};

void wordpiece_free(wordpiece *tokeniser)
{
    if (!tokeniser)
        return;
    g_hash_table_unref(tokeniser->ids);
    g_ptr_array_unref(tokeniser->pieces);
    g_free(tokeniser->lines);
    g_free(tokeniser);
}

static bool find_piece(const wordpiece *tokeniser, const char *text, uint32_t *id)
{
    uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(tokeniser->ids, text));
    if (found)
        *id = found - 1;
    return found != 0;
}

wordpiece *wordpiece_new(bytes vocabulary, const char *name, wordpiece_options options,
                         ferrule_error *error)
{
    static const char *const markers[PIECE_MARKERS] = {"[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    vocabulary = bytes_unmarked(vocabulary);
    g_autoptr(wordpiece) tokeniser = g_new(wordpiece, 1);
    *tokeniser =
        (wordpiece){.options = options,
                    .lines = g_utf8_make_valid(vocabulary.size ? (const char *)vocabulary.data : "",
                                               (gssize)vocabulary.size),
                    .pieces = g_ptr_array_new(),
                    .ids = g_hash_table_new(g_str_hash, g_str_equal)};
    for (char *rest = g_strchomp(tokeniser->lines); rest && *rest;) {
        char *piece = g_strchomp(strsep(&rest, "\n"));
        g_ptr_array_add(tokeniser->pieces, piece);
        g_hash_table_insert(tokeniser->ids, piece, GUINT_TO_POINTER(tokeniser->pieces->len));
    }
    for (size_t marker = 0; marker < PIECE_MARKERS; marker++)
        if (!find_piece(tokeniser, markers[marker], &tokeniser->markers[marker])) {
            error_format(error, FERRULE_INVALID, "%s lacks %s; give a BERT model's vocabulary",
                         name, markers[marker]);
            return NULL;
        }
    return g_steal_pointer(&tokeniser);
}

uint32_t wordpiece_marker(const wordpiece *tokeniser, piece_marker marker)
{
    return tokeniser->markers[marker];
}

size_t wordpiece_count(const wordpiece *tokeniser)
{
    return tokeniser->pieces->len;
}

bool wordpiece_keeps_case(const wordpiece *tokeniser)
{
    return !tokeniser->options.lower_case;
}

const char *wordpiece_text(const wordpiece *tokeniser, uint32_t id)
{
    return tokeniser->pieces->pdata[id];
}

/* The word being gathered, as normalised characters that remember where they came from. */
typedef struct {
    const wordpiece *tokeniser;
    GArray *pieces;
    size_t length; /* may pass LONGEST_WORD, and the last letter then stands for the rest */
    struct letter {
        gunichar character;
        uint32_t from, to;
    } letters[LONGEST_WORD + 1];
} splitter;

/* The longest piece that starts at the letter `first`. Returns the letter after it, or 0. */
static size_t longest_piece(const splitter *split, size_t first, uint32_t *id)
{
    char text[2 + LONGEST_WORD * LONGEST_CHARACTER + 1] = "##";
    size_t ends[LONGEST_WORD + 1], size = first ? 2 : 0;
    for (size_t index = first; index < split->length; index++) {
        size += (size_t)g_unichar_to_utf8(split->letters[index].character, text + size);
        ends[index + 1] = size;
    }
    for (size_t end = split->length; end > first; end--) {
        text[ends[end]] = '\0';
        if (find_piece(split->tokeniser, text, id))
            return end;
    }
    return 0;
}

/* Covers the word greedily with pieces. If some part has none, the whole word is unknown. */
static void end_word(splitter *split)
{
    guint before = split->pieces->len;
    for (size_t first = 0, end; first < split->length; first = end) {
        word_piece piece = {.id = split->tokeniser->markers[PIECE_UNKNOWN]};
        end = split->length <= LONGEST_WORD ? longest_piece(split, first, &piece.id) : 0;
        if (end == 0) {
            g_array_set_size(split->pieces, before);
            first = 0;
            end = split->length;
        }
        piece.from = split->letters[first].from;
        piece.to = split->letters[MIN(end - 1, LONGEST_WORD)].to;
        g_array_append_val(split->pieces, piece);
    }
    split->length = 0;
}

static bool is_ideograph(gunichar character)
{
    static const gunichar blocks[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                         {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                         {0x2F800, 0x2FA1F}};
    for (size_t block = 0; block < G_N_ELEMENTS(blocks); block++)
        if (character >= blocks[block][0] && character <= blocks[block][1])
            return true;
    return false;
}

static bool stands_alone(const wordpiece_options *options, gunichar character)
{
    if (character < 0x80)
        return g_ascii_ispunct((char)character);
    GUnicodeType type = g_unichar_type(character);
    return (type >= G_UNICODE_CONNECT_PUNCTUATION && type <= G_UNICODE_OPEN_PUNCTUATION) ||
           (options->split_ideographs && is_ideograph(character));
}

static void add_letter(splitter *split, struct letter letter)
{
    const wordpiece_options *options = &split->tokeniser->options;
    if (options->strip_accents && g_unichar_type(letter.character) == G_UNICODE_NON_SPACING_MARK)
        return;
    if (options->lower_case)
        letter.character = g_unichar_tolower(letter.character);
    bool alone = stands_alone(options, letter.character);
    if (alone)
        end_word(split);
    split->letters[MIN(split->length, LONGEST_WORD)] = letter;
    split->length++;
    if (alone)
        end_word(split);
}

static bool is_dropped(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return character == 0xFFFD || type == G_UNICODE_FORMAT || type == G_UNICODE_PRIVATE_USE ||
           (type == G_UNICODE_CONTROL && !strchr("\t\n\r", (int)character));
}

static void add_character(splitter *split, struct letter source)
{
    if (is_dropped(source.character))
        return;
    if (g_unichar_isspace(source.character)) {
        end_word(split);
        return;
    }
    gunichar parts[G_UNICHAR_MAX_DECOMPOSITION_LENGTH] = {source.character};
    size_t count = split->tokeniser->options.strip_accents
                       ? g_unichar_fully_decompose(parts[0], FALSE, parts, G_N_ELEMENTS(parts))
                       : 1;
    for (size_t part = 0; part < count; part++)
        add_letter(split, (struct letter){parts[part], source.from, source.to});
}

GArray *wordpiece_split(const wordpiece *tokeniser, const char *text)
{
    splitter split = {tokeniser, g_array_new(FALSE, FALSE, sizeof(word_piece)), 0, {{0}}};
    g_array_append_vals(split.pieces, &(word_piece){.id = tokeniser->markers[PIECE_START]}, 1);
    uint32_t at = 0;
    while (text[at]) {
        gunichar character = g_utf8_get_char_validated(text + at, -1);
        bool valid = g_unichar_validate(character);
        uint32_t next = at + (valid ? (uint32_t)g_unichar_to_utf8(character, NULL) : 1);
        if (valid)
            add_character(&split, (struct letter){character, at, next});
        at = next;
    }
    end_word(&split);
    word_piece end = {tokeniser->markers[PIECE_END], at, at};
    return g_array_append_val(split.pieces, end);
}
