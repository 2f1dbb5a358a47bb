/* What the solver's parts share. */
#ifndef MALXD_SEARCH_H
#define MALXD_SEARCH_H

#include "services/malxd/explain/solver.h"

/* Recursion stops here, with the answer unknown. */
enum { SEARCH_DEEPEST = 8192 };

/* A goal that is open at one end: direction × margin is at least `need`. */
typedef struct {
    int direction;
    int64_t need;
} aim;

static inline aim aim_of(margin_goal goal)
{
    return goal.most == INT64_MAX ? (aim){1, goal.least} : (aim){-1, -goal.most};
}

outlook *search_outlook(solver *engine, int direction);

/* The exact gains of single moves. */
gains *search_slopes(solver *engine, int direction, const span *box, const cell *point);

/* Counts a node. False if time has run out. */
bool search_goes_on(solver *engine);

answer search_reach(solver *engine, const span *box, margin_goal goal, cell *point);

/* These start from a witness and its cost, and improve both bounds. */
void search_fewest(solver *engine, const change_query *query, cell *witness, change_bounds *bounds);
void search_smallest(solver *engine, const change_query *query, cell *witness,
                     change_bounds *bounds);

answer clingo_reach(solver *engine, const span *box, margin_goal goal, cell *point);
change_bounds clingo_cheapest(solver *engine, const change_query *query, cell *witness);

#endif
