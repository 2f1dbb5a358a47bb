#include "services/anomalyd/detect/series.h"

#include "services/anomalyd/detect/engine.h"

enum {
    LONG_GAP = 8,    /* usual intervals */
    PATIENCE = 1000, /* readings after which a fault that keeps recurring starts to be learnt */
    MODEL_STRIDE = 5,
};

/* After an accepted change: for how many readings nothing is judged, and the new level is measured.
 */
enum { BLIND = 8, LEVELLING = 30 };

static const double least_probability = 0.9;

static bool is_within(const series *stream, uint32_t readings_of_accepting)
{
    return stream->settling > SERIES_SETTLING - readings_of_accepting;
}

static bool has_named_fault(series *stream)
{
    const episode *current = episode_latched(stream->episodes);
    return current && cause_kind(current->cause) != FAULT_PATTERN;
}

static void accept_change(series *stream, double value)
{
    level_accept(&stream->track, &stream->signal, value);
    stream->settling = SERIES_SETTLING;
    episode *current = episode_latched(stream->episodes);
    if (current && !episode_is_ripe(current, series_judged(stream)->time_ms))
        *current = (episode){0}; /* the change's first sign was taken for a novelty */
}

static finding judge_shape(const series *stream, const series_settings *settings)
{
    const profile *signal = &stream->signal;
    if (!shape_is_notable(signal) || profile_is_switching(signal))
        return (finding){0};
    float features[SHAPE_FEATURES];
    shape_describe(signal, series_judged(stream)->wait, features);
    double probability = engine_fault_probability(settings->engine, features);
    if (probability < least_probability)
        return (finding){0};
    fault_kind kind = engine_name_fault(settings->engine, features);
    if (kind == FAULT_STUCK && signal->usual.moving < 0.7) /* a few equal readings prove little */
        kind = FAULT_OFFSET;
    return (finding){cause_of_kind(kind), probability};
}

/* Windows overlap, so a real fault is seen twice running, and a chance verdict seldom is. */
static finding judge_with_model(series *stream, series_settings *settings)
{
    int span = settings->model_span;
    if (!settings->model_applies || stream->signal.count % MODEL_STRIDE != 0 ||
        stream->signal.count < (uint64_t)span + PROFILE_SETTLING)
        return (finding){0};
    float readings[PROFILE_HISTORY];
    for (int index = 0; index < span; index++)
        readings[index] = (float)profile_at(&stream->signal, SERIES_PENDING - span + index);
    lab_verdict verdict;
    if (!settings->model_judge(settings->model, readings, 1, &verdict, &settings->model_failure))
        return (finding){0};
    stream->model_votes = verdict.fault >= least_probability ? MIN(stream->model_votes + 1, 2) : 0;
    if (stream->model_votes < 2)
        return (finding){0};
    return (finding){verdict.kind < 0 ? CAUSE_MODEL : cause_of_kind((fault_kind)verdict.kind),
                     verdict.fault};
}

/* A change of level is no new fault if it takes back an old one, or keeps to a timetable. */
static bool is_explained(series *stream, fault_cause cause)
{
    if (!(cause_moves_level(cause) || cause == CAUSE_STUCK) || has_named_fault(stream) ||
        displacement_is_active(&stream->shift))
        return false;
    const profile *signal = &stream->signal;
    if (displacement_is_undone(&stream->shift, &stream->track, signal, cause))
        return true;
    double change = profile_at(signal, PROFILE_LOOKAHEAD) - profile_mean(signal, -12, -9);
    if (!timetable_expects(&stream->known, series_judged(stream)->time_ms, change))
        return false;
    stream->shift.standing = change;
    return true;
}

/* The detectors in order of how well they name a fault. */
static finding judge_gauge(series *stream, series_settings *settings)
{
    bool at_rest = stream->settling == 0 && !displacement_is_active(&stream->shift);
    finding found = judge_shape(stream, settings);
    const episode *current = episode_latched(stream->episodes);
    if (!found.cause && at_rest &&
        !(current && (current->cause == CAUSE_NOISE || current->cause == CAUSE_STUCK)))
        found = level_judge(&stream->track, &stream->signal);
    if (found.cause && is_explained(stream, found.cause)) {
        accept_change(stream, profile_at(&stream->signal, PROFILE_LOOKAHEAD));
        return (finding){0};
    }
    if (!found.cause)
        found = judge_with_model(stream, settings);
    return !found.cause && at_rest ? series_judged(stream)->novel : found;
}

