#include "services/vulnd/code/engine/execute.h"
#include "services/vulnd/code/engine/library.h"
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

enum { DEEPEST = 4, DEEPEST_WITH_CAUSE = 20, SMALL_FUNCTION = 40, CHEAP_STEPS = 3000 };
enum { COSTLY_STEPS = 40000, MOST_STACK = 1 << 20 };

/* An assertion that fails ends the path. It is a flaw if nothing but input, or the failure of a
 * library, led there. */
static value check_assertion(machine *state, const code_node *node, const code_node *condition)
{
    uint32_t input_forks = state->done.input_forks;
    if (condition && !evaluate_truth(state, condition, WISH_NONE)) {
        state->node = node;
        bool is_from_input = state->done.input_forks != input_forks;
        if (state->done.guesses == 0 && (state->starts_program || is_from_input))
            report(state, CHECK_REACHABLE_ASSERTION, CONFIDENCE_MEDIUM,
                   state->input_count ? state->inputs[state->input_count - 1].history : NULL,
                   "%s can be false, which aborts the program", quote(state, condition));
        state->stopped = true;
    }
    return value_size(0);
}

static void mark_credential(machine *state, value argument, const code_node *expression)
{
    expression = code_node_uncast(expression);
    bool is_text = argument.base || (argument.symbol && argument.type->kind == TYPE_POINTER &&
                                     machine_target(state, argument.type)->size == 1);
    if (!is_text || (expression->kind != NODE_NAME && expression->kind != NODE_MEMBER))
        return;
    void *known;
    if (!g_hash_table_lookup_extended(state->secret_names, expression->name, NULL, &known)) {
        known = GINT_TO_POINTER(name_is_credential(expression->name));
        g_hash_table_insert(state->secret_names, (void *)expression->name, known);
    }
    if (known)
        memory_pointee(memory_materialise(state, argument))->taint |= TAINT_SECRET;
}

static void evaluate_arguments(machine *state, call *made)
{
    for (const code_node *argument = made->node->first->next; argument; argument = argument->next)
        made->count++;
    made->arguments = ARENA_ARRAY(state->pool, value, made->count);
    size_t index = 0;
    for (const code_node *argument = made->node->first->next; argument; argument = argument->next) {
        const code_variable *variable = argument->kind == NODE_NAME ? argument->variable : NULL;
        object *local = variable ? state->frame->locals[variable->slot] : NULL;
        if (local && !made->is_understood && local->blank == BLANK_UNSET)
            local->blank = BLANK_UNKNOWN; /* a macro, or a reference, may set it */
        made->arguments[index] = evaluate(state, argument);
        mark_credential(state, made->arguments[index++], argument);
    }
    state->node = made->node;
}

static taint taint_of_arguments(const call *made)
{
    taint marks = 0;
    for (size_t i = 0; i < made->count; i++)
        marks |= taint_of(made->arguments[i]);
    return marks;
}

static bool takes_reference(const code_function *function)
{
    for (const code_variable *one = function->type->members; one; one = one->next) {
        if (one->type->kind == TYPE_REFERENCE && !one->is_const)
            return true;
    }
    return false;
}

/* Small functions are always worth stepping into; large ones when input goes with them. */
static bool is_worth_entering(const machine *state, const code_function *function, const call *made)
{
    if (function->partial || function->is_method || takes_reference(function) ||
        state->stack_start - (uintptr_t)__builtin_frame_address(0) > MOST_STACK)
        return false;
    if (state->frame->depth < DEEPEST && function->flow->count <= SMALL_FUNCTION &&
        state->steps < CHEAP_STEPS)
        return true;
    bool has_cause = (taint_of_arguments(made) & TAINT_INPUT) ||
                     (state->starts_program && function->unit == machine_unit(state));
    if (state->is_patient)
        return has_cause && state->steps < PATIENT_STEPS;
    return has_cause && state->frame->depth < DEEPEST_WITH_CAUSE && state->steps < COSTLY_STEPS;
}

/* A macro, or a C++ function, may assign to an argument that is written as a plain variable. */
static void surrender_variables(machine *state, const call *made)
{
    for (const code_node *argument = made->node->first->next; argument; argument = argument->next) {
        if (argument->kind != NODE_NAME)
            continue;
        place variable = variable_place(state, argument);
        if (variable.type->kind != TYPE_NAMED)
            memory_surrender(variable);
    }
}

static void call_unseen(machine *state, call *made, const code_function *function)
{
    taint marks = taint_of_arguments(made);
    bool may_assign =
        function ? takes_reference(function) : made->name && name_is_macro(made->name);
    bool protects = made->name && name_protects_secret(made->name);
    for (size_t i = 0; i < made->count; i++) {
        value argument = made->arguments[i];
        if (argument.base && argument.base->is_sql) /* it goes to some database's own function */
            taint_check_sink(state, SINK_SQL, argument, code_node_child(made->node, i + 1));
        memory_surrender(argument);
        if (argument.symbol && !argument.base)
            argument.symbol->is_vague = true; /* it may have been checked */
        if (argument.base && protects)
            argument.base->is_transformed = true;
    }
    if (may_assign)
        surrender_variables(state, made);
    if (made->name && g_str_equal(made->name, "assembly"))
        evaluate(state,
                 &(code_node){NODE_OPAQUE, .first = (code_node *)state->frame->function->body});
    state->stopped |= made->name && name_never_returns(made->name);
    state->threads.is_opaque |=
        state->threads.current && (function || !made->name || name_may_synchronise(made->name));
    state->done.changes++;
    state->epoch++;
    state->node = made->node;
    made->result = value_unknown(state, function ? machine_resolve(state, function->type->target)
                                                 : &code_unknown_type);
    made->result.symbol->role = ROLE_VERDICT;
    made->result.symbol->about = marks;
    made->result.symbol->is_external = !function && !may_assign;
}

