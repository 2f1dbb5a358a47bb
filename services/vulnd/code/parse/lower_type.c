/* Types and declarations. Sizes are those of a 64-bit Unix. */
#include "services/vulnd/code/parse/lower.h"

static const code_type unknown_type = {.kind = TYPE_UNKNOWN};

#define INTEGER(bytes, sign, spelling)                                                             \
    {                                                                                              \
        TYPE_INTEGER, bytes, .is_unsigned = (sign) == 'u', .name = (spelling)                      \
    }

const code_type *lower_builtin_type(const char *name)
{
    static const struct {
        code_type type;
        const char *spellings;
    } builtins[] = {
        {INTEGER(4, 's', "int"), "int int32_t s32 __s32 pid_t gint INT32"},
        {INTEGER(1, 's', "char"), "char int8_t s8 __s8 gchar"},
        {{TYPE_VOID, 1, .name = "void"}, "void"},
        {INTEGER(8, 'u', "unsigned long"), "size_t uint64_t uintptr_t uintmax_t u64 __u64 gsize"},
        {INTEGER(1, 'u', "unsigned char"), "uint8_t u8 __u8 u_char BYTE guint8 UINT8"},
        {INTEGER(4, 'u', "unsigned int"), "uint32_t u32 __u32 u_int DWORD UINT guint socklen_t "
                                          "uid_t gid_t mode_t UINT32 char32_t"},
        {INTEGER(2, 'u', "unsigned short"), "uint16_t u16 __u16 u_short WORD UINT16 char16_t"},
        {INTEGER(2, 's', "short"), "int16_t s16 __s16"},
        {INTEGER(8, 's', "long"), "ssize_t int64_t intptr_t ptrdiff_t intmax_t off_t time_t s64"},
        {INTEGER(1, 'u', "bool"), "bool _Bool"},
        {INTEGER(4, 's', "wchar_t"), "wchar_t"},
        {{TYPE_REAL, 4, .name = "float"}, "float"},
        {{TYPE_REAL, 8, .name = "double"}, "double"},
    };
    code_token token = {.text = name, .length = (uint32_t)strlen(name)};
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++) {
        if (code_token_among(&token, builtins[i].spellings))
            return &builtins[i].type;
    }
    return NULL;
}

static code_type *new_type(lowering *state, code_type_kind kind, const code_type *target)
{
    code_type *type = ARENA_NEW(state->unit->arena, code_type);
    *type = (code_type){.kind = (uint8_t)kind, .target = target, .unit = state->unit};
    return type;
}

static code_variable *new_variable(lowering *state, const char *name, const code_type *type,
                                   TSNode source)
{
    code_variable *variable = ARENA_NEW(state->unit->arena, code_variable);
    *variable =
        (code_variable){.name = name, .type = type, .unit = state->unit, .line = ts_line(source)};
    return variable;
}

static const code_type *sized_type(const char *spelling)
{
    bool is_unsigned = strstr(spelling, "unsigned");
    const char *name = is_unsigned ? "uint32_t" : "int";
    if (strstr(spelling, "double"))
        name = "double";
    else if (strstr(spelling, "long"))
        name = is_unsigned ? "uint64_t" : "int64_t";
    else if (strstr(spelling, "short"))
        name = is_unsigned ? "uint16_t" : "int16_t";
    else if (strstr(spelling, "char"))
        name = is_unsigned ? "uint8_t" : "char";
    return lower_builtin_type(name);
}

static const code_type *named_type(lowering *state, const char *name)
{
    const code_type *builtin = lower_builtin_type(name);
    if (builtin)
        return builtin;
    code_type *type = new_type(state, TYPE_NAMED, NULL);
    type->name = name;
    return type;
}

static void read_specifiers(lowering *state, TSNode owner, code_variable *variable)
{
    g_auto(ts_children) each = ts_children_of(owner);
    while (ts_next(&each) && !ts_in_field(&each, "declarator")) {
        if (!ts_is(each.node, "storage_class_specifier") && !ts_is(each.node, "type_qualifier"))
            continue;
        const char *word = lower_name(state, each.node);
        variable->is_static |= g_str_equal(word, "static");
        variable->is_extern |= g_str_equal(word, "extern");
        variable->is_const |= g_str_has_prefix(word, "const");
        variable->is_volatile |= g_str_equal(word, "volatile");
        variable->is_atomic |= g_str_equal(word, "_Atomic") || strstr(word, "hread");
    }
}

