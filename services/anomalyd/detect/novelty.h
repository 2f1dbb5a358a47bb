/* Says how far a reading goes beyond everything that its series has done before. */
#ifndef DETECT_NOVELTY_H
#define DETECT_NOVELTY_H

#include "services/anomalyd/detect/cause.h"
#include "services/anomalyd/detect/profile.h"

enum { NOVELTY_VIEWS = 9, NOVELTY_DAY_SLOTS = 48, NOVELTY_WEEK_SLOTS = 168 };

/* One way of looking at the series. Index 0 is the upper side, and 1 the lower. */
typedef struct {
    double value, centre, deviation;
    double record[2]; /* the furthest from the centre, fading */
    double limit[2];  /* the record a moment ago */
} novelty_view;

/* The slot of a day or a week that readings now fall in. */
typedef struct {
    double slot, sum, count;
    double compared; /* readings that had an earlier day or week to be compared with */
} novelty_visit;

typedef struct {
    struct {
        double count, previous;
        double peak, peak_age; /* the highest recent excess */
        novelty_visit day, week;
        novelty_view views[NOVELTY_VIEWS];
    } now;
    double slot_means[NOVELTY_DAY_SLOTS + NOVELTY_WEEK_SLOTS];
    uint8_t slot_visits[NOVELTY_DAY_SLOTS + NOVELTY_WEEK_SLOTS];
} novelty;

/* Scores the newest reading from 0 to 1, and learns from it. Only the start of an excursion scores,
 * and each further worsening. There is a cause only if it is worth an incident. */
finding novelty_judge(novelty *past, const profile *signal, int64_t time_ms);

/* The series has moved by `change` for a good reason. If that takes it outside its records, they
 * move with it. */
void novelty_accept(novelty *past, double change);

#endif
