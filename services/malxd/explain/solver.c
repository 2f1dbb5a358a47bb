#include "services/malxd/explain/search.h"

solver *solver_new(const space *domain, solver_kind kind, double seconds)
{
    solver *engine = g_new(solver, 1);
    *engine = (solver){.domain = domain,
                       .kind = kind,
                       .deadline_us = g_get_monotonic_time() + (int64_t)(seconds * G_USEC_PER_SEC),
                       .trail = g_array_new(FALSE, FALSE, sizeof(trail_entry))};
    return engine;
}

void solver_free(solver *engine)
{
    if (!engine)
        return;
    for (size_t side = 0; side < 2; side++) {
        outlook_free(engine->outlooks[side]);
        gains_free(engine->slopes[side]);
    }
    g_array_unref(engine->trail);
    g_free(engine->program);
    g_free(engine);
}

bool solver_has_time(const solver *engine)
{
    return engine->failure.status == FERRULE_OK && g_get_monotonic_time() < engine->deadline_us;
}

bool search_goes_on(solver *engine)
{
    engine->nodes++;
    return solver_has_time(engine);
}

outlook *search_outlook(solver *engine, int direction)
{
    outlook **view = &engine->outlooks[direction > 0];
    return *view ? *view : (*view = outlook_new(engine->domain, direction));
}

gains *search_slopes(solver *engine, int direction, const span *box, const cell *point)
{
    gains **slopes = &engine->slopes[direction > 0];
    if (!*slopes)
        *slopes = gains_new(engine->domain, direction, NULL);
    gains_update(*slopes, box, point, 1);
    return *slopes;
}

margin_goal solver_bounds(solver *engine, const span *box)
{
    return (margin_goal){-outlook_ceiling(search_outlook(engine, -1), box),
                         outlook_ceiling(search_outlook(engine, 1), box)};
}

answer solver_reach(solver *engine, const span *box, margin_goal goal, cell *point)
{
    space_clamp(engine->domain, box, point);
    return (engine->kind == SOLVER_CLINGO ? clingo_reach : search_reach)(engine, box, goal, point);
}

/* The value of a cell that lies nearest to `value`. */
static double nearest_in(const space_axis *axis, size_t index, float value)
{
    return fmaxf(axis->edges[index], fminf(value, space_cell_top(axis, (cell)index)));
}

int32_t *change_costs(const space *domain, const float *row, change_metric metric)
{
    int32_t *costs = g_new0(int32_t, domain->cell_count + 1);
    for (const space_axis *axis = domain->axes; axis < domain->axes + domain->axis_count; axis++) {
        float value = row[axis->feature];
        double extent = nearest_in(axis, axis->count - 1, value) - nearest_in(axis, 0, value);
        for (size_t index = 0; index < axis->count; index++) {
            double share = fabs(nearest_in(axis, index, value) - value) / extent;
            costs[axis->first + index] =
                metric == METRIC_FEWEST ? share > 0 : (int32_t)ceil(share * CHANGE_FULL_COST);
        }
    }
    return costs;
}

int64_t change_cost(const space *domain, const int32_t *costs, const cell *point)
{
    int64_t cost = 0;
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        cost += costs[domain->axes[axis].first + point[axis]];
    return cost;
}

/* Takes the step back that saves most, again and again. */
void change_tidy(solver *engine, const change_query *query, cell *witness)
{
    const space *domain = engine->domain;
    g_autofree span *box = space_whole_box(domain);
    aim target = aim_of(query->goal);
    for (;;) {
        const gains *slopes = search_slopes(engine, target.direction, box, witness);
        size_t best_axis = 0;
        int best_cell = -1;
        int64_t best_saving = -1;
        for (size_t axis = 0; axis < domain->axis_count; axis++) {
            size_t first = domain->axes[axis].first;
            int at = query->home[axis], step = witness[axis] > at ? 1 : -1;
            while (at != witness[axis] &&
                   slopes->margin + slopes->by_cell[first + (size_t)at] < target.need)
                at += step;
            int64_t saving = query->costs[first + witness[axis]] - query->costs[first + (size_t)at];
            if (at != witness[axis] && saving > best_saving) {
                best_axis = axis;
                best_cell = at;
                best_saving = saving;
            }
        }
        if (best_cell < 0)
            return;
        witness[best_axis] = (cell)best_cell;
    }
}

static change_bounds search_cheapest(solver *engine, const change_query *query, cell *witness)
{
    g_autofree span *box = space_whole_box(engine->domain);
    answer possible = search_reach(engine, box, query->goal, witness);
    if (possible != ANSWER_YES)
        return (change_bounds){possible == ANSWER_NO ? INT64_MAX : 1, INT64_MAX};
    change_tidy(engine, query, witness);
    change_bounds bounds = {1, change_cost(engine->domain, query->costs, witness)};
    (query->metric == METRIC_FEWEST ? search_fewest : search_smallest)(engine, query, witness,
                                                                       &bounds);
    return bounds;
}

change_bounds solver_cheapest(solver *engine, const change_query *query, cell *witness)
{
    memcpy(witness, query->home, engine->domain->axis_count * sizeof *witness);
    if (goal_is_met(query->goal, space_margin(engine->domain, witness)))
        return (change_bounds){0, 0};
    change_bounds bounds =
        (engine->kind == SOLVER_CLINGO ? clingo_cheapest : search_cheapest)(engine, query, witness);
    if (bounds.found != INT64_MAX) {
        change_tidy(engine, query, witness);
        bounds.found = change_cost(engine->domain, query->costs, witness);
    }
    return bounds;
}
