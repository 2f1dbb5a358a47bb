/* Results that are tested in a way that cannot tell failure from success. A rule's `status` gives
 * a typical value of each. A call is reported if it has tests, and none separates the two. */
#include "services/vulnd/code/engine/conversion.h"
#include "services/vulnd/code/engine/names.h"
#include "services/vulnd/code/engine/pattern.h"
#include "services/vulnd/code/flow.h"
#include "services/vulnd/code/parse/literal.h"

enum { MOST_WATCHED = 16, MOST_SURVEYED = 100 };

typedef struct {
    const code_node *call;
    const code_node *holder; /* the declaration, or the name, that it is stored in; or NULL */
    int64_t failures[2], success;
    const code_node *bad_test;
    const char *fault;
    bool is_question; /* either answer may be the bad one */
    bool is_settled;  /* it has had a sound test, or has been handed on */
} watched;

typedef struct {
    const pattern_scope *scope;
    watched calls[MOST_WATCHED];
    size_t count;
} watcher;

static int64_t count_conversions(const code_node *format)
{
    int64_t count = 0;
    const char *text = format->string->text;
    for (conversion spec; (spec = conversion_next(&text, true)).letter;)
        count += !spec.stars && spec.letter != 'n';
    return count;
}

static bool describe(const pattern_scope *scope, const code_node *node, watched *made)
{
    const effect *status = rules_call_effect(scope->rules, node, EFFECT_STATUS);
    const effect *scans = rules_call_effect(scope->rules, node, EFFECT_SCANS);
    const code_node *format = scans ? code_node_child(node, (size_t)scans->operand[0]) : NULL;
    if ((!status && !format) ||
        code_program_function(scope->program, scope->unit, code_node_callee(node)))
        return false;
    if (status)
        *made = (watched){node, .failures = {status->operand[0], status->operand[0]},
                          .success = status->operand[1]};
    else if (format->kind == NODE_STRING && !format->string->has_unknown_part)
        *made = (watched){node, .failures = {-1, 0}, .success = count_conversions(format)};
    else
        return false;
    made->is_question = rules_call_effect(scope->rules, node, EFFECT_SEARCHES) ||
                        rules_call_effect(scope->rules, node, EFFECT_CHECKS_FILE) ||
                        rules_call_effect(scope->rules, node, EFFECT_RETURNS_TEXT);
    return status || made->success;
}

static void conclude(const watcher *state, const watched *one)
{
    if (one->bad_test && (!one->is_settled || one->fault))
        pattern_report(state->scope, one->bad_test->line, CHECK_WRONG_RESULT_CHECK,
                       CONFIDENCE_MEDIUM, "this test %s `%s`",
                       one->fault ? one->fault : "misses a failure of",
                       code_node_callee(one->call));
}

static watched *find_holder(watcher *state, const code_node *name)
{
    for (size_t i = 0; name->kind == NODE_NAME && name->variable && i < state->count; i++) {
        if (state->calls[i].holder->variable == name->variable)
            return &state->calls[i];
    }
    return NULL;
}

static void watch(watcher *state, const code_node *holder, const code_node *source)
{
    watched *earlier = find_holder(state, &(code_node){NODE_NAME, .variable = holder->variable}),
            made;
    if (earlier) {
        conclude(state, earlier);
        *earlier = state->calls[--state->count];
    }
    if (!holder->variable || state->count == MOST_WATCHED ||
        !describe(state->scope, code_node_uncast(source), &made))
        return;
    made.holder = holder;
    const code_type *type = code_program_resolve(state->scope->program, holder->variable->type);
    for (size_t i = 0; i < 2 && type->is_unsigned; i++)
        made.failures[i] = made.failures[i] < 0 ? INT64_MAX : made.failures[i];
    state->calls[state->count++] = made;
}

static const code_node *first_statement(const code_node *node)
{
    while (node && node->kind == NODE_BLOCK)
        node = node->first;
    return node;
}

static bool is_error_message(const code_node *node, void *context)
{
    (void)context;
    return node->kind == NODE_STRING &&
           name_has_word(node->string->text, "error failed fail failure cannot unable") &&
           !name_has_word(node->string->text, "already exists no without expected unexpectedly");
}

static bool reports_error(const code_node *branch)
{
    const code_node *first = first_statement(branch);
    const char *callee = first ? code_node_callee(first) : NULL;
    return callee &&
           (g_str_equal(callee, "perror") || code_node_find(first, is_error_message, NULL));
}

/* `owner` is the `if` whose whole condition this is; or NULL. */
static void judge(watched *one, const code_node *test, code_operator op, int64_t against,
                  const code_node *owner)
{
    against = one->failures[0] == INT64_MAX && against == -1 ? INT64_MAX : against;
    int64_t on_success = literal_fold(op, one->success, against);
    bool separates = literal_fold(op, one->failures[0], against) != on_success &&
                     literal_fold(op, one->failures[1], against) != on_success;
    /* A count or a character has many good values, and a test for one of them is not for failure.
     */
    bool picks_success = one->success > 1 && against > (op != OP_EQUAL && op != OP_UNEQUAL);
    const code_node *then = owner ? owner->first->next : NULL;
    bool is_dismissed = then && then->kind == NODE_BLOCK && !then->first;
    if (separates && owner && on_success && !one->is_question &&
        reports_error(owner->first->next) && !reports_error(owner->first->next->next)) {
        one->bad_test = test;
        one->fault = "takes success for failure of";
    }
    one->is_settled |= separates || picks_success || is_dismissed;
    if (!separates && !one->bad_test)
        one->bad_test = test;
}

typedef struct {
    code_operator op;
    int64_t against;
    unsigned outcomes; /* a bit for false, and one for true */
    unsigned returns;
} return_survey;

