#include "services/vulnd/code/parse/lower.h"

#include "services/vulnd/code/flow.h"
#include "services/vulnd/code/parse/preprocess.h"

enum { DEEPEST = 600 };

ts_children ts_children_of(TSNode parent)
{
    return (ts_children){.cursor = ts_tree_cursor_new(parent)};
}

bool ts_next(ts_children *each)
{
    while (each->started ? ts_tree_cursor_goto_next_sibling(&each->cursor)
                         : ts_tree_cursor_goto_first_child(&each->cursor)) {
        each->started = true;
        each->node = ts_tree_cursor_current_node(&each->cursor);
        if (ts_node_is_named(each->node))
            return true;
    }
    return false;
}

bool ts_in_field(const ts_children *each, const char *name)
{
    return g_strcmp0(ts_tree_cursor_current_field_name(&each->cursor), name) == 0;
}

void ts_children_clear(ts_children *each)
{
    ts_tree_cursor_delete(&each->cursor);
}

const char *lower_intern(lowering *state, const char *text, size_t length)
{
    g_string_append_len(g_string_truncate(state->scratch, 0), text, (gssize)length);
    const char *name = g_hash_table_lookup(state->names, state->scratch->str);
    if (!name) {
        name = code_intern(state->scratch->str);
        g_hash_table_add(state->names, (void *)name);
    }
    return name;
}

const char *lower_name(lowering *state, TSNode source)
{
    if (ts_node_is_null(source))
        return lower_intern(state, "", 0);
    const char *start = state->unit->text + ts_node_start_byte(source);
    const char *end = state->unit->text + ts_node_end_byte(source);
    static const char *const implied[] = {"::", "std::"};
    for (size_t i = 0; i < G_N_ELEMENTS(implied); i++) {
        size_t length = strlen(implied[i]);
        if ((size_t)(end - start) > length && memcmp(start, implied[i], length) == 0)
            start += length;
    }
    return lower_intern(state, start, (size_t)(end - start));
}

void lower_note_written(lowering *state, const code_node *target)
{
    const code_node *root = code_node_root(target);
    if (root && !root->variable && g_hash_table_add(state->written, (void *)root->name))
        g_ptr_array_add(state->unit->written, (void *)root->name);
}

code_node *lower_node(lowering *state, code_node_kind kind, TSNode source, code_node *first)
{
    code_node *node = ARENA_NEW(state->unit->arena, code_node);
    node->kind = (uint8_t)kind;
    node->first = first;
    if (!ts_node_is_null(source)) {
        node->line = ts_line(source);
        node->start = ts_node_start_byte(source);
        node->end = ts_node_end_byte(source);
    }
    return node;
}

code_node *lower_pair(code_node *first, code_node *second)
{
    first->next = second;
    return first;
}

code_node *lower_children(lowering *state, TSNode source)
{
    code_node *first = NULL, **tail = &first;
    if (ts_node_is_null(source))
        return NULL;
    g_auto(ts_children) each = ts_children_of(source);
    while (ts_next(&each)) {
        *tail = lower(state, each.node);
        tail = &(*tail)->next;
    }
    return first;
}

bool lower_enter(lowering *state, TSNode source)
{
    if (state->depth < DEEPEST) {
        state->depth++;
        return true;
    }
    if (!state->function || !state->function->partial)
        unit_add_failure(state->unit, ts_line(source), ts_node_end_point(source).row + 1,
                         "code nested over 600 deep");
    if (state->function)
        state->function->partial = true;
    return false;
}

void lower_leave(lowering *state)
{
    state->depth--;
}

static code_node *lower_opaque(lowering *state, TSNode source)
{
    return lower_node(state, NODE_OPAQUE, source, lower_children(state, source));
}

static node_lowerer find_rule(const char *type)
{
    const lowering_rule *tables[] = {expression_rules, statement_rules};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const lowering_rule *rule = tables[i]; rule->type; rule++) {
            if (strcmp(rule->type, type) == 0)
                return rule->lower;
        }
    }
    return lower_opaque;
}

code_node *lower(lowering *state, TSNode source)
{
    if (ts_node_is_null(source))
        return lower_node(state, NODE_EMPTY, source, NULL);
    if (!lower_enter(state, source))
        return lower_node(state, NODE_OPAQUE, source, NULL);
    code_node *node;
    if (ts_node_is_error(source)) {
        node = lower_node(state, NODE_BLOCK, source, lower_children(state, source));
    } else {
        node_lowerer *rule = &state->by_symbol[ts_node_symbol(source)];
        if (!*rule)
            *rule = find_rule(ts_node_type(source));
        node = (*rule)(state, source);
    }
    lower_leave(state);
    return node;
}

void lower_bind(lowering *state, code_variable *variable)
{
    if (!state->function)
        return;
    variable->slot = state->function->slots++;
    if (!variable->name)
        return;
    g_ptr_array_add(state->shadowed, (void *)variable->name);
    g_ptr_array_add(state->shadowed, g_hash_table_lookup(state->scope, variable->name));
    g_hash_table_insert(state->scope, (void *)variable->name, variable);
}

