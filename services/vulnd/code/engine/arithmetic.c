/* C's conversions and operators. A 64-bit unsigned number at or above 2^63 is kept 2^63 too low,
 * so that SIZE_MAX is INT64_MAX and the order of the numbers that programs use is right. */
#include "services/vulnd/code/engine/evaluate.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

const code_type *arithmetic_common_type(const code_type *a, const code_type *b)
{
    if (a->kind == TYPE_REAL || b->kind == TYPE_REAL)
        return &code_double_type;
    if (a->kind != TYPE_INTEGER || b->kind != TYPE_INTEGER)
        return &code_unknown_type;
    const code_type *wider = b->size > a->size || (b->size == a->size && b->is_unsigned) ? b : a;
    return wider->size < code_int_type.size ? &code_int_type : wider;
}

static int64_t wrap(int64_t number, const code_type *from, const code_type *to)
{
    if (from->is_unsigned && from->size == 8 && number > INT64_MAX / 2)
        number = number - INT64_MAX - 1;
    if (to->size == 8)
        return to->is_unsigned && number < 0 ? number + INT64_MAX + 1 : number;
    int64_t span = INT64_C(1) << (to->size * 8), low = number & (span - 1);
    return !to->is_unsigned && low >= span / 2 ? low - span : low;
}

