#include "services/anomalyd/detect/novelty.h"

/* The series is seen in several views: itself, its distance from the usual value for the time of
 * day and of the week, and the size of its steps, each smoothed over a few lengths. A view keeps
 * its record on either side, and a reading's excess is the logarithm of how far it beats one. So no
 * distribution is assumed: a series that often bursts has wide records, and a calm one narrow. */

typedef enum { SOURCE_VALUE, SOURCE_DAY, SOURCE_WEEK, SOURCE_STEP, SOURCE_COUNT } view_source;

static const struct {
    view_source source;
    double length;
} view_table[NOVELTY_VIEWS] = {
    {SOURCE_VALUE, 1}, {SOURCE_VALUE, 4}, {SOURCE_VALUE, 16}, {SOURCE_VALUE, 64}, {SOURCE_DAY, 1},
    {SOURCE_DAY, 8},   {SOURCE_WEEK, 1},  {SOURCE_WEEK, 8},   {SOURCE_STEP, 16},
};

/* Plain noise breaks young records too, but never by `beyond_chance` mean deviations. */
static const struct {
    fault_cause cause;
    double beyond_chance;
} source_table[SOURCE_COUNT] = {
    [SOURCE_VALUE] = {CAUSE_RANGE, 6.5},
    [SOURCE_DAY] = {CAUSE_TIME_OF_DAY, 6.5},
    [SOURCE_WEEK] = {CAUSE_TIME_OF_WEEK, 6.5},
    [SOURCE_STEP] = {CAUSE_ACTIVITY, 10}, /* sizes have a longer tail */
};

enum {
    HOUR_MS = 3600 * 1000,
    SLOT_MEMORY = 4,       /* days or weeks */
    RECORD_MEMORY = 10000, /* readings */
    LIMIT_DELAY = 50,      /* so that a slow excursion is measured whole */
    VIEW_WARM_UP = 150,
    PEAK_MEMORY = 50,
};

static const double no_excess = -9, alarming_excess = 0.3;

/* A slot moves by a bounded amount, so that one wild day is not expected back on the next. */
static void close_visit(novelty *past, novelty_visit *visit, size_t slot)
{
    const novelty_view *plain = &past->now.views[0];
    uint8_t *visits = &past->slot_visits[slot];
    double *mean = &past->slot_means[slot], reach = plain->deviation;
    if (*visits == 0) {
        *mean = plain->centre;
        reach *= 2;
    }
    *visits = (uint8_t)MIN(*visits + 1, SLOT_MEMORY);
    double change = visit->sum / visit->count - *mean;
    *mean += CLAMP(change, -reach, reach) / *visits;
    visit->sum = visit->count = 0;
}

/* The distance from the slot's usual value, or NAN on its first visit. */
static double visit_slot(novelty *past, novelty_visit *visit, size_t slot, double value)
{
    if (visit->count > 0 && visit->slot != (double)slot)
        close_visit(past, visit,
                    (size_t)CLAMP(visit->slot, 0, (double)G_N_ELEMENTS(past->slot_means) - 1));
    visit->slot = (double)slot;
    visit->sum += value;
    visit->count++;
    if (past->slot_visits[slot] == 0)
        return NAN;
    visit->compared++;
    return value - past->slot_means[slot];
}

/* The limit is padded, so that a side which has hardly been used is not beaten by a trifle. Of two
 * equal excesses, the one more deviations out counts for a little more. */
static double view_excess(const novelty_view *view, double grain)
{
    double distance = view->value - view->centre, size = fabs(distance);
    size_t side = distance < 0;
    double limit = MAX(view->limit[side], view->limit[!side] / 2) + view->deviation / 2 + grain;
    if (size < 0.7 * limit)
        return no_excess;
    double deviations = size / (view->deviation + grain);
    return log(size / limit) + 0.1 * log(MIN(deviations, 10));
}

static void view_learn(novelty_view *view, double rate)
{
    double distance = view->value - view->centre;
    for (size_t side = 0; side < 2; side++) {
        double faded = view->record[side] * (1 - 1.0 / RECORD_MEMORY);
        view->record[side] = MAX(faded, side ? -distance : distance);
        follow(&view->limit[side], view->record[side], LIMIT_DELAY);
    }
    view->centre += distance * rate;
    view->deviation += (fabs(distance) - view->deviation) * rate;
}

