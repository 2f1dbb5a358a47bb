#include "services/malxd/explain/procedures.h"

enum { EFFORT = 2000 };

/* The box after `steps` widenings, which go round the axes in turn. */
static void widen(const space *domain, const cell *home, size_t steps, span *box)
{
    for (size_t axis = 0; axis < domain->axis_count; axis++) {
        size_t reach = steps / domain->axis_count + (axis < steps % domain->axis_count);
        box[axis] = (span){(cell)(home[axis] - MIN(reach, home[axis])),
                           (cell)MIN(home[axis] + reach, domain->axes[axis].count - 1)};
    }
}

/* A wider box holds all that a narrower one does, so the first to hold a witness is found by
 * bisection. A box that the solver cannot settle counts as empty. */
answer widen_until_met(solver *engine, const change_query *query, span *box, cell *witness)
{
    const space *domain = engine->domain;
    size_t size = (domain->axis_count + 1) * sizeof *witness, too_few = 0, enough = 0;
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        enough = MAX(enough, domain->axes[axis].count * domain->axis_count);
    widen(domain, query->home, enough, box);
    memcpy(witness, query->home, size);
    answer result = solver_reach(engine, box, query->goal, witness);
    if (result != ANSWER_YES)
        return result;
    g_autofree cell *probe = g_malloc(size);
    engine->effort = EFFORT;
    while (too_few < enough && solver_has_time(engine)) {
        size_t steps = (too_few + enough) / 2;
        widen(domain, query->home, steps, box);
        if (solver_reach(engine, box, query->goal, memcpy(probe, query->home, size)) ==
            ANSWER_YES) {
            memcpy(witness, probe, size);
            enough = steps;
        } else {
            too_few = steps + 1;
        }
    }
    engine->effort = 0;
    widen(domain, query->home, enough, box);
    change_tidy(engine, query, witness);
    return ANSWER_YES;
}
