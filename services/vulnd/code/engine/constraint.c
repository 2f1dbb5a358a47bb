/* What a path knows: a range and one excluded value for each symbol, and bounds on the differences
 * between symbols. Every comparison is turned into `a <= b` or `a != b`. */
#include "services/vulnd/code/engine/explore.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/value.h"

enum { REMEMBERED_RELATIONS = 48, FURTHEST_CONSEQUENCE = 3, OFF_BY_ONE = 8 };

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared */
#define EACH_RELATION(known, state)                                                                \
    for (relation *known = (state)->relations;                                                     \
         known && known->rank + REMEMBERED_RELATIONS > (state)->relations->rank;                   \
         (known) = (known)->older)
/* NOLINTEND(bugprone-macro-parentheses) */

static int64_t negate(int64_t bound)
{
    return bound_multiply(bound, -1);
}

static int64_t floor_divide(int64_t bound, int64_t positive)
{
    if (bound == INT64_MIN || bound == INT64_MAX)
        return bound;
    return bound / positive - (bound % positive < 0);
}

/* The least known bound on a - b, directly or by way of one other symbol. */
static int64_t related_bound(const machine *state, const symbol *a, const symbol *b)
{
    int64_t least = INT64_MAX;
    EACH_RELATION(first, state)
    {
        if (first->a != a)
            continue;
        if (first->b == b)
            least = MIN(least, first->bound);
        EACH_RELATION(second, state)
        {
            if (second->a == first->b && second->b == b)
                least = MIN(least, bound_add(first->bound, second->bound));
        }
    }
    return least;
}

/* Restates `a` at its greatest in terms of the symbol of `b`, if a relation allows. */
static bool restate(const machine *state, value *a, value b)
{
    if (!a->symbol || !b.symbol || a->symbol == b.symbol)
        return false;
    bool rising = a->scale > 0;
    int64_t bound = rising ? related_bound(state, a->symbol, b.symbol)
                           : related_bound(state, b.symbol, a->symbol);
    if (bound == INT64_MAX)
        return false;
    a->symbol = b.symbol;
    *a = value_plus(*a, bound_multiply(a->scale, rising ? bound : negate(bound)));
    return true;
}

static int64_t greatest_difference(machine *state, value a, value b)
{
    if (!a.symbol || !b.symbol || a.symbol == b.symbol)
        return value_range(value_subtract(state, a, b)).high;
    int64_t high = value_range(a).high, low = value_range(b).low;
    int64_t greatest = high == INT64_MAX || low == INT64_MIN ? INT64_MAX : bound_add(high, -low);
    if (restate(state, &a, b))
        greatest = MIN(greatest, value_range(value_subtract(state, a, b)).high);
    return greatest;
}

/* The value of its symbol at which `a` is `constant`; false if there is none. */
static bool solve(value a, int64_t constant, int64_t *solution)
{
    int64_t distance;
    if (__builtin_sub_overflow(constant, a.offset, &distance) || distance == INT64_MIN ||
        distance % a.scale)
        return false;
    *solution = distance / a.scale;
    return true;
}

static bool is_excluded(machine *state, value a, value b)
{
    if (a.symbol && b.symbol && a.symbol != b.symbol) {
        const symbol *gap = value_subtract(state, a, b).symbol;
        if (!gap->has_excluded)
            return false;
    }
    value gap = value_subtract(state, a, b);
    int64_t at;
    return gap.symbol &&
           (!solve(gap, 0, &at) || (gap.symbol->has_excluded && gap.symbol->excluded == at));
}

bool proves(machine *state, code_operator op, value a, value b)
{
    if (!a.symbol && !b.symbol)
        return op == OP_LESS            ? a.offset < b.offset
               : op == OP_LESS_EQUAL    ? a.offset <= b.offset
               : op == OP_GREATER       ? a.offset > b.offset
               : op == OP_GREATER_EQUAL ? a.offset >= b.offset
                                        : (a.offset == b.offset) == (op == OP_EQUAL);
    switch (op) {
    case OP_LESS:
        return greatest_difference(state, a, b) < 0;
    case OP_LESS_EQUAL:
        return greatest_difference(state, a, b) <= 0;
    case OP_GREATER:
        return greatest_difference(state, b, a) < 0;
    case OP_GREATER_EQUAL:
        return greatest_difference(state, b, a) <= 0;
    case OP_EQUAL:
        return greatest_difference(state, a, b) <= 0 && greatest_difference(state, b, a) <= 0;
    default:
        return greatest_difference(state, a, b) < 0 || greatest_difference(state, b, a) < 0 ||
               is_excluded(state, a, b);
    }
}

static void hedge(value number)
{
    if (!number.symbol)
        return;
    number.symbol->is_hedged = true;
    if (number.symbol->depth) {
        hedge(number.symbol->left);
        hedge(number.symbol->right);
    }
}

