/* Each tree has a best leaf within the box, and each open split on the way to it makes a demand: a
 * point on the other side must end in one of the branches passed so far, and so loses at least a
 * known amount. Summing the demands on an axis gives each cell's loss.
 *
 * A cell that loses more than can be spared is trimmed off, which is arc consistency. An axis whose
 * every cell loses something is in conflict, and lowers the ceiling. */
#include "services/malxd/explain/outlook.h"

#include <stdlib.h>

#define NO_DEMAND UINT32_MAX

typedef struct {
    int64_t loss;
    uint32_t tree, next; /* the next demand on the same axis */
    uint16_t axis;
    span cells; /* those that fail it */
    bool wants_right;
} demand;

typedef struct {
    size_t axis;
    int64_t least_loss;
} conflict;

struct outlook {
    const space *domain;
    int64_t direction, ceiling;
    span *box;
    stale_trees stale;
    int64_t *tops;   /* each node's best leaf */
    demand *demands; /* a tree's are kept from the place of its root */
    uint32_t *demand_counts;

    uint32_t *first_demands;     /* for each axis */
    int64_t *too_low, *too_high; /* each cell's loss, by the kind of demand */
    int64_t *steps, *claimed;    /* scratch, for each cell and each tree */
    conflict *conflicts;         /* all the axes with demands */
    size_t conflict_count;
};

outlook *outlook_new(const space *domain, int direction)
{
    outlook *view = g_new(outlook, 1);
    *view = (outlook){.domain = domain,
                      .direction = direction,
                      .ceiling = direction * domain->base,
                      .box = space_whole_box(domain),
                      .stale = stale_trees_new(domain),
                      .tops = g_new(int64_t, domain->node_count),
                      .demands = g_new(demand, domain->node_count),
                      .demand_counts = g_new0(uint32_t, domain->tree_count),
                      .first_demands = g_new(uint32_t, domain->axis_count + 1),
                      .too_low = g_new(int64_t, domain->cell_count),
                      .too_high = g_new(int64_t, domain->cell_count),
                      .steps = g_new(int64_t, domain->cell_count),
                      .claimed = g_new(int64_t, domain->tree_count + 1),
                      .conflicts = g_new(conflict, domain->axis_count + 1)};
    for (size_t tree = 0; tree < domain->tree_count; tree++)
        view->tops[domain->roots[tree]] = 0;
    return view;
}

void outlook_free(outlook *view)
{
    if (!view)
        return;
    stale_trees_clear(&view->stale);
    void *parts[] = {view->box,           view->tops,     view->demands,  view->demand_counts,
                     view->first_demands, view->too_low,  view->too_high, view->steps,
                     view->claimed,       view->conflicts};
    for (size_t index = 0; index < G_N_ELEMENTS(parts); index++)
        g_free(parts[index]);
    g_free(view);
}

static int64_t find_top(outlook *view, uint32_t index)
{
    const space_node *node = space_descend(view->domain, &view->domain->nodes[index], view->box);
    if (!node->left)
        return view->tops[index] = view->direction * node->value;
    int64_t left = find_top(view, node->left), right = find_top(view, node->left + 1);
    return view->tops[index] = MAX(left, right);
}

static void walk_tree(outlook *view, uint32_t tree)
{
    const space *domain = view->domain;
    uint32_t root = domain->roots[tree], count = 0;
    view->ceiling -= view->tops[root];
    int64_t top = find_top(view, root), loss = INT64_MAX;
    view->ceiling += top;
    const space_node *node = space_descend(domain, &domain->nodes[root], view->box);
    while (node->left) {
        bool right = view->tops[node->left] < top;
        loss = MIN(loss, top - view->tops[node->left + !right]);
        view->demands[root + count++] = (demand){.loss = loss,
                                                 .tree = tree,
                                                 .axis = node->axis,
                                                 .cells = span_side(node->open, node->cut, !right),
                                                 .wants_right = right};
        node = space_descend(domain, &domain->nodes[node->left + right], view->box);
    }
    view->demand_counts[tree] = count;
}

int64_t outlook_ceiling(outlook *view, const span *box)
{
    for (size_t axis = 0; axis < view->domain->axis_count; axis++) {
        if (span_equals(view->box[axis], box[axis]))
            continue;
        stale_trees_add(&view->stale, view->domain, axis, view->box[axis].low, box[axis].low);
        stale_trees_add(&view->stale, view->domain, axis, view->box[axis].high, box[axis].high);
        view->box[axis] = box[axis];
    }
    while (view->stale.count)
        walk_tree(view, stale_trees_take(&view->stale));
    return view->ceiling;
}

static void sort_demands_by_axis(outlook *view)
{
    memset(view->first_demands, 0xff, view->domain->axis_count * sizeof *view->first_demands);
    view->conflict_count = 0;
    for (size_t tree = 0; tree < view->domain->tree_count; tree++) {
        uint32_t root = view->domain->roots[tree];
        for (uint32_t index = root; index < root + view->demand_counts[tree]; index++) {
            demand *entry = &view->demands[index];
            entry->next = view->first_demands[entry->axis];
            view->first_demands[entry->axis] = index;
            view->conflicts[view->conflict_count].axis = entry->axis;
            view->conflict_count += entry->next == NO_DEMAND;
        }
    }
}

static void clear_cells(int64_t *steps, span cells)
{
    memset(steps + cells.low, 0, (cells.high - cells.low + 2U) * sizeof *steps);
}

/* An open split's failing cells always meet the box. */
static void add_step(int64_t *steps, span cells, span within, int64_t amount)
{
    steps[MAX(cells.low, within.low)] += amount;
    steps[MIN(cells.high, within.high) + 1] -= amount;
}