static void follow_displacement(series *stream, episode *current)
{
    if (displacement_is_active(&stream->shift) &&
        !displacement_ends(&stream->shift, &stream->track, &stream->signal, &current->ending))
        return;
    current->displaced = false;
    current->latch = EPISODE_LATCH;
    accept_change(stream, profile_ahead(&stream->signal));
}

/* The trees see only how a fault begins. Whether it goes on is decided here. */
static void follow_episode(series *stream, episode *current)
{
    const profile *signal = &stream->signal;
    if (current->displaced)
        follow_displacement(stream, current);
    if (current->cause == CAUSE_NOISE &&
        signal->usual.recent_energy > 12 * profile_change_squared(signal, SPAN_STEP)) {
        current->latch = EPISODE_LATCH;
        current->ending = current->age > PATIENCE ? ENDING_ACCEPTED : ENDING_RECOVERED;
    }
    episode_age(current);
}

void series_report(series *stream, finding found)
{
    episode *current = episode_record(stream->episodes, found, series_judged(stream)->time_ms);
    if (displacement_is_active(&stream->shift) ||
        cause_kind(current->cause) != cause_kind(found.cause))
        return;
    displacement_start(&stream->shift, &stream->track, &stream->signal, found.cause);
    current->displaced = displacement_is_active(&stream->shift);
}

static void learn(series *stream, fault_cause found)
{
    profile *signal = &stream->signal;
    const episode *current = episode_latched(stream->episodes);
    bool trusted = !current || (current->age > PATIENCE && found != CAUSE_STUCK);
    bool displaced = displacement_is_active(&stream->shift);
    level_learn(&stream->track, signal, trusted && !displaced);
    if (is_within(stream, LEVELLING) && !displaced)
        level_accept(
            &stream->track, signal,
            profile_median(signal, SERIES_PENDING + SERIES_SETTLING - (int)stream->settling));
    profile_learn(signal, trusted && !is_within(stream, BLIND));
    stream->settling -= stream->settling > 0;
}

static void judge(series *stream, series_settings *settings)
{
    const profile *signal = &stream->signal;
    bool learning = signal->count <= (uint64_t)settings->learn_readings + PROFILE_LOOKAHEAD;
    for (size_t index = 0; index < EPISODE_SLOTS; index++)
        if (stream->episodes[index].cause)
            follow_episode(stream, &stream->episodes[index]);

    finding found = runs_judge(&stream->held, signal, learning);
    finding of_counter = counter_judge(&stream->meter, signal, series_judged(stream)->wait);
    if (counter_is_one(&stream->meter))
        found = of_counter;
    else if (!found.cause && !learning && !is_within(stream, BLIND))
        found = judge_gauge(stream, settings);
    if (found.cause && !learning)
        series_report(stream, found);
    learn(stream, found.cause);
}

/* Anything may have happened while the device was away. */
static void bridge_gap(series *stream, double value)
{
    profile *signal = &stream->signal;
    double change = value - profile_at(signal, PROFILE_LOOKAHEAD);
    if (square(change) < square(3) * profile_change_squared(signal, SPAN_STEP) ||
        series_is_faulty(stream) || counter_is_one(&stream->meter))
        return;
    profile_shift(signal, change);
    novelty_accept(&stream->past, change);
    accept_change(stream, value);
}

double series_add(series *stream, series_settings *settings, int64_t time_ms, double value)
{
    profile *signal = &stream->signal;
    value = CLAMP(value, -1e30, 1e30); /* so that no square overflows */
    if (value == profile_at(signal, PROFILE_LOOKAHEAD) && pace_is_hasty(&stream->timing, time_ms))
        return 0;
    pending_reading *newest = &stream->pending[signal->count % SERIES_PENDING];
    *newest = (pending_reading){.time_ms = time_ms, .wait = pace_take(&stream->timing, time_ms)};
    if (newest->wait >= LONG_GAP)
        bridge_gap(stream, value);
    if (!profile_push(signal, value))
        return 0;
    finding novel = novelty_judge(&stream->past, signal, time_ms);
    if (signal->count > settings->learn_readings && stream->settling == 0 &&
        !counter_is_one(&stream->meter))
        newest->novel = novel;
    judge(stream, settings);
    return newest->novel.score;
}
