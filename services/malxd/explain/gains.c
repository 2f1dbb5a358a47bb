/* Each tree is walked along the point's path, and into every branch that the budget can afford. A
 * leaf that is better than what the earlier moves on its path were already credited with has the
 * difference credited to the last move. So credit goes to the rarer features, deep in the trees,
 * where it does least to loosen a bound that adds up the best few. */
#include "services/malxd/explain/gains.h"

typedef struct {
    uint16_t axis;
    span cells;
} move;

typedef struct {
    move earner;
    int64_t amount;
} credit;

struct gains_walk {
    const space *domain;
    const int32_t *costs;
    int64_t direction, budget;
    bool exact;
    span *box;
    cell *point;
    stale_trees stale;

    int64_t *values; /* of each tree at the point */
    credit *credits; /* a tree has at most one for each leaf, kept from the place of its root */
    uint32_t *credit_counts;
    credit *next_credit;
    int64_t *steps; /* the gain of each cell, less that of the one before */
    bool *moved, *touched;
    uint16_t *touched_axes;
    size_t touched_count;
};

static void touch(gains_walk *walk, uint16_t axis)
{
    walk->touched_axes[walk->touched_count] = axis;
    walk->touched_count += !walk->touched[axis];
    walk->touched[axis] = true;
}

gains *gains_new(const space *domain, int direction, const int32_t *costs)
{
    size_t axes = domain->axis_count + 1;
    gains *table = g_new(gains, 1);
    *table = (gains){.margin = direction * domain->base,
                     .by_cell = g_new0(int64_t, domain->cell_count),
                     .best = g_new0(int64_t, axes),
                     .best_cell = g_new0(cell, axes),
                     .walk = g_new(gains_walk, 1)};
    *table->walk = (gains_walk){.domain = domain,
                                .costs = costs,
                                .direction = direction,
                                .box = space_whole_box(domain),
                                .point = g_new0(cell, axes),
                                .stale = stale_trees_new(domain),
                                .values = g_new0(int64_t, domain->tree_count),
                                .credits = g_new(credit, domain->node_count),
                                .credit_counts = g_new0(uint32_t, domain->tree_count),
                                .steps = g_new0(int64_t, domain->cell_count),
                                .moved = g_new0(bool, axes),
                                .touched = g_new0(bool, axes),
                                .touched_axes = g_new(uint16_t, axes)};
    return table;
}

void gains_free(gains *table)
{
    if (!table)
        return;
    gains_walk *walk = table->walk;
    stale_trees_clear(&walk->stale);
    void *parts[] = {walk->box,           walk->point,    walk->values, walk->credits,
                     walk->credit_counts, walk->steps,    walk->moved,  walk->touched,
                     walk->touched_axes,  table->by_cell, table->best,  table->best_cell};
    for (size_t index = 0; index < G_N_ELEMENTS(parts); index++)
        g_free(parts[index]);
    g_free(walk);
    g_free(table);
}

static int64_t price_of(const gains_walk *walk, const space_node *split, bool to_right)
{
    if (!walk->costs)
        return 1;
    const int32_t *costs = walk->costs + walk->domain->axes[split->axis].first;
    return costs[to_right ? split->cut : split->cut - 1] - costs[walk->point[split->axis]];
}

/* `covered` is the value that earlier moves have been credited for. Returns what is covered once
 * `last` has been credited too, wherever in its cells it ends. */
static int64_t spread(gains_walk *walk, const space_node *node, move last, int64_t covered,
                      int64_t budget)
{
    const space_node *nodes = walk->domain->nodes;
    while (node->left && !walk->moved[node->axis] && budget == 0 && !walk->costs)
        node = &nodes[node->left + (walk->point[node->axis] >= node->cut)];
    if (!node->left) {
        int64_t amount = walk->direction * node->value - covered;
        if (amount > 0 || (walk->exact && amount < 0))
            *walk->next_credit++ = (credit){last, amount};
        return covered + MAX(amount, 0);
    }
    if (!space_is_open(node, walk->box) && !walk->exact)
        return spread(walk, space_descend(walk->domain, node, walk->box), last, covered, budget);
    if (walk->moved[node->axis]) {
        int64_t least = INT64_MAX;
        for (uint32_t side = 0; side < 2; side++) {
            move narrowed = last;
            if (node->axis == last.axis)
                narrowed.cells = span_side(last.cells, node->cut, side);
            int64_t reached = spread(walk, &nodes[node->left + side], narrowed, covered, budget);
            least = MIN(least, reached);
        }
        return least;
    }
    bool right = walk->point[node->axis] >= node->cut;
    covered = spread(walk, &nodes[node->left + right], last, covered, budget);
    int64_t price = price_of(walk, node, !right);
    if (price <= budget) {
        walk->moved[node->axis] = true;
        spread(walk, &nodes[node->left + !right],
               (move){node->axis, span_side(node->open, node->cut, !right)}, covered,
               budget - price);
        walk->moved[node->axis] = false;
    }
    return covered;
}

