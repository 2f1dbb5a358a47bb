#include "services/vulnd/code/engine/pattern.h"

void pattern_report(const pattern_scope *scope, uint32_t line, check kind,
                    code_confidence confidence, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    code_results_add(scope->results, &checks[kind], confidence, scope->unit->path,
                     scope->function ? scope->function->name : NULL, line, message);
}

bool pattern_is_first(const pattern_scope *scope, const char *subject)
{
    return g_hash_table_add(scope->said, g_strdup(subject));
}

const code_type *pattern_type(const pattern_scope *scope, const code_node *node)
{
    return code_program_type_of(scope->program, scope->unit, node);
}

bool pattern_constant(const pattern_scope *scope, const code_node *node, int64_t *number)
{
    node = code_node_uncast(node);
    *number = -1;
    if (node->kind == NODE_NAME &&
        (g_str_equal(node->name, "EOF") || g_str_equal(node->name, "MAP_FAILED")))
        return true;
    return code_program_evaluate(scope->program, scope->unit, node, number);
}

const char *pattern_name(const code_node *node)
{
    while (node->kind == NODE_CAST || node->kind == NODE_INDEX || node->kind == NODE_UNARY)
        node = node->first;
    return node->kind == NODE_NAME || node->kind == NODE_MEMBER ? node->name : NULL;
}

const code_node *pattern_literal(const pattern_scope *scope, const code_node *node)
{
    enum { FURTHEST_ALIAS = 3 };
    for (unsigned hops = 0; node && hops < FURTHEST_ALIAS; hops++) {
        node = code_node_uncast(node);
        if (node->kind != NODE_NAME)
            break;
        const code_variable *variable =
            node->variable ? node->variable
                           : code_program_global(scope->program, scope->unit, node->name);
        node = variable && variable->unit == scope->unit ? variable->initialiser : NULL;
    }
    return node && node->kind == NODE_STRING ? node : NULL;
}

static bool check_node(const code_node *node, void *context)
{
    pattern_credentials(context, node);
    pattern_cryptography(context, node);
    pattern_arguments(context, node);
    pattern_loops(context, node);
    return false;
}

void pattern_check_function(const pattern_scope *scope)
{
    code_node_find(scope->function->body, check_node, (void *)scope);
    pattern_results(scope);
    pattern_recursion(scope);
}
