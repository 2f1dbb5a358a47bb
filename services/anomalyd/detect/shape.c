#include "services/anomalyd/detect/shape.h"

#include "services/anomalyd/lab/features.h"

enum { WINDOW = 20, WINDOW_START = PROFILE_LOOKAHEAD + 1 - WINDOW };

/* A jump is judged where it stands, not from the readings that lead up to it. */
static bool larger_step_follows(const profile *signal, double squared)
{
    double limit = 4 * MAX(squared, 4 * profile_change_squared(signal, SPAN_STEP));
    for (int position = 1; position <= PROFILE_LOOKAHEAD; position++)
        if (square(profile_step(signal, position)) > limit)
            return true;
    return false;
}

bool shape_is_notable(const profile *signal)
{
    double usual = profile_change_squared(signal, SPAN_STEP);
    double step = square(profile_step(signal, 0));
    double slope = square(profile_at(signal, 0) - profile_at(signal, -PROFILE_SHORT_SPAN));
    bool notable = step > square(3.5) * usual ||
                   (step > 2 * usual && signal->usual.recent_energy > 4 * usual) ||
                   slope > square(3.5) * profile_change_squared(signal, SPAN_SHORT);
    return notable && !larger_step_follows(signal, step);
}

typedef struct {
    double size;         /* the root mean square */
    double alternation;  /* correlation of each step with the one before: -0.5 for noise */
    double straightness; /* distance covered over distance travelled */
    double evenness;     /* mean size over root mean square: low if a few steps dominate */
} step_summary;

static step_summary summarise_steps(const profile *signal, int first, int last, double finest)
{
    double squares = 0, products = 0, travelled = 0, previous = 0, count = last - first + 1;
    for (int position = first; position <= last; position++) {
        double step = profile_step(signal, position);
        squares += square(step);
        products += step * previous;
        travelled += fabs(step);
        previous = step;
    }
    double size = sqrt(squares / count + square(finest));
    double covered = fabs(profile_at(signal, last) - profile_at(signal, first - 1));
    return (step_summary){size, products / count / square(size), covered / (travelled + finest),
                          travelled / count / size};
}

typedef struct {
    const profile *signal;
    double step, spread, grain; /* the series' usual ones */
    float *next;
} description;

static void put(description *out, double feature)
{
    *out->next++ = (float)CLAMP(feature, -1e6, 1e6);
}

static void describe_series(description *out)
{
    const profile_statistics *usual = &out->signal->usual;
    put(out, out->step / out->spread);
    put(out, profile_steadiness(out->signal));
    put(out, usual->mean_step / out->step);
    put(out, usual->largest_change[SPAN_STEP] / out->step);
    put(out, usual->moving);
    put(out, MIN(usual->learnt, PROFILE_MEMORY));
}

static void describe_jump(description *out)
{
    const profile *signal = out->signal;
    double step = profile_step(signal, 0), size = fabs(step) + out->grain / 8;
    double unit = copysign(size, step), before = profile_at(signal, -1);
    put(out, size / out->step);
    put(out, size / out->spread);
    put(out, size / (signal->usual.largest_change[SPAN_STEP] + out->grain));
    put(out, size / summarise_steps(signal, -12, -1, out->grain / 4).size);
    put(out, (profile_at(signal, 0) - signal->usual.mean) / copysign(out->spread, step));
    put(out, profile_share_of_steps(signal, size / 1.5));
    put(out, profile_share_of_steps(signal, size / 3));
    put(out, profile_step(signal, -1) / unit);
    put(out, (before - profile_at(signal, -9)) / unit);
    for (int position = 1; position <= PROFILE_LOOKAHEAD; position++)
        put(out, (profile_at(signal, position) - before) / unit);

    double second = 0, sharpest_return = 0;
    for (int position = 1; position <= PROFILE_LOOKAHEAD; position++) {
        second = MAX(second, profile_step(signal, position) / unit);
        sharpest_return = MIN(sharpest_return, profile_step(signal, position) / unit);
    }
    put(out, second);
    put(out, sharpest_return);
    put(out, summarise_steps(signal, 1, PROFILE_LOOKAHEAD, 0x1p-20 * out->step).size / out->step);
}

static void describe_scatter(description *out)
{
    const profile *signal = out->signal;
    step_summary earlier = summarise_steps(signal, -64, -20, out->grain / 4);
    put(out, earlier.size / out->step);
    for (int first = WINDOW_START; first < 0; first += WINDOW / 2) {
        step_summary recent = summarise_steps(signal, first, PROFILE_LOOKAHEAD, out->grain / 4);
        put(out, recent.size / out->step);
        put(out, recent.size / earlier.size);
        put(out, recent.alternation);
        put(out, recent.straightness);
        put(out, recent.evenness);
    }
}

static void describe_slope(description *out)
{
    const profile *signal = out->signal;
    double latest = profile_at(signal, PROFILE_LOOKAHEAD) - profile_at(signal, -3);
    double unit = copysign(fabs(latest) + out->grain, latest);
    put(out, fabs(latest) / sqrt(profile_change_squared(signal, SPAN_SHORT)));
    put(out, fabs(latest) / (signal->usual.largest_change[SPAN_SHORT] + out->grain));
    put(out, (profile_at(signal, -3) - profile_at(signal, -11)) / unit);
    put(out, (profile_at(signal, -11) - profile_at(signal, -27)) / unit);
}

/* The window's statistics, about its first reading and with the jump pointing up. */
static void describe_window(description *out)
{
    const profile *signal = out->signal;
    double unit = copysign(out->step, profile_step(signal, 0));
    float window[WINDOW], statistics[FEATURE_COUNT];
    for (int index = 0; index < WINDOW; index++) {
        double change = profile_at(signal, WINDOW_START + index) - profile_at(signal, WINDOW_START);
        window[index] = (float)CLAMP(change / unit, -1e6, 1e6);
    }
    features_of_window(window, WINDOW, statistics);
    for (int index = 0; index < FEATURE_COUNT; index++)
        put(out, statistics[index]);
}

void shape_describe(const profile *signal, double wait, float features[SHAPE_FEATURES])
{
    description out = {.signal = signal, .grain = profile_grain(signal), .next = features};
    out.step = sqrt(profile_change_squared(signal, SPAN_STEP));
    out.spread = sqrt(signal->usual.variance + square(out.grain / 2));
    put(&out, wait);
    put(&out, fabs(profile_step(signal, 0)) / out.step / MAX(wait, 1));
    describe_series(&out);
    describe_jump(&out);
    describe_scatter(&out);
    describe_slope(&out);
    describe_window(&out);
    g_assert(out.next == features + SHAPE_FEATURES);
}
