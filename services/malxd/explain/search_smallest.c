/* The smallest change. A box's cheapest point is the one nearest home. If that falls short, buying
 * the shortfall from the gains, at the best rates first and in fractions, bounds the further cost
 * from below. The box is then divided at the largest purchase. Budgets start low and grow, since a
 * small budget keeps boxes small, and each one that fails is a proved bound. */
#include "services/malxd/explain/search.h"

#include <stdlib.h>

/* A further stretch of one axis in one direction, which ends at `end`. */
typedef struct {
    double cost, gain;
    size_t axis;
    cell end;
} offer;

typedef struct {
    solver *engine;
    const change_query *query;
    aim target;
    span *box;
    cell *point, *witness;
    gains *table;
    offer *offers;
    int64_t budget; /* falls whenever a witness is found */
    int64_t found;
} cost_search;

static bool is_better_rate(const offer *one, const offer *other)
{
    return one->gain * other->cost > other->gain * one->cost;
}

static int by_rate(const void *first, const void *second)
{
    const offer *one = first, *other = second;
    double dearer = one->cost / one->gain - other->cost / other->gain;
    return (dearer > 0) - (dearer < 0);
}

/* Appends the concave hull of gain against cost, from the point to `end`. Returns its length. */
static size_t list_offers(const cost_search *search, size_t axis, cell end, offer *offers)
{
    size_t first = search->engine->domain->axes[axis].first, count = 0;
    const int64_t *gain = search->table->by_cell + first;
    const int32_t *cost = search->query->costs + first;
    for (cell last = search->point[axis], at = last; at != end;) {
        at = (cell)(at < end ? at + 1 : at - 1);
        if (gain[at] <= gain[last])
            continue;
        offer next = {cost[at] - cost[last], (double)(gain[at] - gain[last]), axis, at};
        for (; count > 0 && !is_better_rate(&offers[count - 1], &next); count--) {
            next.cost += offers[count - 1].cost;
            next.gain += offers[count - 1].gain;
        }
        offers[count++] = next;
        last = at;
    }
    return count;
}

/* The largest purchase, or NULL if `funds` cannot buy the shortfall. */
static const offer *go_shopping(const cost_search *search, int64_t funds)
{
    size_t count = 0;
    gains_update(search->table, search->box, search->point, funds);
    for (size_t axis = 0; axis < search->engine->domain->axis_count; axis++) {
        if (search->table->best[axis] > 0) {
            count += list_offers(search, axis, search->box[axis].low, search->offers + count);
            count += list_offers(search, axis, search->box[axis].high, search->offers + count);
        }
    }
    qsort(search->offers, count, sizeof *search->offers, by_rate);
    double short_by = (double)(search->target.need - search->table->margin), spent = 0;
    const offer *largest = NULL;
    for (const offer *next = search->offers; next < search->offers + count && short_by > 0;
         next++) {
        spent += next->cost * fmin(1, short_by / next->gain);
        short_by -= next->gain;
        largest = largest && largest->gain >= next->gain ? largest : next;
    }
    return short_by <= 0 && spent <= (double)funds + 1e-6 ? largest : NULL;
}

/* Puts the point at the box's cheapest, trims off what the rest of the budget cannot reach, and
 * returns that rest. */
static int64_t settle(cost_search *search)
{
    const space *domain = search->engine->domain;
    memcpy(search->point, search->query->home, domain->axis_count * sizeof *search->point);
    space_clamp(domain, search->box, search->point);
    int64_t funds = search->budget - change_cost(domain, search->query->costs, search->point);
    for (size_t axis = 0; funds >= 0 && axis < domain->axis_count; axis++) {
        const int32_t *cost = search->query->costs + domain->axes[axis].first;
        span cells = search->box[axis];
        while (cost[cells.low] - cost[search->point[axis]] > funds)
            cells.low++;
        while (cost[cells.high] - cost[search->point[axis]] > funds)
            cells.high--;
        if (!span_equals(cells, search->box[axis]))
            trail_narrow(search->engine->trail, search->box, axis, cells);
    }
    return funds;
}

