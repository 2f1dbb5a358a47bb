#include "services/vulnd/code/engine/library.h"

#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/text.h"

static bool is_given(const call *made, int64_t position)
{
    return position >= 1 && (size_t)position <= made->count;
}

value library_argument(machine *state, const call *made, const effect *applied, size_t operand)
{
    int64_t position = applied->operand[operand];
    if (position == RULE_RETURN)
        return made->result;
    return is_given(made, position) ? memory_settle(made->arguments[position - 1])
                                    : value_unknown(state, &code_unknown_type);
}

const code_node *library_expression(const call *made, const effect *applied, size_t operand)
{
    int64_t position = applied->operand[operand];
    return is_given(made, position) ? code_node_child(made->node, (size_t)position) : made->node;
}

static value pointer_argument(machine *state, const call *made, const effect *applied,
                              size_t operand)
{
    value given = library_argument(state, made, applied, operand);
    const code_node *expression = library_expression(made, applied, operand);
    const code_type *type = code_program_type_of(state->program, machine_unit(state), expression);
    bool is_number = (type->kind == TYPE_INTEGER || type->kind == TYPE_REAL) && !value_is(given, 0);
    if (!is_number && !(given.base && given.base->kind == OBJECT_HANDLE))
        return given;
    report(state, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH, NULL,
           "`%s` needs a buffer, and is given %s", made->name, quote(state, expression));
    return value_unknown(state, &code_pointer_type);
}

value library_buffer(machine *state, const call *made, const effect *applied, size_t operand)
{
    return access_follow(state, pointer_argument(state, made, applied, operand),
                         library_expression(made, applied, operand));
}

value library_text(machine *state, const call *made, const effect *applied, size_t operand)
{
    return text_follow(state, pointer_argument(state, made, applied, operand),
                       library_expression(made, applied, operand));
}

value library_length(machine *state, const call *made, const effect *applied, size_t operand)
{
    value length = library_argument(state, made, applied, operand);
    return length.base ? value_unknown(state, &code_size_type) : length;
}

value library_product(machine *state, const call *made, const effect *applied, size_t operand)
{
    value size = value_typed(library_length(state, made, applied, operand), &code_size_type);
    if (operand + 1 >= applied->count)
        return size;
    return value_operate(state, OP_MULTIPLY, size,
                         library_length(state, made, applied, operand + 1));
}

static void returns(machine *state, call *made, const effect *applied)
{
    range bounds = {MIN(applied->operand[0], applied->operand[1]), applied->operand[1]};
    made->result =
        value_within(state, bounds, bounds.high > INT32_MAX ? &code_long_type : &code_int_type);
    made->result.symbol->is_expected = true;
    made->result.symbol->taint = made->input;
}

static void returns_text(machine *state, call *made, const effect *applied)
{
    (void)applied;
    made->result = text_new(state, 0);
}

static void returns_argument(machine *state, call *made, const effect *applied)
{
    made->result = library_argument(state, made, applied, 0);
}

static void returns_up_to(machine *state, call *made, const effect *applied)
{
    value most = library_length(state, made, applied, 0);
    value count = value_within(state, (range){applied->operand[1], INT64_MAX}, &code_long_type);
    assume(state, OP_LESS_EQUAL, count, most);
    count.symbol->role = ROLE_LENGTH;
    count.symbol->is_expected = count.symbol->is_position = true;
    count.symbol->is_hedged = most.symbol && !value_is_driven(most);
    made->result = value_tainted(count, made->input);
}

static void nullable(machine *state, call *made, const effect *applied)
{
    (void)applied;
    made->result = memory_materialise(state, made->result);
    object *thing = made->result.base;
    bool is_own = thing->id > made->started && !made->has_filled;
    if (!is_own) {
        made->result = memory_nullable(state, made->result);
        thing = made->result.base;
        thing->is_seldom_null = true;
    }
    thing->may_be_null = true;
    thing->is_fresh_input = made->input && !is_own;
    if (!thing->history)
        thing->history = event_new(state, NULL, "may give null");
}

static void random_result(machine *state, call *made, const effect *applied)
{
    (void)state;
    (void)applied;
    if (made->result.symbol)
        made->result.symbol->is_driven = true;
}

