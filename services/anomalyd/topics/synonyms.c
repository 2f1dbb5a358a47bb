#include "services/anomalyd/topics/synonyms.h"

#include "common/ml/text/vector.h"
#include "services/anomalyd/topics/form.h"

/* Shorter runs of letters are mostly parts of ids, and have no meaning to compare. */
enum { SHORTEST_WORD = 3, MOST_WORDS = 20000 };

struct synonyms {
    word_embedder embedder;
    double least_cosine;
    GHashTable *known;
    GPtrArray *words; /* those of `known` that have a vector */
    GArray *vectors;  /* of length 1; an element is a whole vector */
};

static bool look_up(const void *vectors, const char *word, float *vector)
{
    const float *found = word_vectors_find(vectors, word);
    if (found)
        memcpy(vector, found, word_vectors_width(vectors) * sizeof *vector);
    return found != NULL;
}

word_embedder word_embedder_of_vectors(const word_vectors *vectors)
{
    return (word_embedder){look_up, vectors, word_vectors_width(vectors)};
}

static bool embed(const synonyms *thesaurus, const char *word, float *vector)
{
    const word_embedder *embedder = &thesaurus->embedder;
    if (strlen(word) < SHORTEST_WORD || !embedder->embed(embedder->model, word, vector))
        return false;
    vector_normalise(vector, embedder->width);
    return true;
}

/* The word at `start` in lower case, or else the one byte there. It is as long as the original. */
static char *piece_at(bytes name, size_t start)
{
    size_t size = MAX(topic_word_end(name.data, start, name.size) - start, 1);
    return g_ascii_strdown((const char *)name.data + start, (gssize)size);
}

static void learn_words(synonyms *thesaurus, bytes name, float *vector)
{
    for (size_t at = 0; at < name.size;) {
        g_autofree char *word = piece_at(name, at);
        at += strlen(word);
        if (g_hash_table_size(thesaurus->known) >= MOST_WORDS ||
            g_hash_table_contains(thesaurus->known, word))
            continue;
        if (embed(thesaurus, word, vector)) {
            g_ptr_array_add(thesaurus->words, word);
            g_array_append_vals(thesaurus->vectors, vector, 1);
        }
        g_hash_table_add(thesaurus->known, g_steal_pointer(&word));
    }
}

synonyms *synonyms_new(word_embedder embedder, const GPtrArray *names, double least_cosine)
{
    synonyms *thesaurus = g_new(synonyms, 1);
    *thesaurus = (synonyms){
        embedder, least_cosine, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_ptr_array_new(), g_array_new(FALSE, FALSE, (guint)(embedder.width * sizeof(float)))};
    g_autofree float *vector = g_new(float, embedder.width);
    for (guint index = 0; index < names->len; index++)
        learn_words(thesaurus, bytes_of_text(names->pdata[index]), vector);
    return thesaurus;
}

void synonyms_free(synonyms *thesaurus)
{
    if (!thesaurus)
        return;
    g_array_unref(thesaurus->vectors);
    g_ptr_array_unref(thesaurus->words);
    g_hash_table_unref(thesaurus->known);
    g_free(thesaurus);
}

static const char *find_synonym(const synonyms *thesaurus, const char *word)
{
    size_t width = thesaurus->embedder.width;
    g_autofree float *vector = g_new(float, width);
    if (g_hash_table_contains(thesaurus->known, word) || !embed(thesaurus, word, vector))
        return NULL;
    const char *nearest = NULL;
    double highest = thesaurus->least_cosine;
    for (size_t row = 0; row < thesaurus->words->len; row++) {
        double cosine =
            vector_dot(vector, &g_array_index(thesaurus->vectors, float, (row * width)), width);
        if (cosine >= highest) {
            highest = cosine;
            nearest = thesaurus->words->pdata[row];
        }
    }
    return nearest;
}

/* The first letter takes the case of the old word's first, and the rest that of its second. */
static void append_in_case(GString *out, const char *word, const char *old)
{
    for (size_t index = 0; word[index]; index++)
        g_string_append_c(out, g_ascii_isupper(old[index > 0]) ? g_ascii_toupper(word[index])
                                                               : word[index]);
}

char *synonyms_rewrite(const synonyms *thesaurus, const char *topic)
{
    bytes name = bytes_of_text(topic);
    GString *rewritten = g_string_new(NULL);
    for (size_t at = 0; at < name.size;) {
        g_autofree char *word = piece_at(name, at);
        const char *synonym = at < FORM_LONGEST ? find_synonym(thesaurus, word) : NULL;
        if (synonym)
            append_in_case(rewritten, synonym, topic + at);
        else
            g_string_append_len(rewritten, topic + at, (gssize)strlen(word));
        at += strlen(word);
    }
    return g_string_free(rewritten, FALSE);
}

topic_verdict synonyms_judge(const synonyms *thesaurus, const topic_baseline *baseline,
                             const char *topic)
{
    topic_verdict verdict = topic_baseline_judge(baseline, topic);
    if (verdict.fit == FIT_KNOWN || verdict.fit == FIT_CASE_TWIN)
        return verdict;
    g_autofree char *rewritten = synonyms_rewrite(thesaurus, topic);
    topic_fit fit = topic_baseline_judge(baseline, rewritten).fit;
    if (verdict.fit != FIT_SIBLING && (fit == FIT_KNOWN || fit == FIT_SIBLING))
        return (topic_verdict){FIT_SYNONYM, 0, "is a known name in other words", 0};
    return verdict;
}
