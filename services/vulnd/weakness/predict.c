#include <math.h>

#include "services/vulnd/weakness/model_private.h"

#define LEAST_EXPLAINED 0.02F /* no word speaks for a guess that is less likely than this */
#define LEAST_SHARE 0.15F     /* of the strongest word's, for another to be shown */

/* Writes the positions of the largest values, the largest first, and returns how many. */
static size_t largest(const float *values, size_t count, size_t *positions, size_t wanted)
{
    size_t found = 0;
    for (size_t index = 0; index < count; index++) {
        if (found == wanted && !(values[index] > values[positions[found - 1]]))
            continue;
        size_t place = found < wanted ? found++ : found - 1;
        for (; place > 0 && values[index] > values[positions[place - 1]]; place--)
            positions[place] = positions[place - 1];
        positions[place] = index;
    }
    return found;
}

/* Such words carry weight as halves of pairs, but tell a reader nothing. */
static bool is_filler(const char *start, size_t size)
{
    static const char fillers[] =
        " a an and are as at be by can for from has in is it may of on or "
        "that the this to via when which with ";
    char padded[sizeof " which "] = " ";
    if (g_ascii_isdigit(*start) || size > sizeof padded - sizeof "  ")
        return g_ascii_isdigit(*start);
    for (size_t index = 0; index < size; index++)
        padded[1 + index] = g_ascii_tolower(start[index]);
    padded[1 + size] = ' ';
    return strstr(fillers, padded) != NULL;
}

static void explain(weakness_model *model, const char *text, const word_list *words, guess *made)
{
    float shares[WORDS_MAX];
    size_t best[GUESS_WORDS + 1];
    if (model->linear)
        linear_explain(model->linear, words, made->kind->number, shares);
    else
        sequence_explain(model->network, words, made->kind->number, shares);
    size_t count = largest(shares, words->count, best, G_N_ELEMENTS(best));
    for (size_t rank = 0; rank < count && made->word_count < GUESS_WORDS; rank++) {
        const word *item = &words->items[best[rank]];
        if (shares[best[rank]] > LEAST_SHARE * fabsf(shares[best[0]]) &&
            !is_filler(text + item->start, item->size)) {
            made->words[made->word_count].start = text + item->start;
            made->words[made->word_count++].size = (int)item->size;
        }
    }
}

/* Classes of a multi-label model do not exclude one another, and count as independent. */
static float chance_within(const weakness_model *model, const weakness *kind, const float *chances)
{
    const GArray *members = model->members->pdata[kind->number];
    float total = 0;
    for (guint index = 0; index < members->len; index++)
        total += chances[g_array_index(members, uint32_t, index)] *
                 (model->calibrated.multi_label ? 1 - total : 1);
    return MIN(total, 1);
}

static void decide(const weakness_model *model, const float *chances, double confidence,
                   prediction *made)
{
    const guess *best = &made->guesses[0];
    made->outcome = VERDICT_ABSTAIN;
    if (best->word_count == 0)
        return; /* nothing in the text speaks for it: that would be the classes' sizes talking */
    if (best->probability >= confidence) {
        made->outcome = VERDICT_CLASS;
        made->answer = best->kind;
        made->probability = best->probability;
        return;
    }
    const GPtrArray *lineage = model->lineages->pdata[best->kind->number];
    for (guint index = 0; index <= lineage->len && !made->answer; index++) {
        const weakness *wider = index ? lineage->pdata[index - 1] : best->kind;
        float chance = chance_within(model, wider, chances);
        if (chance >= confidence) {
            made->outcome = VERDICT_PARENT;
            made->answer = wider;
            made->probability = chance;
        }
    }
}

static void predict_one(weakness_model *model, const char *text, const float *network_scores,
                        double confidence, prediction *made)
{
    float scores[LESSON_MAX_CLASSES], chances[LESSON_MAX_CLASSES];
    size_t best[PREDICTION_GUESSES] = {0};
    word_list words;
    words_split(text, &words);
    if (model->linear)
        linear_score(model->linear, &words, scores);
    calibration_apply(&model->calibrated,
                      (score_pair){model->linear ? scores : NULL, network_scores},
                      model->class_count, chances);
    *made =
        (prediction){.guess_count = largest(chances, model->class_count, best, PREDICTION_GUESSES)};
    for (size_t rank = 0; rank < made->guess_count; rank++) {
        made->guesses[rank].kind = model->kinds->pdata[best[rank]];
        made->guesses[rank].probability = fminf(fmaxf(chances[best[rank]], 0), 1);
        if (rank == 0 || chances[best[rank]] >= LEAST_EXPLAINED)
            explain(model, text, &words, &made->guesses[rank]);
    }
    decide(model, chances, confidence, made);
}

void weakness_model_predict(weakness_model *model, const char *const *texts, size_t count,
                            double confidence, prediction *predictions)
{
    g_autofree float *scores = NULL;
    if (model->network) {
        scores = g_malloc_n(count, model->class_count * sizeof *scores);
        sequence_score(model->network, texts, count, scores);
    }
    for (size_t index = 0; index < count; index++)
        predict_one(model, texts[index], scores ? scores + index * model->class_count : NULL,
                    confidence, &predictions[index]);
}

/* By hand, since Jansson would take several times as long as the prediction. */
static void append_kind(GString *out, const weakness *kind, float probability)
{
    char number[] = ",\"p\":0.0000";
    char *digit = number + sizeof number - 1;
    for (long rest = lrintf(probability * 10000); rest > 0; rest /= 10) {
        digit -= digit[-1] == '.' ? 2 : 1;
        *digit = (char)('0' + rest % 10);
    }
    g_string_append(g_string_append(g_string_append_c(out, '{'), kind->json), number);
}

static void append_guess(GString *out, const guess *made)
{
    append_kind(out, made->kind, made->probability);
    g_string_append(out, ",\"words\":[");
    for (size_t index = 0; index < made->word_count; index++) {
        g_string_append(out, index ? ",\"" : "\"");
        g_string_append_len(out, made->words[index].start, made->words[index].size);
        g_string_append_c(out, '"');
    }
    g_string_append(out, "]}");
}

static void append_labels(GString *out, const prediction *made, double confidence)
{
    g_string_append(out, ",\"labels\":[");
    for (size_t rank = 0; rank < made->guess_count && made->guesses[rank].probability >= confidence;
         rank++) {
        g_string_append(out, rank ? "," : "");
        append_kind(out, made->guesses[rank].kind, made->guesses[rank].probability);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

void prediction_append_json(const weakness_model *model, const prediction *made, double confidence,
                            GString *out)
{
    static const char *const verdicts[] = {
        [VERDICT_CLASS] = "],\"verdict\":\"class\",\"answer\":",
        [VERDICT_PARENT] = "],\"verdict\":\"parent\",\"answer\":",
        [VERDICT_ABSTAIN] = "],\"verdict\":\"abstain\",\"answer\":null",
    };
    g_string_append(out, "{\"cwes\":[");
    for (size_t rank = 0; rank < made->guess_count; rank++)
        append_guess(rank ? g_string_append_c(out, ',') : out, &made->guesses[rank]);
    g_string_append(out, verdicts[made->outcome]);
    if (made->answer) {
        append_kind(out, made->answer, made->probability);
        g_string_append_c(out, '}');
    }
    if (model->calibrated.multi_label)
        append_labels(out, made, confidence);
    g_string_append_c(out, '}');
}
