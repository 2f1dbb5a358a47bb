/* A loop runs round by round while that is cheap and certain. Then it jumps ahead by an unknown
 * number of rounds: each local that has kept a constant stride moves by that many strides, and any
 * other that has changed becomes unknown. This is induction: one round settles which numbers the
 * loop's tests allow, the next is checked for all of them, and the loop must end after that. So
 * `for (i = 0; i <= 1000; i++) a[i] = 0` is seen to reach a[1000] in a few rounds, and two counters
 * that move together stay together. */
#include "services/vulnd/code/engine/execute.h"
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

enum { FEWEST_ROUNDS = 2, FORKING_ROUNDS = 6, CERTAIN_ROUNDS = 16, PROGRAM_ROUNDS = 300 };
enum { BYTES_PER_STEP = 64, CHEAP_STEPS = 12000, MANY_ROUNDS = 100000, ROUNDS_TO_OVERFLOW = 64 };
static const int64_t too_much_memory = INT64_C(1) << 32;

typedef struct {
    value last; /* `type` is NULL if it had none */
    int64_t stride;
    bool has_stride, is_steady, has_changed;
    bool may_stall; /* input sets its stride, which can be 0 */
} track;

struct loop_state {
    uint32_t rounds;
    tally at_start, at_round;
    uint32_t clock_at_start, clock_at_round, live_at_round, outer_loops;
    bool condition_forked, condition_reads_input;
    bool may_wrap; /* an unsigned counter was moved ahead */
    bool is_leaving;
    uint64_t digest, landmark; /* of the locals: now, and when `rounds` was last a power of two */
    tally at_landmark;
    symbol *skipped;
    track locals[];
};

static bool is_endless(const code_node *loop)
{
    const code_node *condition = code_loop_condition(loop);
    return condition->kind == NODE_EMPTY || condition->kind == NODE_INTEGER;
}

value rounds_new(machine *state)
{
    value rounds = value_within(state, (range){0, INT64_MAX}, &code_long_type);
    rounds.symbol->role = ROLE_ROUNDS;
    return rounds;
}

bool rounds_stride(value before, value now, int64_t *stride)
{
    bool overflows = __builtin_sub_overflow(now.offset, before.offset, stride);
    before.offset = now.offset;
    return !overflows && value_same(before, now);
}

void loop_enter(machine *state, uint32_t head)
{
    size_t size = sizeof(loop_state) + state->frame->function->slots * sizeof(track);
    loop_state **loop = &state->frame->loops[head];
    state->steps += *loop ? 0 : (uint32_t)(size / BYTES_PER_STEP);
    *loop = *loop ? memset(*loop, 0, size) : arena_take(state->pool, size);
    (*loop)->at_start = state->done;
    (*loop)->clock_at_start = state->clock;
    (*loop)->outer_loops = state->open_loops++;
    state->steps += state->frame->function->slots / 4;
}

static loop_state *loop_at(machine *state, uint32_t head)
{
    if (!state->frame->loops[head]) /* a goto led into it */
        loop_enter(state, head);
    return state->frame->loops[head];
}

/* The cell of a scalar local that has a value; else NULL. */
static cell *local_cell(const machine *state, uint32_t slot)
{
    const object *local = state->frame->locals[slot];
    if (!local || !local->cells || local->cells->member || !local->type ||
        local->type->kind == TYPE_ARRAY)
        return NULL;
    return local->cells;
}

static bool may_stall(machine *state, value before, value now)
{
    if (before.base || now.base || !now.symbol || before.symbol != now.symbol)
        return false;
    value stride = value_subtract(state, now, before);
    return value_is_driven(stride) && stride.symbol->is_number &&
           !proves(state, OP_UNEQUAL, stride, value_size(0));
}

