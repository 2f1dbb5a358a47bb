#include "services/anomalyd/lab/windows.h"

#include <math.h>

cell_list cells_whole_grid(void)
{
    cell_list list = {0};
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
        for (size_t level = 0; level < fault_grid_of(kind)->count; level++)
            list.cells[list.count++] = (fault_cell){kind, fault_grid_of(kind)->intensities[level]};
    return list;
}

bool cell_is_strong(const fault_cell *cell)
{
    return cell->intensity == fault_grid_of(cell->kind)->strong;
}

/* Counts the places where a span starts, and lists them if `starts` is not NULL. */
static size_t find_starts(stretch readings, size_t *starts)
{
    size_t found = 0, run = 0;
    for (size_t index = 0; index < readings.count; index++) {
        run = isnan(readings.values[index]) ? 0 : run + 1;
        if (run >= LAB_SPAN && starts)
            starts[found] = index + 1 - LAB_SPAN;
        found += run >= LAB_SPAN;
    }
    return found;
}

size_t stretch_windows(stretch readings)
{
    return find_starts(readings, NULL);
}

/* A few days of one sensor show only some of what is normal for it. Its mirror image, its reverse
 * and a livelier or calmer copy are about as likely, and keep a model from learning days by heart.
 */
static void cut_span(const double *readings, bool varied, random_source *random, double *span)
{
    bool reversed = varied && random_below(random, 2);
    double gain = varied ? exp(0.3 * random_normal(random)) : 1;
    if (varied && random_below(random, 2))
        gain = -gain;
    double pivot = varied ? readings[LAB_CONTEXT] : 0;
    for (size_t index = 0; index < LAB_SPAN; index++)
        span[index] = pivot + gain * (readings[reversed ? LAB_SPAN - 1 - index : index] - pivot);
}

static void store_span(window_set *set, const double *span, size_t cell)
{
    for (size_t index = 0; index < LAB_SPAN; index++)
        set->spans[set->count * LAB_SPAN + index] = (float)span[index];
    set->cells[set->count++] = (uint8_t)cell;
}

window_set *window_set_new(const window_recipe *recipe)
{
    g_autofree size_t *starts = g_new0(size_t, recipe->readings.count);
    size_t start_count = find_starts(recipe->readings, starts), turns[GRID_MAX_CELLS];
    random_source random = {recipe->seed};
    window_set *set = g_new0(window_set, 1);
    set->spans = g_malloc_n(2 * recipe->pairs, LAB_SPAN * sizeof *set->spans);
    set->cells = g_new(uint8_t, 2 * recipe->pairs);
    for (size_t pair = 0; pair < recipe->pairs; pair++) {
        if (pair % recipe->cells->count == 0)
            random_permutation(&random, turns, recipe->cells->count);
        size_t cell = turns[pair % recipe->cells->count];
        const fault_cell *fault = &recipe->cells->cells[cell];
        double span[LAB_SPAN];
        cut_span(recipe->readings.values + starts[pair * start_count / recipe->pairs],
                 recipe->varied, &random, span);
        store_span(set, span, cell);
        fault_inject(fault->kind, fault->intensity, &recipe->scale, &random, span + LAB_CONTEXT,
                     LAB_WINDOW);
        store_span(set, span, cell);
    }
    return set;
}

void window_set_free(window_set *set)
{
    if (!set)
        return;
    g_free(set->cells);
    g_free(set->spans);
    g_free(set);
}

uint32_t window_set_label(const window_set *set, const cell_list *cells, size_t index,
                          size_t classes)
{
    uint32_t by_kind = index % 2 ? 1 + cells->cells[set->cells[index]].kind : 0;
    return MIN(by_kind, (uint32_t)classes - 1);
}