static void post(gains_walk *walk, uint32_t tree, int64_t sign)
{
    const credit *credits = walk->credits + walk->domain->roots[tree];
    for (const credit *entry = credits; entry < credits + walk->credit_counts[tree]; entry++) {
        int64_t *steps = walk->steps + walk->domain->axes[entry->earner.axis].first;
        steps[entry->earner.cells.low] += sign * entry->amount;
        steps[entry->earner.cells.high + 1] -= sign * entry->amount;
        touch(walk, entry->earner.axis);
    }
}

static void walk_tree(gains *table, uint32_t tree)
{
    gains_walk *walk = table->walk;
    uint32_t root = walk->domain->roots[tree];
    int64_t value = walk->direction * space_leaf(walk->domain, tree, walk->point)->value;
    table->margin += value - walk->values[tree];
    walk->values[tree] = value;
    post(walk, tree, -1);
    walk->next_credit = walk->credits + root;
    spread(walk, &walk->domain->nodes[root], (move){.axis = UINT16_MAX}, value, walk->budget);
    walk->credit_counts[tree] = (uint32_t)(walk->next_credit - (walk->credits + root));
    post(walk, tree, 1);
}

static void add_up(gains *table, size_t axis)
{
    gains_walk *walk = table->walk;
    size_t first = walk->domain->axes[axis].first;
    span cells = walk->box[axis];
    int64_t gain = 0, best = 0;
    size_t best_cell = walk->point[axis];
    for (size_t index = 0; index < cells.low; index++)
        gain += walk->steps[first + index];
    for (size_t index = cells.low; index <= cells.high; index++) {
        table->by_cell[first + index] = gain += walk->steps[first + index];
        best_cell = gain > best ? index : best_cell;
        best = MAX(best, gain);
    }
    table->best[axis] = best;
    table->best_cell[axis] = (cell)best_cell;
}

static void follow_axis(gains_walk *walk, uint16_t axis, span cells, cell position)
{
    stale_trees_add(&walk->stale, walk->domain, axis, walk->point[axis], position);
    if (!walk->exact) { /* an exact walk ignores the box */
        stale_trees_add(&walk->stale, walk->domain, axis, walk->box[axis].low, cells.low);
        stale_trees_add(&walk->stale, walk->domain, axis, walk->box[axis].high, cells.high);
    }
    walk->box[axis] = cells;
    walk->point[axis] = position;
    touch(walk, axis);
}

void gains_update(gains *table, const span *box, const cell *point, int64_t budget)
{
    enum { BLOCK = 32 };
    gains_walk *walk = table->walk;
    size_t axes = walk->domain->axis_count;
    if (budget != walk->budget || walk->costs) /* every price depends on the point */
        stale_trees_add_all(&walk->stale, walk->domain);
    walk->budget = budget;
    walk->exact = !walk->costs && budget == 1;
    for (size_t start = 0; start < axes; start += BLOCK) {
        size_t count = MIN(BLOCK, axes - start);
        if (memcmp(walk->point + start, point + start, count * sizeof *point) == 0 &&
            memcmp(walk->box + start, box + start, count * sizeof *box) == 0)
            continue;
        for (size_t axis = start; axis < start + count; axis++)
            if (walk->point[axis] != point[axis] || !span_equals(walk->box[axis], box[axis]))
                follow_axis(walk, (uint16_t)axis, box[axis], point[axis]);
    }
    while (walk->stale.count)
        walk_tree(table, stale_trees_take(&walk->stale));
    while (walk->touched_count) {
        size_t axis = walk->touched_axes[--walk->touched_count];
        walk->touched[axis] = false;
        add_up(table, axis);
    }
}
