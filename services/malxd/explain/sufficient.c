/* Frees one axis after another, least used first, and takes the freedom back if some point then
 * escapes. The box only grows, so an axis that was once necessary stays so. Axes that a little
 * effort cannot settle are tried again with more, once the easy ones are done. Last, each remaining
 * range is stretched as far as it will go. */
#include "services/malxd/explain/procedures.h"

#include <stdlib.h>

typedef struct {
    solver *engine;
    margin_goal escape;
    span *box;
    cell *probe;
} growth;

typedef struct {
    size_t axis;
    uint32_t splits;
} candidate;

static int by_use(const void *first, const void *second)
{
    const candidate *one = first, *other = second;
    if (one->splits != other->splits)
        return one->splits < other->splits ? -1 : 1;
    return (one->axis > other->axis) - (one->axis < other->axis);
}

static candidate *list_candidates(const space *domain)
{
    candidate *candidates = g_new(candidate, domain->axis_count + 1);
    for (size_t axis = 0; axis < domain->axis_count; axis++) {
        const uint32_t *starts = domain->user_starts + domain->axes[axis].first;
        candidates[axis] = (candidate){axis, starts[domain->axes[axis].count] - starts[0]};
    }
    qsort(candidates, domain->axis_count, sizeof *candidates, by_use);
    return candidates;
}

/* Whether some point escapes with the axis this wide. Unless none does, the box stays as it was. */
static answer try_span(const growth *work, size_t axis, span cells)
{
    span before = work->box[axis];
    if (!solver_has_time(work->engine))
        return ANSWER_UNKNOWN;
    work->box[axis] = cells;
    answer escapes = solver_reach(work->engine, work->box, work->escape, work->probe);
    if (escapes != ANSWER_NO)
        work->box[axis] = before;
    return escapes;
}

static span whole_axis(const growth *work, size_t axis)
{
    return (span){0, (cell)(work->engine->domain->axes[axis].count - 1)};
}

/* False if it is not proved that the end can go no further. */
static bool stretch(const growth *work, size_t axis, bool upwards)
{
    span *cells = &work->box[axis];
    int room = upwards ? whole_axis(work, axis).high - cells->high : cells->low;
    bool proved = true;
    while (room > 0) {
        int step = (room + 1) / 2;
        answer escapes = try_span(work, axis,
                                  upwards ? (span){cells->low, (cell)(cells->high + step)}
                                          : (span){(cell)(cells->low - step), cells->high});
        room = escapes == ANSWER_NO ? room - step : step - 1;
        proved = escapes == ANSWER_NO ? proved : escapes == ANSWER_YES;
    }
    return proved;
}

static bool is_free(const growth *work, size_t axis)
{
    return span_equals(work->box[axis], whole_axis(work, axis));
}

/* Returns how many axes are left undecided, and moves them to the front. */
static size_t free_axes(const growth *work, candidate *candidates, size_t count, size_t *necessary)
{
    size_t undecided = 0;
    for (size_t index = 0; index < count; index++) {
        answer escapes =
            try_span(work, candidates[index].axis, whole_axis(work, candidates[index].axis));
        *necessary += escapes == ANSWER_YES;
        if (escapes == ANSWER_UNKNOWN)
            candidates[undecided++] = candidates[index];
    }
    return undecided;
}

static bool stretch_all(const growth *work)
{
    bool proved = true;
    for (size_t axis = 0; axis < work->engine->domain->axis_count; axis++) {
        proved &= stretch(work, axis, false);
        proved &= stretch(work, axis, true);
    }
    return proved;
}

sufficiency find_sufficient_box(solver *engine, const cell *home, margin_goal escape, span *box)
{
    enum { MORE_EFFORT = 8 };
    const space *domain = engine->domain;
    g_autofree cell *probe = g_memdup2(home, (domain->axis_count + 1) * sizeof *home);
    g_autofree candidate *candidates = list_candidates(domain);
    growth work = {engine, escape, box, probe};
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        box[axis] = (span){home[axis], home[axis]};

    sufficiency result = {0};
    int64_t reserve_us = (engine->deadline_us - g_get_monotonic_time()) / 4;
    engine->deadline_us -= reserve_us;
    size_t undecided = domain->axis_count;
    for (engine->effort = 1; undecided && solver_has_time(engine); engine->effort *= MORE_EFFORT)
        undecided = free_axes(&work, candidates, undecided, &result.necessary);
    engine->deadline_us += reserve_us;
    for (engine->effort = 1; !result.widest && solver_has_time(engine);
         engine->effort *= MORE_EFFORT)
        result.widest = stretch_all(&work);
    engine->effort = 0;
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        result.kept += !is_free(&work, axis);
    if (result.widest)
        result.necessary = result.kept;
    return result;
}