/* One absurd reading must not set a record that hides all later trouble. */
static double bounded(const novelty *past, double value, double grain)
{
    const novelty_view *plain = &past->now.views[0];
    double reach = 4 * (MAX(plain->record[0], plain->record[1]) + grain);
    return past->now.count < 16 ? value
                                : CLAMP(value, plain->centre - reach, plain->centre + reach);
}

static bool is_new_peak(novelty *past, double excess)
{
    bool worse = excess > past->now.peak + 0.1;
    if (excess >= past->now.peak || ++past->now.peak_age > PEAK_MEMORY) {
        past->now.peak = excess;
        past->now.peak_age = 0;
    }
    return worse;
}

void novelty_accept(novelty *past, double change)
{
    const novelty_view *plain = &past->now.views[0];
    double distance = plain->value + change - plain->centre;
    if (fabs(distance) <= plain->record[distance < 0])
        return;
    past->now.previous += change;
    past->now.day.sum += change * past->now.day.count;
    past->now.week.sum += change * past->now.week.count;
    for (size_t slot = 0; slot < G_N_ELEMENTS(past->slot_means); slot++)
        past->slot_means[slot] += change;
    for (size_t index = 0; index < NOVELTY_VIEWS; index++) {
        if (view_table[index].source == SOURCE_VALUE) {
            past->now.views[index].value += change;
            past->now.views[index].centre += change;
        }
    }
}

finding novelty_judge(novelty *past, const profile *signal, int64_t time_ms)
{
    double grain = profile_grain(signal);
    double value = bounded(past, profile_at(signal, PROFILE_LOOKAHEAD), grain);
    uint64_t half_hours = (uint64_t)MAX(time_ms, 0) / (HOUR_MS / 2);
    size_t day_slot = half_hours % NOVELTY_DAY_SLOTS;
    size_t week_slot = NOVELTY_DAY_SLOTS + half_hours / 2 % NOVELTY_WEEK_SLOTS;
    double sources[SOURCE_COUNT] = {
        value,
        visit_slot(past, &past->now.day, day_slot, value),
        visit_slot(past, &past->now.week, week_slot, value),
        past->now.count > 0 ? fabs(value - past->now.previous) : 0,
    };
    past->now.previous = value;
    past->now.count++;
    const double ages[SOURCE_COUNT] = {past->now.count, past->now.day.compared,
                                       past->now.week.compared, past->now.count};
    /* A pattern must have come round twice before a break in it is worth an incident. */
    const bool proven[SOURCE_COUNT] = {true, past->slot_visits[day_slot] >= 2,
                                       past->slot_visits[week_slot] >= 2, true};

    double share_of_noise = profile_steadiness(signal) < 0.2 ? 0.7 : 1; /* less, in a wanderer */

    finding found = {0};
    double highest = no_excess, strongest = alarming_excess;
    grain *= 1.1 - signal->usual.moving; /* it matters as far as the series is seen to rest */
#pragma GCC unroll 9
    for (size_t index = 0; index < NOVELTY_VIEWS; index++) {
        novelty_view *view = &past->now.views[index];
        view_source source = view_table[index].source;
        double length = view_table[index].length, age = MAX(ages[source], 1);
        if (isnan(sources[source]))
            continue;
        follow(&view->value, sources[source], MIN(age, length));
        if (age <= MAX(1, length / 2))
            view->centre = view->value;
        double excess = age > VIEW_WARM_UP + length ? view_excess(view, grain) : no_excess;
        highest = MAX(highest, excess);
        if (excess > strongest && proven[source] &&
            fabs(view->value - view->centre) >
                source_table[source].beyond_chance * share_of_noise * view->deviation) {
            strongest = excess;
            found.cause = source_table[source].cause;
        }
        view_learn(view, 1 / MIN(age, PROFILE_MEMORY));
    }
    if (!is_new_peak(past, highest))
        return (finding){0};
    found.score = 1 / (1 + exp(-2 * highest - 0.25)); /* 0.7 at the alarming excess */
    return found;
}
