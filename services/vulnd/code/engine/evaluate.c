#include "services/vulnd/code/engine/evaluate.h"

#include "services/vulnd/code/engine/execute.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

static const code_type *pointer_to(machine *state, const code_type *target)
{
    code_type *type = ARENA_NEW(state->pool, code_type);
    *type = (code_type){TYPE_POINTER, .target = target};
    return type;
}

static place temporary(machine *state, value content)
{
    if (content.base && content.type->kind == TYPE_RECORD)
        return content;
    place made = value_pointer(object_new(state, OBJECT_FOREIGN), content.type);
    made.base->taint = taint_of(content);
    return made;
}

static place follow(machine *state, const code_node *node, value pointer)
{
    state->node = node;
    const code_type *target = machine_target(state, pointer.type);
    return value_typed(access_follow(state, pointer, node->first), target);
}

static place place_of_element(machine *state, const code_node *node)
{
    value array = evaluate(state, node->first), index = evaluate(state, node->first->next);
    if (!array.base && !code_type_points(array.type) && machine_unit(state)->is_cpp)
        return temporary(state,
                         value_tainted(value_unknown(state, &code_unknown_type), taint_of(array)));
    place first = follow(state, node, array);
    value element = arithmetic_advance(state, value_typed(first, array.type), index);
    return value_typed(memory_materialise(state, element), first.type);
}

static place place_of_member(machine *state, const code_node *node, bool writes)
{
    place record = node->op == OP_DEREFERENCE ? follow(state, node, evaluate(state, node->first))
                                              : evaluate_place(state, node->first, writes);
    state->node = node;
    return access_member(state, record, node->name, writes);
}

place evaluate_place(machine *state, const code_node *node, bool writes)
{
    state->steps++;
    if (node->kind == NODE_NAME)
        return variable_place(state, node);
    if (node->kind == NODE_MEMBER)
        return place_of_member(state, node, writes);
    if (node->kind == NODE_INDEX)
        return place_of_element(state, node);
    if (node->kind == NODE_UNARY && node->op == OP_DEREFERENCE)
        return follow(state, node, evaluate(state, node->first));
    return temporary(state, evaluate(state, node));
}

static value evaluate_stored(machine *state, const code_node *node)
{
    place from = evaluate_place(state, node, false);
    state->node = node;
    return access_read(state, from);
}

/* `&p[i]` reads nothing, and offsetof is written with a null `p`. */
static value evaluate_address(machine *state, const code_node *node)
{
    const code_node *operand = node->first;
    if (operand->kind == NODE_MEMBER && code_node_uncast(operand->first)->kind == NODE_INTEGER)
        return value_unknown(state, &code_unknown_type);
    if (operand->kind == NODE_INDEX &&
        code_program_type_of(state->program, machine_unit(state), operand->first)->kind ==
            TYPE_POINTER) {
        value array = evaluate(state, operand->first);
        return arithmetic_advance(state, array, evaluate(state, operand->first->next));
    }
    place at = evaluate_place(state, operand, true);
    if (operand->kind == NODE_MEMBER && at.base->parent)
        at.base->parent->live_member = NULL;
    return value_typed(at, pointer_to(state, at.type));
}

/* Returns the old value, or the new. `operand` has been evaluated. */
static value update(machine *state, const code_node *node, code_operator op, value operand,
                    bool returns_old)
{
    place target = evaluate_place(state, node->first, true);
    state->node = node;
    value old = op ? access_read(state, target) : operand;
    value result = op ? arithmetic(state, op, old, operand) : operand;
    arithmetic_check_store(state, result, target.type, op ? node : node->first->next);
    result = arithmetic_convert(state, result, target.type);
    access_write(state, target, result);
    target.base->is_counter |= (op == OP_ADD || op == OP_SUBTRACT) && !result.base &&
                               (target.base->parent || target.base->frame != state->frame->id);
    return returns_old ? old : result;
}

static value evaluate_unary(machine *state, const code_node *node)
{
    value one = value_constant(1, &code_int_type);
    switch (node->op) {
    case OP_DEREFERENCE:
        return evaluate_stored(state, node);
    case OP_ADDRESS:
        return evaluate_address(state, node);
    case OP_NOT:
        return value_constant(evaluate_truth(state, node, WISH_NONE), &code_int_type);
    case OP_PRE_INCREMENT:
    case OP_POST_INCREMENT:
        return update(state, node, OP_ADD, one, node->op == OP_POST_INCREMENT);
    case OP_PRE_DECREMENT:
    case OP_POST_DECREMENT:
        return update(state, node, OP_SUBTRACT, one, node->op == OP_POST_DECREMENT);
    default:
        break;
    }
    value operand = evaluate(state, node->first);
    if (operand.base)
        return value_unknown(state, &code_unknown_type);
    const code_type *type = arithmetic_common_type(operand.type, operand.type);
    value from = value_constant(node->op == OP_NEGATE ? 0 : -1, &code_long_type);
    value result = value_subtract(state, from, operand);
    return result.symbol ? value_typed(result, type) : arithmetic_convert(state, result, type);
}

