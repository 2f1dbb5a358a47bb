/* Conditions: where paths fork. */
#include "services/vulnd/code/engine/evaluate.h"

static bool is_null(value pointer)
{
    range bounds = value_range(pointer);
    return pointer.base ? pointer.base->is_null : bounds.low == 0 && bounds.high == 0;
}

static wish opposite(wish wanted)
{
    return wanted == WISH_NONE ? WISH_NONE : wanted == WISH_TRUE ? WISH_FALSE : WISH_TRUE;
}

static bool compare_with_null(machine *state, code_operator op, value pointer, bool null_first)
{
    value present = value_size(1), absent = value_size(0);
    if (!pointer.base)
        return null_first ? decide(state, op, absent, pointer) : decide(state, op, pointer, absent);
    bool holds_if_present =
        null_first ? proves(state, op, absent, present) : proves(state, op, present, absent);
    if (holds_if_present == proves(state, op, absent, absent))
        return holds_if_present;
    state->wish = holds_if_present ? state->wish : opposite(state->wish);
    return access_test_pointer(state, pointer) == holds_if_present;
}

static bool is_distinct(const object *thing)
{
    return thing && thing->kind != OBJECT_FOREIGN && !thing->parent &&
           thing->kind != OBJECT_LITERAL;
}

/* Asking twice about the same two pointers gives the same answer. */
static bool compare_pointers(machine *state, code_operator op, value a, value b)
{
    if (is_null(a) || is_null(b))
        return compare_with_null(state, op, is_null(a) ? b : a, is_null(a));
    object *first = memory_pointee(a), *second = memory_pointee(b);
    if (first == second) {
        a = memory_materialise(state, a);
        b = memory_materialise(state, b);
        if (a.base == b.base)
            return decide(state, op, value_offset(a), value_offset(b));
    } else if ((op == OP_EQUAL || op == OP_UNEQUAL) &&
               ((is_distinct(first) && (is_distinct(second) || !first->has_escaped)) ||
                (is_distinct(second) && !second->has_escaped))) {
        return op == OP_UNEQUAL;
    }
    value order = value_derive(state, OP_NONE, a, b);
    order.symbol->depth = 0;
    for (size_t i = 0; i < 2; i++) {
        symbol *offset = i ? a.symbol : b.symbol;
        if (offset)
            offset->is_hedged = true;
    }
    return decide(state, op, order, value_size(0));
}

/* Below an unsigned bound means at least 0 too, since a negative number converts to a huge one. */
static bool compare_unsigned(machine *state, code_operator op, value a, value b,
                             const code_type *type)
{
    value zero = value_size(0);
    a = a.symbol ? a : arithmetic_convert(state, a, type);
    b = b.symbol ? b : arithmetic_convert(state, b, type);
    if (op == OP_EQUAL || op == OP_UNEQUAL)
        return decide(state, op, a, b);
    bool holds = decide(state, op, a, b);
    value lesser = holds == (op == OP_LESS || op == OP_LESS_EQUAL) ? a : b;
    if (!assume(state, OP_GREATER_EQUAL, lesser, zero))
        state->stopped = true;
    return holds;
}

bool evaluate_comparison(machine *state, code_operator op, value a, value b)
{
    if (a.base || b.base)
        return compare_pointers(state, op, a, b);
    const code_type *type = arithmetic_common_type(a.type, b.type);
    return type->is_unsigned ? compare_unsigned(state, op, a, b, type) : decide(state, op, a, b);
}

static bool is_hint(const machine *state, const code_node *node)
{
    const function_rule *rule =
        code_node_callee(node) ? machine_look_up(state, node->first).rule : NULL;
    return rule && rule->effects->len == 2 && rule_effect(rule, EFFECT_RETURNS_ARGUMENT) &&
           node->first->next;
}

bool evaluate_truth(machine *state, const code_node *node, wish wanted)
{
    const code_node *left = node->first;
    if (node->kind == NODE_UNARY && node->op == OP_NOT)
        return !evaluate_truth(state, left, opposite(wanted));
    if (node->kind == NODE_BINARY && node->op == OP_AND)
        return evaluate_truth(state, left, wanted == WISH_TRUE ? wanted : WISH_NONE) &&
               evaluate_truth(state, left->next, wanted);
    if (node->kind == NODE_BINARY && node->op == OP_OR)
        return evaluate_truth(state, left, wanted == WISH_FALSE ? wanted : WISH_NONE) ||
               evaluate_truth(state, left->next, wanted);
    if (is_hint(state, node))
        return evaluate_truth(state, left->next, wanted);

    bool compares = node->kind == NODE_BINARY && node->op >= OP_LESS && node->op <= OP_UNEQUAL;
    uint32_t counter_reads = state->done.counter_reads;
    value a = evaluate(state, compares ? left : node);
    value b = compares ? evaluate(state, left->next) : value_constant(0, &code_int_type);
    state->node = node;
    state->done.limit_tests += state->done.counter_reads != counter_reads;
    state->wish = wanted;
    bool holds = evaluate_comparison(state, compares ? node->op : OP_UNEQUAL, a, b);
    state->wish = WISH_NONE;
    return holds;
}
