/* Recursion is followed like a loop: for a few levels, and then with a jump ahead. */
#include "services/vulnd/code/engine/execute.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

enum { FEWEST_LEVELS = 2, CERTAIN_LEVELS = 4, PATIENT_LEVELS = 100, SAFE_DEPTH = 20000 };

static const frame *running(const frame *from, const code_function *function)
{
    while (from && from->function != function)
        from = from->caller;
    return from;
}

static bool repeats(const frame *earlier, const value *arguments, size_t count)
{
    for (size_t i = 0; i < count && i < earlier->argument_count; i++) {
        if (!value_same(earlier->arguments[i], arguments[i]))
            return false;
    }
    return count == earlier->argument_count;
}

static bool report_endless(machine *state, const code_function *function, const event *history,
                           const char *why)
{
    report(state, CHECK_UNBOUNDED_RECURSION, MIN(path_confidence(state), CONFIDENCE_MEDIUM),
           history, "`%s` calls itself %s", function->name, why);
    state->stopped = true;
    return false;
}

/* The argument that input sets, and that shrinks by a constant: the depth is its size. */
static const value *find_driven_depth(const frame *last, const value *arguments, size_t count)
{
    const value *found = NULL;
    for (size_t i = 0; i < count && i < last->argument_count; i++) {
        int64_t stride;
        range bounds = value_range(arguments[i]);
        if (!rounds_stride(last->arguments[i], arguments[i], &stride) || !stride)
            continue;
        if (!arguments[i].symbol)
            return NULL; /* a counter, which may be a limit: the jump ahead will tell */
        if (value_is_driven(arguments[i]) && arguments[i].symbol->is_number &&
            (bounds.high > SAFE_DEPTH || bounds.low < -SAFE_DEPTH))
            found = &arguments[i];
    }
    return found;
}

static bool jump_ahead(machine *state, const frame *last, const frame *before, value *arguments,
                       size_t count, symbol **skipped)
{
    value levels = rounds_new(state);
    bool any = false;
    if (count != last->argument_count || count != before->argument_count)
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t stride, earlier;
        bool is_steady = rounds_stride(last->arguments[i], arguments[i], &stride) &&
                         rounds_stride(before->arguments[i], last->arguments[i], &earlier) &&
                         stride == earlier && !(arguments[i].type->is_unsigned && stride < -1);
        if (is_steady)
            arguments[i] = value_add(state, arguments[i],
                                     value_operate(state, OP_MULTIPLY, levels, value_size(stride)));
        else if (!arguments[i].base)
            arguments[i] = value_unknown(state, arguments[i].type);
        any |= is_steady && stride;
    }
    levels.symbol->is_driven = state->done.input_forks != before->at_entry.input_forks &&
                               state->done.guesses == before->at_entry.guesses;
    *skipped = levels.symbol;
    return any || levels.symbol->is_driven;
}

static bool judge_jump(machine *state, const frame *last)
{
    const symbol *levels = last->skipped;
    if (state->done.guesses != last->at_entry.guesses)
        return false;
    if (state->done.forks == last->at_entry.forks && state->done.changes == last->at_entry.changes)
        return report_endless(state, last->function, NULL, "and never reaches a base case");
    if (levels->is_driven && !levels->is_hedged && levels->bounds.high > SAFE_DEPTH)
        return report_endless(state, last->function, taint_history(state, levels->taint),
                              "to a depth that can exhaust the stack");
    return false;
}

/* Of functions that call each other, only one jumps ahead. */
static bool has_jumped_since(const frame *from, const frame *last)
{
    while (from != last && !from->skipped)
        from = from->caller;
    return from != last;
}

bool recursion_admits(machine *state, const code_function *function, value *arguments, size_t count,
                      symbol **skipped)
{
    const frame *last = running(state->frame, function);
    if (!last)
        return true;
    size_t levels = 0;
    for (const frame *earlier = last; earlier; earlier = running(earlier->caller, function)) {
        if (earlier->call && repeats(earlier, arguments, count) &&
            state->done.changes == earlier->at_entry.changes)
            return report_endless(state, function, NULL, "again with nothing changed");
        levels++;
    }
    if (last->skipped)
        return judge_jump(state, last);
    const value *depth = find_driven_depth(last, arguments, count);
    if (depth)
        return report_endless(state, function, taint_history(state, value_taint(*depth)),
                              "to a depth that input sets, with no limit");
    bool is_certain = state->done.forks == last->at_entry.forks;
    state->wants_patience |= is_certain && state->starts_program && levels >= CERTAIN_LEVELS;
    if (is_certain &&
        (state->is_patient ? levels < PATIENT_LEVELS : has_jumped_since(state->frame, last)))
        return true;
    if (levels < (is_certain ? CERTAIN_LEVELS : FEWEST_LEVELS))
        return is_certain || state->done.guesses == last->at_entry.guesses;
    const frame *before = running(last->caller, function);
    return jump_ahead(state, last, before, arguments, count, skipped);
}
