#include "services/vulnd/code/parse/literal.h"
#include "services/vulnd/code/parse/lower.h"

static code_node *field(lowering *state, TSNode source, const char *name)
{
    return lower(state, ts_field(source, name));
}

static code_node *integer(lowering *state, TSNode source, int64_t value, const char *type)
{
    code_node *node = lower_node(state, NODE_INTEGER, source, NULL);
    node->number = value;
    node->type = lower_builtin_type(type);
    return node;
}

static code_node *operation(lowering *state, code_node_kind kind, code_operator op, TSNode source,
                            code_node *operands)
{
    code_node *node = lower_node(state, kind, source, operands);
    node->op = (uint8_t)op;
    return node;
}

static const char *text_of(const lowering *state, TSNode source)
{
    return state->unit->text + ts_node_start_byte(source);
}

static size_t length_of(TSNode source)
{
    return ts_node_end_byte(source) - ts_node_start_byte(source);
}

static const char *operator_of(TSNode source)
{
    TSNode op = ts_field(source, "operator");
    return ts_node_is_null(op) ? "?" : ts_node_type(op);
}

static code_node *lower_number(lowering *state, TSNode source)
{
    const char *text = text_of(state, source);
    bool is_signed = *text == '-' || *text == '+';
    int sign = *text == '-' ? -1 : 1;
    number_literal number = literal_number(text + is_signed, length_of(source) - is_signed);
    if (number.is_real) {
        code_node *node = lower_node(state, NODE_REAL, source, NULL);
        node->real = sign * number.real;
        return node;
    }
    static const char *const types[2][2] = {{"int", "uint32_t"}, {"int64_t", "uint64_t"}};
    return integer(state, source, sign * number.integer, types[number.is_long][number.is_unsigned]);
}

static code_node *lower_character(lowering *state, TSNode source)
{
    return integer(state, source, literal_character(text_of(state, source), length_of(source)),
                   "int");
}

static code_node *lower_keyword_constant(lowering *state, TSNode source)
{
    return integer(state, source, ts_is(source, "true"), "int");
}

static code_node *lower_string(lowering *state, TSNode source)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) pieces = code_tokenise(text_of(state, source), length_of(source), 0);
    bool wide = false, whole = true;
    for (guint i = 0; i < pieces->len; i++) {
        const code_token *piece = &g_array_index(pieces, code_token, i);
        if (piece->kind == TOKEN_STRING)
            literal_append_string(text, piece->text, piece->length);
        wide |= piece->kind == TOKEN_STRING && piece->text[0] == 'L';
        whole &= piece->kind == TOKEN_STRING;
    }
    code_string *string = arena_take(state->unit->arena, sizeof *string + text->len + 1);
    string->length = (uint32_t)text->len;
    string->width = wide ? 4 : 1;
    string->has_unknown_part = !whole;
    memcpy(string->text, text->str, text->len);
    code_node *node = lower_node(state, NODE_STRING, source, NULL);
    node->string = string;
    return node;
}

static code_node *lower_identifier(lowering *state, TSNode source)
{
    code_node *node = lower_node(state, NODE_NAME, source, NULL);
    node->name = lower_name(state, source);
    node->variable = g_hash_table_lookup(state->scope, node->name);
    return node;
}

static code_node *typed(lowering *state, code_node_kind kind, TSNode source, TSNode type,
                        code_node *first)
{
    code_node *node = lower_node(state, kind, source, first);
    node->type = lower_type(state, type);
    return node;
}

static code_node *lower_call(lowering *state, TSNode source)
{
    TSNode callee = ts_field(source, "function");
    code_node *arguments = lower_children(state, ts_field(source, "arguments"));
    bool single = arguments && !arguments->next;
    if (single && ts_is(callee, "template_function") &&
        g_str_has_suffix(lower_name(state, ts_field(callee, "name")), "_cast"))
        return typed(state, NODE_CAST, source, ts_last_child(ts_field(callee, "arguments")),
                     arguments);
    if (single && ts_is(callee, "primitive_type"))
        return typed(state, NODE_CAST, source, callee, arguments);
    code_node *function = lower(state, callee);
    /* With no typedef in sight, `(handle)(x)` parses as a call. */
    if (single && ts_is(callee, "parenthesized_expression") && function->kind == NODE_NAME &&
        !function->variable)
        return typed(state, NODE_CAST, source, ts_last_child(callee), arguments);
    return lower_node(state, NODE_CALL, source, lower_pair(function, arguments));
}

