/* The explanations that take many questions to a solver. */
#ifndef MALXD_PROCEDURES_H
#define MALXD_PROCEDURES_H

#include "services/malxd/explain/solver.h"

/* The ASSIST report's minimal change: the box around home widens, a feature at a time and an
 * interval on each side, until it holds a witness. That witness need not be the cheapest. */
answer widen_until_met(solver *engine, const change_query *query, span *box, cell *witness);

typedef struct {
    size_t kept;      /* axes that the box still bounds */
    size_t necessary; /* of those, how many are proved to be needed */
    bool widest;      /* no range can be stretched by even one cell */
} sufficiency;

/* Grows a box around `home` in which no point meets `escape`. That holds whenever it returns; it is
 * minimal if every kept axis is necessary. */
sufficiency find_sufficient_box(solver *engine, const cell *home, margin_goal escape, span *box);

typedef struct {
    span *box;
    cell *witness;
    answer guaranteed; /* whether every point of the box meets the goal */
    double typical;    /* the mean margin in the box, by the weights of the training rows */
} region;

typedef struct {
    GArray *regions; /* disjoint */
    size_t dead_ends;
    bool cut_short; /* by time */
} profile;

/* The report's exploration: divides the space, top down, until `count` boxes each guarantee the
 * goal or have been divided `depth` times. */
profile profile_explore(solver *engine, margin_goal goal, size_t count, unsigned depth);
void profile_clear(profile *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(profile, profile_clear)

#endif
