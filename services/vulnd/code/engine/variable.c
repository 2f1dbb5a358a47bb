#include "services/vulnd/code/engine/evaluate.h"
#include "services/vulnd/code/engine/text.h"

enum { MOST_INITIALISERS = 40, DEEPEST_GLOBAL = 4 };

/* What the system's headers, which are not read, would have defined. */
static bool find_standard_constant(const char *name, value *found)
{
    static const code_type unsigned_type = {TYPE_INTEGER, 4, true, .name = "unsigned int"};
    static const struct {
        const char *names;
        int64_t number;
        const code_type *type;
    } constants[] = {
        {"EXIT_SUCCESS STDIN_FILENO FALSE SQLITE_OK NULL", 0, &code_int_type},
        {"EXIT_FAILURE STDOUT_FILENO TRUE", 1, &code_int_type},
        {"STDERR_FILENO", 2, &code_int_type},
        {"EOF MAP_FAILED INVALID_SOCKET SOCKET_ERROR", -1, &code_int_type},
        {"CHAR_BIT", 8, &code_int_type},
        {"CHAR_MAX SCHAR_MAX INT8_MAX", INT8_MAX, &code_int_type},
        {"CHAR_MIN SCHAR_MIN INT8_MIN", INT8_MIN, &code_int_type},
        {"UCHAR_MAX UINT8_MAX NAME_MAX", UINT8_MAX, &code_int_type},
        {"SHRT_MAX INT16_MAX", INT16_MAX, &code_int_type},
        {"SHRT_MIN INT16_MIN", INT16_MIN, &code_int_type},
        {"USHRT_MAX UINT16_MAX", UINT16_MAX, &code_int_type},
        {"INT_MAX INT32_MAX RAND_MAX", INT32_MAX, &code_int_type},
        {"INT_MIN INT32_MIN", INT32_MIN, &code_int_type},
        {"UINT_MAX UINT32_MAX", UINT32_MAX, &unsigned_type},
        {"LONG_MAX LLONG_MAX INT64_MAX SSIZE_MAX", INT64_MAX, &code_long_type},
        {"LONG_MIN LLONG_MIN INT64_MIN", INT64_MIN, &code_long_type},
        {"ULONG_MAX ULLONG_MAX UINT64_MAX SIZE_MAX", INT64_MAX, &code_size_type},
        {"PATH_MAX", 4096, &code_int_type},
        {"BUFSIZ", 8192, &code_int_type},
    };
    code_token token = {.text = name, .length = (uint32_t)strlen(name)};
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        if (code_token_among(&token, constants[i].names)) {
            *found = value_constant(constants[i].number, constants[i].type);
            return true;
        }
    }
    return false;
}

static void initialise_string(machine *state, place to, const code_string *string)
{
    object *array = to.base;
    if (string->width != 1 || string->has_unknown_part || to.offset)
        return;
    if (!to.type->length)
        object_resize(array, value_size(string->length + 1));
    text_write(state, to, value_size((int64_t)strlen(string->text)), string->text, 0);
    array->is_unterminated = array->has_size && value_is(array->size, array->length.offset);
    array->has_length = !array->is_unterminated;
    array->text = array->is_unterminated ? NULL : array->text;
    array->is_padded = !array->is_unterminated;
}

/* Braces may be left out around an inner array or struct, and then nothing lines up. */
static bool lines_up(const code_type *type, const code_node *item)
{
    return (type->kind != TYPE_ARRAY && type->kind != TYPE_RECORD) ||
           (item->kind != NODE_INTEGER && item->kind != NODE_REAL &&
            (type->kind == TYPE_ARRAY) == (item->kind == NODE_STRING)) ||
           item->kind == NODE_LIST;
}

static bool is_zero_list(const code_node *list)
{
    const code_node *only = list->first;
    return !only ||
           (!only->next && (only->kind == NODE_LIST ? is_zero_list(only)
                                                    : only->kind == NODE_INTEGER && !only->number));
}

static void give_up_list(machine *state, place to, const code_node *item)
{
    for (size_t count = 0; item && count < MOST_INITIALISERS; item = item->next, count++)
        memory_escape(evaluate(state, item));
    memory_forget(to.base);
}

