#include "services/vulnd/code/parse/lower.h"

/* The fields so named, up to a NULL, as the children of a new node. They have their own scope. */
static code_node *compose(lowering *state, code_node_kind kind, TSNode source,
                          const char *const *fields)
{
    guint shadowed_before = state->shadowed->len;
    code_node *node = lower_node(state, kind, source, NULL);
    for (code_node **tail = &node->first; *fields; fields++, tail = &(*tail)->next)
        *tail = lower(state, ts_field(source, *fields));
    lower_close_scope(state, shadowed_before);
    return node;
}

static code_node *lower_sequence(lowering *state, TSNode source)
{
    code_node *first = lower_children(state, source);
    if (first && !first->next)
        return first;
    return lower_node(state, first ? NODE_BLOCK : NODE_EMPTY, source, first);
}

static code_node *lower_block(lowering *state, TSNode source)
{
    guint shadowed_before = state->shadowed->len;
    code_node *block = lower_node(state, NODE_BLOCK, source, lower_children(state, source));
    lower_close_scope(state, shadowed_before);
    return block;
}

static code_node *lower_if(lowering *state, TSNode source)
{
    bool has_else = !ts_node_is_null(ts_field(source, "alternative"));
    return compose(
        state, NODE_IF, source,
        (const char *[]){"condition", "consequence", has_else ? "alternative" : NULL, NULL});
}

static code_node *lower_while(lowering *state, TSNode source)
{
    return compose(state, NODE_WHILE, source, (const char *[]){"condition", "body", NULL});
}

static code_node *lower_do(lowering *state, TSNode source)
{
    return compose(state, NODE_DO, source, (const char *[]){"body", "condition", NULL});
}

static code_node *lower_for(lowering *state, TSNode source)
{
    return compose(state, NODE_FOR, source,
                   (const char *[]){"initializer", "condition", "update", "body", NULL});
}

/* `for (T item : range) body` becomes a loop, of unknown length, that declares the item. */
static code_node *lower_range_for(lowering *state, TSNode source)
{
    guint shadowed_before = state->shadowed->len;
    TSNode range = ts_field(source, "right");
    code_node *more = lower_node(state, NODE_OPAQUE, range, lower(state, range));
    code_variable *item = lower_variable(state, source);
    lower_bind(state, item);
    code_node *declared = lower_node(state, NODE_DECLARE, ts_field(source, "declarator"),
                                     lower_node(state, NODE_OPAQUE, range, NULL));
    declared->name = item->name;
    declared->variable = item;
    item->initialiser = declared->first;
    code_node *body = lower_node(state, NODE_BLOCK, source,
                                 lower_pair(declared, lower(state, ts_field(source, "body"))));
    lower_close_scope(state, shadowed_before);
    return lower_node(state, NODE_WHILE, source, lower_pair(more, body));
}

static code_node *lower_switch(lowering *state, TSNode source)
{
    return compose(state, NODE_SWITCH, source, (const char *[]){"condition", "body", NULL});
}

static code_node *lower_case(lowering *state, TSNode source)
{
    code_node *statements = lower_children(state, source);
    code_node *label = lower_node(state, NODE_CASE, source, NULL);
    label->end = label->start + (uint32_t)strlen("default");
    if (statements && !ts_node_is_null(ts_field(source, "value"))) {
        label->first = statements;
        label->end = statements->end;
        statements = g_steal_pointer(&label->first->next);
    }
    return lower_node(state, NODE_BLOCK, source, lower_pair(label, statements));
}

static code_node *lower_label(lowering *state, TSNode source)
{
    TSNode name = ts_field(source, "label");
    code_node *label = lower_node(state, NODE_LABEL, name, NULL);
    label->name = lower_name(state, name);
    return lower_node(state, NODE_BLOCK, source,
                      lower_pair(label, lower(state, ts_last_child(source))));
}

static code_node *lower_goto(lowering *state, TSNode source)
{
    code_node *node = lower_node(state, NODE_GOTO, source, NULL);
    node->name = lower_name(state, ts_field(source, "label"));
    return node;
}

static code_node *lower_jump(lowering *state, TSNode source)
{
    code_node_kind kind = NODE_RETURN;
    if (ts_is(source, "break_statement"))
        kind = NODE_BREAK;
    else if (ts_is(source, "continue_statement"))
        kind = NODE_CONTINUE;
    else if (ts_is(source, "throw_statement"))
        kind = NODE_THROW;
    return lower_node(state, kind, source, lower_children(state, source));
}

static code_node *lower_try(lowering *state, TSNode source)
{
    return lower_node(state, NODE_TRY, source, lower_children(state, source));
}

static code_node *lower_handler(lowering *state, TSNode source)
{
    return lower(state, ts_field(source, "body"));
}

static code_node *lower_definition(lowering *state, TSNode source)
{
    lower_function(state, source);
    return lower_node(state, NODE_EMPTY, source, NULL);
}

static code_node *lower_type_alone(lowering *state, TSNode source)
{
    lower_type(state, source);
    return lower_node(state, NODE_EMPTY, source, NULL);
}

static code_node *lower_nothing(lowering *state, TSNode source)
{
    return lower_node(state, NODE_EMPTY, source, NULL);
}

const lowering_rule statement_rules[] = {
    {"expression_statement", lower_sequence},
    {"else_clause", lower_sequence},
    {"condition_clause", lower_sequence},
    {"init_statement", lower_sequence},
    {"attributed_statement", lower_sequence},
    {"compound_statement", lower_block},
    {"declaration", lower_declaration},
    {"type_definition", lower_declaration},
    {"if_statement", lower_if},
    {"while_statement", lower_while},
    {"do_statement", lower_do},
    {"for_statement", lower_for},
    {"for_range_loop", lower_range_for},
    {"switch_statement", lower_switch},
    {"case_statement", lower_case},
    {"labeled_statement", lower_label},
    {"goto_statement", lower_goto},
    {"break_statement", lower_jump},
    {"continue_statement", lower_jump},
    {"return_statement", lower_jump},
    {"co_return_statement", lower_jump},
    {"throw_statement", lower_jump},
    {"try_statement", lower_try},
    {"catch_clause", lower_handler},
    {"function_definition", lower_definition},
    {"struct_specifier", lower_type_alone},
    {"union_specifier", lower_type_alone},
    {"class_specifier", lower_type_alone},
    {"enum_specifier", lower_type_alone},
    {"attribute_declaration", lower_nothing},
    {"using_declaration", lower_nothing},
    {"alias_declaration", lower_nothing},
    {"static_assert_declaration", lower_nothing},
    {0},
};
