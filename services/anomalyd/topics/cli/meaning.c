#include "services/anomalyd/topics/cli/meaning.h"

#include "common/ml/text/hub.h"
#include "services/anomalyd/topics/english.h"

enum { MOST_WORDS_LOADED = 500000 };

void meaning_init(meaning *source, GOptionEntry entries[MEANING_OPTION_ENTRIES])
{
    *source = (meaning){.least_cosine = SYNONYMS_LEAST_COSINE};
    const GOptionEntry all[MEANING_OPTION_ENTRIES] = {
        {"word2vec", 0, 0, G_OPTION_ARG_FILENAME, &source->vectors_path,
         "Recognise synonyms with these word vectors, text or binary", "FILE"},
        {"sentence-model", 0, 0, G_OPTION_ARG_FILENAME, &source->model_name,
         "Or with a BERT sentence model: a folder or a Hugging Face name", "MODEL"},
        {"similarity", 0, 0, G_OPTION_ARG_DOUBLE, &source->least_cosine,
         "The least cosine between synonyms (default: 0.6)", "N"},
    };
    memcpy(entries, all, sizeof all);
}

bool meaning_load(meaning *source, ferrule_error *error)
{
    if (!(source->least_cosine > 0 && source->least_cosine <= 1))
        return error_set(error, FERRULE_INVALID, "--similarity must be above 0 and at most 1");
    if (source->vectors_path && source->model_name)
        return error_set(error, FERRULE_INVALID, "give --word2vec or --sentence-model, not both");
    if (source->vectors_path)
        source->vectors = word_vectors_load(source->vectors_path, MOST_WORDS_LOADED, error);
    else if (source->model_name)
        source->model = hub_open_bert(source->model_name, error);
    else
        return true;
    return source->vectors || source->model;
}

void meaning_clear(meaning *source)
{
    word_vectors_free(source->vectors);
    bert_free(source->model);
}

/* A sentence model embeds any string, and puts a garbled word beside the one that it garbles. So
 * only real words are embedded: those in its own vocabulary, or in English. */
static bool embed_word(const void *model, const char *word, float *vector)
{
    g_autoptr(GArray) pieces = bert_split(model, word);
    bool whole = pieces->len == 3 && g_array_index(pieces, word_piece, 1).id !=
                                         wordpiece_marker(bert_tokeniser(model), PIECE_UNKNOWN);
    if (!whole && !english_has(bytes_of_text(word)))
        return false;
    bert_embed(model, pieces, vector);
    return true;
}

synonyms *meaning_synonyms(const meaning *source, const GPtrArray *names)
{
    if (!source->vectors && !source->model)
        return NULL;
    word_embedder embedder =
        source->vectors ? word_embedder_of_vectors(source->vectors)
                        : (word_embedder){embed_word, source->model, bert_width(source->model)};
    return synonyms_new(embedder, names, source->least_cosine);
}