static bool is_condition(const code_node *node)
{
    return node->kind == NODE_BINARY && node->op >= OP_LESS && node->op <= OP_OR;
}

static bool reads_standard_input(const code_node *node)
{
    while (node->kind == NODE_BINARY && node->op == OP_SHIFT_RIGHT)
        node = node->first;
    return node->kind == NODE_NAME && g_str_equal(node->name, "cin");
}

/* `stream >> target` */
static value extract(machine *state, const code_node *node)
{
    evaluate(state, node->first);
    place target = evaluate_place(state, node->first->next, true);
    state->node = node;
    value read = value_tainted(value_unknown(state, target.type), taint_new(state));
    read.symbol->is_number = target.type->kind == TYPE_INTEGER || target.type->kind == TYPE_REAL;
    if (target.type->kind == TYPE_ARRAY) {
        value length = text_any_length(state, value_size(INT64_MAX), value_taint(read));
        access_check_bounds(state, target, value_plus(length, 1), true);
        text_write(state, target, length, NULL, value_taint(read));
    } else {
        memory_store(state, target, read);
    }
    return value_tainted(value_unknown(state, &code_unknown_type), value_taint(read));
}

static bool is_class(const machine *state, value operand)
{
    return machine_unit(state)->is_cpp &&
           (operand.type->kind == TYPE_NAMED || operand.type->kind == TYPE_UNKNOWN);
}

static value evaluate_binary(machine *state, const code_node *node)
{
    if (is_condition(node))
        return value_constant(evaluate_truth(state, node, WISH_NONE), &code_int_type);
    if (node->op == OP_SHIFT_RIGHT && reads_standard_input(node))
        return extract(state, node);
    value a = evaluate(state, node->first), b = evaluate(state, node->first->next);
    state->node = node;
    if (node->op == OP_COMMA)
        return b;
    if (is_class(state, a) || is_class(state, b)) { /* joining strings, or a stream's operator */
        if (node->op == OP_SHIFT_RIGHT && node->first->next->kind == NODE_NAME)
            memory_forget(variable_place(state, node->first->next).base);
        if (node->op == OP_ADD || node->op == OP_SHIFT_LEFT)
            return value_tainted(value_unknown(state, &code_unknown_type),
                                 taint_of(a) | taint_of(b));
    }
    return arithmetic(state, node->op, a, b);
}

static value evaluate_sizeof(machine *state, const code_node *node)
{
    const code_node *operand = node->first;
    if (operand && operand->kind == NODE_STRING && !operand->string->has_unknown_part)
        return value_size((operand->string->length + 1) * operand->string->width);
    const code_type *type = operand
                                ? code_program_type_of(state->program, machine_unit(state), operand)
                                : machine_resolve(state, node->type);
    if (type->kind == TYPE_NAMED && !operand) { /* a global's name parses as a type's */
        const code_variable *global =
            code_program_global(state->program, machine_unit(state), type->name);
        type = global ? machine_resolve(state, global->type) : type;
    }
    int64_t size = code_program_size(state->program, type);
    if (size)
        return value_size(size);
    if (operand && operand->kind == NODE_NAME && type->kind == TYPE_ARRAY) {
        const object *array = variable_place(state, operand).base;
        if (array->has_size && code_program_size(state->program, type->target))
            return value_typed(array->size, &code_size_type);
    }
    value key = value_size(type->name ? g_str_hash(type->name) : node->start);
    value unknown = value_derive(state, OP_NONE, key, key);
    assume(state, OP_GREATER, unknown, value_size(0));
    return unknown;
}

static value evaluate_real(machine *state, double real)
{
    if (!(real > -1e15 && real < 1e15))
        return value_unknown(state, &code_double_type);
    int64_t whole = (int64_t)real;
    if ((double)whole == real)
        return value_constant(whole, &code_double_type);
    value between =
        value_within(state, (range){whole - (real < 0), whole + (real > 0)}, &code_double_type);
    between.symbol->has_excluded = true;
    return between;
}