static void narrow(machine *state, symbol *unknown, range to, unsigned distance)
{
    range was = unknown->bounds, now = {MAX(was.low, to.low), MIN(was.high, to.high)};
    if (unknown->has_excluded && now.low < now.high) {
        now.low += now.low == unknown->excluded;
        now.high -= now.high == unknown->excluded;
    }
    if (now.low > now.high || (now.low == was.low && now.high == was.high))
        return;
    unknown->bounds = now;
    if (now.low == 0 && now.high == 0)
        unknown->zeroed_in = state->frame->id;
    /* A loop that leaves once its counter passes a mark never goes far beyond it. */
    unknown->is_vague |= unknown->role == ROLE_ROUNDS && now.low > was.low && !distance;
    if (distance == FURTHEST_CONSEQUENCE)
        return;
    EACH_RELATION(known, state)
    {
        if (known->b == unknown)
            narrow(state, known->a, (range){INT64_MIN, bound_add(now.high, known->bound)},
                   distance + 1);
        if (known->a == unknown)
            narrow(state, known->b, (range){bound_add(now.low, negate(known->bound)), INT64_MAX},
                   distance + 1);
    }
}

/* number <= limit */
static void cap(machine *state, value number, int64_t limit, unsigned distance)
{
    if (!number.symbol || limit == INT64_MAX)
        return;
    int64_t room = bound_add(limit, negate(number.offset));
    if (number.scale > 0)
        narrow(state, number.symbol, (range){INT64_MIN, floor_divide(room, number.scale)},
               distance);
    else
        narrow(state, number.symbol,
               (range){negate(floor_divide(room, negate(number.scale))), INT64_MAX}, distance);
}

static void relate(machine *state, symbol *a, symbol *b, int64_t bound)
{
    relation *made = ARENA_NEW(state->pool, relation);
    *made = (relation){a, b, bound, state->relations,
                       state->relations ? state->relations->rank + 1 : 0};
    state->relations = made;
}

static void assume_at_most(machine *state, value a, value b)
{
    if (!a.symbol || !b.symbol || a.symbol == b.symbol) {
        cap(state, value_subtract(state, a, b), 0, 0);
        return;
    }
    int64_t room = bound_add(b.offset, negate(a.offset));
    if (a.scale == b.scale && a.scale > 0)
        relate(state, a.symbol, b.symbol, floor_divide(room, a.scale));
    else if (a.scale == b.scale)
        relate(state, b.symbol, a.symbol, floor_divide(room, negate(a.scale)));
    cap(state, a, value_range(b).high, 1);
    cap(state, value_subtract(state, value_size(0), b), negate(value_range(a).low), 1);
}

static bool counts_rounds(value number)
{
    return number.symbol && number.symbol->role == ROLE_ROUNDS;
}

static void assume_unequal(machine *state, value a, value b)
{
    /* A counter that has not met a mark is still short of it. */
    bool a_counts = counts_rounds(a);
    if ((a_counts || counts_rounds(b)) && a.symbol != b.symbol) {
        bool a_is_short = a_counts ? a.scale > 0 : b.scale < 0;
        if (assume(state, a_is_short ? OP_LESS : OP_GREATER, a, b))
            return;
    }
    if (proves(state, OP_LESS_EQUAL, a, b)) {
        assume_at_most(state, value_plus(a, 1), b);
    } else if (proves(state, OP_LESS_EQUAL, b, a)) {
        assume_at_most(state, value_plus(b, 1), a);
    } else {
        value gap = value_subtract(state, a, b);
        symbol *unknown = gap.symbol;
        /* Of two excluded values, 0 matters more. */
        if (unknown && !(unknown->has_excluded && unknown->excluded == 0))
            unknown->has_excluded = solve(gap, 0, &unknown->excluded);
    }
}

static code_operator opposite(code_operator op)
{
    static const code_operator opposites[] = {
        [OP_LESS] = OP_GREATER_EQUAL, [OP_LESS_EQUAL] = OP_GREATER, [OP_GREATER] = OP_LESS_EQUAL,
        [OP_GREATER_EQUAL] = OP_LESS, [OP_EQUAL] = OP_UNEQUAL,      [OP_UNEQUAL] = OP_EQUAL};
    return opposites[op];
}

static void impose(machine *state, code_operator op, value a, value b)
{
    if (op == OP_UNEQUAL)
        assume_unequal(state, a, b);
    if (op == OP_LESS || op == OP_LESS_EQUAL || op == OP_EQUAL)
        assume_at_most(state, value_plus(a, op == OP_LESS), b);
    if (op == OP_GREATER || op == OP_GREATER_EQUAL || op == OP_EQUAL)
        assume_at_most(state, value_plus(b, op == OP_GREATER), a);
}

bool assume(machine *state, code_operator op, value a, value b)
{
    if (proves(state, opposite(op), a, b))
        return false;
    impose(state, op, a, b);
    return true;
}

