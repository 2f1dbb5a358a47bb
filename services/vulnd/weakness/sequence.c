#include "services/vulnd/weakness/sequence.h"

#include <math.h>

#include "common/ml/text/skip_gram.h"
#include "services/vulnd/weakness/key_table.h"

enum {
    EMBEDDING = 64,
    HIDDEN = 64,
    MOST_WORDS = 30000,
    EPOCH_TEXTS = 20000,      /* at most, so that training time does not grow with the data */
    WORD2VEC_WORDS = 4000000, /* read in all, at most */
    WORD2VEC_EPOCHS = 10,
    HEAD = BILSTM_MAX_LENGTH / 2,
};

struct sequence {
    key_table words; /* a word's token is its number plus 1 */
    bilstm *network;
};

/* Of a long text the start and the end are read; the middle is mostly a list of products. */
static size_t word_at_step(const word_list *words, size_t step)
{
    return step < HEAD || words->count <= BILSTM_MAX_LENGTH
               ? step
               : words->count - BILSTM_MAX_LENGTH + step;
}

static size_t tokenise(const sequence *model, const word_list *words, uint32_t *tokens)
{
    size_t length = MIN(words->count, BILSTM_MAX_LENGTH);
    tokens[0] = 0;
    for (size_t step = 0; step < length; step++) {
        uint32_t number =
            key_table_find(&model->words, words->items[word_at_step(words, step)].key);
        tokens[step] = number == KEY_ABSENT ? 0 : number + 1;
    }
    return MAX(length, 1);
}

/* One allocation holds the texts and then their tokens. */
static token_text *tokenise_all(const sequence *model, const char *const *texts, size_t count)
{
    token_text *all = g_malloc_n(count, sizeof *all + BILSTM_MAX_LENGTH * sizeof(uint32_t));
    word_list words;
    for (size_t index = 0, used = 0; index < count; used += all[index++].length) {
        uint32_t *tokens = (uint32_t *)(all + count) + used;
        words_split(texts[index], &words);
        all[index] = (token_text){.tokens = tokens, .length = tokenise(model, &words, tokens)};
    }
    return all;
}

static token_text *tokenise_lessons(const sequence *model, const lesson_set *lessons)
{
    g_autofree const char **texts = g_new(const char *, lessons->count);
    for (size_t index = 0; index < lessons->count; index++)
        texts[index] = lessons->items[index].text;
    token_text *all = tokenise_all(model, texts, lessons->count);
    for (size_t index = 0; index < lessons->count; index++) {
        all[index].labels = lessons->items[index].labels;
        all[index].label_count = lessons->items[index].label_count;
        all[index].weight = lessons->items[index].weight;
    }
    return all;
}

typedef struct {
    uint32_t key, count;
    const char *spelling;
    size_t size;
} tally;

static int by_count(const void *left, const void *right)
{
    const tally *first = left, *second = right;
    return (first->count < second->count) - (first->count > second->count);
}

/* Fills the vocabulary with the words that occur three times, and returns each token's spelling. */
static GPtrArray *choose_words(sequence *model, const lesson_set *lessons)
{
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(tally));
    g_auto(key_table) numbers = key_table_sized(MOST_WORDS);
    word_list words;
    for (size_t index = 0; index < lessons->count; index++) {
        const char *text = lessons->items[index].text;
        words_split(text, &words);
        for (const word *item = words.items; item < words.items + words.count; item++) {
            uint32_t number = key_table_add(&numbers, item->key);
            if (number == tallies->len)
                g_array_append_vals(tallies, &(tally){item->key, 0, text + item->start, item->size},
                                    1);
            g_array_index(tallies, tally, number).count++;
        }
    }
    g_array_sort(tallies, by_count);
    GPtrArray *spellings = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(spellings, g_strdup("<unk>"));
    model->words = key_table_sized(MOST_WORDS);
    for (guint index = 0; index < MIN(tallies->len, MOST_WORDS); index++) {
        const tally *item = &g_array_index(tallies, tally, index);
        if (item->count < 3)
            break;
        key_table_add(&model->words, item->key);
        g_ptr_array_add(spellings, g_ascii_strdown(item->spelling, (gssize)item->size));
    }
    return spellings;
}