/* The effects that are missing here are read by the patterns, or by library_apply. */
static effect_handler *const handlers[EFFECT_KINDS] = {
    [EFFECT_SOURCE] = library_source,
    [EFFECT_SINK] = library_sink,
    [EFFECT_SANITISES] = library_sanitises,
    [EFFECT_PROPAGATES] = library_propagates,
    [EFFECT_EXPOSES] = library_exposes,
    [EFFECT_SECRET] = library_secret,
    [EFFECT_RETURNS] = returns,
    [EFFECT_RETURNS_TEXT] = returns_text,
    [EFFECT_RETURNS_ARGUMENT] = returns_argument,
    [EFFECT_RETURNS_UP_TO] = returns_up_to,
    [EFFECT_NULLABLE] = nullable,
    [EFFECT_RANDOM] = random_result,
    [EFFECT_DERIVES] = library_derives,
    [EFFECT_EXITS] = library_exits,
    [EFFECT_ALLOCATES] = library_allocates,
    [EFFECT_ALLOCATES_STACK] = library_allocates_stack,
    [EFFECT_ZEROED] = library_zeroed,
    [EFFECT_REALLOCATES] = library_reallocates,
    [EFFECT_FREES] = library_frees,
    [EFFECT_OPENS] = library_opens,
    [EFFECT_OPENS_DESCRIPTOR] = library_opens,
    [EFFECT_CLOSES] = library_closes,
    [EFFECT_USES] = library_uses,
    [EFFECT_KEEPS] = library_keeps,
    [EFFECT_SETS] = library_sets,
    [EFFECT_READS] = library_reads,
    [EFFECT_WRITES] = library_writes,
    [EFFECT_MOVES] = library_moves,
    [EFFECT_FILLS] = library_fills,
    [EFFECT_STRING] = library_string,
    [EFFECT_WRITES_STRING] = library_writes_string,
    [EFFECT_COPIES] = library_copies,
    [EFFECT_APPENDS] = library_appends,
    [EFFECT_DUPLICATES] = library_duplicates,
    [EFFECT_MEASURES] = library_measures,
    [EFFECT_COMPARES] = library_compares,
    [EFFECT_SEARCHES] = library_searches,
    [EFFECT_SPANS] = library_spans,
    [EFFECT_SPANS_UNTIL] = library_spans,
    [EFFECT_SPLITS] = library_splits,
    [EFFECT_PARSES] = library_parses,
    [EFFECT_CLASSIFIES] = library_classifies,
    [EFFECT_RESOLVES] = library_resolves,
    [EFFECT_PRINTS] = library_prints,
    [EFFECT_FORMATS] = library_formats,
    [EFFECT_SCANS] = library_scans,
    [EFFECT_CHECKS_FILE] = library_checks_file,
    [EFFECT_USES_FILE] = library_uses_file,
    [EFFECT_STARTS_THREAD] = library_starts_thread,
    [EFFECT_HANDLES_SIGNAL] = library_starts_thread,
    [EFFECT_JOINS] = library_joins,
    [EFFECT_LOCKS] = library_locks,
    [EFFECT_UNLOCKS] = library_locks,
    [EFFECT_CONSUMES] = library_consumes,
};

void library_apply(machine *state, call *made, const function_rule *rule)
{
    made->started = state->clock;
    made->result = value_unknown(state, &code_unknown_type);
    made->result.symbol->is_expected =
        !rule_effect(rule, EFFECT_PURE) || rule_effect(rule, EFFECT_STATUS);
    for (guint i = 0; i < rule->effects->len; i++) {
        effect applied = g_array_index(rule->effects, effect, i);
        if (!handlers[applied.kind] || (applied.onwards && !is_given(made, applied.operand[0])))
            continue;
        do {
            state->node = made->node;
            handlers[applied.kind](state, made, &applied);
        } while (applied.onwards && is_given(made, ++applied.operand[0]));
    }
    state->done.changes += !rule_effect(rule, EFFECT_PURE);
    state->epoch += rule_effect(rule, EFFECT_SETS_GLOBALS) != NULL;
    state->steps += rule->effects->len;
}