bool machine_fork(machine *state, bool is_guess)
{
    bool taken = state->wish ? state->wish == WISH_TRUE
                             : explorer_choose(state->explorer, state->node, state->stopped);
    state->done.forks++;
    state->done.guesses += is_guess;
    state->frame->guesses += is_guess;
    return taken;
}

static bool is_accounted_for(value number)
{
    const symbol *unknown = number.symbol;
    if (!unknown || (unknown->taint & TAINT_INPUT) || unknown->is_expected ||
        unknown->role == ROLE_ROUNDS)
        return true;
    return unknown->depth && unknown->op != OP_NONE && is_accounted_for(unknown->left) &&
           is_accounted_for(unknown->right);
}

/* Not a part of a string that is already in memory. */
static bool is_fresh_input(value number)
{
    const symbol *unknown = number.symbol;
    return unknown && (unknown->taint & TAINT_INPUT) && !unknown->depth &&
           (unknown->role == ROLE_NONE || unknown->is_expected);
}

/* Notes what a test of `own` against `other` says about how far `own` can be driven. */
static void weigh_test(value own, value other, bool other_is_driven, int64_t high_before)
{
    symbol *unknown = own.symbol;
    if (!unknown)
        return;
    if (unknown->depth) {
        hedge(unknown->left);
        hedge(unknown->right);
    }
    bool is_plain = !other.symbol || (other_is_driven && !other.symbol->depth &&
                                      (own.scale == other.scale || counts_rounds(own)));
    if (!is_plain && !counts_rounds(other))
        unknown->is_hedged = true;
    if (!other.symbol && unknown->bounds.high < high_before)
        unknown->is_capped = true;
    if (counts_rounds(own) && is_plain && (other.symbol || unknown->is_capped)) {
        unknown->is_driven = true;
        unknown->taint |= value_taint(other);
    }
}

bool decide(machine *state, code_operator op, value a, value b)
{
    if (proves(state, op, a, b))
        return true;
    if (proves(state, opposite(op), a, b))
        return false;
    bool a_is_driven = value_is_driven(a), b_is_driven = value_is_driven(b);
    int64_t a_high = a.symbol ? a.symbol->bounds.high : 0;
    int64_t b_high = b.symbol ? b.symbol->bounds.high : 0;
    uint32_t guesses = state->done.guesses;
    bool holds = machine_fork(state, !is_accounted_for(a) || !is_accounted_for(b));
    /* Nothing in the program can be at odds with what another's function returns. */
    state->frame->guesses -= state->done.guesses != guesses && a.symbol && a.symbol->is_external;
    state->done.input_forks += is_fresh_input(a) || is_fresh_input(b);
    impose(state, holds ? op : opposite(op), a, b);
    weigh_test(a, b, b_is_driven, a_high);
    weigh_test(b, a, a_is_driven, b_high);
    taint_learn(state, a, op, b);
    taint_learn(state, b, op, a);
    return holds;
}

/* A check that lets through just one element too many shows what the author expects to come. */
static bool is_off_by_one(value a, int64_t overshoot)
{
    return a.symbol && a.symbol->is_capped && !a.symbol->is_hedged && !a.symbol->is_vague &&
           !a.symbol->depth && overshoot <= a.scale && a.symbol->bounds.high > 1;
}

static bool is_related_excess(machine *state, value a, value b)
{
    const symbol *own = a.symbol;
    if (own->is_vague || !restate(state, &a, b))
        return false;
    value gap = value_subtract(state, a, b);
    if (gap.symbol)
        return gap.scale > 0 && own->role == ROLE_ROUNDS;
    return gap.offset <= OFF_BY_ONE * ABS(a.scale) &&
           (!own->is_unsure || gap.offset <= ABS(a.scale)) &&
           (own->role == ROLE_ROUNDS || (own->taint & TAINT_INPUT));
}

excess value_exceeds(machine *state, value a, value b)
{
    int64_t overshoot = greatest_difference(state, a, b);
    if (overshoot <= 0)
        return EXCESS_NONE;
    if (greatest_difference(state, b, a) < 0)
        return EXCESS_CERTAIN;
    bool possible;
    if (a.symbol && a.symbol->is_settling)
        possible = false;
    else if (!a.symbol)
        possible = b.symbol && b.symbol->role != ROLE_LENGTH && value_is_driven(b) &&
                   !b.symbol->depth && a.offset <= 0;
    else if (!b.symbol)
        possible = value_is_driven(a) || is_off_by_one(a, overshoot);
    else if (a.symbol == b.symbol)
        possible = a.scale > b.scale && value_is_driven(a);
    else if (related_bound(state, a.symbol, b.symbol) != INT64_MAX)
        possible = is_related_excess(state, a, b);
    else
        possible = value_is_driven(a) && value_is_driven(b) && !a.symbol->depth &&
                   !b.symbol->depth && !counts_rounds(a) && a.symbol->role != ROLE_LENGTH;
    return possible ? EXCESS_POSSIBLE : EXCESS_NONE;
}