static void initialise_array(machine *state, place to, const code_node *list)
{
    place element = value_typed(to, machine_target(state, to.type));
    int64_t stride = memory_stride(state, element.type), count = 0;
    bool plain = true, has_zero = false;
    CODE_EACH_CHILD (item, list) {
        plain &= item->kind != NODE_DESIGNATED && lines_up(element.type, item);
        has_zero |= item->kind != NODE_INTEGER || !item->number;
        count++;
    }
    if (!to.type->length && plain && to.type == to.base->type)
        object_resize(to.base, value_size(bound_multiply(count, stride)));
    if (!plain || count > MOST_INITIALISERS) {
        give_up_list(state, to, list->first);
        return;
    }
    CODE_EACH_CHILD (item, list) {
        variable_initialise(state, element, item);
        element = value_plus(element, stride);
    }
    to.base->is_unterminated = stride == 1 && !has_zero && value_is(to.base->size, count);
}

static void initialise_record(machine *state, place to, const code_node *list)
{
    const code_variable *member = to.type->members;
    CODE_EACH_CHILD (item, list) {
        const code_node *content = item->kind == NODE_DESIGNATED ? item->first : item;
        if (item->kind == NODE_DESIGNATED)
            member = code_type_member(to.type, item->name);
        if (!member || to.type->is_irregular ||
            !lines_up(machine_resolve(state, member->type), content)) {
            give_up_list(state, to, item);
            return;
        }
        variable_initialise(state, access_member(state, to, member->name, true), content);
        member = member->next;
    }
}

static void initialise_list(machine *state, place to, const code_node *list)
{
    bool is_aggregate = to.type->kind == TYPE_ARRAY || to.type->kind == TYPE_RECORD;
    if (is_aggregate && to.type == to.base->type)
        to.base->blank = BLANK_ZERO;
    if (is_aggregate && is_zero_list(list) && (to.type->length || to.type->kind == TYPE_RECORD))
        return;
    if (to.type->kind == TYPE_ARRAY)
        initialise_array(state, to, list);
    else if (to.type->kind == TYPE_RECORD)
        initialise_record(state, to, list);
    else
        give_up_list(state, to, list->first);
}

void variable_initialise(machine *state, place to, const code_node *initialiser)
{
    if (initialiser->kind == NODE_LIST) {
        initialise_list(state, to, initialiser);
    } else if (to.type->kind == TYPE_ARRAY && initialiser->kind == NODE_STRING) {
        if (to.type == to.base->type)
            initialise_string(state, to, initialiser->string);
        else
            memory_forget(to.base);
    } else {
        value content = evaluate(state, initialiser);
        state->node = initialiser;
        arithmetic_check_store(state, content, to.type, initialiser);
        memory_store(state, to, arithmetic_convert(state, content, to.type));
    }
}

static object *storage_for(machine *state, object_kind kind, const code_variable *variable)
{
    object *made =
        object_typed(state, kind, variable->name, machine_resolve(state, variable->type));
    made->is_volatile =
        variable->is_volatile && made->type->kind != TYPE_POINTER && kind == OBJECT_GLOBAL;
    made->is_atomic = variable->is_atomic;
    return made;
}

object *variable_new_local(machine *state, const code_variable *variable)
{
    object *local = storage_for(state, OBJECT_LOCAL, variable);
    local->frame = state->frame->id;
    return state->frame->locals[variable->slot] = local;
}

static void size_variable_array(machine *state, object *array)
{
    value count = evaluate(state, array->type->length);
    if (count.base)
        return;
    int64_t stride = memory_stride(state, machine_target(state, array->type));
    value size = value_operate(state, OP_MULTIPLY, count, value_size(stride));
    heap_check_size(state, size, REASONABLE_STACK);
    if (value_range(size).high > 0)
        object_resize(array, size);
}

