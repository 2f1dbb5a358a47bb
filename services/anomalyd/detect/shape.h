/* Describes the readings around the judged one, in units of the series' own habits, for the trees
 * that tell faults from ordinary movement. */
#ifndef DETECT_SHAPE_H
#define DETECT_SHAPE_H

#include "services/anomalyd/detect/profile.h"

enum { SHAPE_FEATURES = 46 };

/* A cheap screen that nearly all ordinary readings fail, so that the trees seldom run. */
bool shape_is_notable(const profile *signal);

/* `wait` is the time before the judged reading, over the usual time. */
void shape_describe(const profile *signal, double wait, float features[SHAPE_FEATURES]);

#endif
