/* The units of one scan, linked by name. There is no build to say which files belong together, so
 * a name means its definition in the same file, else the one in the nearest folder; if two are
 * equally near, it is unknown. Read-only once made. */
#ifndef CODE_PROGRAM_H
#define CODE_PROGRAM_H

#include "services/vulnd/code/unit.h"

typedef struct code_program code_program;

/* The units must outlive the program. */
code_program *code_program_new(const code_unit *const *units, size_t count);

/* `program` with one more unit, which nothing else can see. Both must outlive the result. */
code_program *code_program_with(const code_program *program, const code_unit *unit);

void code_program_free(code_program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_program, code_program_free)

/* Each gives NULL if the name is unknown to code in `from`. */
const code_function *code_program_function(const code_program *program, const code_unit *from,
                                           const char *name);
const code_variable *code_program_global(const code_program *program, const code_unit *from,
                                         const char *name);
const code_variable *code_program_constant(const code_program *program, const code_unit *from,
                                           const char *name);

/* Whether any function assigns a global of this name, or takes its address. */
bool code_program_writes(const code_program *program, const char *name);

/* Follows typedefs and tags. The result is still TYPE_NAMED if the definition is unknown. */
const code_type *code_program_resolve(const code_program *program, const code_type *type);

/* In bytes; 0 if it is unknown. */
int64_t code_program_size(const code_program *program, const code_type *type);

/* An array's number of elements; 0 if it is not a known constant. */
int64_t code_program_length(const code_program *program, const code_type *array);

/* The value of an integer constant expression. */
bool code_program_evaluate(const code_program *program, const code_unit *unit,
                           const code_node *node, int64_t *result);

/* An expression's resolved type, from declarations alone. Never NULL. */
const code_type *code_program_type_of(const code_program *program, const code_unit *unit,
                                      const code_node *node);

/* NULL if `record` is not one, or has no such member. */
const code_variable *code_type_member(const code_type *record, const char *name);

static inline bool code_type_points(const code_type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY;
}

extern const code_type code_unknown_type, code_int_type, code_long_type, code_size_type,
    code_char_type, code_double_type, code_text_type, code_pointer_type;

#endif
