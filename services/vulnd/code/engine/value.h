/* Symbolic numbers: their ranges, their arithmetic, and what a path has learnt of them. */
#ifndef CODE_VALUE_H
#define CODE_VALUE_H

#include "services/vulnd/code/engine/machine.h"

static inline value value_constant(int64_t number, const code_type *type)
{
    return (value){.offset = number, .type = type};
}

static inline value value_size(int64_t number)
{
    return value_constant(number, &code_size_type);
}

static inline value value_pointer(object *base, const code_type *type)
{
    return (value){.base = base, .type = type};
}

static inline value value_typed(value number, const code_type *type)
{
    number.type = type;
    return number;
}

/* A pointer's distance from the start of its object. */
static inline value value_offset(value pointer)
{
    return (value){NULL, pointer.symbol, pointer.scale, pointer.offset, &code_long_type};
}

static inline bool value_is_constant(value number)
{
    return !number.base && !number.symbol;
}

static inline bool value_is(value number, int64_t constant)
{
    return value_is_constant(number) && number.offset == constant;
}

static inline bool value_same(value a, value b)
{
    return a.base == b.base && a.symbol == b.symbol && a.offset == b.offset &&
           (!a.symbol || a.scale == b.scale);
}

static inline taint value_taint(value number)
{
    return number.symbol ? number.symbol->taint : 0;
}

/* These saturate, and keep an absent bound absent. */
int64_t bound_add(int64_t a, int64_t b);
int64_t bound_multiply(int64_t a, int64_t b);

range range_of_type(const code_type *type);
range value_range(value number);

value value_within(machine *state, range bounds, const code_type *type);
value value_unknown(machine *state, const code_type *type);

/* Has a fresh unknown carry taint; input then drives it. */
value value_tainted(value fresh, taint marks);

/* Exact: nothing wraps. The result has the type of `a`, and its object. */
value value_add(machine *state, value a, value b);
value value_subtract(machine *state, value a, value b);
value value_operate(machine *state, code_operator op, value a, value b);
value value_plus(value a, int64_t constant);

/* An unknown that depends on two values, the same one each time it is asked for. OP_NONE is any
 * function of `a` alone, with `b` telling one such from another. */
value value_derive(machine *state, code_operator op, value a, value b);

/* The lesser of two, where that can be told; else an unknown that is at most either. */
value value_least(machine *state, value a, value b);

/* Whether input or a loop can take it anywhere in its range. */
bool value_is_driven(value number);

/* Whether `a op b` holds, for a comparison `op`. If it could go either way, the path forks. */
bool decide(machine *state, code_operator op, value a, value b);

/* Takes `a op b` to hold; false, changing nothing, if it cannot. */
bool assume(machine *state, code_operator op, value a, value b);

/* Whether `a op b` holds for certain. */
bool proves(machine *state, code_operator op, value a, value b);

typedef enum { EXCESS_NONE, EXCESS_POSSIBLE, EXCESS_CERTAIN } excess;

/* Whether `a` is above `b`. EXCESS_NONE also stands for there being no evidence. */
excess value_exceeds(machine *state, value a, value b);

/* A fork. A guess is one on which nothing is known, not even that both ways can happen. */
bool machine_fork(machine *state, bool is_guess);

#endif