static word_vectors *learn_vectors(const sequence *model, const lesson_set *lessons,
                                   const GPtrArray *spellings, random_source *random)
{
    g_autofree token_text *texts = tokenise_lessons(model, lessons);
    g_autofree size_t *order = g_new(size_t, lessons->count);
    g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    random_permutation(random, order, lessons->count);
    for (size_t index = 0; index < lessons->count && tokens->len < WORD2VEC_WORDS; index++) {
        g_array_append_vals(tokens, texts[order[index]].tokens, (guint)texts[order[index]].length);
        g_array_append_vals(tokens, &(uint32_t){SKIP_GRAM_BREAK}, 1);
    }
    skip_gram_corpus corpus = {(const char *const *)spellings->pdata, spellings->len,
                               (const uint32_t *)tokens->data, tokens->len};
    skip_gram_options options = {.width = EMBEDDING,
                                 .epochs = CLAMP(WORD2VEC_WORDS / tokens->len, 1, WORD2VEC_EPOCHS),
                                 .seed = random_next(random)};
    return skip_gram_train(&corpus, &options);
}

/* Vectors from any source are brought to one spread. Words that it lacks stay random. */
static void set_vectors(sequence *model, const word_vectors *vectors, const GPtrArray *spellings)
{
    size_t width = word_vectors_width(vectors);
    for (guint token = 0; token < spellings->len; token++) {
        const float *values = word_vectors_find(vectors, spellings->pdata[token]);
        double squares = 1e-9;
        for (size_t index = 0; values && index < width; index++)
            squares += (double)values[index] * values[index];
        for (size_t index = 0; values && index < width; index++)
            bilstm_vector(model->network, token)[index] =
                (float)(0.5 * values[index] / sqrt(squares / (double)width));
    }
}

sequence *sequence_new(const lesson_set *lessons, const word_vectors *given, random_source *random)
{
    sequence *model = g_new0(sequence, 1);
    g_autoptr(GPtrArray) spellings = choose_words(model, lessons);
    g_autoptr(word_vectors) learnt =
        given ? NULL : learn_vectors(model, lessons, spellings, random);
    const word_vectors *vectors = given ? given : learnt;
    bilstm_spec spec = {spellings->len, word_vectors_width(vectors), HIDDEN, lessons->classes};
    model->network = bilstm_new(&spec, random);
    set_vectors(model, vectors, spellings);
    return model;
}

void sequence_free(sequence *model)
{
    if (!model)
        return;
    bilstm_free(model->network);
    key_table_clear(&model->words);
    g_free(model);
}

unsigned sequence_train(sequence *model, const lesson_set *lessons, size_t held_out,
                        bilstm_options options, random_source *random)
{
    enum { LEAST_EPOCH_TEXTS = 8 * NETWORK_BATCH };
    g_autofree token_text *texts = tokenise_lessons(model, lessons);
    size_t count = lessons->count - held_out;
    options.multi_label = lessons->multi_label;
    options.epoch_texts = CLAMP(count, LEAST_EPOCH_TEXTS, EPOCH_TEXTS);
    options.validation = texts + count;
    options.validation_count = held_out;
    return bilstm_train(model->network, texts, count, &options, random);
}

void sequence_score(sequence *model, const char *const *texts, size_t count, float *scores)
{
    g_autofree token_text *tokens = tokenise_all(model, texts, count);
    bilstm_score(model->network, tokens, count, scores);
}

void sequence_explain(sequence *model, const word_list *words, size_t class_index, float *shares)
{
    uint32_t tokens[BILSTM_MAX_LENGTH];
    float by_step[BILSTM_MAX_LENGTH];
    token_text text = {.tokens = tokens, .length = tokenise(model, words, tokens)};
    bilstm_explain(model->network, &text, class_index, by_step);
    memset(shares, 0, words->count * sizeof *shares);
    for (size_t step = 0; step < MIN(text.length, words->count); step++)
        shares[word_at_step(words, step)] = by_step[step];
}

void sequence_save(const sequence *model, GByteArray *out)
{
    g_autofree uint32_t *keys = key_table_list(&model->words);
    bilstm_save(model->network, out);
    for (size_t number = 0; number < model->words.count; number++)
        stored_put(out, keys[number]);
}

sequence *sequence_load(stored_reader *reader, size_t classes)
{
    g_autoptr(sequence) model = g_new0(sequence, 1);
    model->network = bilstm_load(reader);
    if (!model->network)
        return NULL;
    const bilstm_spec *spec = bilstm_get_spec(model->network);
    reader->damaged |= spec->classes != classes;
    model->words = key_table_sized(spec->vocabulary);
    for (size_t token = 1; token < spec->vocabulary && !reader->damaged; token++)
        key_table_add(&model->words, stored_get(reader, 1, UINT32_MAX));
    return reader->damaged ? NULL : g_steal_pointer(&model);
}
