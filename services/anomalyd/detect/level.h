/* Notices when a steady signal leaves its level, by too little for any one reading to show it. */
#ifndef DETECT_LEVEL_H
#define DETECT_LEVEL_H

#include "services/anomalyd/detect/cause.h"
#include "services/anomalyd/detect/profile.h"

typedef struct {
    double smooth;           /* the last few readings */
    double baseline, weight; /* the level of a while ago, and how many readings stand behind it */
    double variance, count;  /* how far a short average strays from the baseline */
    double calm;             /* trusted readings in a row */
} level;

/* Takes in the judged reading. */
void level_learn(level *track, const profile *signal, bool trusted);

finding level_judge(const level *track, const profile *signal);

/* Whether the signal keeps to a level at all. One that wanders is never judged here. */
bool level_is_kept(const profile *signal);

/* The square of the distance from the baseline that is a fault. */
double level_limit_squared(const level *track, const profile *signal);

/* Takes `value` as the right level from now on. */
void level_accept(level *track, profile *signal, double value);

#endif
