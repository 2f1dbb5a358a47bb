#include "services/anomalyd/lab/cells.h"

#include <string.h>

cell_list cells_whole_grid(void)
{
    cell_list list = {0};
    for (fault_kind kind = 0; kind <= FAULT_SPIKE; kind++)
        for (size_t level = 0; level < fault_grid_of(kind)->count; level++)
            cells_add(&list, (fault_cell){kind, fault_grid_of(kind)->intensities[level]});
    return list;
}

bool cell_is_strong(const fault_cell *cell)
{
    return cell->intensity == fault_grid_of(cell->kind)->strong;
}

static bool precedes(const fault_cell *first, const fault_cell *second)
{
    return first->kind != second->kind ? first->kind < second->kind
                                       : first->intensity < second->intensity;
}

size_t cells_place(const cell_list *list, const fault_cell *cell)
{
    size_t place = 0;
    while (place < list->count && precedes(&list->cells[place], cell))
        place++;
    return place;
}

bool cells_add(cell_list *list, fault_cell cell)
{
    size_t place = cells_place(list, &cell);
    if (place < list->count && !precedes(&cell, &list->cells[place]))
        return true;
    if (list->count == GRID_MAX_CELLS)
        return false;
    memmove(list->cells + place + 1, list->cells + place, (list->count++ - place) * sizeof cell);
    list->cells[place] = cell;
    return true;
}
