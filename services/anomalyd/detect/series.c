#include "services/anomalyd/detect/series.h"

#include "services/anomalyd/detect/engine.h"

enum {
    LATCH = 20,      /* quiet readings that end an episode */
    LONG_GAP = 8,    /* usual intervals */
    EXCUSE = 40,     /* readings that an accepted change takes to pass through the averages */
    PATIENCE = 1000, /* readings after which lasting noise starts to be learnt */
    MODEL_STRIDE = 5,
};

static episode *latched_episode(series *stream)
{
    for (size_t index = 0; index < SERIES_EPISODES; index++)
        if (stream->episodes[index].latch > 0)
            return &stream->episodes[index];
    return NULL;
}

static bool has_named_fault(series *stream)
{
    const episode *current = latched_episode(stream);
    return current && cause_kind(current->cause) != FAULT_PATTERN;
}

/* Whether later evidence names a fault better than its first sign did. */
static bool names_better(const episode *current, fault_cause cause)
{
    fault_kind was = cause_kind(current->cause), now = cause_kind(cause);
    if (now == FAULT_PATTERN || now == FAULT_RELATION)
        return was == FAULT_PATTERN && now == FAULT_RELATION;
    bool was_brief = was == FAULT_OUTLIER || was == FAULT_SPIKE;
    return was == FAULT_PATTERN || now == FAULT_STUCK ||
           (was_brief && now == FAULT_NOISE && current->age > 2 * PROFILE_LOOKAHEAD) ||
           (current->cause == CAUSE_LEVEL_SHIFT && cause == CAUSE_RAMP);
}

static episode *record(series *stream, finding found)
{
    episode *current = latched_episode(stream);
    if (!current && found.cause == CAUSE_RELATION && series_is_faulty(stream))
        current = &stream->episodes[stream->episodes[0].cause ? 0 : 1];
    if (!current)
        current = &stream->episodes[stream->episodes[0].cause ? 1 : 0];
    if (!current->cause)
        *current = (episode){.cause = found.cause, .began_ms = series_judged(stream)->time_ms};
    else if (names_better(current, found.cause))
        current->cause = found.cause;
    current->score = MAX(current->score, found.score);
    current->latch = LATCH;
    return current;
}

void series_report(series *stream, finding found)
{
    record(stream, found);
}

static void accept_change(series *stream, double value)
{
    level_accept(&stream->track, &stream->signal, value);
    stream->excused = EXCUSE;
    episode *current = latched_episode(stream);
    if (current && !has_named_fault(stream) &&
        !episode_is_ripe(current)) /* its first sign was taken for a novelty */
        *current = (episode){0};
}

static finding judge_shape(series *stream, const series_settings *settings)
{
    profile *signal = &stream->signal;
    double value = profile_at(signal, 0);
    bool switches = signal->usual.between == 0 &&
                    (value == signal->usual.lowest || value == signal->usual.highest);
    if (switches || !shape_is_notable(signal))
        return (finding){0};
    float features[SHAPE_FEATURES];
    shape_describe(signal, series_judged(stream)->wait, features);
    double probability = engine_fault_probability(settings->engine, features);
    if (probability < 0.9)
        return (finding){0};
    fault_kind kind = engine_name_fault(settings->engine, features);
    if (kind == FAULT_STUCK && signal->usual.moving < 0.7) /* a few equal readings prove little */
        kind = FAULT_OFFSET;
    return (finding){cause_of_kind(kind), probability};
}

/* A change of level is no new fault if it takes back an old one, or keeps to a timetable. */
static bool is_explained(series *stream, fault_cause cause)
{
    fault_kind kind = cause_kind(cause);
    if (!cause || (kind != FAULT_OFFSET && kind != FAULT_DRIFT && kind != FAULT_STUCK))
        return false;
    if (has_named_fault(stream) || level_is_displaced(&stream->track))
        return false;
    const profile *signal = &stream->signal;
    double change = profile_at(signal, PROFILE_LOOKAHEAD) - profile_mean(signal, -12, -9);
    return level_is_undone(&stream->track, signal, cause) ||
           timetable_expects(&stream->known, series_judged(stream)->time_ms, change);
}

/* Windows overlap, so a real fault is seen twice running, and a chance verdict seldom is. */
static finding judge_with_model(series *stream, series_settings *settings)
{
    if (!settings->model || stream->signal.count % MODEL_STRIDE != 0)
        return (finding){0};
    float readings[PROFILE_HISTORY];
    int span = settings->model_span;
    for (int index = 0; index < span; index++)
        readings[index] = (float)profile_at(&stream->signal, PROFILE_LOOKAHEAD + 1 - span + index);
    lab_verdict verdict;
    if (!settings->model_judge(settings->model, readings, 1, &verdict, &settings->model_failure))
        return (finding){0};
    stream->model_votes = verdict.fault >= 0.9F ? MIN(stream->model_votes + 1, 2) : 0;
    if (stream->model_votes < 2)
        return (finding){0};
    return (finding){verdict.kind < 0 ? CAUSE_MODEL : cause_of_kind((fault_kind)verdict.kind),
                     verdict.fault};
}