/* Returns whether any local that outlives a round has changed in the last one. */
static bool track_locals(machine *state, loop_state *loop)
{
    bool any = false;
    loop->digest = 1;
    for (uint32_t slot = 0; slot < state->frame->function->slots; slot++) {
        const cell *held = local_cell(state, slot);
        track *local = &loop->locals[slot];
        if (!held || (loop->rounds && state->frame->locals[slot]->id > loop->clock_at_round))
            continue;
        int64_t stride = 0;
        bool has_stride = local->last.type && rounds_stride(local->last, held->content, &stride);
        local->has_changed = local->last.type && (!has_stride || stride);
        local->is_steady = has_stride && local->has_stride && stride == local->stride;
        local->may_stall =
            local->last.type && !has_stride && may_stall(state, local->last, held->content);
        any |= local->has_changed;
        loop->digest =
            (loop->digest ^ (uint64_t)held->content.offset ^ (uint64_t)held->content.scale << 12 ^
             (uint64_t)(held->content.base ? held->content.base->id : 0) << 24 ^
             (uint64_t)(held->content.symbol ? held->content.symbol->id : 0) << 44) *
            0x9E3779B97F4A7C15;
        loop->digest ^= loop->digest >> 29;
        local->has_stride = has_stride;
        local->stride = stride;
        local->last = held->content;
    }
    state->steps += state->frame->function->slots / 4;
    return any;
}

/* `x *= y`, or `x = x * y` */
static bool multiplies(const code_node *node, void *context)
{
    const uint32_t *slot = context;
    const code_node *target = node->kind == NODE_ASSIGN ? node->first : NULL;
    if (!target || target->kind != NODE_NAME || !target->variable ||
        target->variable->slot != *slot)
        return false;
    const code_node *product = target->next;
    return node->op == OP_MULTIPLY ||
           (!node->op && product->kind == NODE_BINARY && product->op == OP_MULTIPLY &&
            (code_node_equal(product->first, target) ||
             code_node_equal(product->first->next, target)));
}

static value blur(machine *state, const track *local)
{
    value now = local->last;
    if (now.base)
        return local->has_stride ? value_add(state, now, value_unknown(state, &code_int_type))
                                 : now;
    if (now.type->kind != TYPE_INTEGER && now.type->kind != TYPE_REAL)
        return now;
    if (now.symbol && now.symbol->role == ROLE_CHARACTER)
        return now;
    if (now.symbol && !now.symbol->depth && !local->has_stride)
        return now; /* each round gives it a fresh value, so this one will do */
    value blurred = value_unknown(state, now.type);
    blurred.symbol->taint = value_taint(now);
    if (local->has_stride && local->stride > 0 && !now.symbol)
        assume(state, OP_GREATER, blurred, value_size(MIN(now.offset, 1) - 1));
    return blurred;
}

/* A buffer that the loop has been growing would have grown further. */
static void forget_grown_sizes(const machine *state, const loop_state *loop)
{
    for (object *thing = state->objects; thing && thing->id > loop->clock_at_start;
         thing = thing->older)
        thing->has_size &= !thing->replaced;
}

static void jump_ahead(machine *state, loop_state *loop, const code_node *node)
{
    value rounds = rounds_new(state);
    rounds.symbol->is_driven =
        state->done.guesses == loop->at_start.guesses &&
        (loop->condition_reads_input ||
         (is_endless(node) && state->done.input_forks != loop->at_start.input_forks));
    loop->skipped = rounds.symbol;
    rounds.symbol->is_settling = true;
    forget_grown_sizes(state, loop);
    for (uint32_t slot = 0; slot < state->frame->function->slots; slot++) {
        track *local = &loop->locals[slot];
        cell *held = local_cell(state, slot);
        if (!held || !local->has_changed || !value_same(held->content, local->last))
            continue;
        value distance = value_operate(state, OP_MULTIPLY, rounds, value_size(local->stride));
        held->content =
            local->is_steady ? value_add(state, local->last, distance) : blur(state, local);
        local->last = held->content;
        loop->may_wrap |= local->last.type->is_unsigned || local->last.type->size == 1;
    }
}

static bool is_exit(const code_node *node, void *context)
{
    const machine *state = context;
    return node->kind == NODE_BREAK || node->kind == NODE_RETURN || node->kind == NODE_GOTO ||
           node->kind == NODE_THROW || rules_call_effect(state->rules, node, EFFECT_EXITS);
}

