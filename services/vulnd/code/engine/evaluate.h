/* Expressions. */
#ifndef CODE_EVALUATE_H
#define CODE_EVALUATE_H

#include "services/vulnd/code/engine/access.h"

value evaluate(machine *state, const code_node *node);

/* Where an expression is stored; a temporary, if it is not stored anywhere. */
place evaluate_place(machine *state, const code_node *node, bool writes);

/* A condition. With a wish, it comes out that way if it can. */
bool evaluate_truth(machine *state, const code_node *node, wish wanted);
bool evaluate_comparison(machine *state, code_operator op, value a, value b);

/* Brings a local into being, with its initialiser. */
void variable_declare(machine *state, const code_variable *variable);
object *variable_new_local(machine *state, const code_variable *variable);

/* The storage of a local or global. A function or constant has some too. */
place variable_place(machine *state, const code_node *name);

/* Stores an initialiser, which may be a list or a string, in fresh storage. */
void variable_initialise(machine *state, place to, const code_node *initialiser);

/* `a op b` as C has it, with checks for overflow and division by zero. */
value arithmetic(machine *state, code_operator op, value a, value b);

/* `pointer + index`. */
value arithmetic_advance(machine *state, value pointer, value index);

value arithmetic_convert(machine *state, value number, const code_type *type);

/* Checks that the result of `expression` fits the narrower type that it is stored in. */
void arithmetic_check_store(machine *state, value number, const code_type *type,
                            const code_node *expression);

const code_type *arithmetic_common_type(const code_type *a, const code_type *b);

#endif