static code_node *lower_member(lowering *state, TSNode source)
{
    code_node *node =
        operation(state, NODE_MEMBER, *operator_of(source) == '-' ? OP_DEREFERENCE : OP_NONE,
                  source, field(state, source, "argument"));
    node->name = lower_name(state, ts_field(source, "field"));
    return node;
}

static code_node *lower_index(lowering *state, TSNode source)
{
    code_node *array = field(state, source, "argument");
    TSNode index = ts_last_child(source);
    if (ts_is(index, "subscript_argument_list"))
        index = ts_node_named_child(index, 0);
    return lower_node(state, NODE_INDEX, source, lower_pair(array, lower(state, index)));
}

static code_node *lower_unary(lowering *state, TSNode source)
{
    static const char marks[] = "-!n~*&";
    static const code_operator meanings[] = {OP_NEGATE,     OP_NOT,         OP_NOT,
                                             OP_COMPLEMENT, OP_DEREFERENCE, OP_ADDRESS};
    code_node *operand = field(state, source, "argument");
    const char *mark = strchr(marks, *operator_of(source));
    if (!mark)
        return operand;
    if (*mark == '&')
        lower_note_written(state, operand);
    return operation(state, NODE_UNARY, meanings[mark - marks], source, operand);
}

static code_node *lower_update(lowering *state, TSNode source)
{
    code_node *operand = field(state, source, "argument");
    bool prefix = *text_of(state, source) == *operator_of(source);
    code_operator op = prefix ? OP_PRE_INCREMENT : OP_POST_INCREMENT;
    lower_note_written(state, operand);
    return operation(state, NODE_UNARY, op + (*operator_of(source) == '-'), source, operand);
}

static code_node *both_sides(lowering *state, TSNode source)
{
    code_node *left = field(state, source, "left");
    return lower_pair(left, field(state, source, "right"));
}

static code_node *lower_binary(lowering *state, TSNode source)
{
    const char *spelling = operator_of(source);
    if (g_str_equal(spelling, "and") || g_str_equal(spelling, "or"))
        spelling = *spelling == 'a' ? "&&" : "||";
    code_operator op = literal_operator(spelling, strlen(spelling));
    code_node *left = both_sides(state, source), *right = left->next;
    /* With no typedef in sight, `(handle)&x` parses as a bitwise and. */
    if (op == OP_BIT_AND && left->kind == NODE_NAME && !left->variable &&
        right->kind != NODE_INTEGER && state->unit->text[left->end] == ')' &&
        state->unit->text[right->start - 1] == '&')
        return operation(state, NODE_UNARY, OP_ADDRESS, source, right);
    return operation(state, op ? NODE_BINARY : NODE_OPAQUE, op, source, left);
}

static code_node *lower_comma(lowering *state, TSNode source)
{
    return operation(state, NODE_BINARY, OP_COMMA, source, both_sides(state, source));
}

static code_node *lower_assignment(lowering *state, TSNode source)
{
    const char *spelling = operator_of(source);
    code_node *sides = both_sides(state, source);
    lower_note_written(state, sides);
    return operation(state, NODE_ASSIGN, literal_operator(spelling, strlen(spelling) - 1), source,
                     sides);
}

static code_node *lower_conditional(lowering *state, TSNode source)
{
    code_node *condition = field(state, source, "condition");
    code_node *then = field(state, source, "consequence");
    lower_pair(then, field(state, source, "alternative"));
    return lower_node(state, NODE_CONDITIONAL, source, lower_pair(condition, then));
}

/* `(count) - 1` and `(mask) & bit` parse as casts too; a local's name shows that they are not. */
static code_node *lower_cast(lowering *state, TSNode source)
{
    TSNode type = ts_field(source, "type");
    code_node *operand = field(state, source, "value");
    if (g_hash_table_lookup(state->scope, lower_name(state, type)))
        return lower_node(state, NODE_OPAQUE, source,
                          lower_pair(lower_identifier(state, type), operand));
    return typed(state, NODE_CAST, source, type, operand);
}

static code_node *lower_sizeof(lowering *state, TSNode source)
{
    TSNode type = ts_field(source, "type");
    if (ts_node_is_null(type))
        return lower_node(state, NODE_SIZEOF, source, field(state, source, "value"));
    if (g_hash_table_lookup(state->scope, lower_name(state, type)))
        return lower_node(state, NODE_SIZEOF, source, lower_identifier(state, type));
    return typed(state, NODE_SIZEOF, source, type, NULL);
}

