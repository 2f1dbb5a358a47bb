/* What moving a point along each axis can add to its margin.
 *
 * For any set of moves within the budget, the sum of their gains is at least the true change. With
 * a budget of one move, each gain is exact. Only the trees that a change touches are walked again.
 */
#ifndef MALXD_GAINS_H
#define MALXD_GAINS_H

#include "services/malxd/explain/space.h"

typedef struct gains_walk gains_walk;

/* Margins and gains are multiplied by the direction, so more is always better. */
typedef struct {
    int64_t margin;   /* at the point */
    int64_t *by_cell; /* in the table of all cells; valid within the box */
    int64_t *best;    /* for each axis; at least 0 */
    cell *best_cell;
    gains_walk *walk;
} gains;

/* `direction` is 1 or -1. `costs` has a price for each cell, and a move costs the difference; if it
 * is NULL, a move costs 1. */
gains *gains_new(const space *domain, int direction, const int32_t *costs);
void gains_free(gains *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gains, gains_free)

/* `point` is in `box`. */
void gains_update(gains *table, const span *box, const cell *point, int64_t budget);

#endif