static bool reads_memory(const code_node *node, void *context)
{
    (void)context;
    return node->kind == NODE_CALL || node->kind == NODE_MEMBER || node->kind == NODE_INDEX ||
           node->kind == NODE_OPAQUE || (node->kind == NODE_UNARY && node->op == OP_DEREFERENCE) ||
           (node->kind == NODE_NAME && (!node->variable || node->variable->is_static));
}

static bool tests_memory(const code_node *node, void *context)
{
    (void)context;
    return node->kind == NODE_IF && code_node_find(node->first, reads_memory, NULL);
}

static bool is_wait(const code_node *node, void *context)
{
    (void)context;
    return code_node_callee(node) &&
           name_has_word(code_node_callee(node), "sleep usleep msleep nanosleep delay");
}

/* Firmware halts in an empty endless loop, and waits in one for an interrupt to set a flag. */
static void report_unending(machine *state, const code_node *node, const char *why)
{
    const code_node *condition = code_loop_condition(node), *body = code_loop_body(node);
    bool is_constant = is_endless(node);
    bool is_idle = body->kind == NODE_EMPTY || (body->kind == NODE_BLOCK && !body->first);
    bool is_shared = (!state->starts_program || state->threads.started || is_idle) &&
                     code_node_find(is_constant ? body : condition, reads_memory, NULL);
    code_confidence confidence = path_confidence(state);
    if ((is_constant && is_idle) || (is_shared && (state->done.guesses || state->threads.started)))
        confidence = CONFIDENCE_LOW;
    if (code_node_find(body, is_wait, NULL) &&
        (is_constant
             ? !code_node_find(body, is_exit, state) || code_node_find(body, tests_memory, NULL)
             : code_node_find(condition, reads_memory, NULL) != NULL))
        confidence = CONFIDENCE_LOW;
    state->node = is_constant ? node : condition;
    report(state, CHECK_INFINITE_LOOP, MIN(confidence, CONFIDENCE_MEDIUM), NULL,
           "once here, the loop never ends: %s", why);
    state->stopped = true;
}

static uint32_t count_live(machine *state)
{
    uint32_t count = 0;
    for (const object *thing = state->objects; thing;
         thing = thing->older, state->steps += !(count % 8))
        count += heap_is_live(thing) && !thing->is_surrendered;
    return count;
}

static object *newest_live(const machine *state, uint32_t since)
{
    for (object *thing = state->objects; thing && thing->id > since; thing = thing->older) {
        if (heap_is_live(thing) && !thing->is_surrendered)
            return thing;
    }
    return NULL;
}

static bool tests_limit(const code_node *node, void *context)
{
    const machine *state = context;
    int64_t limit;
    return node->kind == NODE_BINARY && node->op >= OP_LESS && node->op <= OP_GREATER_EQUAL &&
           code_program_evaluate(state->program, machine_unit(state), node->first->next, &limit) &&
           limit > UINT8_MAX;
}

/* A round that ends holding more than it began with, in a loop with no limit. */
static void check_growth(machine *state, const loop_state *loop, const code_node *node)
{
    const symbol *rounds = loop->skipped;
    if ((!rounds->is_driven && !is_endless(node)) || rounds->is_hedged ||
        rounds->bounds.high < 1024 || state->done.limit_tests != loop->at_round.limit_tests ||
        state->done.guesses != loop->at_round.guesses)
        return;
    object *held = newest_live(state, loop->clock_at_round);
    bool grows = held && (count_live(state) > loop->live_at_round ||
                          (held->replaced && !code_node_find(node, tests_limit, state)));
    int64_t each = grows && held->has_size ? value_range(held->size).low : 0;
    bool is_unlimited = rounds->bounds.high > MANY_ROUNDS && (!rounds->is_capped || each == 0);
    if (!is_unlimited && bound_multiply(each, rounds->bounds.high) < too_much_memory)
        return;
    bool reads_file = state->input_count && state->inputs[state->input_count - 1].is_stored;
    code_confidence confidence =
        state->done.guesses || reads_file ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM;
    state->node = node;
    if (grows && state->done.consumed <= loop->at_round.consumed) {
        report_at(state, held->history, CHECK_UNBOUNDED_ALLOCATION, confidence, NULL,
                  "each round of a loop with no limit keeps %s", quote_object(state, held));
        state->stopped |= is_endless(node);
    } else if (state->done.consumed > loop->at_round.consumed) {
        report_at(state, state->last_start, CHECK_UNBOUNDED_ALLOCATION, confidence, NULL,
                  "each round of a loop with no limit starts another thread or process");
    }
}

