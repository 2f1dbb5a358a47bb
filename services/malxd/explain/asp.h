/* A model as an answer set program, for clingo. Each answer set is one cell on every axis. */
#ifndef MALXD_ASP_H
#define MALXD_ASP_H

#include "services/malxd/explain/solver.h"

/* The trees and the rules that evaluate them. With `names`, answers are shown as the features'
 * ranges; without, as in(AXIS,CELL). */
void asp_write_model(GString *out, const space *domain, const schema *names);

/* Leaves are rounded, so the goal is widened by the most that rounding can add up to: no true
 * answer is lost, and an answer that close to the goal's end must be scored again. */
void asp_write_goal(GString *out, const space *domain, margin_goal goal);

void asp_write_box(GString *out, const space *domain, const span *box);

/* Asks for the cheapest answer. */
void asp_write_costs(GString *out, const space *domain, const change_query *query);

/* Rules out every point that reaches the same leaves as this one. */
void asp_write_exclusion(GString *out, const space *domain, const cell *point);

#endif