/* The detectors in order of how well they name a fault. */
static finding judge_gauge(series *stream, series_settings *settings)
{
    finding found = judge_shape(stream, settings);
    if (!found.cause && !stream->excused && !has_named_fault(stream))
        found = level_judge(&stream->track, &stream->signal);
    if (is_explained(stream, found.cause)) {
        accept_change(stream, profile_at(&stream->signal, PROFILE_LOOKAHEAD));
        return (finding){0};
    }
    if (!found.cause)
        found = judge_with_model(stream, settings);
    finding novel = series_judged(stream)->novel;
    if (!found.cause && !stream->excused && !level_is_displaced(&stream->track))
        found = novel;
    return found;
}

static bool still_noisy(const series *stream, const episode *current)
{
    return current->cause == CAUSE_NOISE &&
           stream->signal.usual.recent_energy >
               12 * profile_change_squared(&stream->signal, SPAN_STEP);
}

static void age_episode(series *stream, episode *current)
{
    if (current->age < UINT32_MAX)
        current->age++;
    if (current->displaced && (!level_is_displaced(&stream->track) ||
                               level_settles(&stream->track, &stream->signal, &current->ending))) {
        current->displaced = false;
        current->latch = LATCH;
        stream->excused = EXCUSE;
    }
    if (current->cause == CAUSE_LEVEL_SHIFT && current->displaced &&
        stream->track.size / stream->track.first_size > 1.7)
        current->cause = CAUSE_LEVEL_CREEP;
    if (still_noisy(stream, current)) {
        current->latch = LATCH;
        current->ending = current->age > PATIENCE ? ENDING_ACCEPTED : ENDING_RECOVERED;
    }
    if (current->latch > 0)
        current->latch--;
    if (current->latch == 0 && !current->displaced)
        current->cause = CAUSE_NONE;
}

static void judge(series *stream, series_settings *settings)
{
    profile *signal = &stream->signal;
    bool learning = signal->count <= settings->learn_readings + PROFILE_LOOKAHEAD;
    for (size_t index = 0; index < SERIES_EPISODES; index++)
        if (stream->episodes[index].cause)
            age_episode(stream, &stream->episodes[index]);

    finding found = runs_judge(&stream->held, signal, learning);
    finding of_counter = counter_judge(&stream->meter, signal, series_judged(stream)->wait);
    if (counter_is_one(&stream->meter))
        found = of_counter;
    else if (!found.cause && !learning && stream->excused < EXCUSE - 8)
        found = judge_gauge(stream, settings);

    if (found.cause && !learning) {
        bool was_displaced = level_is_displaced(&stream->track);
        episode *current = record(stream, found);
        if (current->age == 0 || cause_kind(current->cause) == cause_kind(found.cause))
            level_displace(&stream->track, signal, found.cause);
        current->displaced |= !was_displaced && level_is_displaced(&stream->track);
    }
    const episode *current = latched_episode(stream);
    bool trusted = !current || (current->age > PATIENCE && found.cause != CAUSE_STUCK);
    level_learn(&stream->track, signal, trusted);
    if (stream->excused > EXCUSE - 30 && !level_is_displaced(&stream->track))
        level_accept(&stream->track, signal, profile_mean(signal, -2, PROFILE_LOOKAHEAD));
    profile_learn(signal, trusted && stream->excused < EXCUSE - 8);
    stream->excused -= stream->excused > 0;
}

/* Anything may have happened while the device was away. */
static void bridge_gap(series *stream, double value)
{
    profile *signal = &stream->signal;
    double change = value - profile_at(signal, PROFILE_LOOKAHEAD);
    if (square(change) < 9 * profile_change_squared(signal, SPAN_STEP) || series_is_faulty(stream))
        return;
    profile_shift(signal, change);
    accept_change(stream, value);
}

double series_add(series *stream, series_settings *settings, int64_t time_ms, double value)
{
    profile *signal = &stream->signal;
    value = CLAMP(value, -1e30, 1e30);
    if (value == profile_at(signal, PROFILE_LOOKAHEAD) && pace_is_hasty(&stream->timing, time_ms))
        return 0;
    pending_reading *newest = &stream->pending[signal->count % SERIES_PENDING];
    *newest = (pending_reading){.time_ms = time_ms, .wait = pace_take(&stream->timing, time_ms)};
    if (newest->wait >= LONG_GAP)
        bridge_gap(stream, value);
    if (!profile_push(signal, value))
        return 0;
    finding novel = novelty_judge(&stream->past, signal, time_ms);
    if (signal->count > settings->learn_readings && !stream->excused &&
        !counter_is_one(&stream->meter))
        newest->novel = novel;
    judge(stream, settings);
    return newest->novel.score;
}
