/* The two questions that every explanation comes down to, answered by a native branch-and-bound or
 * by clingo. Yes and no are both certain; what is not settled in time is unknown. */
#ifndef MALXD_SOLVER_H
#define MALXD_SOLVER_H

#include "services/malxd/explain/gains.h"
#include "services/malxd/explain/outlook.h"

typedef enum { ANSWER_NO, ANSWER_YES, ANSWER_UNKNOWN } answer;
typedef enum { SOLVER_NATIVE, SOLVER_CLINGO } solver_kind;
typedef enum { METRIC_FEWEST, METRIC_SMALLEST } change_metric;

/* Moving a feature from end to end costs this under METRIC_SMALLEST. */
enum { CHANGE_FULL_COST = 10000 };

/* Not thread-safe. */
typedef struct {
    const space *domain;
    solver_kind kind;
    int64_t deadline_us;   /* by g_get_monotonic_time */
    uint64_t effort;       /* the most nodes for one native solver_reach; 0 for no limit */
    uint64_t nodes;        /* visited so far */
    ferrule_error failure; /* if clingo could not run, in which case every answer is unknown */

    outlook *outlooks[2]; /* downwards and upwards, made when first needed */
    gains *slopes[2];
    GArray *trail;
    char *program;
} solver;

solver *solver_new(const space *domain, solver_kind kind, double seconds);
void solver_free(solver *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(solver, solver_free)

bool solver_has_time(const solver *engine);

/* Does any point of the box meet the goal? `point` is where to start, and ends as the witness; or
 * else somewhere in the box that is good to start from next time. */
answer solver_reach(solver *engine, const span *box, margin_goal goal, cell *point);

/* No margin in the box is outside these. */
margin_goal solver_bounds(solver *engine, const span *box);

typedef struct {
    const cell *home;
    margin_goal goal; /* open at one end */
    change_metric metric;
    const int32_t *costs; /* from change_costs */
} change_query;

/* The answer is proved if the two are equal. */
typedef struct {
    int64_t least; /* no change that costs less meets the goal; INT64_MAX if none at all does */
    int64_t found; /* the cost of the witness; INT64_MAX if there is none */
} change_bounds;

/* What is the cheapest change that meets the goal? */
change_bounds solver_cheapest(solver *engine, const change_query *query, cell *witness);

/* The cost of reaching each cell from `row`. Free it with g_free. */
int32_t *change_costs(const space *domain, const float *row, change_metric metric);
int64_t change_cost(const space *domain, const int32_t *costs, const cell *point);

/* Draws each feature of a witness as far back towards home as the goal allows. */
void change_tidy(solver *engine, const change_query *query, cell *witness);

#endif
