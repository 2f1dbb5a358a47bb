#include "services/vulnd/weakness/scorecard.h"

#include <math.h>

enum { BINS = 15, BATCH = 1024 };

typedef struct {
    size_t actual, predicted, right;
} class_counts;

struct scorecard {
    size_t texts, unknown, first_right, any_right;
    size_t verdicts[VERDICT_ABSTAIN + 1], right_answers;
    double excess[BINS]; /* of the first guesses' probabilities over their being right */
    GTree *classes;      /* of class_counts, by id */
};

static int by_id(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return strverscmp(left, right);
}

scorecard *scorecard_new(void)
{
    scorecard *card = g_new0(scorecard, 1);
    card->classes = g_tree_new_full(by_id, NULL, g_free, g_free);
    return card;
}

void scorecard_free(scorecard *card)
{
    if (!card)
        return;
    g_tree_unref(card->classes);
    g_free(card);
}

static class_counts *counts_of(scorecard *card, const char *id)
{
    class_counts *counts = g_tree_lookup(card->classes, id);
    if (!counts)
        g_tree_insert(card->classes, g_strdup(id), counts = g_new0(class_counts, 1));
    return counts;
}

static lesson note_truth(scorecard *card, const weakness_model *model, const labelled_text *text)
{
    lesson truth = {0};
    for (size_t label = 0; label < text->label_count; label++) {
        uint32_t class_index = weakness_model_class_of(model, text->labels[label]);
        if (class_index == NO_CLASS) {
            counts_of(card, text->labels[label])->actual++;
        } else if (!lesson_has(&truth, class_index)) {
            truth.labels[truth.label_count++] = class_index;
            counts_of(card, weakness_model_class(model, class_index)->id)->actual++;
        }
    }
    card->unknown += truth.label_count == 0;
    return truth;
}

static void add_one(scorecard *card, const weakness_model *model, const labelled_text *text,
                    const prediction *made, double confidence)
{
    lesson truth = note_truth(card, model, text);
    bool any_right = false, answer_right = false;
    for (size_t rank = 0; rank < made->guess_count; rank++) {
        const guess *tried = &made->guesses[rank];
        bool right = lesson_has(&truth, tried->kind->number);
        any_right |= right;
        if (weakness_model_is_multi_label(model) ? tried->probability >= confidence : rank == 0) {
            counts_of(card, tried->kind->id)->predicted++;
            counts_of(card, tried->kind->id)->right += right;
        }
    }
    bool first_right = lesson_has(&truth, made->guesses[0].kind->number);
    for (size_t label = 0; made->outcome == VERDICT_PARENT && label < truth.label_count; label++)
        answer_right |= weakness_model_includes(model, made->answer, truth.labels[label]);
    float probability = made->guesses[0].probability;
    card->excess[MIN((size_t)(probability * BINS), BINS - 1)] += (double)probability - first_right;
    card->texts++;
    card->first_right += first_right;
    card->any_right += any_right;
    card->verdicts[made->outcome]++;
    card->right_answers += made->outcome == VERDICT_CLASS ? first_right : answer_right;
}

void scorecard_add(scorecard *card, weakness_model *model, const labelled_text *texts, size_t count,
                   double confidence)
{
    g_autofree prediction *predictions = g_new(prediction, BATCH);
    const char *batch[BATCH];
    for (size_t first = 0; first < count; first += BATCH) {
        size_t size = MIN(count - first, BATCH);
        for (size_t index = 0; index < size; index++)
            batch[index] = texts[first + index].text;
        weakness_model_predict(model, batch, size, confidence, predictions);
        for (size_t index = 0; index < size; index++)
            add_one(card, model, &texts[first + index], &predictions[index], confidence);
    }
}

static double share(size_t part, size_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static double f1_of(const class_counts *counts)
{
    return share(2 * counts->right, counts->actual + counts->predicted);
}

json_t *scorecard_to_json(const scorecard *card)
{
    json_t *classes = json_array();
    class_counts total = {0};
    double f1_sum = 0, error = 0;
    for (GTreeNode *node = g_tree_node_first(card->classes); node; node = g_tree_node_next(node)) {
        const class_counts *counts = g_tree_node_value(node);
        total = (class_counts){total.actual + counts->actual, total.predicted + counts->predicted,
                               total.right + counts->right};
        f1_sum += f1_of(counts);
        json_array_append_new(classes,
                              json_pack("{ss sI sf sf sf}", "id", g_tree_node_key(node), "texts",
                                        (json_int_t)counts->actual, "precision",
                                        share(counts->right, counts->predicted), "recall",
                                        share(counts->right, counts->actual), "f1", f1_of(counts)));
    }
    for (size_t bin = 0; bin < BINS; bin++)
        error += fabs(card->excess[bin]) / (double)card->texts;
    size_t answered = card->texts - card->verdicts[VERDICT_ABSTAIN];
    return json_pack("{sI sI sf sf sf sf sf sf sf sf so}", "texts", (json_int_t)card->texts,
                     "unknown_labels", (json_int_t)card->unknown, "top1",
                     share(card->first_right, card->texts), "top3",
                     share(card->any_right, card->texts), "micro_f1", f1_of(&total), "macro_f1",
                     f1_sum / (double)json_array_size(classes), "calibration_error", error,
                     "fell_back", share(card->verdicts[VERDICT_PARENT], card->texts), "abstained",
                     share(card->verdicts[VERDICT_ABSTAIN], card->texts), "answers_right",
                     share(card->right_answers, answered), "classes", classes);
}
