/* One stream of readings: runs the detectors on it, decides what they may learn, and keeps its
 * episodes. A zeroed series is a new one. */
#ifndef DETECT_SERIES_H
#define DETECT_SERIES_H

#include "services/anomalyd/detect/displacement.h"
#include "services/anomalyd/detect/episode.h"
#include "services/anomalyd/detect/habits.h"
#include "services/anomalyd/detect/novelty.h"
#include "services/anomalyd/detect/pace.h"
#include "services/anomalyd/lab/model.h"

enum { SERIES_PENDING = PROFILE_LOOKAHEAD + 1, SERIES_SETTLING = 40 };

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
    const char *model_sensor;
    bool model_applies; /* to the series that is being given a reading */
    int model_span;
    __typeof__(lab_model_judge) *model_judge;
    ferrule_error model_failure;
} series_settings;

typedef struct {
    episode episodes[EPISODE_SLOTS];
    uint32_t settling; /* readings until an accepted change has passed through the averages */
    uint32_t model_votes;
    pace timing;
    runs held;
    counter meter;
    level track;
    displacement shift;
    pending_reading pending[SERIES_PENDING];
    profile signal;
    novelty past;
    timetable known;
} series;

static inline const pending_reading *series_judged(const series *stream)
{
    return &stream->pending[stream->signal.count % SERIES_PENDING];
}

/* Returns the reading's novelty score. */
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

#endif