static void check_growing(machine *state, const loop_state *loop, const code_node *node,
                          uint32_t slot)
{
    const track *local = &loop->locals[slot];
    value rounds = {.symbol = loop->skipped, .scale = 1};
    if (!local->has_stride || local->is_steady || !local->stride ||
        local->last.type->kind != TYPE_INTEGER || !value_is_driven(rounds) ||
        value_range(rounds).high < ROUNDS_TO_OVERFLOW ||
        code_node_find(code_loop_body(node), tests_limit, state))
        return;
    state->node = code_node_find(node, multiplies, &slot);
    if (state->node)
        report(state, CHECK_INTEGER_OVERFLOW, MIN(path_confidence(state), CONFIDENCE_MEDIUM),
               taint_history(state, rounds.symbol->taint),
               "%s grows in every round, until it overflows %s", quote(state, state->node),
               local->last.type->name);
    state->node = node;
}

/* The jump was sound if every counter has kept its stride for one more round. */
static void settle_jump(machine *state, loop_state *loop, const code_node *node)
{
    symbol *rounds = loop->skipped;
    rounds->is_settling = false;
    rounds->is_vague |= state->done.limit_tests != loop->at_round.limit_tests;
    rounds->is_unsure = state->done.guesses != loop->at_round.guesses;
    for (uint32_t slot = 0; slot < state->frame->function->slots; slot++) {
        const track *local = &loop->locals[slot];
        const cell *held = local_cell(state, slot);
        int64_t stride;
        if (held && local->is_steady && local->stride)
            rounds->is_vague |=
                !rounds_stride(local->last, held->content, &stride) || stride != local->stride;
    }
    for (uint32_t slot = 0; slot < state->frame->function->slots; slot++)
        check_growing(state, loop, node, slot);
}

static void finish_jump(machine *state, loop_state *loop, const code_node *node)
{
    check_growth(state, loop, node);
    const code_node *condition = code_loop_condition(node);
    bool is_constant = is_endless(node);
    bool is_self_contained = state->done.changes == loop->at_round.changes ||
                             (!is_constant && !code_node_find(condition, reads_memory, NULL) &&
                              !code_node_find(node, is_exit, state));
    if (state->done.forks == loop->at_round.forks && is_self_contained &&
        (!loop->may_wrap || is_constant))
        report_unending(state, node, "its counter never meets the condition for leaving");
    state->stopped |= loop->is_leaving || node->kind == NODE_DO;
    loop->is_leaving = true;
}

static const track *track_of(const loop_state *loop, const code_node *node)
{
    return node->kind == NODE_NAME && node->variable && !node->variable->is_static
               ? &loop->locals[node->variable->slot]
               : NULL;
}

