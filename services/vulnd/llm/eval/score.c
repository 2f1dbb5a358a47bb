#include "services/vulnd/llm/eval/score.h"

#include <math.h>

void score_add(score *total, bool vulnerable, verdict decision)
{
    if (decision == VERDICT_UNDETERMINED)
        total->undetermined++;
    else if (decision == VERDICT_VULNERABLE)
        ++*(vulnerable ? &total->true_positives : &total->false_positives);
    else
        ++*(vulnerable ? &total->false_negatives : &total->true_negatives);
}

void score_add_pair(score *total, verdict before, verdict after)
{
    score_add(total, true, before);
    score_add(total, false, after);
    total->pairs++;
    total->pairs_right += before == VERDICT_VULNERABLE && after == VERDICT_CLEAN;
    total->pairs_reversed += before == VERDICT_CLEAN && after == VERDICT_VULNERABLE;
    total->pairs_both_flagged += before == VERDICT_VULNERABLE && after == VERDICT_VULNERABLE;
    total->pairs_both_cleared += before == VERDICT_CLEAN && after == VERDICT_CLEAN;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : (double)NAN;
}

score_measures score_measure(const score *total)
{
    double hits = (double)total->true_positives, alarms = (double)total->false_positives;
    double misses = (double)total->false_negatives, passes = (double)total->true_negatives;
    double labels = (hits + misses) * (passes + alarms),
           verdicts = (hits + alarms) * (passes + misses);
    return (score_measures){
        .precision = ratio(hits, hits + alarms),
        .recall = ratio(hits, hits + misses),
        .f1 = ratio(2 * hits, 2 * hits + alarms + misses),
        .accuracy = ratio(hits + passes, hits + passes + alarms + misses),
        .mcc = ratio(hits * passes - alarms * misses, sqrt(labels * MAX(verdicts, 1))),
        .pair_accuracy = ratio((double)total->pairs_right, (double)total->pairs)};
}

json_t *score_json(const score *total)
{
    score_measures measures = score_measure(total);
    return json_pack(/* json_real gives NULL for NaN, which "o?" makes null */
                     "{so? so? so? so? so? so? sI sI sI sI sI s{sI sI sI sI sI}}", "precision",
                     json_real(measures.precision), "recall", json_real(measures.recall), "f1",
                     json_real(measures.f1), "accuracy", json_real(measures.accuracy), "mcc",
                     json_real(measures.mcc), "pair_accuracy", json_real(measures.pair_accuracy),
                     "true_positives", (json_int_t)total->true_positives, "false_positives",
                     (json_int_t)total->false_positives, "false_negatives",
                     (json_int_t)total->false_negatives, "true_negatives",
                     (json_int_t)total->true_negatives, "undetermined",
                     (json_int_t)total->undetermined, "pairs", "total", (json_int_t)total->pairs,
                     "right", (json_int_t)total->pairs_right, "reversed",
                     (json_int_t)total->pairs_reversed, "both_flagged",
                     (json_int_t)total->pairs_both_flagged, "both_cleared",
                     (json_int_t)total->pairs_both_cleared);
}

grid *score_grid_new(void)
{
    return grid_new("detector|precision|recall|F1|accuracy|MCC|pairs right|reversed|undetermined");
}

void score_grid_add(grid *cells, const char *detector, const score *total)
{
    score_measures measures = score_measure(total);
    const double values[] = {measures.precision,
                             measures.recall,
                             measures.f1,
                             measures.accuracy,
                             measures.mcc,
                             measures.pair_accuracy,
                             ratio((double)total->pairs_reversed, (double)total->pairs)};
    grid_add(cells, "%s", detector);
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        if (isnan(values[i]))
            grid_add(cells, "-");
        else
            grid_add(cells, "%.3f", values[i]);
    }
    grid_add(cells, "%zu", total->undetermined);
}
