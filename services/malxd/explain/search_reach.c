/* Whether a box holds a point that meets a goal. Most that do yield one to a climb, and most that
 * do not fail the outlook's bound. The rest are divided until one or the other happens. */
#include "services/malxd/explain/search.h"

typedef struct {
    solver *engine;
    aim target;
    span *box;
    cell *point;
    uint64_t last_node;
} box_search;

/* Takes the best single move while there is one. */
static bool climb(const box_search *search)
{
    for (;;) {
        const gains *slopes =
            search_slopes(search->engine, search->target.direction, search->box, search->point);
        if (slopes->margin >= search->target.need)
            return true;
        size_t best = 0;
        for (size_t axis = 1; axis < search->engine->domain->axis_count; axis++)
            if (slopes->best[axis] > slopes->best[best])
                best = axis;
        if (slopes->best[best] == 0)
            return false;
        search->point[best] = slopes->best_cell[best];
    }
}

static bool may_go_on(const box_search *search, unsigned depth)
{
    return search_goes_on(search->engine) && search->engine->nodes < search->last_node &&
           depth < SEARCH_DEEPEST;
}

static answer divide(const box_search *search, unsigned depth)
{
    enum { CLIMB_EVERY = 64 };
    solver *engine = search->engine;
    outlook *view = search_outlook(engine, search->target.direction);
    guint mark = engine->trail->len;
    answer result = ANSWER_NO;
    while (result == ANSWER_NO &&
           outlook_narrow(view, search->box, search->target.need, engine->trail)) {
        if (!may_go_on(search, depth)) {
            result = ANSWER_UNKNOWN;
            break;
        }
        branching choice = outlook_advise(view, search->point);
        if (!choice.cut || ((depth == 0 || engine->nodes % CLIMB_EVERY == 0) && climb(search))) {
            result = ANSWER_YES;
            break;
        }
        span cells = search->box[choice.axis];
        trail_narrow(engine->trail, search->box, choice.axis,
                     span_side(cells, choice.cut, choice.right_first));
        result = divide(search, depth + 1);
        search->box[choice.axis] = span_side(cells, choice.cut, !choice.right_first);
    }
    trail_undo(engine->trail, search->box, mark);
    return result;
}

static answer reach_one_way(box_search search, aim target, cell *point)
{
    const space *domain = search.engine->domain;
    search.target = target;
    search.point = point;
    space_clamp(domain, search.box, point);
    if (search.engine->outlooks[target.direction > 0] && /* else climbing is the cheaper start */
        outlook_ceiling(search_outlook(search.engine, target.direction), search.box) < target.need)
        return ANSWER_NO;
    if (climb(&search))
        return ANSWER_YES;
    g_autofree cell *probe = search.point =
        g_memdup2(point, (domain->axis_count + 1) * sizeof *point);
    answer result = divide(&search, 0);
    if (result == ANSWER_YES)
        memcpy(point, probe, domain->axis_count * sizeof *point);
    return result;
}

/* Moves `low` towards `high`, cell by cell, until it meets the goal; or else until the two lie on
 * either side of a cut that leaps over the goal, which is then returned. */
static branching close_in(const space *domain, margin_goal goal, cell *low, const cell *high)
{
    for (size_t axis = 0; axis < domain->axis_count; axis++) {
        while (low[axis] != high[axis]) {
            cell from = low[axis];
            low[axis] = (cell)(from < high[axis] ? from + 1 : from - 1);
            int64_t margin = space_margin(domain, low);
            if (margin >= goal.least)
                return (branching){axis, margin <= goal.most ? 0 : MAX(from, low[axis]), false};
        }
    }
    return (branching){0};
}

/* A goal with two ends needs a point that is high enough and one that is low enough. */
static answer reach_between(box_search search, margin_goal goal, cell *point, unsigned depth)
{
    const space *domain = search.engine->domain;
    answer result = reach_one_way(search, (aim){1, goal.least}, point);
    if (result != ANSWER_YES || goal_is_met(goal, space_margin(domain, point)))
        return result;
    g_autofree cell *high = g_memdup2(point, (domain->axis_count + 1) * sizeof *point);
    result = reach_one_way(search, (aim){-1, -goal.most}, point);
    if (result != ANSWER_YES || goal_is_met(goal, space_margin(domain, point)))
        return result;
    branching leap = close_in(domain, goal, point, high);
    if (!leap.cut)
        return ANSWER_YES;
    span cells = search.box[leap.axis];
    result = may_go_on(&search, depth) ? ANSWER_NO : ANSWER_UNKNOWN;
    for (int side = 0; side < 2 && result == ANSWER_NO; side++) {
        search.box[leap.axis] = span_side(cells, leap.cut, side);
        result = reach_between(search, goal, point, depth + 1);
    }
    search.box[leap.axis] = cells;
    return result;
}

answer search_reach(solver *engine, const span *box, margin_goal goal, cell *point)
{
    g_autofree span *own = g_memdup2(box, (engine->domain->axis_count + 1) * sizeof *box);
    box_search search = {.engine = engine,
                         .box = own,
                         .last_node = engine->effort ? engine->nodes + engine->effort : UINT64_MAX};
    if (goal.least == INT64_MIN || goal.most == INT64_MAX)
        return reach_one_way(search, aim_of(goal), point);
    return reach_between(search, goal, point, 0);
}
