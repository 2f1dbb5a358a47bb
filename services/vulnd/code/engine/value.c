#include "services/vulnd/code/engine/value.h"

#include "services/vulnd/code/parse/literal.h"

enum { DEEPEST_DERIVATION = 4, REMEMBERED_DERIVATIONS = 48 };

static const range everything = {INT64_MIN, INT64_MAX};

static bool is_absent(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

int64_t bound_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (is_absent(a) || is_absent(b))
        return is_absent(a) ? a : b;
    return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? INT64_MIN : INT64_MAX) : sum;
}

int64_t bound_multiply(int64_t a, int64_t b)
{
    int64_t product;
    if (a && b && (is_absent(a) || is_absent(b) || __builtin_mul_overflow(a, b, &product)))
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    return a * b;
}

range range_of_type(const code_type *type)
{
    if (type->kind != TYPE_INTEGER)
        return everything;
    if (type->size >= 8)
        return (range){type->is_unsigned ? 0 : INT64_MIN, INT64_MAX};
    int64_t span = INT64_C(1) << (type->size * 8);
    return type->is_unsigned ? (range){0, span - 1} : (range){-span / 2, span / 2 - 1};
}

static range multiply_ranges(range a, range b)
{
    int64_t corners[] = {bound_multiply(a.low, b.low), bound_multiply(a.low, b.high),
                         bound_multiply(a.high, b.low), bound_multiply(a.high, b.high)};
    return (range){MIN(MIN(corners[0], corners[1]), MIN(corners[2], corners[3])),
                   MAX(MAX(corners[0], corners[1]), MAX(corners[2], corners[3]))};
}

static range divide_range(range a, range by)
{
    if (by.low < 1)
        return a.low >= 0 && by.low == 0 ? (range){0, a.high} : everything;
    return (range){a.low == INT64_MIN ? a.low : a.low / (a.low < 0 ? by.low : by.high),
                   a.high == INT64_MAX ? a.high : a.high / (a.high < 0 ? by.high : by.low)};
}

static range combine(code_operator op, range a, range b)
{
    bool natural = a.low >= 0 && b.low >= 0,
         small_shift = b.low >= 0 && b.low < 62 && b.high >= 0 && b.high < 62;
    range powers = small_shift ? (range){INT64_C(1) << b.low, INT64_C(1) << b.high} : everything;
    int64_t largest_remainder = bound_add(b.high, -1);
    switch (op) {
    case OP_ADD:
        return (range){bound_add(a.low, b.low), bound_add(a.high, b.high)};
    case OP_MULTIPLY:
        return multiply_ranges(a, b);
    case OP_DIVIDE:
        return divide_range(a, b);
    case OP_REMAINDER:
        if (b.low < 0 || b.high < 1)
            return everything;
        return (range){a.low >= 0 ? 0 : -largest_remainder, MIN(MAX(a.high, 0), largest_remainder)};
    case OP_SHIFT_LEFT:
        return multiply_ranges(a, powers);
    case OP_SHIFT_RIGHT:
        return divide_range(a, powers);
    case OP_BIT_AND:
        if (a.low < 0 && b.low < 0)
            return everything;
        return (range){0, MIN(a.low < 0 ? INT64_MAX : a.high, b.low < 0 ? INT64_MAX : b.high)};
    case OP_BIT_OR:
    case OP_BIT_XOR:
        if (!natural)
            return everything;
        return (range){op == OP_BIT_OR ? MAX(a.low, b.low) : 0,
                       INT64_MAX >> (__builtin_clzll((uint64_t)(a.high | b.high | 1)) - 1)};
    default:
        return everything;
    }
}

/* A derived symbol's operands may have narrowed since it was made. */
static range symbol_range(const symbol *unknown)
{
    if (!unknown->depth || unknown->op == OP_NONE)
        return unknown->bounds;
    range now = combine(unknown->op, value_range(unknown->left), value_range(unknown->right));
    range both = {MAX(now.low, unknown->bounds.low), MIN(now.high, unknown->bounds.high)};
    return both.low <= both.high ? both : unknown->bounds;
}

range value_range(value number)
{
    if (!number.symbol)
        return (range){number.offset, number.offset};
    range scaled = symbol_range(number.symbol);
    if (number.scale != 1)
        scaled = multiply_ranges(scaled, (range){number.scale, number.scale});
    return (range){bound_add(scaled.low, number.offset), bound_add(scaled.high, number.offset)};
}

value value_within(machine *state, range bounds, const code_type *type)
{
    symbol *fresh = ARENA_NEW(state->pool, symbol);
    fresh->bounds = bounds;
    fresh->id = ++state->clock;
    return (value){.symbol = fresh, .scale = 1, .type = type};
}

value value_unknown(machine *state, const code_type *type)
{
    return value_within(state, range_of_type(type), type);
}

value value_tainted(value fresh, taint marks)
{
    fresh.symbol->taint |= marks;
    fresh.symbol->is_driven |= (marks & TAINT_INPUT) != 0;
    return fresh;
}

static uint8_t depth_of(value number)
{
    return number.symbol ? number.symbol->depth : 0;
}

static symbol *recall(const machine *state, code_operator op, value a, value b)
{
    symbol *known = state->derived;
    for (size_t i = 0; known && i < REMEMBERED_DERIVATIONS; i++, known = known->older_derived) {
        if (known->op == op && value_same(known->left, a) && value_same(known->right, b))
            return known;
    }
    return NULL;
}

