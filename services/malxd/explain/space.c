#include "services/malxd/explain/space.h"

void space_free(space *domain)
{
    if (!domain)
        return;
    g_free(domain->axes);
    g_free(domain->nodes);
    g_free(domain->roots);
    g_free(domain->edges);
    g_free(domain->fixed);
    g_free(domain->user_starts);
    g_free(domain->users);
    g_free(domain);
}

span *space_whole_box(const space *domain)
{
    span *box = g_new0(span, domain->axis_count + 1);
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        box[axis].high = (cell)(domain->axes[axis].count - 1);
    return box;
}

cell *space_locate(const space *domain, const float *row)
{
    cell *point = g_new0(cell, domain->axis_count + 1);
    for (size_t index = 0; index < domain->axis_count; index++) {
        const space_axis *axis = &domain->axes[index];
        while (point[index] + 1U < axis->count &&
               axis->edges[point[index] + 1] <= row[axis->feature])
            point[index]++;
    }
    return point;
}

int64_t space_margin(const space *domain, const cell *point)
{
    int64_t margin = domain->base;
    for (size_t tree = 0; tree < domain->tree_count; tree++)
        margin += space_leaf(domain, tree, point)->value;
    return margin;
}

float space_cell_top(const space_axis *axis, cell index)
{
    if (index + 1U == axis->count)
        return axis->most;
    float top = nextafterf(axis->edges[index + 1], -INFINITY);
    return axis->whole ? floorf(top) : top;
}

/* A number with few digits, just inside the end `from` of a cell that reaches to `to`. */
static float round_inwards(float from, float to, float origin)
{
    double distance = fabs((double)from - origin);
    int exponent = distance > 1e-30 ? (int)floor(log10(distance)) - 2 : -3;
    for (int tries = 0; tries < 10; tries++) {
        double step = pow(10, exponent - tries);
        float round = (float)((to > from ? ceil(from / step) : floor(from / step)) * step);
        if (round >= fminf(from, to) && round <= fmaxf(from, to))
            return round + 0.0F; /* never -0 */
    }
    return from;
}

void space_realise(const space *domain, const cell *point, const float *near, float *row)
{
    memcpy(row, near ? near : domain->fixed, domain->width * sizeof *row);
    for (size_t index = 0; index < domain->axis_count; index++) {
        const space_axis *axis = &domain->axes[index];
        float least = axis->edges[point[index]], most = space_cell_top(axis, point[index]);
        float *value = &row[axis->feature];
        if (*value < least)
            *value = axis->whole ? least : round_inwards(least, most, *value);
        else if (*value > most)
            *value = axis->whole ? most : round_inwards(most, least, *value);
    }
}

margin_goal goal_at_least(double probability)
{
    return (margin_goal){(int64_t)ceil(ensemble_log_odds(probability) * SPACE_UNIT), INT64_MAX};
}

margin_goal goal_below(double probability)
{
    return (margin_goal){INT64_MIN, goal_at_least(probability).least - 1};
}

stale_trees stale_trees_new(const space *domain)
{
    stale_trees stale = {.trees = g_new(uint32_t, domain->tree_count + 1),
                         .listed = g_new(bool, domain->tree_count + 1)};
    stale_trees_add_all(&stale, domain);
    return stale;
}

void stale_trees_clear(stale_trees *stale)
{
    g_free(stale->trees);
    g_free(stale->listed);
}

void stale_trees_add_all(stale_trees *stale, const space *domain)
{
    for (stale->count = 0; stale->count < domain->tree_count; stale->count++) {
        stale->trees[stale->count] = (uint32_t)(domain->tree_count - 1 - stale->count);
        stale->listed[stale->count] = true;
    }
}

void stale_trees_add(stale_trees *stale, const space *domain, size_t axis, cell one, cell other)
{
    const uint32_t *starts = domain->user_starts + domain->axes[axis].first + 1;
    for (uint32_t user = starts[MIN(one, other)]; user < starts[MAX(one, other)]; user++) {
        uint32_t tree = domain->users[user];
        stale->trees[stale->count] = tree;
        stale->count += !stale->listed[tree];
        stale->listed[tree] = true;
    }
}
