/* Every fit here is one problem: choices among options, each option a few terms, with a softmax
 * over the weighted terms. Yes or no is a choice between two. The loss is convex, so Newton's
 * method finds its minimum, and a pull towards the starting weights keeps a handful of texts from
 * producing certainty. */
#include "services/vulnd/weakness/calibration.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "common/ml/softmax.h"

enum { TERMS = BLEND_TERMS, NEWTON_STEPS = 20 };

#define PULL 1.0
#define LINEAR_SCALE 4.0F /* roughly what turns the linear scores into log-odds */
#define NETWORK_SHARE 0.05F
#define LEAST_SLOPE 0.01F /* so that a fit to noise cannot reverse the order of the classes */

typedef struct {
    float terms[TERMS];
    float target; /* a choice's targets sum to 1 */
} option;

typedef struct {
    option *options;
    size_t choices, width;
} choice_set;

typedef struct {
    double loss, gradient[TERMS], curvature[TERMS][TERMS];
} landscape;

static void add_choice(const option *options, size_t width, const float *weights, landscape *here)
{
    float chances[LESSON_MAX_CLASSES];
    double mean[TERMS] = {0};
    for (size_t index = 0; index < width; index++) {
        chances[index] = 0;
        for (size_t term = 0; term < TERMS; term++)
            chances[index] += weights[term] * options[index].terms[term];
    }
    softmax_rows(chances, 1, width);
    for (size_t index = 0; index < width; index++) {
        const float *terms = options[index].terms;
        if (options[index].target > 0)
            here->loss -= options[index].target * log(chances[index] + 1e-30);
        for (size_t term = 0; term < TERMS; term++) {
            mean[term] += (double)chances[index] * terms[term];
            here->gradient[term] += (double)(chances[index] - options[index].target) * terms[term];
            for (size_t other = 0; other < TERMS; other++)
                here->curvature[term][other] += (double)chances[index] * terms[term] * terms[other];
        }
    }
    for (size_t term = 0; term < TERMS; term++)
        for (size_t other = 0; other < TERMS; other++)
            here->curvature[term][other] -= mean[term] * mean[other];
}

static landscape survey(const choice_set *set, const float *weights, const float *start)
{
    landscape here = {0};
    for (size_t term = 0; term < TERMS; term++) {
        double stretch = weights[term] - start[term];
        here.loss += PULL * stretch * stretch / 2;
        here.gradient[term] = PULL * stretch;
        here.curvature[term][term] = PULL;
    }
    for (size_t choice = 0; choice < set->choices; choice++)
        add_choice(set->options + choice * set->width, set->width, weights, &here);
    return here;
}

/* Gauss-Jordan elimination; the curvature is positive definite, so it needs no pivoting. */
static void newton_step(landscape here, double *step)
{
    for (size_t pivot = 0; pivot < TERMS; pivot++)
        for (size_t row = 0; row < TERMS; row++) {
            double factor =
                row == pivot ? 0 : here.curvature[row][pivot] / here.curvature[pivot][pivot];
            for (size_t column = 0; column < TERMS; column++)
                here.curvature[row][column] -= factor * here.curvature[pivot][column];
            here.gradient[row] -= factor * here.gradient[pivot];
        }
    for (size_t term = 0; term < TERMS; term++)
        step[term] = here.gradient[term] / here.curvature[term][term];
}

/* Improves `weights`. A step that overshoots is tried again at half length. */
static void fit(const choice_set *set, float weights[TERMS])
{
    float start[TERMS], trial[TERMS];
    memcpy(start, weights, sizeof start);
    landscape here = survey(set, weights, start);
    double length = 1, step[TERMS];
    for (unsigned round = 0; round < NEWTON_STEPS; round++) {
        newton_step(here, step);
        for (size_t term = 0; term < TERMS; term++)
            trial[term] = weights[term] - (float)(length * step[term]);
        landscape there = survey(set, trial, start);
        if (fabs(there.loss - here.loss) <= 1e-4 * here.loss)
            break;
        length = there.loss < here.loss ? 1 : length / 2;
        if (there.loss < here.loss) {
            here = there;
            memcpy(weights, trial, sizeof trial);
        }
    }
}

static float score_at(const float *scores, size_t index)
{
    return scores ? scores[index] : 0;
}

