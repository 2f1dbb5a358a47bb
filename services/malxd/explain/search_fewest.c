/* The fewest features to change: is one enough? Are two? And so on, up to one fewer than the best
 * witness has. With k changes left, the k best gains must add up to what is needed. The axis with
 * the best gain is tried at each cell that could do, and is then held for the rest of that search,
 * so that no set of axes is tried twice. The last change is read from a table of exact gains. */
#include "services/malxd/explain/search.h"

typedef struct {
    solver *engine;
    aim target;
    span *box; /* an axis that has moved, or is held, has one cell */
    cell *point;
    gains **tables; /* for each number of changes left, so that each follows small steps */
    int64_t *leaders;
} count_search;

/* The axis with the best gain. `others` is the sum of the next count - 1. */
static size_t find_leader(const count_search *search, const gains *table, size_t count,
                          int64_t *others)
{
    int64_t *leaders = memset(search->leaders, 0, count * sizeof *leaders);
    size_t leader = 0;
    for (size_t axis = 0; axis < search->engine->domain->axis_count; axis++) {
        int64_t gain = table->best[axis];
        if (gain <= leaders[count - 1])
            continue;
        size_t place = count - 1;
        for (; place > 0 && leaders[place - 1] < gain; place--)
            leaders[place] = leaders[place - 1];
        leaders[place] = gain;
        leader = place == 0 ? axis : leader;
    }
    *others = 0;
    for (size_t place = 1; place < count; place++)
        *others += leaders[place];
    return leader;
}

static answer within(count_search *search, size_t count);

static answer try_cells(count_search *search, const gains *table, size_t count, size_t axis,
                        int64_t need)
{
    const int64_t *by_cell = table->by_cell + search->engine->domain->axes[axis].first;
    span cells = search->box[axis];
    cell home = search->point[axis];
    answer result = ANSWER_NO;
    for (size_t index = cells.low; index <= cells.high && result == ANSWER_NO; index++) {
        if (index == home || by_cell[index] < need)
            continue;
        search->point[axis] = (cell)index;
        search->box[axis] = (span){(cell)index, (cell)index};
        result = count == 1 ? ANSWER_YES : within(search, count - 1);
    }
    if (result != ANSWER_YES)
        search->point[axis] = home;
    search->box[axis] = cells;
    return result;
}

static answer within(count_search *search, size_t count)
{
    solver *engine = search->engine;
    if (!search->tables[count])
        search->tables[count] = gains_new(engine->domain, search->target.direction, NULL);
    gains *table = search->tables[count];
    guint mark = engine->trail->len;
    answer result = ANSWER_NO;
    while (result == ANSWER_NO) {
        gains_update(table, search->box, search->point, (int64_t)count);
        int64_t others, need = search->target.need - table->margin;
        size_t axis = find_leader(search, table, count, &others);
        if (table->best[axis] + others < need)
            break;
        if (need <= 0)
            result = ANSWER_YES;
        else if (!search_goes_on(engine))
            result = ANSWER_UNKNOWN;
        else
            result = try_cells(search, table, count, axis, need - others);
        trail_narrow(engine->trail, search->box, axis,
                     (span){search->point[axis], search->point[axis]});
    }
    trail_undo(engine->trail, search->box, mark);
    return result;
}

void search_fewest(solver *engine, const change_query *query, cell *witness, change_bounds *bounds)
{
    size_t size = (engine->domain->axis_count + 1) * sizeof *witness, most = (size_t)bounds->found;
    g_autofree span *box = space_whole_box(engine->domain);
    g_autofree cell *point = g_memdup2(query->home, size);
    g_autofree gains **tables = g_new0(gains *, most + 1);
    g_autofree int64_t *leaders = g_new(int64_t, most + 1);
    count_search search = {engine, aim_of(query->goal), box, point, tables, leaders};
    answer result = ANSWER_NO;
    while (bounds->least < bounds->found &&
           (result = within(&search, (size_t)bounds->least)) == ANSWER_NO)
        bounds->least++;
    if (result == ANSWER_YES) {
        memcpy(witness, point, size);
        bounds->found = bounds->least;
    }
    for (size_t count = 0; count <= most; count++)
        gains_free(tables[count]);
}