static void keep_witness(cost_search *search)
{
    const space *domain = search->engine->domain;
    memcpy(search->witness, search->point, domain->axis_count * sizeof *search->point);
    change_tidy(search->engine, search->query, search->witness);
    search->found = change_cost(domain, search->query->costs, search->witness);
    search->budget = search->found - 1;
}

/* Narrows the box as far as the budget and the outlook can. NULL if it holds nothing better. */
static const offer *examine(cost_search *search)
{
    solver *engine = search->engine;
    int64_t funds;
    guint mark;
    do {
        if ((funds = settle(search)) < 0)
            return NULL;
        mark = engine->trail->len;
        if (!outlook_narrow(search_outlook(engine, search->target.direction), search->box,
                            search->target.need, engine->trail))
            return NULL;
    } while (engine->trail->len != mark);
    if (!goal_is_met(search->query->goal, space_margin(engine->domain, search->point)))
        return go_shopping(search, funds);
    keep_witness(search);
    return NULL;
}

/* False if time ran out. */
static bool divide(cost_search *search, unsigned depth)
{
    GArray *trail = search->engine->trail;
    guint mark = trail->len;
    bool finished = true;
    for (const offer *purchase; finished && (purchase = examine(search));) {
        size_t axis = purchase->axis;
        bool right = purchase->end > search->point[axis];
        cell cut = right ? purchase->end : (cell)(purchase->end + 1);
        span cells = search->box[axis];
        trail_narrow(trail, search->box, axis, span_side(cells, cut, right));
        finished =
            search_goes_on(search->engine) && depth < SEARCH_DEEPEST && divide(search, depth + 1);
        search->box[axis] = span_side(cells, cut, !right);
    }
    trail_undo(trail, search->box, mark);
    return finished;
}

/* Takes the move with the best rate until the goal is met, for a witness to fall back on. */
static void buy_greedily(cost_search *search)
{
    const space *domain = search->engine->domain;
    const int32_t *costs = search->query->costs;
    memcpy(search->point, search->query->home, domain->axis_count * sizeof *search->point);
    while (change_cost(domain, costs, search->point) < search->found) {
        const gains *slopes =
            search_slopes(search->engine, search->target.direction, search->box, search->point);
        int64_t short_by = search->target.need - slopes->margin;
        if (short_by <= 0) {
            keep_witness(search);
            return;
        }
        offer best = {.cost = 1};
        for (size_t axis = 0; axis < domain->axis_count; axis++) {
            size_t first = domain->axes[axis].first;
            for (size_t at = 0; slopes->best[axis] && at < domain->axes[axis].count; at++) {
                offer next = {MAX(costs[first + at] - costs[first + search->point[axis]], 1),
                              (double)MIN(slopes->by_cell[first + at], short_by), axis, (cell)at};
                best = is_better_rate(&next, &best) ? next : best;
            }
        }
        if (best.gain == 0)
            return;
        search->point[best.axis] = best.end;
    }
}

void search_smallest(solver *engine, const change_query *query, cell *witness,
                     change_bounds *bounds)
{
    const space *domain = engine->domain;
    aim target = aim_of(query->goal);
    g_autofree span *box = space_whole_box(domain);
    g_autofree cell *point = g_new0(cell, domain->axis_count + 1);
    g_autofree offer *offers = g_new(offer, domain->cell_count + 1);
    g_autoptr(gains) table = gains_new(domain, target.direction, query->costs);
    cost_search search = {
        engine, query, target, box, point, witness, table, offers, .found = bounds->found};
    buy_greedily(&search);
    while (bounds->least < search.found) {
        search.budget = MIN(2 * bounds->least, search.found - 1);
        if (!divide(&search, 0))
            break;
        bounds->least = search.budget + 1;
    }
    bounds->found = search.found;
}