static code_node *lower_list(lowering *state, TSNode source)
{
    return lower_node(state, NODE_LIST, source, lower_children(state, source));
}

static code_node *lower_compound_literal(lowering *state, TSNode source)
{
    return typed(state, NODE_LIST, source, ts_field(source, "type"),
                 lower_children(state, ts_field(source, "value")));
}

static code_node *lower_designated(lowering *state, TSNode source)
{
    code_node *node = lower_node(state, NODE_DESIGNATED, source, field(state, source, "value"));
    TSNode designator = ts_field(source, "designator");
    if (ts_is(designator, "field_designator") && ts_node_named_child_count(source) == 2)
        node->name = lower_name(state, ts_node_named_child(designator, 0));
    return node;
}

static code_node *lower_inner(lowering *state, TSNode source)
{
    return lower(state, ts_last_child(source));
}

/* The arguments of `Type name(a, b)`, which may keep them. */
static code_node *lower_construction(lowering *state, TSNode source)
{
    code_node *constructor = lower_node(state, NODE_EMPTY, source, NULL);
    return lower_node(state, NODE_CALL, source,
                      lower_pair(constructor, lower_children(state, source)));
}

static code_node *lower_new(lowering *state, TSNode source)
{
    TSNode count = ts_field(ts_field(source, "declarator"), "length");
    TSNode arguments = ts_field(source, "arguments");
    if (!ts_node_is_null(ts_field(source, "placement")))
        return lower_node(state, NODE_OPAQUE, source, lower_children(state, source));
    bool array = !ts_node_is_null(count);
    TSNode operand = array ? count : arguments;
    code_node *node = typed(state, NODE_NEW, source, ts_field(source, "type"),
                            ts_node_is_null(operand) ? NULL : lower(state, operand));
    node->op = array ? OP_ARRAY : OP_NONE;
    return node;
}

static code_node *lower_delete(lowering *state, TSNode source)
{
    bool array = ts_is(ts_node_child(source, 1), "[") || ts_is(ts_node_child(source, 2), "[");
    return operation(state, NODE_DELETE, array ? OP_ARRAY : OP_NONE, source,
                     lower_inner(state, source));
}

static void add_captures(lowering *state, TSNode source, code_node *closure)
{
    g_autoptr(GArray) tokens = code_tokenise(text_of(state, source), length_of(source), 0);
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        const code_variable *variable =
            token->kind != TOKEN_NAME
                ? NULL
                : g_hash_table_lookup(state->scope,
                                      lower_intern(state, token->text, token->length));
        if (!variable)
            continue;
        code_node *name = lower_node(state, NODE_NAME, source, NULL);
        name->name = variable->name;
        name->variable = variable;
        closure->first = lower_pair(name, closure->first);
    }
}

/* The body is a function of its own; here it only takes hold of the locals that it names. */
static code_node *lower_lambda(lowering *state, TSNode source)
{
    code_node *closure = lower_node(state, NODE_OPAQUE, source, NULL);
    add_captures(state, source, closure);
    lower_function(state, source);
    return closure;
}

const lowering_rule expression_rules[] = {
    {"identifier", lower_identifier},
    {"qualified_identifier", lower_identifier},
    {"template_function", lower_identifier},
    {"this", lower_identifier},
    {"number_literal", lower_number},
    {"char_literal", lower_character},
    {"true", lower_keyword_constant},
    {"false", lower_keyword_constant},
    {"null", lower_keyword_constant},
    {"string_literal", lower_string},
    {"raw_string_literal", lower_string},
    {"concatenated_string", lower_string},
    {"call_expression", lower_call},
    {"field_expression", lower_member},
    {"subscript_expression", lower_index},
    {"unary_expression", lower_unary},
    {"pointer_expression", lower_unary},
    {"update_expression", lower_update},
    {"binary_expression", lower_binary},
    {"comma_expression", lower_comma},
    {"assignment_expression", lower_assignment},
    {"conditional_expression", lower_conditional},
    {"cast_expression", lower_cast},
    {"sizeof_expression", lower_sizeof},
    {"initializer_list", lower_list},
    {"initializer_pair", lower_designated},
    {"compound_literal_expression", lower_compound_literal},
    {"parenthesized_expression", lower_inner},
    {"argument_list", lower_construction},
    {"new_expression", lower_new},
    {"delete_expression", lower_delete},
    {"lambda_expression", lower_lambda},
    {0},
};
