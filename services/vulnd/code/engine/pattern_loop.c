/* Loops and recursion that cannot end, whatever the values. */
#include "services/vulnd/code/engine/pattern.h"
#include "services/vulnd/code/engine/value.h"

typedef struct {
    const pattern_scope *scope;
    const code_node *loop;
    const code_variable *variable;
} search;

static bool is_way_out(const code_node *node, void *context)
{
    const search *in = context;
    const char *callee = code_node_callee(node);
    return node->kind == NODE_BREAK || node->kind == NODE_RETURN || node->kind == NODE_GOTO ||
           node->kind == NODE_THROW || node->kind == NODE_OPAQUE ||
           (node->kind == NODE_CALL && (!callee || !rules_find(in->scope->rules, callee))) ||
           rules_call_effect(in->scope->rules, node, EFFECT_EXITS);
}

static bool changes_variable(const code_node *node, void *context)
{
    const search *in = context;
    const code_node *target = code_node_target(node);
    return target && target->kind == NODE_NAME && target->variable == in->variable;
}

static bool takes_address(const code_node *node, void *context)
{
    const search *in = context;
    return node->kind == NODE_UNARY && node->op == OP_ADDRESS && node->first->kind == NODE_NAME &&
           node->first->variable == in->variable;
}

static const code_node *find_in_rounds(const code_node *loop, code_visitor visit, search *in)
{
    const code_node *found = NULL;
    for (const code_node *part = code_node_child(loop, loop->kind == NODE_FOR); part && !found;
         part = part->next)
        found = code_node_find(part, visit, in);
    return found;
}

static bool may_vary(const code_node *node, void *context)
{
    search in = *(search *)context;
    if (node->kind == NODE_INTEGER || node->kind == NODE_REAL || node->kind == NODE_BINARY ||
        (node->kind == NODE_UNARY && (node->op == OP_NOT || node->op == OP_NEGATE)))
        return false;
    in.variable = node->kind == NODE_NAME ? node->variable : NULL;
    return !in.variable || in.variable->is_static || in.variable->is_volatile ||
           pattern_type(in.scope, node)->kind == TYPE_NAMED ||
           find_in_rounds(in.loop, changes_variable, &in) ||
           code_node_find(in.scope->function->body, takes_address, &in);
}

static bool is_variable(const code_node *node, void *context)
{
    (void)context;
    return node->kind == NODE_NAME;
}

static bool always_holds(const pattern_scope *scope, const code_node *condition)
{
    int64_t mark;
    const code_type *type = pattern_type(scope, condition->first);
    if (type->kind != TYPE_INTEGER || !pattern_constant(scope, condition->first->next, &mark))
        return false;
    range limits = range_of_type(type);
    return (condition->op == OP_GREATER_EQUAL && mark <= limits.low) ||
           (type->size < 4 && condition->op == OP_LESS && mark > limits.high) ||
           (type->size < 4 && condition->op == OP_LESS_EQUAL && mark >= limits.high);
}

static bool steps_inexactly(search *in, const code_node *condition)
{
    if (condition->op != OP_UNEQUAL || condition->first->kind != NODE_NAME ||
        pattern_type(in->scope, condition->first)->kind != TYPE_REAL)
        return false;
    in->variable = condition->first->variable;
    const code_node *step = find_in_rounds(in->loop, changes_variable, in);
    const code_node *amount = step && step->kind == NODE_ASSIGN ? step->first->next : NULL;
    if (!amount || amount->kind != NODE_REAL || !(amount->real > -1e9 && amount->real < 1e9))
        return false;
    double scaled = amount->real * 1024;
    return scaled != (double)(int64_t)scaled;
}

static bool takes_input(const code_node *node, void *context)
{
    const search *in = context;
    return rules_call_effect(in->scope->rules, node, EFFECT_SOURCE) ||
           rules_call_effect(in->scope->rules, node, EFFECT_SCANS);
}