/* `while (n != 0) n -= 2` ends only if input lets the counter land on its mark. */
static void check_missed_mark(machine *state, const loop_state *loop, const code_node *node)
{
    const code_node *condition = code_loop_condition(node);
    const track *counter = condition->kind == NODE_BINARY ? track_of(loop, condition->first) : NULL;
    if (!counter || (!counter->may_stall && condition->op != OP_UNEQUAL) ||
        code_node_find(node, is_exit, state))
        return;
    state->node = condition;
    if (counter->may_stall)
        report(state, CHECK_INFINITE_LOOP, CONFIDENCE_MEDIUM,
               taint_history(state, value_taint(counter->last)),
               "input can make the step 0, so that %s stays true", quote(state, condition));
    const track *other = track_of(loop, condition->first->next);
    bool is_literal = condition->first->next->kind == NODE_INTEGER;
    if (!counter->is_steady || !counter->stride || counter->last.base ||
        (!is_literal && (!other || !other->last.type || other->has_changed || other->last.base)))
        return;
    value mark = is_literal ? value_size(condition->first->next->number) : other->last;
    value gap = value_subtract(state, mark, counter->last);
    range bounds = value_range(gap);
    bool can_be_past = counter->stride > 0 ? bounds.low < 0 : bounds.high > 0;
    if (value_is_driven(gap) && gap.symbol->is_number && (can_be_past || ABS(counter->stride) > 1))
        report(state, CHECK_INFINITE_LOOP, CONFIDENCE_MEDIUM,
               taint_history(state, value_taint(gap)),
               "input can make the counter miss the mark in %s", quote(state, condition));
}

static bool should_jump(machine *state, const loop_state *loop, const code_node *node)
{
    bool is_certain =
        state->starts_program && state->done.forks == loop->at_start.forks && !is_endless(node);
    if (is_certain && state->is_patient && state->steps < PATIENT_STEPS)
        return false;
    uint32_t limit = state->starts_program ? PROGRAM_ROUNDS : CERTAIN_ROUNDS;
    if (state->done.forks != loop->at_start.forks)
        limit = state->starts_program ? FORKING_ROUNDS : FEWEST_ROUNDS;
    if (loop->condition_forked || state->steps > CHEAP_STEPS)
        limit = FEWEST_ROUNDS;
    state->wants_patience |= is_certain && loop->rounds >= limit;
    return loop->rounds >= limit;
}

void loop_start_round(machine *state, uint32_t head)
{
    const code_node *node = state->frame->function->flow->steps[head].node;
    loop_state *loop = loop_at(state, head);
    if (loop->skipped && loop->skipped->is_settling) {
        settle_jump(state, loop, node);
        return;
    }
    if (loop->skipped) {
        finish_jump(state, loop, node);
        return;
    }
    bool moved = track_locals(state, loop);
    if (loop->rounds > 1 && !moved && state->done.changes == loop->at_round.changes) {
        report_unending(state, node, "a round changes nothing");
    } else if (loop->digest == loop->landmark && state->done.changes == loop->at_landmark.changes &&
               loop->rounds > 1) {
        report_unending(state, node, "its variables come back to values that they had before");
    } else if (should_jump(state, loop, node)) {
        check_missed_mark(state, loop, node);
        jump_ahead(state, loop, node);
        loop->live_at_round = count_live(state);
    }
    if (loop->rounds && (loop->rounds & (loop->rounds - 1)) == 0) { /* Brent's search for a cycle */
        loop->landmark = loop->digest;
        loop->at_landmark = state->done;
    }
    loop->rounds++;
    loop->at_round = state->done;
    loop->clock_at_round = state->clock;
}

bool loop_test(machine *state, uint32_t head, const code_node *condition)
{
    loop_state *loop = loop_at(state, head);
    bool tests_last = state->frame->function->flow->steps[head].node->kind == NODE_DO;
    bool must_end =
        loop->is_leaving || (loop->skipped && !loop->skipped->is_settling && tests_last);
    tally before = state->done;
    bool holds = evaluate_truth(state, condition,
                                must_end        ? WISH_FALSE
                                : loop->skipped ? WISH_TRUE
                                                : WISH_NONE);
    state->done.loop_guesses += state->done.guesses != before.guesses;
    loop->condition_forked |= state->done.forks != before.forks;
    loop->condition_reads_input |= state->done.input_forks != before.input_forks;
    if (holds && loop->is_leaving && condition->kind != NODE_EMPTY &&
        condition->kind != NODE_INTEGER) {
        /* What it counts is not a local, and so did not jump. */
        state->stopped |= state->done.forks != before.forks;
        state->is_doubtful = true;
        holds = false;
    }
    if (!holds)
        state->open_loops = loop->outer_loops;
    return holds;
}
