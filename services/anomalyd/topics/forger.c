#include "services/anomalyd/topics/forger.h"

#include <math.h>
#include <stdio.h>

#include "common/ml/softmax.h"
#include "common/ml/text/hub.h"

#define DEFAULT_MODEL "dbmdz/bert-tiny-historic-multilingual-cased"

/* A well-tuned model may restore every mask, however they fall. After its free attempts it may no
 * longer answer with the piece that was there. */
enum { FREE_ATTEMPTS = 24, ATTEMPTS = 48, MOST_EPOCHS = 1000 };

struct forger {
    bert *model;
    forger_options options;
    random_source random;
    GHashTable *avoided;
    GArray *unusable; /* ids of the pieces that cannot stand in a topic */
};

void forger_options_init(forger_options *options, GOptionEntry entries[FORGER_OPTION_ENTRIES])
{
    *options = (forger_options){.mask_share = 0.15, .epochs = 3, .seed = 1};
    const GOptionEntry all[FORGER_OPTION_ENTRIES] = {
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options->model,
         "A BERT model's folder or Hugging Face name (default: " DEFAULT_MODEL ")", "MODEL"},
        {"mask", 0, 0, G_OPTION_ARG_DOUBLE, &options->mask_share,
         "The share of a topic's tokens to mask (default: 0.15)", "SHARE"},
        {"epochs", 0, 0, G_OPTION_ARG_INT, &options->epochs,
         "Passes of fine-tuning; 0 for none (default: 3)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, &options->seed,
         "Decides every random choice (default: 1)", "N"},
    };
    memcpy(entries, all, sizeof all);
}

void forger_free(forger *maker)
{
    if (!maker)
        return;
    g_array_unref(maker->unusable);
    g_hash_table_unref(maker->avoided);
    bert_free(maker->model);
    g_free(maker);
}

static const char *piece_letters(const wordpiece *tokeniser, uint32_t id)
{
    const char *text = wordpiece_text(tokeniser, id);
    return g_str_has_prefix(text, "##") ? text + 2 : text;
}

/* Markers such as [SEP] have no text, and no client can publish to a wildcard. */
static GArray *find_unusable(const bert *model)
{
    const wordpiece *tokeniser = bert_tokeniser(model);
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t id = 0; id < bert_vocabulary(model); id++) {
        const char *text = id < wordpiece_count(tokeniser) ? piece_letters(tokeniser, id) : "";
        if (!*text || strpbrk(text, "#+") || (text[0] == '[' && text[1]))
            g_array_append_val(ids, id);
    }
    return ids;
}

static bool options_hold(const forger_options *options, ferrule_error *error)
{
    if (!(options->mask_share > 0 && options->mask_share <= 1))
        return error_set(error, FERRULE_INVALID, "--mask must be above 0 and at most 1");
    return (options->epochs >= 0 && options->epochs <= MOST_EPOCHS) ||
           error_set(error, FERRULE_INVALID, "--epochs must be from 0 to %d", MOST_EPOCHS);
}

forger *forger_new(const forger_options *options, ferrule_error *error)
{
    const char *name = options->model ? options->model : DEFAULT_MODEL;
    g_autoptr(bert) model = options_hold(options, error) ? hub_open_bert(name, error) : NULL;
    if (!model)
        return NULL;
    if (!bert_has_head(model)) {
        error_format(error, FERRULE_INVALID,
                     "%s has no head that predicts tokens; give a masked language model", name);
        return NULL;
    }
    forger *maker = g_new(forger, 1);
    *maker = (forger){.options = *options,
                      .random = {(uint64_t)options->seed},
                      .avoided = g_hash_table_new(g_str_hash, g_str_equal),
                      .unusable = find_unusable(model)};
    maker->model = g_steal_pointer(&model);
    return maker;
}

void forger_adapt(forger *maker, const GPtrArray *topics)
{
    if (maker->options.epochs == 0)
        return;
    fprintf(stderr, "Fine-tuning on %u topics\n", topics->len);
    bert_tuning tuning = {.share = maker->options.mask_share,
                          .epochs = (unsigned)maker->options.epochs,
                          .seed = random_next(&maker->random)};
    bert_losses losses =
        bert_tune(maker->model, (const char *const *)topics->pdata, topics->len, &tuning);
    fprintf(stderr, "The loss on fresh masks went from %.3f to %.3f\n", losses.before,
            losses.after);
}

void forger_avoid(forger *maker, const GPtrArray *topics)
{
    for (guint index = 0; index < topics->len; index++)
        g_hash_table_add(maker->avoided, topics->pdata[index]);
}

static uint32_t predict(const forger *maker, const float *state, const uint32_t *barred)
{
    size_t count = bert_vocabulary(maker->model);
    g_autofree float *logits = g_new(float, count);
    bert_predict(maker->model, state, 1, logits);
    for (guint index = 0; index < maker->unusable->len; index++)
        logits[g_array_index(maker->unusable, uint32_t, index)] = -INFINITY;
    if (barred)
        logits[*barred] = -INFINITY;
    size_t winner = softmax_winner(logits, count);
    return (uint32_t)MIN(winner, wordpiece_count(bert_tokeniser(maker->model)) - 1);
}

/* An uncased model writes in lower case, which would give the counterfeit away. So each letter
 * takes the case of the one that it replaces. */
static void append_in_case(GString *out, const char *letters, const char *old, const char *old_end)
{
    for (; *letters; letters = g_utf8_next_char(letters)) {
        gunichar letter = g_utf8_get_char(letters);
        bool upper = old < old_end && g_unichar_isupper(g_utf8_get_char(old));
        g_string_append_unichar(out, upper ? g_unichar_toupper(letter) : letter);
        if (old < old_end)
            old = g_utf8_next_char(old);
    }
}

/* What lies between and around the replaced pieces is copied from the topic, byte for byte. */
static char *attempt(forger *maker, const char *topic, const GArray *pieces, bool must_change)
{
    const wordpiece *tokeniser = bert_tokeniser(maker->model);
    g_autoptr(GArray) masked =
        bert_mask(maker->model, pieces, maker->options.mask_share, &maker->random);
    g_autofree float *states = bert_encode(maker->model, masked);
    GString *forged = g_string_new(NULL);
    size_t copied = 0;
    for (size_t index = 0; index < pieces->len; index++) {
        const word_piece *old = &g_array_index(pieces, word_piece, index);
        if (old->id == g_array_index(masked, word_piece, index).id || old->from < copied)
            continue;
        uint32_t id = predict(maker, states + index * bert_width(maker->model),
                              must_change ? &old->id : NULL);
        if (id == old->id)
            continue;
        g_string_append_len(forged, topic + copied, (gssize)(old->from - copied));
        append_in_case(forged, piece_letters(tokeniser, id), topic + old->from,
                       topic + (wordpiece_keeps_case(tokeniser) ? old->from : old->to));
        copied = old->to;
    }
    return g_string_free(g_string_append(forged, topic + copied), FALSE);
}

char *forger_forge(forger *maker, const char *topic)
{
    g_autoptr(GArray) pieces = bert_split(maker->model, topic);
    for (unsigned count = 0; count < ATTEMPTS; count++) {
        g_autofree char *forged = attempt(maker, topic, pieces, count >= FREE_ATTEMPTS);
        if (strcmp(forged, topic) != 0 && !g_hash_table_contains(maker->avoided, forged))
            return g_steal_pointer(&forged);
    }
    return NULL;
}
