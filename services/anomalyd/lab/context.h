/* Describes a window by its steps, the differences between neighbouring readings, and by how they
 * compare with the steps just before it. A weak fault is small beside the signal's range, but large
 * beside what the signal was doing a moment ago.
 *
 * LAB_CONTEXT readings must stand before `window`. `unit` is the sensor's usual step, D. */
#ifndef LAB_CONTEXT_H
#define LAB_CONTEXT_H

#include "services/anomalyd/lab/encoding.h"

enum { CONTEXT_FEATURES = 48, CONTEXT_CHANNELS = 8 };

void context_features(const float *window, float unit, float features[CONTEXT_FEATURES]);
const char *context_feature_name(size_t feature);

/* CONTEXT_CHANNELS values for each of the window's readings. */
void context_sequence(const float *window, float unit, float *sequence);

/* Limits a value to a million either way, so that no later sum of squares overflows. */
float context_bound(double value);

#endif
