/* The grid of faults that the lab studies. A cell is one kind at one intensity. */
#ifndef LAB_CELLS_H
#define LAB_CELLS_H

#include "services/anomalyd/lab/faults.h"

enum {
    GRID_MAX_CELLS = 32,
    CELL_MAX_INTENSITY = 1000,
    CELL_PRECISION = 1000, /* intensities are whole thousandths */
};

typedef struct {
    fault_kind kind;
    double intensity;
} fault_cell;

/* Sorted by kind and then by intensity, with none twice. */
typedef struct {
    size_t count;
    fault_cell cells[GRID_MAX_CELLS];
} cell_list;

/* Every kind at every intensity of its fault_grid. */
cell_list cells_whole_grid(void);

bool cell_is_strong(const fault_cell *cell);

/* Puts the cell in its place, unless it is there already. False if the list is full. */
bool cells_add(cell_list *list, fault_cell cell);

/* Where the cell stands in the list, or would. */
size_t cells_place(const cell_list *list, const fault_cell *cell);

#endif