static bool survey_return(const code_node *node, void *context)
{
    return_survey *survey = context;
    if (node->kind != NODE_RETURN)
        return node->kind == NODE_OPAQUE;
    if (!node->first || node->first->kind != NODE_INTEGER)
        return true;
    survey->outcomes |= 1U << literal_fold(survey->op, node->first->number, survey->against);
    survey->returns |= 1U << (node->first->number & 31);
    return false;
}

/* A test that comes out the same for every value that the function can return. */
static void check_pointless(const pattern_scope *scope, const code_node *test,
                            const code_node *subject, code_operator op, int64_t against)
{
    const char *callee = code_node_callee(subject);
    const code_function *function =
        callee ? code_program_function(scope->program, scope->unit, callee) : NULL;
    return_survey survey = {op, against, 0, 0};
    if (function && function->unit == scope->unit && !function->partial &&
        function->flow->count < MOST_SURVEYED &&
        !code_node_find(function->body, survey_return, &survey) && survey.outcomes != 3 &&
        __builtin_popcount(survey.returns) > 1)
        pattern_report(scope, test->line, CHECK_WRONG_RESULT_CHECK, CONFIDENCE_MEDIUM,
                       "this test comes out the same for every value that `%s` returns", callee);
    else if (!function && against && (op == OP_EQUAL || op == OP_UNEQUAL) &&
             rules_call_effect(scope->rules, subject, EFFECT_COMPARES))
        pattern_report(scope, test->line, CHECK_WRONG_RESULT_CHECK, CONFIDENCE_MEDIUM,
                       "`%s` promises only the sign of its result", callee);
}

static void visit(watcher *state, const code_node *node);

/* `subject op against`, where `against` is NULL for 0. */
static void visit_test(watcher *state, const code_node *test, const code_node *subject,
                       code_operator op, const code_node *against, const code_node *owner)
{
    subject = code_node_uncast(subject);
    if (subject->kind != NODE_NAME)
        visit(state, subject);
    watched direct;
    watched *one = find_holder(state, subject->kind == NODE_ASSIGN ? subject->first : subject);
    if (!one && describe(state->scope, subject, &direct))
        one = &direct;
    int64_t number = 0;
    bool is_constant = !against || pattern_constant(state->scope, against, &number);
    if (one && is_constant)
        judge(one, test, op, number, owner);
    else if (one)
        one->is_settled = true;
    else if (is_constant)
        check_pointless(state->scope, test, subject, op, number);
    if (one == &direct)
        conclude(state, one);
    if (against)
        visit(state, against);
}

static bool is_comparison(const code_node *node)
{
    return node->kind == NODE_BINARY && node->op >= OP_LESS && node->op <= OP_UNEQUAL;
}

static bool is_logical(const code_node *node)
{
    return node->kind == NODE_BINARY && (node->op == OP_AND || node->op == OP_OR);
}

/* The comparison that holds with its operands swapped. */
static code_operator mirror(code_operator op)
{
    if (op == OP_LESS || op == OP_GREATER)
        return op == OP_LESS ? OP_GREATER : OP_LESS;
    if (op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL)
        return op == OP_LESS_EQUAL ? OP_GREATER_EQUAL : OP_LESS_EQUAL;
    return op;
}

static void visit_condition(watcher *state, const code_node *node, const code_node *owner)
{
    if (is_logical(node)) {
        CODE_EACH_CHILD (operand, node)
            visit_condition(state, operand, NULL);
    } else if (is_comparison(node) && node->first->kind == NODE_INTEGER) {
        visit_test(state, node, node->first->next, mirror(node->op), node->first, owner);
    } else if (is_comparison(node)) {
        visit_test(state, node, node->first, node->op, node->first->next, owner);
    } else if (node->kind == NODE_UNARY && node->op == OP_NOT) {
        visit_test(state, node, node->first, OP_EQUAL, NULL, owner);
    } else {
        visit_test(state, node, node, OP_UNEQUAL, NULL, owner);
    }
}

static void check_ignored(const watcher *state, const code_node *statement)
{
    if (rules_call_effect(state->scope->rules, statement, EFFECT_MUST_CHECK))
        pattern_report(state->scope, statement->line, CHECK_UNCHECKED_RESULT, CONFIDENCE_MEDIUM,
                       "if `%s` fails, the program goes on as if it had not",
                       code_node_callee(statement));
}

static void visit(watcher *state, const code_node *node)
{
    if (is_comparison(node) || is_logical(node) ||
        (node->kind == NODE_UNARY && node->op == OP_NOT)) {
        visit_condition(state, node, NULL);
        return;
    }
    CODE_EACH_CHILD (child, node) {
        watched *handed_on = node->kind == NODE_RETURN || node->kind == NODE_SWITCH
                                 ? find_holder(state, child)
                                 : NULL;
        if (handed_on)
            handed_on->is_settled = true;
        if (node->kind == NODE_BLOCK)
            check_ignored(state, child);
        if (child == node->first && (node->kind == NODE_IF || node->kind == NODE_WHILE))
            visit_condition(state, child, node->kind == NODE_IF ? node : NULL);
        else
            visit(state, child);
    }
    if (node->kind == NODE_DECLARE && node->first)
        watch(state, node, node->first);
    else if (node->kind == NODE_ASSIGN && node->first->kind == NODE_NAME)
        watch(state, node->first, node->op ? node : node->first->next);
}

void pattern_results(const pattern_scope *scope)
{
    watcher state = {.scope = scope};
    visit(&state, scope->function->body);
    for (size_t i = 0; i < state.count; i++)
        conclude(&state, &state.calls[i]);
}
