#include "common/ml/text/word_vectors.h"

#include <math.h>

#include "common/ml/stored.h"
#include "common/sdk/member/file.h"

enum { LONGEST_LINE = 32 * WORD_VECTORS_MAX_WIDTH };

struct word_vectors {
    size_t width;
    GPtrArray *words;
    GHashTable *rows; /* from a word to its row, plus 1 */
    GArray *values;   /* an element is a whole row */
};

word_vectors *word_vectors_new(size_t width)
{
    word_vectors *vectors = g_new(word_vectors, 1);
    *vectors = (word_vectors){width, g_ptr_array_new_with_free_func(g_free),
                              g_hash_table_new(g_str_hash, g_str_equal),
                              g_array_new(FALSE, FALSE, (guint)(width * sizeof(float)))};
    return vectors;
}

void word_vectors_free(word_vectors *vectors)
{
    if (!vectors)
        return;
    g_array_unref(vectors->values);
    g_hash_table_unref(vectors->rows);
    g_ptr_array_unref(vectors->words);
    g_free(vectors);
}

void word_vectors_add(word_vectors *vectors, const char *word, const float *values)
{
    if (g_hash_table_contains(vectors->rows, word))
        return;
    char *copy = g_strdup(word);
    g_ptr_array_add(vectors->words, copy);
    g_hash_table_insert(vectors->rows, copy, GUINT_TO_POINTER(vectors->words->len));
    g_array_append_vals(vectors->values, values, 1);
}

size_t word_vectors_count(const word_vectors *vectors)
{
    return vectors->words->len;
}

size_t word_vectors_width(const word_vectors *vectors)
{
    return vectors->width;
}

static const float *row_at(const word_vectors *vectors, size_t row)
{
    return &g_array_index(vectors->values, float, row * vectors->width);
}

const float *word_vectors_find(const word_vectors *vectors, const char *word)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(vectors->rows, word));
    return found ? row_at(vectors, found - 1) : NULL;
}

/* Skips white space, and says whether anything is left. */
static bool has_more(bytes_reader *reader)
{
    while (reader->rest.size && g_ascii_isspace(*reader->rest.data))
        bytes_read(reader, 1);
    return reader->rest.size > 0;
}

/* A copy of the text before `end`, which is passed. */
static char *read_until(bytes_reader *reader, char end)
{
    size_t most = MIN(reader->rest.size, LONGEST_LINE);
    const uint8_t *found = most ? memchr(reader->rest.data, end, most) : NULL;
    bytes text = bytes_read(reader, found ? (size_t)(found - reader->rest.data) : most);
    bytes_read(reader, found != NULL);
    return text.size ? g_strndup((const char *)text.data, text.size) : g_strdup("");
}

/* A few of GloVe's words have spaces in them, so a word ends only where a number follows. */
static char *end_of_word(char *line)
{
    char *at = line + strcspn(line, " \t");
    for (char *end; *at; at += 1 + strcspn(at + 1, " \t")) {
        g_ascii_strtod(at, &end);
        if (end > at && (!*end || g_ascii_isspace(*end)))
            break;
    }
    return at;
}

/* Reads a line's word and its numbers. Returns how many numbers, or 0 if it holds anything else. */
static size_t read_text_row(bytes_reader *reader, char **word, float *values)
{
    g_autofree char *line = g_strchomp(read_until(reader, '\n'));
    char *at = end_of_word(line);
    *word = g_strndup(line, (size_t)(at - line));
    size_t count = 0;
    for (char *end; *at && count < WORD_VECTORS_MAX_WIDTH; at = end) {
        double value = g_ascii_strtod(at, &end);
        if (!g_ascii_isspace(*at) || end == at || !(fabs(value) <= FLT_MAX))
            return 0;
        values[count++] = (float)value;
    }
    return *at ? 0 : count;
}

static bool read_binary_row(bytes_reader *reader, char **word, float *values, size_t width)
{
    *word = read_until(reader, ' ');
    bytes row = bytes_read(reader, width * sizeof *values);
    stored_reader floats = {.at = row.data, .left = row.size};
    stored_get_floats(&floats, values, width);
    return !floats.damaged;
}

typedef struct {
    size_t width;
    guint64 count; /* G_MAXUINT64 where the file does not say */
    bool binary;
} file_layout;

/* Floats are hardly ever all plain characters, so such a row is text, however damaged. */
static bool starts_with_floats(bytes_reader row, size_t width)
{
    g_free(read_until(&row, ' '));
    for (size_t at = 0; at < MIN(row.rest.size, width * sizeof(float)); at++)
        if (!g_ascii_isprint(row.rest.data[at]) && !g_ascii_isspace(row.rest.data[at]))
            return true;
    return false;
}

/* Passes the line of sizes, if there is one. The file is text if its first row reads as text. */
static file_layout read_layout(bytes_reader *reader, float *values)
{
    bytes_reader ahead = *reader;
    g_autofree char *first = NULL, *second = NULL;
    file_layout layout = {.width = read_text_row(&ahead, &first, values), .count = G_MAXUINT64};
    if (layout.width != 1 ||
        !g_ascii_string_to_unsigned(first, 10, 0, G_MAXUINT32, &layout.count, NULL))
        return layout;
    has_more(&ahead);
    *reader = ahead;
    layout.width = values[0] >= 1 && values[0] <= WORD_VECTORS_MAX_WIDTH ? (size_t)values[0] : 0;
    /* A float's bytes may spell a digit and a line's end, but hardly two numbers. */
    layout.binary = read_text_row(&ahead, &second, values) < MIN(layout.width, 2) &&
                    starts_with_floats(*reader, layout.width);
    return layout;
}

word_vectors *word_vectors_parse(bytes content, const char *name, size_t most_words,
                                 ferrule_error *error)
{
    g_autofree float *values = g_new(float, WORD_VECTORS_MAX_WIDTH);
    bytes_reader reader = {.rest = bytes_unmarked(content)};
    has_more(&reader);
    file_layout layout = read_layout(&reader, values);
    if (layout.width == 0) {
        error_format(error, FERRULE_INVALID,
                     "%s does not hold word vectors; give an uncompressed Word2Vec file, text or "
                     "binary, with at most %d numbers a word",
                     name, WORD_VECTORS_MAX_WIDTH);
        return NULL;
    }
    g_autoptr(word_vectors) vectors = word_vectors_new(layout.width);
    for (size_t row = 0; row < MIN(most_words, layout.count); row++) {
        if (!has_more(&reader) && layout.count == G_MAXUINT64)
            break;
        g_autofree char *word = NULL;
        if (layout.binary ? !read_binary_row(&reader, &word, values, layout.width)
                          : read_text_row(&reader, &word, values) != layout.width) {
            error_format(error, FERRULE_INVALID,
                         "%s is damaged or cut short: word %zu should have %zu finite numbers; get "
                         "the file again",
                         name, row + 1, layout.width);
            return NULL;
        }
        word_vectors_add(vectors, word, values);
    }
    return g_steal_pointer(&vectors);
}

word_vectors *word_vectors_load(const char *path, size_t most_words, ferrule_error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file) {
        error_format(error, FERRULE_INVALID, "cannot read %s: %s", path, failure->message);
        return NULL;
    }
    bytes content = {(const uint8_t *)g_mapped_file_get_contents(file),
                     g_mapped_file_get_length(file)};
    return word_vectors_parse(content, path, most_words, error);
}