static bool surrender_name(const code_node *node, void *context)
{
    machine *state = context;
    state->steps++;
    if (node->kind == NODE_NAME && node->variable)
        memory_surrender(variable_place(state, node));
    return false;
}

static value evaluate_opaque(machine *state, const code_node *node)
{
    code_node_find(node, surrender_name, state);
    state->done.changes++;
    state->epoch++;
    return value_unknown(state, &code_unknown_type);
}

/* GNU's `({ ... })`, if it runs straight through. */
static value evaluate_block(machine *state, const code_node *node)
{
    value last = value_constant(0, &code_int_type);
    CODE_EACH_CHILD (statement, node)
        last = evaluate(state, statement);
    return last;
}

static value evaluate_list(machine *state, const code_node *node)
{
    const code_type *type = node->type ? machine_resolve(state, node->type) : &code_unknown_type;
    place made = value_pointer(object_typed(state, OBJECT_FOREIGN, NULL, type), type);
    variable_initialise(state, made, node);
    return memory_load(state, made);
}

static value evaluate_new(machine *state, const code_node *node)
{
    const code_type *type = machine_resolve(state, node->type);
    value operand = node->first ? evaluate(state, node->first) : value_size(1);
    state->node = node;
    bool is_array = node->op == OP_ARRAY && !operand.base;
    value size = value_operate(state, OP_MULTIPLY, is_array ? operand : value_size(1),
                               value_size(memory_stride(state, type)));
    value block = heap_allocate(state, type->size ? &size : NULL,
                                node->op == OP_ARRAY ? FAMILY_NEW_ARRAY : FAMILY_NEW);
    /* A constructor that is given something, such as a parent, may hand the object over. */
    block.base->has_escaped =
        !is_array && !type->size && node->first && code_node_child(node->first, 1);
    return value_typed(block, pointer_to(state, type));
}

static value evaluate_delete(machine *state, const code_node *node)
{
    value pointer = evaluate(state, node->first);
    state->node = node;
    heap_release(state, pointer, node->op == OP_ARRAY ? FAMILY_NEW_ARRAY : FAMILY_NEW, node->first);
    return value_size(0);
}

static value evaluate_conditional(machine *state, const code_node *node)
{
    const code_node *then = node->first->next;
    if (!evaluate_truth(state, node->first, WISH_NONE))
        return evaluate(state, then->next);
    return then->kind == NODE_EMPTY ? evaluate_opaque(state, node->first) : evaluate(state, then);
}

static value evaluate_cast(machine *state, const code_node *node)
{
    const code_type *type = machine_resolve(state, node->type);
    if (type->kind == TYPE_VOID && node->first->kind == NODE_NAME)
        return value_size(0);
    value operand = evaluate(state, node->first);
    state->node = node;
    if (type->kind == TYPE_NAMED)
        return value_is_constant(operand) && operand.offset < 0 ? value_unknown(state, type)
                                                                : value_typed(operand, type);
    return arithmetic_convert(state, operand, type);
}

value evaluate(machine *state, const code_node *node)
{
    state->steps++;
    state->node = node;
    switch (node->kind) {
    case NODE_INTEGER:
        return value_constant(node->number, node->type);
    case NODE_REAL:
        return evaluate_real(state, node->real);
    case NODE_STRING:
        return text_literal(state, node->string);
    case NODE_NAME:
    case NODE_MEMBER:
    case NODE_INDEX:
        return evaluate_stored(state, node);
    case NODE_CALL:
        return execute_call(state, node);
    case NODE_UNARY:
        return evaluate_unary(state, node);
    case NODE_BINARY:
        return evaluate_binary(state, node);
    case NODE_ASSIGN:
        return update(state, node, node->op, evaluate(state, node->first->next), false);
    case NODE_CONDITIONAL:
        return evaluate_conditional(state, node);
    case NODE_CAST:
        return evaluate_cast(state, node);
    case NODE_SIZEOF:
        return evaluate_sizeof(state, node);
    case NODE_LIST:
        return evaluate_list(state, node);
    case NODE_DESIGNATED:
        return evaluate(state, node->first);
    case NODE_NEW:
        return evaluate_new(state, node);
    case NODE_DELETE:
        return evaluate_delete(state, node);
    case NODE_BLOCK:
        return evaluate_block(state, node);
    case NODE_DECLARE:
        variable_declare(state, node->variable);
        return node->first ? memory_load(state, variable_place(state, node)) : value_size(0);
    case NODE_EMPTY:
        return value_constant(1, &code_int_type);
    default:
        return evaluate_opaque(state, node);
    }
}
