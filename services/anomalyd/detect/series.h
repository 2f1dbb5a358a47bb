/* One stream of readings: runs the detectors on it, and gathers their findings into episodes, so
 * that a fault which trips several detectors over many readings is still one fault. */
#ifndef DETECT_SERIES_H
#define DETECT_SERIES_H

#include "services/anomalyd/detect/habits.h"
#include "services/anomalyd/detect/level.h"
#include "services/anomalyd/detect/novelty.h"
#include "services/anomalyd/detect/pace.h"
#include "services/anomalyd/lab/model.h"

/* Two, so that an offset which stands for days does not hide a new fault. */
enum { SERIES_EPISODES = 2 };

enum { SERIES_PENDING = PROFILE_LOOKAHEAD + 1, SERIES_RIPENING = 12 };

typedef struct {
    fault_cause cause; /* CAUSE_NONE once it is over */
    fault_ending ending;
    uint32_t latch; /* readings for which new findings still belong to it */
    uint32_t age;
    bool displaced; /* it lasts as long as the series' level is displaced */
    int64_t began_ms;
    double score;
} episode;

/* A novelty or a small shift is held back briefly: it is often the first sign of a fault with a
 * better name. */
static inline bool episode_is_ripe(const episode *current)
{
    bool vague = cause_kind(current->cause) == FAULT_PATTERN || current->cause == CAUSE_LEVEL_SHIFT;
    return !vague || current->age >= SERIES_RIPENING;
}

/* A reading that waits for its successors. */
typedef struct {
    int64_t time_ms;
    double wait;
    finding novel;
} pending_reading;

typedef struct {
    uint32_t learn_readings;
    const monitor_engine *engine;
    lab_model *model; /* or NULL */
    int model_span;
    __typeof__(lab_model_judge) *model_judge;
    ferrule_error model_failure;
} series_settings;

typedef struct {
    episode episodes[SERIES_EPISODES];
    uint32_t excused; /* readings for which a change is known to be no fault */
    uint32_t model_votes;
    pace timing;
    runs held;
    counter meter;
    level track;
    pending_reading pending[SERIES_PENDING];
    profile signal;
    novelty past;
    timetable known;
} series;

/* Returns the reading's score. A zeroed series is a new one. */
double series_add(series *stream, series_settings *settings, int64_t time_ms, double value);

/* Adds a finding from outside, such as a broken relation. */
void series_report(series *stream, finding found);

static inline bool series_is_learning(const series *stream, const series_settings *settings)
{
    return stream->signal.count < settings->learn_readings;
}

static inline bool series_is_faulty(const series *stream)
{
    return stream->episodes[0].cause || stream->episodes[1].cause;
}

/* The reading that was judged last. */
static inline const pending_reading *series_judged(const series *stream)
{
    return &stream->pending[stream->signal.count % SERIES_PENDING];
}

#endif
