/* Functions, their statements and their calls. */
#ifndef CODE_EXECUTE_H
#define CODE_EXECUTE_H

#include "services/vulnd/code/engine/evaluate.h"

enum { PATIENT_STEPS = 1000000 };

/* Runs one path through a function of which nothing is assumed, and checks what it leaves. */
void execute_entry(machine *state, const code_function *function);

/* Steps into a function from the node being evaluated. */
value execute_function(machine *state, const code_function *function, value *arguments,
                       size_t count);

value execute_call(machine *state, const code_node *node);

/* Whether to step into a function that is already running. This may change the arguments, to jump
 * ahead, and then sets `*skipped`. */
bool recursion_admits(machine *state, const code_function *function, value *arguments, size_t count,
                      symbol **skipped);

/* These take the index of a FLOW_LOOP step. */
void loop_enter(machine *state, uint32_t head);
void loop_start_round(machine *state, uint32_t head);
bool loop_test(machine *state, uint32_t head, const code_node *condition);

/* A symbol for how many rounds, or levels, are skipped. */
value rounds_new(machine *state);

/* How far a value moved between two moments, if by a constant. */
bool rounds_stride(value before, value now, int64_t *stride);

#endif
