/* Turns the learners' scores into probabilities that mean what they say. */
#ifndef WEAKNESS_CALIBRATION_H
#define WEAKNESS_CALIBRATION_H

#include "services/vulnd/weakness/lesson.h"

enum { BLEND_LINEAR, BLEND_NETWORK, BLEND_OFFSET, BLEND_TERMS };

/* The weighted scores are log-odds. With one label they go through a softmax, and then the winner's
 * log-odds get a slope and an offset of their own (Platt's scaling). */
typedef struct {
    bool multi_label;
    float blend[BLEND_TERMS];
    float slope, offset;
} calibration;

/* Each is texts × classes, or NULL for a learner that takes no part. */
typedef struct {
    const float *linear, *network;
} score_pair;

static inline score_pair score_pair_of(score_pair all, size_t text, size_t classes)
{
    return (score_pair){all.linear ? all.linear + text * classes : NULL,
                        all.network ? all.network + text * classes : NULL};
}

/* Fits on texts that the learners were not taught. */
calibration calibration_fit(score_pair scores, const lesson_set *held_out);

/* For one text. */
void calibration_apply(const calibration *fitted, score_pair scores, size_t classes,
                       float *probabilities);

#endif