static bool is_within(range inner, range outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

value arithmetic_convert(machine *state, value number, const code_type *type)
{
    if (type->kind == TYPE_UNKNOWN || type->kind == TYPE_NAMED || type->kind == TYPE_REFERENCE)
        return number;
    if (type->kind != TYPE_INTEGER || number.base)
        return value_typed(number, type);
    if (g_str_equal(type->name, "bool") && !is_within(value_range(number), (range){0, 1}))
        return value_constant(decide(state, OP_UNEQUAL, number, value_size(0)), type);
    if (!number.symbol)
        return value_constant(wrap(number.offset, number.type, type), type);
    /* Only input is expected to be out of range. A length or a character keeps its identity. */
    range limits = range_of_type(type), own = value_range(number);
    bool is_same = number.type->size == type->size && number.type->is_unsigned == type->is_unsigned;
    if (type->is_unsigned && number.symbol->role == ROLE_CHARACTER && !number.offset)
        assume(state, OP_GREATER_EQUAL, number, value_size(0));
    if (is_same || !value_is_driven(number) || number.symbol->role || is_within(own, limits))
        return value_typed(number, type);
    if (type->is_unsigned && own.high <= limits.high) {
        if (decide(state, OP_GREATER_EQUAL, number, value_size(0)))
            return value_typed(number, type);
        limits.low = limits.high / 2 + 1;
    }
    value converted =
        value_derive(state, OP_NONE, number, value_size(type->size * 2 + type->is_unsigned));
    converted.symbol->is_driven = true;
    assume(state, OP_GREATER_EQUAL, converted, value_size(limits.low));
    assume(state, OP_LESS_EQUAL, converted, value_size(limits.high));
    return value_typed(converted, type);
}

static bool is_sum_or_product(const code_node *node)
{
    if (code_node_target(node))
        return node->op == OP_ADD || node->op == OP_MULTIPLY || node->op == OP_PRE_INCREMENT ||
               node->op == OP_POST_INCREMENT;
    return node->kind == NODE_BINARY && (node->op == OP_ADD || node->op == OP_MULTIPLY);
}

/* Checksums and hashes wrap on purpose: they are unsigned, and in loops. */
static code_confidence wrap_confidence(const machine *state, const code_type *type)
{
    return type->is_unsigned && state->open_loops ? CONFIDENCE_LOW : path_confidence(state);
}

void arithmetic_check_store(machine *state, value number, const code_type *type,
                            const code_node *expression)
{
    if (type->kind != TYPE_INTEGER || number.base || number.type->kind != TYPE_INTEGER ||
        number.type->size <= type->size || !is_sum_or_product(expression) ||
        g_str_equal(type->name, "bool"))
        return;
    range own = value_range(number), limits = range_of_type(type);
    if (own.low > limits.high)
        report(state, CHECK_INTEGER_OVERFLOW, wrap_confidence(state, type), NULL,
               "%s is too large for the %s that it is stored in", quote(state, expression),
               type->name);
    else if (own.high > limits.high && value_is_driven(number) && number.symbol->is_number)
        report(state, CHECK_INTEGER_OVERFLOW,
               number.symbol->depth || number.scale > 1 ? wrap_confidence(state, type)
                                                        : CONFIDENCE_LOW,
               taint_history(state, value_taint(number)),
               "input can make %s too large for the %s that it is stored in",
               quote(state, expression), type->name);
}

static bool overflows_64_bits(code_operator op, value a, value b)
{
    int64_t result;
    if (a.symbol || b.symbol)
        return false;
    if (op == OP_MULTIPLY)
        return __builtin_mul_overflow(a.offset, b.offset, &result);
    return op == OP_ADD ? __builtin_add_overflow(a.offset, b.offset, &result)
                        : __builtin_sub_overflow(a.offset, b.offset, &result);
}

static void check_possible_overflow(machine *state, code_operator op, value a, value b,
                                    value result)
{
    range own = value_range(result), limits = range_of_type(result.type);
    bool exceeds = own.high > limits.high || (own.high == INT64_MAX && op == OP_MULTIPLY);
    if (exceeds && op != OP_SUBTRACT && value_is_driven(result) && result.symbol->is_number) {
        value constant = a.symbol ? b : a;
        bool is_nudge = op == OP_ADD && !constant.symbol && constant.offset < INT16_MAX;
        report(state, CHECK_INTEGER_OVERFLOW, is_nudge ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM,
               taint_history(state, value_taint(result)), "input can make %s overflow %s",
               quote(state, state->node), result.type->name);
        result.symbol->is_hedged |= !is_nudge;
    }
}

static value check_overflow(machine *state, code_operator op, value a, value b, value result)
{
    const code_type *type = result.type;
    range own = value_range(result), limits = range_of_type(type);
    bool too_wide = overflows_64_bits(op, a, b);
    if (!too_wide && own.low <= limits.high && own.high >= limits.low) {
        check_possible_overflow(state, op, a, b, result);
        return result;
    }
    /* Counting an unsigned number down past 0 is an idiom, and 2^63 is no limit for one. */
    bool is_meant = type->is_unsigned &&
                    (op == OP_SUBTRACT ? state->node->kind != NODE_BINARY || !a.offset
                                       : too_wide && MAX(a.offset, b.offset) < INT64_MAX / 2);
    if (!is_meant && !result.symbol)
        report(state, CHECK_INTEGER_OVERFLOW, wrap_confidence(state, type), NULL,
               "%s does not fit in %s", quote(state, state->node), type->name);
    if (too_wide || result.symbol)
        return value_unknown(state, type);
    return value_constant(wrap(result.offset, &code_long_type, type), type);
}

static bool check_divisor(machine *state, value divisor)
{
    range own = value_range(divisor);
    const code_node *expression = state->node->first->next;
    if (own.low == 0 && own.high == 0) {
        report(state, CHECK_DIVISION_BY_ZERO, path_confidence(state), NULL, "%s is zero here",
               quote(state, expression));
        return false;
    }
    const symbol *unknown = divisor.symbol;
    if (unknown && !proves(state, OP_UNEQUAL, divisor, value_size(0)) && value_is_driven(divisor) &&
        (unknown->taint || own.high < INT16_MAX))
        report(state, CHECK_DIVISION_BY_ZERO, CONFIDENCE_MEDIUM,
               taint_history(state, unknown->taint), "%s can be zero", quote(state, expression));
    assume(state, OP_UNEQUAL, divisor, value_size(0));
    return true;
}

value arithmetic_advance(machine *state, value pointer, value index)
{
    if (index.base || value_is_constant(pointer))
        return value_is(index, 0) ? pointer : value_unknown(state, pointer.type);
    if (!pointer.base && pointer.symbol->is_number)
        return pointer;
    pointer = memory_materialise(state, pointer);
    const code_type *target = machine_target(state, pointer.type);
    int64_t stride = memory_stride(state, target);
    if (!index.symbol)
        index.offset = wrap(index.offset, index.type, &code_long_type);
    bool is_nominal = stride % NOMINAL_SIZE == 0 && !code_program_size(state->program, target);
    if (is_nominal && !value_is(index, 0) &&
        (!pointer.base->type || machine_target(state, pointer.base->type) != target))
        index = value_derive(state, OP_NONE, index, value_size(stride));
    value distance = value_operate(state, OP_MULTIPLY, index, value_size(stride));
    if (pointer.base->alias && distance.symbol)
        pointer = pointer.base->alias_at;
    return value_add(state, pointer, distance);
}

static bool is_pointer(value operand)
{
    return operand.base || code_type_points(operand.type);
}

static value pointer_arithmetic(machine *state, code_operator op, value a, value b)
{
    if (op == OP_ADD && is_pointer(a) != is_pointer(b))
        return is_pointer(a) ? arithmetic_advance(state, a, b) : arithmetic_advance(state, b, a);
    if (op == OP_SUBTRACT && !is_pointer(b)) {
        value back = value_subtract(state, value_constant(0, &code_long_type), b);
        return arithmetic_advance(state, a, back);
    }
    if (op == OP_SUBTRACT && memory_pointee(a) && memory_pointee(a) == memory_pointee(b)) {
        a = memory_materialise(state, a);
        b = memory_materialise(state, b);
        value distance = value_subtract(state, value_offset(a), value_offset(b));
        int64_t stride = memory_stride(state, machine_target(state, a.type));
        if (proves(state, OP_GREATER_EQUAL, value_offset(a), value_offset(b)))
            assume(state, OP_GREATER_EQUAL, distance, value_size(0));
        if (!a.base->alias && !b.base->alias)
            return value_operate(state, OP_DIVIDE, distance, value_size(stride));
    }
    if (op != OP_SUBTRACT) {
        memory_escape(a);
        memory_escape(b);
    }
    return value_unknown(state, op == OP_SUBTRACT ? &code_long_type : &code_unknown_type);
}

value arithmetic(machine *state, code_operator op, value a, value b)
{
    if (is_pointer(a) || is_pointer(b))
        return pointer_arithmetic(state, op, a, b);
    bool shifts = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
    const code_type *type = arithmetic_common_type(a.type, shifts ? a.type : b.type);
    if ((op == OP_DIVIDE || op == OP_REMAINDER) && !check_divisor(state, b))
        return value_unknown(state, type);
    if (op == OP_DIVIDE && type->kind == TYPE_REAL)
        return value_typed(value_derive(state, OP_NONE, a, b), type);
    value result = value_operate(state, op, value_typed(a, type), b);
    if (type->kind != TYPE_INTEGER)
        return result;
    if (op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY)
        return check_overflow(state, op, a, b, result);
    if (!result.symbol && type->size == 8 && (result.offset < 0 || a.offset > INT64_MAX / 2) &&
        op != OP_DIVIDE)
        return value_unknown(state, type);
    return result.symbol ? result
                         : value_constant(wrap(result.offset, &code_long_type, type), type);
}
