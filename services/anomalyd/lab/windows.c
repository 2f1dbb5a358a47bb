#include "services/anomalyd/lab/windows.h"

#include <math.h>
#include <string.h>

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

/* Mirrored or not, reversed or not, and a little livelier or calmer. */
static void copy_varied(const double *readings, random_source *random, double *span)
{
    bool reversed = random_below(random, 2);
    double gain = exp(0.15 * random_normal(random)), pivot = readings[LAB_CONTEXT];
    if (random_below(random, 2))
        gain = -gain;
    for (size_t index = 0; index < LAB_SPAN; index++)
        span[index] = pivot + gain * (readings[reversed ? LAB_SPAN - 1 - index : index] - pivot);
}

/* A few days of one sensor show only part of what is normal for it, and a model that learns them by
 * heart raises false alarms on other days. So half of the spans begin as another part of the
 * recording does, joined without a step, and some have another part's movements added. */
static void cut_varied(const double *readings, const double *elsewhere, random_source *random,
                       double *span)
{
    double other[LAB_SPAN], choice = random_uniform(random, 0, 1);
    copy_varied(readings, random, span);
    copy_varied(elsewhere, random, other);
    if (choice < 0.5) {
        size_t joint = random_below(random, LAB_CONTEXT + LAB_WINDOW / 2);
        for (size_t index = 0; index < joint; index++)
            span[index] = span[joint] + other[index] - other[joint];
    } else if (choice < 0.65) {
        for (size_t index = 0; index < LAB_SPAN; index++)
            span[index] += other[index] - other[0];
    }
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
    const double *values = recipe->readings.values;
    random_source random = {recipe->seed};
    window_set *set = g_new0(window_set, 1);
    set->spans = g_malloc_n(2 * recipe->pairs, LAB_SPAN * sizeof *set->spans);
    set->cells = g_new(uint8_t, 2 * recipe->pairs);
    for (size_t pair = 0; pair < recipe->pairs; pair++) {
        if (pair % recipe->cells->count == 0)
            random_permutation(&random, turns, recipe->cells->count);
        size_t cell = turns[pair % recipe->cells->count];
        const fault_cell *fault = &recipe->cells->cells[cell];
        const double *here = values + starts[pair * start_count / recipe->pairs];
        double span[LAB_SPAN];
        if (recipe->varied)
            cut_varied(here, values + starts[random_below(&random, start_count)], &random, span);
        else
            memcpy(span, here, sizeof span);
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
