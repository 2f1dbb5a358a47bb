#include "services/vulnd/code/syntax.h"

#include <glib.h>
#include <string.h>

/* Not g_intern_string, whose table leaks each time it grows. */
const char *code_intern(const char *name)
{
    return g_ref_string_new_intern(name);
}

const char *code_node_kind_name(code_node_kind kind)
{
    static const char *const names[NODE_KINDS] = {
        "integer",    "real",     "string", "name",        "call",  "member",  "index",
        "unary",      "binary",   "assign", "conditional", "cast",  "sizeof",  "list",
        "designated", "new",      "delete", "opaque",      "block", "declare", "if",
        "while",      "do",       "for",    "switch",      "case",  "label",   "goto",
        "break",      "continue", "return", "try",         "throw", "empty"};
    return names[kind];
}

const code_node *code_node_child(const code_node *node, size_t index)
{
    const code_node *child = node->first;
    for (; child && index; index--)
        child = child->next;
    return child;
}

const char *code_node_callee(const code_node *node)
{
    if (node->kind != NODE_CALL || node->first->kind != NODE_NAME || node->first->variable)
        return NULL;
    return node->first->name;
}

const code_node *code_node_find(const code_node *root, code_visitor visit, void *context)
{
    if (visit(root, context))
        return root;
    CODE_EACH_CHILD (child, root) {
        const code_node *found = code_node_find(child, visit, context);
        if (found)
            return found;
    }
    return NULL;
}

const code_node *code_node_target(const code_node *node)
{
    bool steps =
        node->kind == NODE_UNARY && node->op >= OP_PRE_INCREMENT && node->op <= OP_POST_DECREMENT;
    return steps || node->kind == NODE_ASSIGN ? node->first : NULL;
}

const code_node *code_node_uncast(const code_node *node)
{
    while (node->kind == NODE_CAST)
        node = node->first;
    return node;
}

const code_node *code_node_root(const code_node *node)
{
    while (node->kind == NODE_MEMBER || node->kind == NODE_INDEX || node->kind == NODE_CAST ||
           node->kind == NODE_UNARY ||
           (node->kind == NODE_BINARY && (node->op == OP_ADD || node->op == OP_SUBTRACT)))
        node = node->first;
    return node->kind == NODE_NAME ? node : NULL;
}

static bool same_content(const code_node *a, const code_node *b)
{
    switch (a->kind) {
    case NODE_STRING:
        return strcmp(a->string->text, b->string->text) == 0;
    case NODE_INTEGER:
    case NODE_REAL:
        return a->number == b->number;
    default:
        return a->name == b->name;
    }
}

bool code_node_equal(const code_node *a, const code_node *b)
{
    if (a->kind != b->kind || a->op != b->op || !same_content(a, b))
        return false;
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next) {
        if (!code_node_equal(a, b))
            return false;
    }
    return !a && !b;
}
