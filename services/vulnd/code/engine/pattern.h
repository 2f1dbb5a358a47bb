/* Flaws that show in a function's syntax, on whatever path. */
#ifndef CODE_PATTERN_H
#define CODE_PATTERN_H

#include "services/vulnd/code/engine/rules.h"

typedef struct {
    const code_program *program;
    const code_rules *rules;
    const code_unit *unit;
    const code_function *function; /* NULL outside functions */
    code_results *results;
    GHashTable *said; /* what has been reported in this unit, and need not be again */
} pattern_scope;

void pattern_report(const pattern_scope *scope, uint32_t line, check kind,
                    code_confidence confidence, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* True the first time that it is asked about a subject in a unit. */
bool pattern_is_first(const pattern_scope *scope, const char *subject);

const code_type *pattern_type(const pattern_scope *scope, const code_node *node);
bool pattern_constant(const pattern_scope *scope, const code_node *node, int64_t *number);

/* The name of a variable or member, or of the array that an element is in; or NULL. */
const char *pattern_name(const code_node *node);

/* The string that an expression is, or that its variable starts as; or NULL. So may `node` be. */
const code_node *pattern_literal(const pattern_scope *scope, const code_node *node);

/* Each looks at one node. */
void pattern_credentials(const pattern_scope *scope, const code_node *node);
void pattern_cryptography(const pattern_scope *scope, const code_node *node);
void pattern_arguments(const pattern_scope *scope, const code_node *node);
void pattern_loops(const pattern_scope *scope, const code_node *node);

/* These look at the whole function, and the whole unit. */
void pattern_results(const pattern_scope *scope);
void pattern_recursion(const pattern_scope *scope);
void pattern_global_credentials(const pattern_scope *scope);
void pattern_own_algorithms(pattern_scope *scope);

/* Applies all those for a function. */
void pattern_check_function(const pattern_scope *scope);

#endif