/* A method of a string or stream passes its object's taint on, and takes in its arguments'. */
static void call_method(machine *state, call *made, const code_node *member)
{
    place receiver = evaluate_place(state, member->first, false);
    value held = memory_load(state, receiver);
    taint own = taint_of(held);
    if (member->op == OP_DEREFERENCE) {
        state->node = member;
        memory_surrender(access_follow(state, held, member->first));
    }
    evaluate_arguments(state, made);
    taint given = taint_of_arguments(made);
    call_unseen(state, made, NULL);
    code_token name = {.text = member->name, .length = (uint32_t)strlen(member->name)};
    if (code_token_among(&name, "c_str data str substr append assign insert"))
        made->result = value_tainted(value_unknown(state, &code_unknown_type), own | given);
    else
        made->result.symbol->about |= own;
    if (code_token_among(&name, "append assign insert"))
        memory_store(state, receiver, made->result);
    else if (member->op != OP_DEREFERENCE && receiver.type->kind == TYPE_RECORD)
        memory_surrender(receiver);
}

/* `Type name(arguments)`: of a scalar, its value; of a class, something made from them. */
static void construct(machine *state, call *made)
{
    evaluate_arguments(state, made);
    taint marks = taint_of_arguments(made);
    for (size_t i = 0; i < made->count; i++)
        memory_escape(made->arguments[i]);
    made->result = made->count == 1 && !made->arguments[0].base
                       ? made->arguments[0]
                       : value_tainted(value_unknown(state, &code_unknown_type), marks);
}

static const code_function *evaluate_callee(machine *state, const code_node *node)
{
    const code_node *callee = node->first;
    value pointer = evaluate(state, callee);
    state->node = node;
    if (!pointer.base && pointer.type->kind == TYPE_POINTER)
        access_follow(state, pointer, callee);
    return pointer.base ? pointer.base->function : NULL;
}

static void check_indirect_call(machine *state, const call *made, const code_function *function)
{
    size_t index = 0;
    bool is_wrong = false;
    for (const code_variable *one = function->type->members; one && !is_wrong;
         one = one->next, index++) {
        const code_type *wanted = machine_resolve(state, one->type);
        const value *given = index < made->count ? &made->arguments[index] : NULL;
        is_wrong = !given ||
                   (given->base && (wanted->kind == TYPE_INTEGER || wanted->kind == TYPE_REAL)) ||
                   (wanted->kind == TYPE_POINTER && given->type->kind == TYPE_INTEGER &&
                    !value_is(*given, 0));
    }
    if (is_wrong && !machine_unit(state)->is_cpp) {
        report(state, CHECK_WRONG_ARGUMENTS, path_confidence(state), NULL,
               "this calls `%s` with arguments that do not suit it", function->name);
        state->stopped = true;
    }
}

static void call_function(machine *state, call *made, const code_function *function)
{
    made->is_understood = function && !takes_reference(function);
    evaluate_arguments(state, made);
    if (function && !made->name)
        check_indirect_call(state, made, function);
    if (function && !state->stopped && is_worth_entering(state, function, made))
        made->result = execute_function(state, function, made->arguments, made->count);
    if (!made->result.type)
        call_unseen(state, made, function);
}

static bool calls_method(const machine *state, const code_node *callee)
{
    return callee->kind == NODE_MEMBER && machine_unit(state)->is_cpp &&
           code_program_type_of(state->program, machine_unit(state), callee)->kind != TYPE_POINTER;
}

value execute_call(machine *state, const code_node *node)
{
    call made = {.node = node, .name = code_node_callee(node)};
    const code_unit *unit = machine_unit(state);
    meaning callee = made.name ? machine_look_up(state, node->first) : (meaning){0};
    made.name = callee.global ? NULL : made.name;
    const code_function *function = made.name ? callee.function : NULL;
    const function_rule *rule = made.name ? callee.rule : NULL;
    const effect *assertion = rule_effect(rule, EFFECT_ASSERTS);
    if (assertion && unit->omits_assertions && g_strcmp0(made.name, "assert") == 0)
        return value_size(0);
    if (assertion)
        return check_assertion(state, node, code_node_child(node, (size_t)assertion->operand[0]));
    if (rule && (rule->from_user || !function || function->unit != unit)) {
        made.is_understood = !rule_effect(rule, EFFECT_SCANS);
        evaluate_arguments(state, &made);
        library_apply(state, &made, rule);
    } else if (node->first->kind == NODE_EMPTY) {
        construct(state, &made);
    } else if (calls_method(state, node->first)) {
        call_method(state, &made, node->first);
    } else {
        call_function(state, &made, made.name ? function : evaluate_callee(state, node));
    }
    return made.result;
}
