#include "services/vulnd/code/program.h"

#include "services/vulnd/code/headers.h"
#include "services/vulnd/code/parse/literal.h"

/* Definitions may refer to each other in rings, so each question has a budget of steps. */
enum { MOST_STEPS = 1000, MOST_ALIASES = 16, POINTER_SIZE = 8 };
static const int64_t largest_size = INT64_C(1) << 40;

static const code_type void_type = {TYPE_VOID, 1, .name = "void"};
const code_type code_unknown_type = {.kind = TYPE_UNKNOWN};
const code_type code_int_type = {TYPE_INTEGER, 4, .name = "int"};
const code_type code_long_type = {TYPE_INTEGER, 8, .name = "long"};
const code_type code_size_type = {TYPE_INTEGER, 8, .is_unsigned = true, .name = "unsigned long"};
const code_type code_char_type = {TYPE_INTEGER, 1, .name = "char"};
const code_type code_double_type = {TYPE_REAL, 8, .name = "double"};
const code_type code_text_type = {TYPE_POINTER, .target = &code_char_type};
const code_type code_pointer_type = {TYPE_POINTER, .target = &void_type};

typedef enum { FUNCTIONS, GLOBALS, CONSTANTS, TYPES, NAME_SPACES } name_space;

typedef struct {
    const void *defined;
    const code_unit *unit;
    bool is_private; /* to its file, or to those that include it */
} definition;

struct code_program {
    GHashTable *spaces[NAME_SPACES]; /* name to a GArray of definition */
    GHashTable *written;
    const code_program *outer; /* or NULL */
};

typedef struct {
    const code_program *program;
    unsigned steps;
} question;

static void define(code_program *program, name_space space, const char *name, definition entry)
{
    GArray *all = g_hash_table_lookup(program->spaces[space], name);
    if (!all) {
        all = g_array_sized_new(FALSE, FALSE, sizeof entry, 1);
        g_hash_table_insert(program->spaces[space], (void *)name, all);
    }
    g_array_append_val(all, entry);
}

static void define_variables(code_program *program, name_space space, const GPtrArray *variables)
{
    for (guint i = 0; i < variables->len; i++) {
        const code_variable *one = variables->pdata[i];
        if (!one->is_extern || one->initialiser)
            define(program, space, one->name,
                   (definition){one, one->unit, one->is_static || space != GLOBALS});
    }
}

code_program *code_program_new(const code_unit *const *units, size_t count)
{
    code_program *program = g_new0(code_program, 1);
    for (size_t space = 0; space < NAME_SPACES; space++)
        program->spaces[space] =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    program->written = g_hash_table_new(NULL, NULL);
    for (size_t place = 0; place < count; place++) {
        const code_unit *unit = units[place];
        for (guint i = 0; i < unit->functions->len; i++) {
            const code_function *function = unit->functions->pdata[i];
            define(program, FUNCTIONS, function->name,
                   (definition){function, unit, function->is_static});
        }
        define_variables(program, GLOBALS, unit->globals);
        define_variables(program, CONSTANTS, unit->constants);
        define_variables(program, TYPES, unit->types);
        for (guint i = 0; i < unit->written->len; i++)
            g_hash_table_add(program->written, unit->written->pdata[i]);
    }
    return program;
}

code_program *code_program_with(const code_program *program, const code_unit *unit)
{
    code_program *extended = code_program_new(&unit, 1);
    extended->outer = program;
    return extended;
}

void code_program_free(code_program *program)
{
    if (!program)
        return;
    for (size_t space = 0; space < NAME_SPACES; space++)
        g_hash_table_unref(program->spaces[space]);
    g_hash_table_unref(program->written);
    g_free(program);
}

/* 0 if `from` cannot see the definition. */
static size_t nearness(const definition *entry, const code_unit *from)
{
    enum { INCLUDED = 1000, OWN };
    if (entry->unit == from)
        return OWN;
    if (entry->unit->path == from->path) /* another configuration of the same file */
        return 0;
    if (!entry->is_private)
        return 1 + code_path_kinship(entry->unit->path, from->path);
    return g_ptr_array_find(from->includes, entry->unit->path, NULL) ? INCLUDED : 0;
}

static const void *look_up(const code_program *program, name_space space, const code_unit *from,
                           const char *name)
{
    const GArray *all = g_hash_table_lookup(program->spaces[space], name);
    const void *best = NULL;
    size_t best_nearness = 0;
    for (guint i = 0; all && i < all->len; i++) {
        const definition *entry = &g_array_index(all, definition, i);
        size_t near = nearness(entry, from);
        if (near >= best_nearness)
            best = near > best_nearness ? entry->defined : NULL;
        best_nearness = MAX(best_nearness, near);
    }
    if (program->outer && (!all || ((definition *)(void *)all->data)->unit != from))
        return look_up(program->outer, space, from, name);
    return best;
}

const code_function *code_program_function(const code_program *program, const code_unit *from,
                                           const char *name)
{
    return look_up(program, FUNCTIONS, from, name);
}

const code_variable *code_program_global(const code_program *program, const code_unit *from,
                                         const char *name)
{
    return look_up(program, GLOBALS, from, name);
}

const code_variable *code_program_constant(const code_program *program, const code_unit *from,
                                           const char *name)
{
    return look_up(program, CONSTANTS, from, name);
}

bool code_program_writes(const code_program *program, const char *name)
{
    return g_hash_table_contains(program->written, name) ||
           (program->outer && g_hash_table_contains(program->outer->written, name));
}