static const code_type *function_type(lowering *state, TSNode declarator, const code_type *result)
{
    code_type *type = new_type(state, TYPE_FUNCTION, result);
    TSNode parameters = ts_field(declarator, "parameters");
    if (ts_node_is_null(parameters))
        return type;
    type->is_variadic = strstr(
        lower_name(state, ts_node_child(parameters, ts_node_child_count(parameters) - 2)), "...");
    const code_variable **tail = &type->members;
    g_auto(ts_children) each = ts_children_of(parameters);
    while (ts_next(&each)) {
        code_variable *parameter = NULL;
        if (ts_is(each.node, "identifier"))
            parameter = new_variable(state, lower_name(state, each.node), &unknown_type, each.node);
        else if (g_str_has_suffix(ts_node_type(each.node), "parameter_declaration"))
            parameter = lower_variable(state, each.node);
        if (!parameter || parameter->type->kind == TYPE_VOID)
            continue;
        if (parameter->type->kind == TYPE_ARRAY)
            parameter->type = new_type(state, TYPE_POINTER, parameter->type->target);
        *tail = parameter;
        tail = &parameter->next;
    }
    return type;
}

/* Applies the outermost part of a declarator to the variable's type, and returns the rest. */
static TSNode peel(lowering *state, TSNode declarator, code_variable *variable)
{
    const char *form = ts_node_type(declarator);
    if (strstr(form, "pointer_")) {
        variable->type = new_type(state, TYPE_POINTER, variable->type);
        variable->is_const = false;
    } else if (strstr(form, "array_")) {
        code_type *array = new_type(state, TYPE_ARRAY, variable->type);
        TSNode length = ts_field(declarator, "size");
        array->length = ts_node_is_null(length) ? NULL : lower(state, length);
        variable->type = array;
    } else if (strstr(form, "function_")) {
        variable->type = function_type(state, declarator, variable->type);
    } else if (strstr(form, "reference_")) {
        variable->type = new_type(state, TYPE_REFERENCE, variable->type);
        return ts_node_named_child(declarator, 0);
    } else if (!g_str_equal(form, "init_declarator")) {
        return ts_node_named_child(declarator, 0);
    }
    return ts_field(declarator, "declarator");
}

static code_variable *declare(lowering *state, const code_variable *specified, TSNode declarator)
{
    code_variable *variable = ARENA_NEW(state->unit->arena, code_variable);
    *variable = *specified;
    for (unsigned parts = 0; !ts_node_is_null(declarator); parts++) {
        if (!g_str_has_suffix(ts_node_type(declarator), "_declarator") || parts > 64) {
            variable->name = lower_name(state, declarator);
            variable->line = ts_line(declarator);
            break;
        }
        declarator = peel(state, declarator, variable);
    }
    return variable;
}

static code_variable specify(lowering *state, TSNode owner)
{
    code_variable specified = {.type = lower_type(state, ts_field(owner, "type")),
                               .unit = state->unit,
                               .line = ts_line(owner)};
    read_specifiers(state, owner, &specified);
    if (specified.type->kind == TYPE_NAMED)
        specified.is_atomic |= strstr(specified.type->name, "atomic") != NULL;
    return specified;
}

code_variable *lower_variable(lowering *state, TSNode owner)
{
    code_variable specified = specify(state, owner);
    return declare(state, &specified, ts_field(owner, "declarator"));
}

static const code_variable **add_members(lowering *state, TSNode field, code_type *record,
                                         const code_variable **tail)
{
    code_variable specified = specify(state, field);
    bool named = false;
    g_auto(ts_children) each = ts_children_of(field);
    while (ts_next(&each)) {
        record->is_irregular |= ts_is(each.node, "bitfield_clause");
        if (!ts_in_field(&each, "declarator"))
            continue;
        code_variable *member = declare(state, &specified, each.node);
        record->is_irregular |= member->type->kind == TYPE_FUNCTION;
        *tail = member;
        tail = &member->next;
        named = true;
    }
    if (!named && specified.type->kind == TYPE_RECORD) {
        g_autofree char *name = g_strdup_printf(CODE_ANONYMOUS "%u", ts_node_start_byte(field));
        code_variable *member =
            new_variable(state, lower_intern(state, name, strlen(name)), specified.type, field);
        record->has_anonymous = true;
        *tail = member;
        return &member->next;
    }
    record->is_irregular |= !named || ts_node_has_error(field);
    return tail;
}

