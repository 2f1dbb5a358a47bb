/* Calls whose arguments do not suit the function. */
#include "services/vulnd/code/engine/pattern.h"

static size_t count_arguments(const code_node *node)
{
    size_t count = 0;
    for (const code_node *argument = node->first->next; argument; argument = argument->next)
        count++;
    return count;
}

static bool is_number(const code_type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_REAL;
}

static bool is_mistyped(const pattern_scope *scope, const code_variable *parameter,
                        const code_node *argument)
{
    const code_type *wanted = code_program_resolve(scope->program, parameter->type);
    const code_type *given = pattern_type(scope, argument);
    if (argument->kind == NODE_STRING || code_type_points(given) ||
        (argument->kind == NODE_UNARY && argument->op == OP_ADDRESS))
        return is_number(wanted) && !g_str_equal(wanted->name, "bool");
    bool is_null = argument->kind == NODE_INTEGER && argument->number == 0;
    return wanted->kind == TYPE_POINTER && (is_number(given) || argument->kind == NODE_REAL) &&
           !is_null;
}

static bool is_named_for(const code_node *argument, const code_variable *parameter)
{
    enum { SHORTEST_TELLING = 3 };
    const char *name = pattern_name(argument);
    return name && parameter->name && strlen(name) >= SHORTEST_TELLING &&
           g_ascii_strcasecmp(name, parameter->name) == 0;
}

static void check_order(const pattern_scope *scope, const code_function *function,
                        const code_variable *parameter, const code_node *argument)
{
    const code_node *other = argument->next;
    for (const code_variable *later = parameter->next; later && other;
         later = later->next, other = other->next) {
        if (is_named_for(argument, later) && is_named_for(other, parameter) &&
            function != scope->function)
            pattern_report(scope, argument->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_MEDIUM,
                           "`%s` takes `%s` before `%s`, and is given them the other way round",
                           function->name, parameter->name, later->name);
    }
}

static void check_against_definition(const pattern_scope *scope, const code_node *node,
                                     const code_function *function)
{
    enum { MOST_COMPARED = 16 };
    const code_variable *parameter = function->type->members;
    const code_node *argument = node->first->next;
    if (count_arguments(node) > MOST_COMPARED)
        return;
    for (; parameter && argument; parameter = parameter->next, argument = argument->next) {
        if (is_mistyped(scope, parameter, argument)) {
            pattern_report(scope, node->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH,
                           "a number and a pointer are confused in the argument `%s` of `%s`",
                           parameter->name ? parameter->name : "", function->name);
            return;
        }
        check_order(scope, function, parameter, argument);
    }
    if (parameter || (argument && !function->type->is_variadic))
        pattern_report(scope, node->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH,
                       "`%s` is given too %s arguments", function->name,
                       parameter ? "few" : "many");
}

/* `memset(p, 0, sizeof p)` sets only as many bytes as a pointer has. */
static void check_length(const pattern_scope *scope, const code_node *node, const effect *applied,
                         size_t operand)
{
    if (!applied || operand >= applied->count)
        return;
    const code_node *buffer = code_node_child(node, (size_t)applied->operand[0]);
    const code_node *length = code_node_child(node, (size_t)applied->operand[operand]);
    if (!buffer || !length)
        return;
    if (length->kind == NODE_BINARY && length->op == OP_SUBTRACT)
        length = length->first;
    if (length->kind == NODE_SIZEOF && length->first && code_node_equal(length->first, buffer) &&
        pattern_type(scope, buffer)->kind == TYPE_POINTER)
        pattern_report(scope, node->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_MEDIUM,
                       "`%s` is given the size of a pointer, not of its buffer",
                       code_node_callee(node));
    else if (applied->kind == EFFECT_FILLS && length->kind == NODE_INTEGER && length->number == 0)
        pattern_report(scope, node->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH,
                       "`%s` is given a length of 0: its last two arguments may be swapped",
                       code_node_callee(node));
}

static bool is_create_flag(const code_node *node, void *context)
{
    (void)context;
    return node->kind == NODE_NAME && g_str_equal(node->name, "O_CREAT");
}

static void check_against_rule(const pattern_scope *scope, const code_node *node,
                               const function_rule *rule)
{
    static const struct {
        effect_kind kind;
        size_t length;
    } sized[] = {{EFFECT_FILLS, 1},  {EFFECT_MOVES, 2},   {EFFECT_WRITES, 1},
                 {EFFECT_COPIES, 2}, {EFFECT_FORMATS, 2}, {EFFECT_WRITES_STRING, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(sized); i++)
        check_length(scope, node, rule_effect(rule, sized[i].kind), sized[i].length);
    const code_node *mode = rule_effect(rule, EFFECT_OPENS) ? code_node_child(node, 2) : NULL;
    if (mode && mode->kind == NODE_STRING && !rule->from_user &&
        (strspn(mode->string->text, "rwa") != 1 || strpbrk(mode->string->text, "./")))
        pattern_report(scope, node->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH,
                       "the second argument of `%s` is not a mode", code_node_callee(node));
    if (rule_effect(rule, EFFECT_OPENS_DESCRIPTOR) && count_arguments(node) == 2 &&
        code_node_find(node, is_create_flag, NULL))
        pattern_report(scope, node->line, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH,
                       "O_CREAT needs a mode, or the file gets arbitrary permissions");
}

void pattern_arguments(const pattern_scope *scope, const code_node *node)
{
    const char *name = code_node_callee(node);
    if (!name || scope->function->partial)
        return;
    const code_function *function = code_program_function(scope->program, scope->unit, name);
    const function_rule *rule = rules_find(scope->rules, name);
    if (function && function->unit == scope->unit && !function->partial && !scope->unit->is_cpp)
        check_against_definition(scope, node, function);
    else if (rule)
        check_against_rule(scope, node, rule);
}
