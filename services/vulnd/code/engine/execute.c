#include "services/vulnd/code/engine/execute.h"

#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

enum { MOST_VISITS = 3, LONGEST_PATH = 200000, STEPS_PER_STATEMENT = 40 };

static bool take_branch(machine *state, const flow_step *step)
{
    uint32_t forks = state->done.forks;
    bool holds = step->loop ? loop_test(state, step->loop, step->node)
                            : evaluate_truth(state, step->node, WISH_NONE);
    if (state->done.forks != forks) {
        state->node = step->node;
        state->decisions = event_new(state, state->decisions, holds ? "is true" : "is false");
    }
    return holds;
}

static bool matches_case(machine *state, const flow_step *step, value subject)
{
    value label = evaluate(state, step->node->first);
    state->node = step->node;
    bool matches = evaluate_comparison(state, OP_EQUAL, subject, label);
    if (matches && subject.symbol)
        state->decisions = event_new(state, state->decisions, "matches");
    return matches;
}

static void take_return(machine *state, const code_node *node)
{
    frame *own = state->frame;
    if (node->first) {
        value result = evaluate(state, node->first);
        const code_type *type = machine_resolve(state, own->function->type->target);
        state->node = node;
        arithmetic_check_store(state, result, type, node->first);
        own->result = arithmetic_convert(state, result, type);
    }
    state->node = node;
    state->stopped |= node->kind == NODE_THROW;
    object *thing = own->result.base;
    if (thing && code_type_points(own->result.type) && object_root(thing)->kind == OBJECT_LOCAL &&
        object_root(thing)->frame == own->id) {
        report(state, CHECK_DANGLING_STACK_POINTER, CONFIDENCE_HIGH, NULL,
               "the address of the local %s is returned", quote_object(state, object_root(thing)));
        object_root(thing)->is_reported = true;
    }
}

/* Returns the step that follows. `subject` is that of the switch being matched. */
static uint32_t take_step(machine *state, uint32_t index, value *subject)
{
    const flow_step *step = &state->frame->function->flow->steps[index];
    state->steps++;
    switch (step->kind) {
    case FLOW_RUN:
        evaluate(state, step->node);
        break;
    case FLOW_BRANCH:
        return take_branch(state, step) ? step->next : step->other;
    case FLOW_SWITCH:
        *subject = evaluate(state, step->node);
        break;
    case FLOW_CASE:
        return matches_case(state, step, *subject) ? step->next : step->other;
    case FLOW_CHOICE:
        state->node = step->node;
        return machine_fork(state, true) ? step->next : step->other;
    case FLOW_RETURN:
        take_return(state, step->node);
        break;
    case FLOW_ENTER:
        loop_enter(state, step->next);
        break;
    case FLOW_LOOP:
        loop_start_round(state, index);
        break;
    default:
        state->stopped |= !step->node ||
                          (!state->open_loops && state->frame->visits[index] >= MOST_VISITS) ||
                          state->frame->visits[index] == UINT8_MAX;
        state->frame->visits[index]++;
    }
    return step->next;
}

static void run(machine *state)
{
    const code_flow *flow = state->frame->function->flow;
    uint32_t open_loops = state->open_loops;
    value subject = value_size(0);
    for (uint32_t index = flow->entry; index && !state->stopped;) {
        index = take_step(state, index, &subject);
        if (state->steps > LONGEST_PATH + flow->count * STEPS_PER_STATEMENT +
                               (state->is_patient ? PATIENT_STEPS : 0))
            state->stopped = state->is_cut_short = true;
    }
    state->open_loops = open_loops;
}

static void open_frame(machine *state, const code_function *function, frame *own)
{
    *own = (frame){.function = function,
                   .caller = state->frame,
                   .call = state->frame ? event_new(state, NULL, "is called") : NULL,
                   .locals = ARENA_ARRAY(state->pool, object *, function->slots),
                   .loops = ARENA_ARRAY(state->pool, loop_state *, function->flow->count),
                   .visits = ARENA_ARRAY(state->pool, uint8_t, function->flow->count),
                   .result = value_unknown(state, machine_resolve(state, function->type->target)),
                   .id = ++state->clock,
                   .depth = state->frame ? state->frame->depth + 1 : 0,
                   .at_entry = state->done};
    state->frame = own;
    state->steps += function->flow->count / 16;
}

static void bind(machine *state, const code_variable *parameter, value argument)
{
    object *local = variable_new_local(state, parameter);
    memory_store(state, value_pointer(local, local->type),
                 arithmetic_convert(state, argument, local->type));
}

static void close_frame(machine *state)
{
    frame *own = state->frame;
    for (uint32_t slot = 0; slot < own->function->slots; slot++) {
        object *local = own->locals[slot];
        if (local && local->frame == own->id && own->result.type->kind != TYPE_RECORD)
            local->is_released = true;
    }
    state->blind_guesses += own->guesses;
    state->frame = own->caller;
}

value execute_function(machine *state, const code_function *function, value *arguments,
                       size_t count)
{
    symbol *skipped = NULL;
    if (!recursion_admits(state, function, arguments, count, &skipped))
        return (value){0};
    const code_node *node = state->node;
    frame own;
    open_frame(state, function, &own);
    own.arguments = arguments;
    own.argument_count = count;
    own.skipped = skipped;
    size_t index = 0;
    uint32_t changes = state->done.changes;
    for (const code_variable *parameter = function->type->members; parameter && index < count;
         parameter = parameter->next)
        bind(state, parameter, arguments[index++]);
    state->done.changes = changes;
    for (; index < count; index++)
        memory_surrender(arguments[index]);
    uint32_t steps = state->steps;
    run(state);
    if (function->unit != state->home && own.caller->function->unit == state->home)
        state->steps_abroad += state->steps - steps;
    close_frame(state);
    state->node = node;
    return own.result;
}

static void bind_command_line(machine *state, const code_variable *count)
{
    if (!count || !count->next)
        return;
    value number = value_within(state, (range){1, INT16_MAX}, &code_int_type);
    number.symbol->is_expected = true;
    number.symbol->role = ROLE_LENGTH;
    bind(state, count, number);
    object *arguments = object_new(state, OBJECT_ARGUMENTS);
    arguments->name = count->next->name;
    bind(state, count->next, value_pointer(arguments, &code_pointer_type));
}

void execute_entry(machine *state, const code_function *function)
{
    frame own;
    state->node = function->body;
    state->home = function->unit;
    state->stack_start = (uintptr_t)__builtin_frame_address(0);
    open_frame(state, function, &own);
    for (const code_variable *one = function->type->members; one; one = one->next)
        variable_new_local(state, one);
    if (state->starts_program) {
        own.result = value_size(0);
        bind_command_line(state, function->type->members);
    }
    run(state);
    if (!state->stopped)
        heap_report_leaks(state, own.result);
    state->frame = NULL;
}