const code_type *code_program_resolve(const code_program *program, const code_type *type)
{
    for (unsigned i = 0; type->kind == TYPE_NAMED && i < MOST_ALIASES; i++) {
        const code_variable *alias = look_up(program, TYPES, type->unit, type->name);
        if (!alias)
            break;
        type = alias->type;
    }
    return type;
}

const code_variable *code_type_member(const code_type *record, const char *name)
{
    const code_variable *member = record->kind == TYPE_RECORD ? record->members : NULL;
    while (member && member->name != name)
        member = member->next;
    return member;
}

static const code_type *target_of(const code_program *program, const code_type *type)
{
    return type->target ? code_program_resolve(program, type->target) : &code_unknown_type;
}

static const code_type *type_of_name(const code_program *program, const code_unit *unit,
                                     const code_node *node)
{
    const code_variable *variable =
        node->variable ? node->variable : code_program_global(program, unit, node->name);
    const code_type *type = variable ? variable->type : &code_unknown_type;
    return code_program_resolve(program, type->kind == TYPE_REFERENCE ? type->target : type);
}

const code_type *code_program_type_of(const code_program *program, const code_unit *unit,
                                      const code_node *node)
{
    if (node->kind == NODE_NAME)
        return type_of_name(program, unit, node);
    if (node->kind == NODE_INTEGER || node->kind == NODE_CAST)
        return code_program_resolve(program, node->type);
    if (node->kind == NODE_INDEX || (node->kind == NODE_UNARY && node->op == OP_DEREFERENCE))
        return target_of(program, code_program_type_of(program, unit, node->first));
    if (node->kind != NODE_MEMBER)
        return &code_unknown_type;
    const code_type *record = code_program_type_of(program, unit, node->first);
    const code_variable *member =
        code_type_member(node->op ? target_of(program, record) : record, node->name);
    return member ? code_program_resolve(program, member->type) : &code_unknown_type;
}

static bool evaluate(question *asked, const code_unit *unit, const code_node *node,
                     int64_t *result);
static int64_t measure(question *asked, const code_type *type, int64_t *alignment);

static int64_t length_of(question *asked, const code_type *array)
{
    int64_t length;
    bool known = array->length && evaluate(asked, array->unit, array->length, &length);
    return known && length > 0 && length < largest_size ? length : 0;
}

static int64_t round_up(int64_t size, int64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static int64_t measure_record(question *asked, const code_type *record, int64_t *alignment)
{
    int64_t size = 0;
    *alignment = 1;
    for (const code_variable *member = record->members; member; member = member->next) {
        int64_t own_alignment, own = measure(asked, member->type, &own_alignment);
        if (!own || record->is_irregular)
            return 0;
        *alignment = MAX(*alignment, own_alignment);
        size = record->is_union ? MAX(size, own) : round_up(size, own_alignment) + own;
    }
    return round_up(size, *alignment);
}

static int64_t measure(question *asked, const code_type *type, int64_t *alignment)
{
    if (++asked->steps > MOST_STEPS)
        return 0;
    type = code_program_resolve(asked->program, type);
    if (type->kind == TYPE_RECORD)
        return measure_record(asked, type, alignment);
    if (type->kind != TYPE_ARRAY)
        return *alignment = type->kind == TYPE_POINTER ? POINTER_SIZE : type->size;
    int64_t element = measure(asked, type->target, alignment), length = length_of(asked, type);
    return length && element < largest_size / length ? element * length : 0;
}

static bool evaluate_name(question *asked, const code_unit *unit, const code_node *node,
                          int64_t *result)
{
    const code_variable *named =
        node->variable ? NULL : code_program_constant(asked->program, unit, node->name);
    if (named) {
        *result = 0;
        bool known =
            !named->initialiser || evaluate(asked, named->unit, named->initialiser, result);
        *result = literal_fold(OP_ADD, *result, named->slot);
        return known;
    }
    named = node->variable ? node->variable : code_program_global(asked->program, unit, node->name);
    return named && named->is_const && named->initialiser &&
           evaluate(asked, named->unit, named->initialiser, result);
}

static bool evaluate(question *asked, const code_unit *unit, const code_node *node, int64_t *result)
{
    int64_t left, right;
    if (++asked->steps > MOST_STEPS)
        return false;
    switch (node->kind) {
    case NODE_INTEGER:
        *result = node->number;
        return true;
    case NODE_NAME:
        return evaluate_name(asked, unit, node, result);
    case NODE_CAST:
        return evaluate(asked, unit, node->first, result);
    case NODE_SIZEOF:
        *result = measure(asked,
                          node->first ? code_program_type_of(asked->program, unit, node->first)
                                      : node->type,
                          &left);
        return *result != 0;
    case NODE_UNARY:
        if (node->op != OP_NEGATE || !evaluate(asked, unit, node->first, &right))
            return false;
        *result = literal_fold(OP_SUBTRACT, 0, right);
        return true;
    case NODE_BINARY:
        if (node->op == OP_COMMA || !evaluate(asked, unit, node->first, &left) ||
            !evaluate(asked, unit, node->first->next, &right))
            return false;
        *result = literal_fold(node->op, left, right);
        return true;
    default:
        return false;
    }
}

bool code_program_evaluate(const code_program *program, const code_unit *unit,
                           const code_node *node, int64_t *result)
{
    return evaluate(&(question){program, 0}, unit, node, result);
}

int64_t code_program_size(const code_program *program, const code_type *type)
{
    int64_t alignment;
    return measure(&(question){program, 0}, type, &alignment);
}

int64_t code_program_length(const code_program *program, const code_type *array)
{
    return length_of(&(question){program, 0}, array);
}