static bool retries_scan(search *in, const code_node *condition)
{
    const code_node *count = condition->first->next;
    return rules_call_effect(in->scope->rules, condition->first, EFFECT_SCANS) &&
           condition->op == OP_UNEQUAL && count->kind == NODE_INTEGER && count->number > 0 &&
           !code_node_find(code_loop_body(in->loop), takes_input, in);
}

void pattern_loops(const pattern_scope *scope, const code_node *node)
{
    if (node->kind != NODE_WHILE && node->kind != NODE_FOR && node->kind != NODE_DO)
        return;
    const code_node *condition = code_loop_condition(node);
    search in = {scope, node, NULL};
    if (!code_node_find(condition, is_variable, NULL) || scope->function->partial ||
        code_node_find(node, is_way_out, &in))
        return;
    const char *why = NULL;
    if (condition->kind == NODE_BINARY && always_holds(scope, condition))
        why = "every value of the counter's type meets the condition";
    else if (condition->kind == NODE_BINARY && steps_inexactly(&in, condition))
        why = "a floating-point counter steps over the exact value that would end it";
    else if (condition->kind == NODE_BINARY && retries_scan(&in, condition))
        why = "input that does not match stays unread, and is tried again";
    else if (!code_node_find(condition, may_vary, &in))
        why = "nothing in it changes the condition";
    if (why)
        pattern_report(scope, condition->line, CHECK_INFINITE_LOOP, CONFIDENCE_MEDIUM,
                       "once here, the loop never ends: %s", why);
}

/* The call of the function itself that evaluating `node` cannot avoid; or NULL. */
static const code_node *certain_recursion(const pattern_scope *scope, const code_node *node)
{
    if (code_node_callee(node) == scope->function->name)
        return node;
    bool only_first = node->kind == NODE_CONDITIONAL || node->kind == NODE_SIZEOF ||
                      node->kind == NODE_OPAQUE ||
                      (node->kind == NODE_BINARY && (node->op == OP_AND || node->op == OP_OR));
    const code_node *found = NULL;
    for (const code_node *child = node->first; child && !found;
         child = only_first ? NULL : child->next)
        found = certain_recursion(scope, child);
    return found;
}

static bool exits(const code_node *node, void *context)
{
    const pattern_scope *scope = context;
    return rules_call_effect(scope->rules, node, EFFECT_EXITS) ||
           rules_call_effect(scope->rules, node, EFFECT_ASSERTS);
}

/* Searches the flow for a way out that passes no recursive call. */
void pattern_recursion(const pattern_scope *scope)
{
    const code_flow *flow = scope->function->flow;
    if (scope->function->partial || code_program_function(scope->program, scope->unit,
                                                          scope->function->name) != scope->function)
        return;
    g_autofree bool *seen = g_new0(bool, flow->count);
    g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_append_vals(waiting, &flow->entry, 1);
    const code_node *recursion = NULL;
    for (guint i = 0; i < waiting->len; i++) {
        uint32_t index = g_array_index(waiting, uint32_t, i), successors[2];
        const flow_step *step = &flow->steps[index];
        if (seen[index])
            continue;
        seen[index] = true;
        bool evaluates =
            step->kind == FLOW_RUN || step->kind == FLOW_BRANCH || step->kind == FLOW_RETURN;
        const code_node *found = evaluates ? certain_recursion(scope, step->node) : NULL;
        if (step->kind == FLOW_EXIT ||
            (evaluates && code_node_find(step->node, exits, (void *)scope)))
            return;
        if (found)
            recursion = recursion ? recursion : found;
        else
            g_array_append_vals(waiting, successors, (guint)code_flow_successors(step, successors));
    }
    if (recursion)
        pattern_report(scope, recursion->line, CHECK_UNBOUNDED_RECURSION, CONFIDENCE_HIGH,
                       "`%s` calls itself on every path", scope->function->name);
}