/* Fills in the axis's losses, and returns the span of the cells that lose no more than `spare`. */
static span weigh_axis(outlook *view, conflict *entry, int64_t spare)
{
    span cells = view->box[entry->axis], kept = {UINT16_MAX, 0};
    size_t first = view->domain->axes[entry->axis].first;
    int64_t *too_low = view->too_low + first, *too_high = view->too_high + first;
    clear_cells(too_low, cells);
    clear_cells(too_high, cells);
    for (uint32_t at = view->first_demands[entry->axis]; at != NO_DEMAND;) {
        const demand *wish = &view->demands[at];
        add_step(wish->wants_right ? too_low : too_high, wish->cells, cells, wish->loss);
        at = wish->next;
    }
    int64_t low = 0, high = 0, least = INT64_MAX;
    for (size_t index = cells.low; index <= cells.high; index++) {
        too_low[index] = low += too_low[index];
        too_high[index] = high += too_high[index];
        least = MIN(least, low + high);
        if (low + high <= spare)
            kept = (span){MIN(kept.low, (cell)index), (cell)index};
    }
    entry->least_loss = least;
    return kept;
}

/* What the axis must lose beyond what earlier axes have claimed from the same trees. A tree loses
 * the greatest of its failed demands, not their sum, so each axis claims a layer of that loss. */
static int64_t claim_losses(outlook *view, size_t axis)
{
    span cells = view->box[axis];
    clear_cells(view->steps, cells);
    for (uint32_t at = view->first_demands[axis]; at != NO_DEMAND; at = view->demands[at].next) {
        const demand *wish = &view->demands[at];
        add_step(view->steps, wish->cells, cells, MAX(wish->loss - view->claimed[wish->tree], 0));
    }
    int64_t loss = 0, least = INT64_MAX;
    for (size_t index = cells.low; index <= cells.high; index++) {
        loss += view->steps[index];
        least = MIN(least, loss);
    }
    for (uint32_t at = view->first_demands[axis]; least && at != NO_DEMAND;) {
        const demand *wish = &view->demands[at];
        int64_t *claimed = &view->claimed[wish->tree];
        *claimed = CLAMP(wish->loss, *claimed, *claimed + least);
        at = wish->next;
    }
    return least;
}

static int by_loss(const void *first, const void *second)
{
    const conflict *one = first, *other = second;
    return (one->least_loss < other->least_loss) - (one->least_loss > other->least_loss);
}

static bool conflicts_fit(outlook *view, int64_t spare)
{
    size_t count = 0;
    int64_t total = 0;
    for (size_t index = 0; index < view->conflict_count; index++) {
        conflict entry = view->conflicts[index];
        if (entry.least_loss) {
            view->conflicts[index] = view->conflicts[count];
            view->conflicts[count++] = entry;
            total += entry.least_loss;
        }
    }
    if (total <= spare)
        return true;
    qsort(view->conflicts, count, sizeof *view->conflicts, by_loss);
    memset(view->claimed, 0, view->domain->tree_count * sizeof *view->claimed);
    for (size_t index = 0; index < count && spare >= 0; index++)
        spare -= claim_losses(view, view->conflicts[index].axis);
    return spare >= 0;
}

bool outlook_narrow(outlook *view, span *box, int64_t need, GArray *trail)
{
    for (guint mark = G_MAXUINT; mark != trail->len;) {
        mark = trail->len;
        int64_t spare = outlook_ceiling(view, box) - need;
        if (spare < 0)
            return false;
        sort_demands_by_axis(view);
        for (size_t index = 0; index < view->conflict_count; index++) {
            conflict *entry = &view->conflicts[index];
            span kept = weigh_axis(view, entry, spare);
            if (kept.low > kept.high)
                return false;
            if (!span_equals(kept, box[entry->axis]))
                trail_narrow(trail, box, entry->axis, kept);
        }
        if (!conflicts_fit(view, spare))
            return false;
    }
    return true;
}

/* Where no demands pull against each other, some that cost nothing to fail still may. */
static branching find_failed_demand(const outlook *view, const cell *point)
{
    for (size_t index = 0; index < view->conflict_count; index++) {
        size_t axis = view->conflicts[index].axis;
        for (uint32_t at = view->first_demands[axis]; at != NO_DEMAND;) {
            const demand *wish = &view->demands[at];
            if (wish->cells.low <= point[axis] && point[axis] <= wish->cells.high)
                return (branching){
                    axis, wish->wants_right ? (cell)(wish->cells.high + 1) : wish->cells.low,
                    wish->wants_right};
            at = wish->next;
        }
    }
    return (branching){0};
}

/* The best cut is the one that costs most on both sides. */
branching outlook_advise(outlook *view, cell *point)
{
    branching best = {0};
    double best_worth = 0;
    space_clamp(view->domain, view->box, point);
    for (size_t index = 0; index < view->conflict_count; index++) {
        size_t axis = view->conflicts[index].axis, first = view->domain->axes[axis].first;
        const int64_t *too_low = view->too_low + first, *too_high = view->too_high + first;
        for (size_t at = view->box[axis].low; at <= view->box[axis].high; at++) {
            if (too_low[at] + too_high[at] < too_low[point[axis]] + too_high[point[axis]])
                point[axis] = (cell)at;
            double worth =
                at > view->box[axis].low ? (double)too_low[at - 1] * (double)too_high[at] : 0;
            if (worth > best_worth) {
                best_worth = worth;
                best = (branching){axis, (cell)at, false};
            }
        }
    }
    if (!best.cut)
        return find_failed_demand(view, point);
    best.right_first = point[best.axis] >= best.cut;
    return best;
}