void variable_declare(machine *state, const code_variable *variable)
{
    if (variable->is_static || variable->slot >= state->frame->function->slots)
        return;
    if (variable->type->kind == TYPE_REFERENCE && variable->initialiser)
        memory_surrender(evaluate_place(state, variable->initialiser, false));
    object *local = variable_new_local(state, variable);
    if (local->type->kind == TYPE_ARRAY && local->type->length && !local->has_size &&
        local->type == variable->type)
        size_variable_array(state, local);
    if (variable->initialiser)
        variable_initialise(state, value_pointer(local, local->type), variable->initialiser);
    else
        local->blank = BLANK_UNSET;
}

/* A global has its first value if nothing can have changed it: it is constant, nothing assigns
 * it, or the program has only just started. */
static bool keeps_first_value(const machine *state, const code_variable *variable,
                              const code_type *type, bool is_local)
{
    if (variable->is_const || (state->starts_program && state->epoch == 0))
        return true;
    return !is_local && variable->initialiser && variable->is_static && type->kind != TYPE_ARRAY &&
           type->kind != TYPE_RECORD && !code_program_writes(state->program, variable->name);
}

static void initialise_global(machine *state, object *global, const code_variable *variable)
{
    code_function context = *state->frame->function;
    context.unit = variable->unit;
    frame inner = *state->frame, *outer = state->frame;
    inner.function = memcpy(ARENA_NEW(state->pool, code_function), &context, sizeof context);
    inner.depth += DEEPEST_GLOBAL;
    const code_node *node = state->node;
    tally before = state->done;
    state->frame = &inner;
    variable_initialise(state, value_pointer(global, global->type), variable->initialiser);
    state->frame = outer;
    state->node = node;
    state->done.changes = before.changes;
}

static object *find_global(machine *state, const code_variable *variable, bool is_local)
{
    object *global = g_hash_table_lookup(state->globals, variable);
    if (global)
        return global;
    global = storage_for(state, OBJECT_GLOBAL, variable);
    g_hash_table_insert(state->globals, (void *)variable, global);
    if (!keeps_first_value(state, variable, global->type, is_local) ||
        state->frame->depth > DEEPEST_GLOBAL * 5)
        return global;
    if (variable->initialiser)
        initialise_global(state, global, variable);
    else if (global->type->kind != TYPE_NAMED)
        global->blank = BLANK_ZERO;
    global->is_constant = variable->is_const;
    return global;
}

static bool is_upper_case(const char *name)
{
    while (*name && !g_ascii_islower(*name))
        name++;
    return !*name;
}

/* An enumerator, a function, or something from a header that was not read. */
static object *find_other(machine *state, const code_node *name)
{
    const code_function *function = machine_look_up(state, name).function;
    const void *key = function ? (const void *)function : name->name;
    object *thing = g_hash_table_lookup(state->globals, key);
    if (thing)
        return thing;
    thing = object_new(state, function ? OBJECT_FUNCTION : OBJECT_GLOBAL);
    g_hash_table_insert(state->globals, (void *)key, thing);
    thing->name = name->name;
    thing->function = function;
    thing->is_option = g_str_equal(name->name, "optarg");
    value constant = value_constant(0, &code_int_type);
    uint32_t changes = state->done.changes;
    if (code_program_evaluate(state->program, machine_unit(state), name, &constant.offset) ||
        (is_upper_case(name->name) && find_standard_constant(name->name, &constant)))
        memory_store(state, value_pointer(thing, &code_unknown_type), constant);
    state->done.changes = changes;
    thing->is_constant = thing->cells || function || is_upper_case(name->name);
    return thing;
}

place variable_place(machine *state, const code_node *name)
{
    const code_variable *variable = name->variable;
    object *thing;
    if (variable && !variable->is_static && variable->slot < state->frame->function->slots) {
        thing = state->frame->locals[variable->slot];
        thing = thing ? thing : variable_new_local(state, variable);
    } else {
        if (!variable)
            variable = machine_look_up(state, name).global;
        thing = variable ? find_global(state, variable, name->variable) : find_other(state, name);
    }
    if (thing->function)
        return value_pointer(thing, thing->function->type);
    bool is_typed = thing->type && thing->type->kind != TYPE_REFERENCE;
    return value_pointer(thing, is_typed ? thing->type : &code_unknown_type);
}