static void read_members(lowering *state, TSNode body, code_type *record, const char *tag)
{
    const char *outer = state->class_name;
    state->class_name = tag;
    const code_variable **tail = &record->members;
    g_auto(ts_children) each = ts_children_of(body);
    while (ts_next(&each)) {
        if (ts_is(each.node, "field_declaration")) {
            tail = add_members(state, each.node, record, tail);
        } else {
            record->is_irregular = true;
            lower(state, each.node);
        }
    }
    state->class_name = outer;
}

static const code_type *record_type(lowering *state, TSNode specifier)
{
    TSNode body = ts_field(specifier, "body");
    const char *tag = lower_name(state, ts_field(specifier, "name"));
    g_autofree char *spelling = g_strconcat("struct ", tag, NULL);
    const char *name = *tag ? lower_intern(state, spelling, strlen(spelling)) : NULL;
    if (ts_node_is_null(body))
        return name ? named_type(state, name) : &unknown_type;

    code_type *record = new_type(state, TYPE_RECORD, NULL);
    record->name = name;
    record->is_union = ts_is(specifier, "union_specifier");
    record->is_irregular = ts_node_named_child_count(specifier) > 2;
    read_members(state, body, record, tag);
    if (name)
        g_ptr_array_add(state->unit->types, new_variable(state, name, record, specifier));
    if (name && state->unit->is_cpp)
        g_ptr_array_add(state->unit->types, new_variable(state, tag, record, specifier));
    return record;
}

/* An enumerator's value is its `initialiser`, the last that was written out, plus its `slot`. */
static const code_type *enumeration_type(lowering *state, TSNode specifier)
{
    const code_type *type = lower_builtin_type("int");
    TSNode body = ts_field(specifier, "body");
    if (ts_node_is_null(body))
        return type;
    const code_node *base = NULL;
    uint32_t distance = 0;
    g_auto(ts_children) each = ts_children_of(body);
    while (ts_next(&each)) {
        TSNode value = ts_field(each.node, "value");
        if (!ts_node_is_null(value)) {
            base = lower(state, value);
            distance = 0;
        }
        const char *name = lower_name(state, ts_field(each.node, "name"));
        code_variable *constant = new_variable(state, name, type, each.node);
        constant->initialiser = base;
        constant->slot = distance++;
        g_ptr_array_add(state->unit->constants, constant);
    }
    return type;
}

static const code_type *specifier_type(lowering *state, TSNode specifier)
{
    static const char *const records[] = {"struct_specifier", "union_specifier", "class_specifier",
                                          NULL};
    if (ts_is(specifier, "type_descriptor"))
        return lower_variable(state, specifier)->type;
    if (ts_is(specifier, "sized_type_specifier"))
        return sized_type(lower_name(state, specifier));
    if (ts_is(specifier, "enum_specifier"))
        return enumeration_type(state, specifier);
    if (g_strv_contains(records, ts_node_type(specifier)))
        return record_type(state, specifier);
    return named_type(state, lower_name(state, specifier));
}

const code_type *lower_type(lowering *state, TSNode specifier)
{
    if (ts_node_is_null(specifier) || !lower_enter(state, specifier))
        return &unknown_type;
    const code_type *type = specifier_type(state, specifier);
    lower_leave(state);
    return type;
}

static code_node *initialise(lowering *state, code_variable *variable, TSNode value)
{
    code_node *initialiser = ts_node_is_null(value) ? NULL : lower(state, value);
    variable->initialiser = initialiser;
    return initialiser;
}

code_node *lower_declaration(lowering *state, TSNode source)
{
    code_variable specified = specify(state, source);
    code_node *first = NULL, **tail = &first;
    g_auto(ts_children) each = ts_children_of(source);
    while (ts_next(&each)) {
        if (!ts_in_field(&each, "declarator"))
            continue;
        code_variable *variable = declare(state, &specified, each.node);
        TSNode value = ts_field(ts_is(each.node, "init_declarator") ? each.node : source, "value");
        if (variable->name && ts_is(source, "type_definition")) {
            g_ptr_array_add(state->unit->types, variable);
        } else if (!variable->name || variable->type->kind == TYPE_FUNCTION) {
            continue;
        } else if (!state->function || variable->is_extern) {
            initialise(state, variable, value);
            g_ptr_array_add(state->unit->globals, variable);
        } else {
            lower_bind(state, variable);
            *tail = lower_node(state, NODE_DECLARE, each.node, initialise(state, variable, value));
            (*tail)->name = variable->name;
            (*tail)->variable = variable;
            tail = &(*tail)->next;
        }
    }
    if (!first)
        return lower_node(state, NODE_EMPTY, source, NULL);
    first->start = ts_node_start_byte(source);
    return first->next ? lower_node(state, NODE_BLOCK, source, first) : first;
}