value value_derive(machine *state, code_operator op, value a, value b)
{
    symbol *known = recall(state, op, a, b);
    if (known)
        return (value){.symbol = known, .scale = 1, .type = a.type};
    value result = value_within(state, combine(op, value_range(a), value_range(b)), a.type);
    symbol *made = result.symbol;
    made->taint = value_taint(a) | value_taint(b);
    made->is_number = (a.symbol && a.symbol->is_number) || (b.symbol && b.symbol->is_number);
    if (MAX(depth_of(a), depth_of(b)) >= DEEPEST_DERIVATION)
        return result;
    made->depth = (uint8_t)(MAX(depth_of(a), depth_of(b)) + 1);
    made->op = (uint8_t)op;
    made->left = a;
    made->right = b;
    made->older_derived = state->derived;
    state->derived = made;
    return result;
}

value value_plus(value a, int64_t constant)
{
    if (__builtin_add_overflow(a.offset, constant, &a.offset))
        a.offset = constant < 0 ? INT64_MIN : INT64_MAX;
    return a;
}

static value scaled(value a, int64_t factor)
{
    a.scale = bound_multiply(a.scale, factor);
    a.offset = bound_multiply(a.offset, factor);
    a.symbol = a.scale ? a.symbol : NULL;
    return a;
}

/* (x + y) - y is x. */
static bool cancel(machine *state, value sum, value other, value *result)
{
    const symbol *made = sum.symbol;
    if (!made->depth || made->op != OP_ADD)
        return false;
    for (size_t side = 0; side < 2; side++) {
        value term = scaled(side ? made->right : made->left, sum.scale);
        if (term.symbol == other.symbol && bound_add(term.scale, other.scale) == 0) {
            *result = value_add(state, scaled(side ? made->left : made->right, sum.scale),
                                value_size(bound_add(sum.offset, other.offset)));
            return true;
        }
    }
    return false;
}

/* Constants are taken out and the terms ordered, so that equal sums are one symbol. */
value value_add(machine *state, value a, value b)
{
    if (!a.symbol || !b.symbol || a.symbol == b.symbol) {
        a.scale = bound_add(a.symbol ? a.scale : 0, b.symbol ? b.scale : 0);
        a.symbol = !a.scale ? NULL : a.symbol ? a.symbol : b.symbol;
        return value_plus(a, b.offset);
    }
    value rest;
    if (cancel(state, a, b, &rest) || cancel(state, b, a, &rest))
        return (value){a.base, rest.symbol, rest.scale, rest.offset, a.type};
    value terms[] = {{NULL, a.symbol, a.scale, 0, a.type}, {NULL, b.symbol, b.scale, 0, a.type}};
    bool swap = a.symbol->id > b.symbol->id;
    value sum = value_derive(state, OP_ADD, terms[swap], terms[!swap]);
    sum.base = a.base;
    return value_plus(value_plus(sum, a.offset), b.offset);
}

value value_subtract(machine *state, value a, value b)
{
    return value_add(state, a, scaled(b, -1));
}

value value_operate(machine *state, code_operator op, value a, value b)
{
    if (op == OP_ADD || op == OP_SUBTRACT)
        return op == OP_ADD ? value_add(state, a, b) : value_subtract(state, a, b);
    if (op == OP_MULTIPLY && (!a.symbol || !b.symbol))
        return value_typed(b.symbol ? scaled(b, a.offset) : scaled(a, b.offset), a.type);
    if (!a.symbol && !b.symbol)
        return value_constant(literal_fold(op, a.offset, b.offset), a.type);
    if (op == OP_DIVIDE && !b.symbol && b.offset > 0 && a.scale % b.offset == 0 &&
        a.offset % b.offset == 0)
        return (value){NULL, a.symbol, a.scale / b.offset, a.offset / b.offset, a.type};
    value result = value_derive(state, op, a, b);
    if (op == OP_REMAINDER && b.symbol)
        assume(state, OP_LESS, result, b);
    return result;
}

value value_least(machine *state, value a, value b)
{
    if (proves(state, OP_LESS_EQUAL, a, b))
        return a;
    if (proves(state, OP_LESS_EQUAL, b, a))
        return b;
    range first = value_range(a), second = value_range(b);
    value least = value_within(
        state, (range){MIN(first.low, second.low), MIN(first.high, second.high)}, a.type);
    assume(state, OP_LESS_EQUAL, least, a);
    assume(state, OP_LESS_EQUAL, least, b);
    least.symbol->role = a.symbol && a.symbol->role == ROLE_LENGTH ? ROLE_LENGTH : ROLE_NONE;
    least.symbol->taint = value_taint(a) | value_taint(b);
    least.symbol->is_driven =
        (!a.symbol || value_is_driven(a)) && (!b.symbol || value_is_driven(b));
    least.symbol->is_vague = !least.symbol->is_driven;
    return least;
}

bool value_is_driven(value number)
{
    const symbol *unknown = number.symbol;
    if (!unknown || unknown->is_hedged || unknown->is_vague || unknown->is_settling ||
        unknown->is_unsure)
        return false;
    if (!unknown->depth || unknown->op == OP_NONE)
        return unknown->is_driven;
    return (!unknown->left.symbol || value_is_driven(unknown->left)) &&
           (!unknown->right.symbol || value_is_driven(unknown->right));
}