void lower_close_scope(lowering *state, guint shadowed_before)
{
    for (guint i = state->shadowed->len; i > shadowed_before; i -= 2)
        g_hash_table_insert(state->scope, state->shadowed->pdata[i - 2],
                            state->shadowed->pdata[i - 1]);
    g_ptr_array_set_size(state->shadowed, (gint)shadowed_before);
}

/* An old-style definition declares its parameters between the signature and the body. */
static void type_old_parameters(lowering *state, TSNode source)
{
    g_auto(ts_children) each = ts_children_of(source);
    while (ts_next(&each)) {
        if (!ts_is(each.node, "declaration"))
            continue;
        const code_node *declared = lower_declaration(state, each.node);
        for (const code_node *one = declared->kind == NODE_BLOCK ? declared->first : declared;
             one && one->kind == NODE_DECLARE; one = one->next) {
            for (const code_variable *parameter = state->function->type->members; parameter;
                 parameter = parameter->next) {
                if (parameter->name == one->name)
                    ((code_variable *)parameter)->type = one->variable->type;
            }
        }
    }
}

static const char *name_function(lowering *state, const code_variable *declared)
{
    const char *outer = state->function ? state->function->name : state->class_name;
    const char *own = declared->name ? declared->name : "lambda";
    g_autofree char *name = outer ? g_strconcat(outer, "::", own, NULL) : g_strdup(own);
    return lower_intern(state, name, strlen(name));
}

static code_function *start_function(lowering *state, TSNode source)
{
    static const code_type unknown = {0}, any_function = {TYPE_FUNCTION, .target = &unknown};
    const code_variable *declared = lower_variable(state, source);
    code_function *function = ARENA_NEW(state->unit->arena, code_function);
    *function = (code_function){.name = name_function(state, declared),
                                .unit = state->unit,
                                .type = declared->type->kind == TYPE_FUNCTION ? declared->type
                                                                              : &any_function,
                                .first_line = ts_line(source),
                                .last_line = ts_node_end_point(source).row + 1,
                                .start = ts_node_start_byte(source),
                                .end = ts_node_end_byte(source),
                                .is_static = declared->is_static,
                                .partial = ts_node_has_error(source)};
    function->is_method = strstr(function->name, "::");
    g_ptr_array_add(state->unit->functions, function);
    return function;
}

void lower_function(lowering *state, TSNode source)
{
    TSNode body = ts_field(source, "body");
    if (ts_node_is_null(body))
        return;
    code_function *outer = state->function, *function = start_function(state, source);
    GHashTable *outer_scope = state->scope;
    g_autoptr(GHashTable) scope = g_hash_table_new(NULL, NULL);
    guint shadowed_before = state->shadowed->len;
    state->function = function;
    state->scope = scope;
    type_old_parameters(state, source);
    for (const code_variable *parameter = function->type->members; parameter;
         parameter = parameter->next)
        lower_bind(state, (code_variable *)parameter);
    function->body = lower(state, body);
    function->flow = code_flow_new(function->body, state->unit->arena);
    lower_close_scope(state, shadowed_before);
    state->function = outer;
    state->scope = outer_scope;
}

static bool holds_definitions(TSNode source)
{
    static const char *const types[] = {"translation_unit",      "declaration_list",
                                        "linkage_specification", "namespace_definition",
                                        "template_declaration",  "ERROR",
                                        "compound_statement",    NULL};
    return g_strv_contains(types, ts_node_type(source));
}

/* Statements outside any function are the remains of one whose start did not parse. */
static bool is_lost_code(TSNode source)
{
    return ts_is(source, "compound_statement") ||
           (ts_node_has_error(source) && !ts_is(source, "function_definition") &&
            (ts_node_is_error(source) || !holds_definitions(source)));
}

static void lower_outside_functions(lowering *state, TSNode source, bool already_lost)
{
    if (!lower_enter(state, source))
        return;
    bool lost = !already_lost && is_lost_code(source);
    if (lost)
        unit_add_failure(state->unit, ts_line(source), ts_node_end_point(source).row + 1,
                         "text that did not parse");
    if (holds_definitions(source)) {
        g_auto(ts_children) each = ts_children_of(source);
        while (ts_next(&each))
            lower_outside_functions(state, each.node, already_lost || lost);
    } else if (!g_str_has_suffix(ts_node_type(source), "_statement")) {
        lower(state, source);
    }
    lower_leave(state);
}

void lower_unit(code_unit *unit, TSNode root)
{
    g_autofree node_lowerer *by_symbol =
        g_new0(node_lowerer, ts_language_symbol_count(ts_node_language(root)));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) scope = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GPtrArray) shadowed = g_ptr_array_new();
    lowering state = {unit, by_symbol, names, written, scratch, NULL, scope, shadowed, NULL, 0};
    lower_outside_functions(&state, root, false);
}