static void fit_independent(calibration *fitted, score_pair scores, const lesson_set *held_out)
{
    size_t classes = held_out->classes, count = held_out->count * classes;
    g_autofree option *options = g_new0(option, 2 * count);
    for (size_t at = 0; at < count; at++) {
        float target = (float)lesson_has(&held_out->items[at / classes], at % classes);
        options[2 * at] =
            (option){{score_at(scores.linear, at), score_at(scores.network, at), 1}, target};
        options[2 * at + 1].target = 1 - target;
    }
    fit(&(choice_set){options, count, 2}, fitted->blend);
}

/* Only the temperature is fitted. The log loss would give the network three times its share, for
 * ranking the hopeless classes better, and the first guess would be right less often. */
static void fit_exclusive(calibration *fitted, score_pair scores, const lesson_set *held_out)
{
    size_t classes = held_out->classes, count = held_out->count * classes;
    g_autofree option *options = g_new(option, count);
    float *blend = fitted->blend, weights[TERMS] = {1, 0, 0};
    for (size_t at = 0; at < count; at++) {
        const lesson *taught = &held_out->items[at / classes];
        options[at] =
            (option){{blend[BLEND_LINEAR] * score_at(scores.linear, at) +
                      blend[BLEND_NETWORK] * score_at(scores.network, at)},
                     (float)lesson_has(taught, at % classes) / (float)taught->label_count};
    }
    fit(&(choice_set){options, held_out->count, classes}, weights);
    blend[BLEND_LINEAR] *= MAX(weights[0], LEAST_SLOPE);
    blend[BLEND_NETWORK] *= MAX(weights[0], LEAST_SLOPE);
}

static float log_odds(float probability)
{
    float bounded = CLAMP(probability, 1e-4F, 1 - 1e-4F);
    return logf(bounded / (1 - bounded));
}

static float logistic(float value)
{
    return 1 / (1 + expf(-value));
}

static void fit_winner(calibration *fitted, score_pair scores, const lesson_set *held_out)
{
    size_t classes = held_out->classes;
    g_autofree option *options = g_new0(option, 2 * held_out->count);
    float chances[LESSON_MAX_CLASSES], weights[TERMS] = {1, 0, 0};
    for (size_t text = 0; text < held_out->count; text++) {
        calibration_apply(fitted, score_pair_of(scores, text, classes), classes, chances);
        size_t winner = softmax_winner(chances, classes);
        float right = (float)lesson_has(&held_out->items[text], winner);
        options[2 * text] = (option){{log_odds(chances[winner]), 1, 0}, right};
        options[2 * text + 1].target = 1 - right;
    }
    fit(&(choice_set){options, held_out->count, 2}, weights);
    fitted->slope = weights[0];
    fitted->offset = weights[1];
}

calibration calibration_fit(score_pair scores, const lesson_set *held_out)
{
    calibration fitted = {.multi_label = held_out->multi_label, .slope = 1};
    if (scores.linear)
        fitted.blend[BLEND_LINEAR] = LINEAR_SCALE;
    if (scores.network)
        fitted.blend[BLEND_NETWORK] = scores.linear ? NETWORK_SHARE * LINEAR_SCALE : 1;
    if (fitted.multi_label) {
        fit_independent(&fitted, scores, held_out);
    } else {
        fit_exclusive(&fitted, scores, held_out);
        fit_winner(&fitted, scores, held_out);
    }
    return fitted;
}

/* The others share what the winner leaves, and none of them may overtake it. */
static void adjust_winner(const calibration *fitted, float *probabilities, size_t classes)
{
    size_t winner = softmax_winner(probabilities, classes);
    float wanted = logistic(fitted->slope * log_odds(probabilities[winner]) + fitted->offset);
    float rest = 1e-30F, second = 0;
    probabilities[winner] = 0;
    for (size_t index = 0; index < classes; index++) {
        rest += probabilities[index];
        second = MAX(second, probabilities[index]);
    }
    wanted = MAX(wanted, second / (rest + second) + 1e-6F);
    for (size_t index = 0; index < classes; index++)
        probabilities[index] *= (1 - wanted) / rest;
    probabilities[winner] = wanted;
}

void calibration_apply(const calibration *fitted, score_pair scores, size_t classes,
                       float *probabilities)
{
    for (size_t index = 0; index < classes; index++)
        probabilities[index] = fitted->blend[BLEND_LINEAR] * score_at(scores.linear, index) +
                               fitted->blend[BLEND_NETWORK] * score_at(scores.network, index);
    if (!fitted->multi_label) {
        softmax_rows(probabilities, 1, classes);
        adjust_winner(fitted, probabilities, classes);
        return;
    }
    for (size_t index = 0; index < classes; index++)
        probabilities[index] = logistic(probabilities[index] + fitted->blend[BLEND_OFFSET]);
}
