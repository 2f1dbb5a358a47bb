/* The static engine: follows taint, value ranges, buffer sizes, and the state of pointers and
 * resources along the paths of the graph, into and out of functions. */
#ifndef CODE_ENGINE_H
#define CODE_ENGINE_H

#include "common/sdk/member/error.h"
#include "services/vulnd/code/finding.h"
#include "services/vulnd/code/program.h"

/* What is known of library functions: sources, sinks, sanitisers and the rest. */
typedef struct code_rules code_rules;

/* The built-in rules. */
code_rules *code_rules_new(void);
void code_rules_free(code_rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_rules, code_rules_free)

/* Adds a user's rules; `origin` names them in errors. */
MUST_CHECK bool code_rules_add(code_rules *rules, const char *text, const char *origin,
                               ferrule_error *error);

/* The functions that users' rules name, up to a NULL; or NULL. */
const char *const *code_rules_user_names(const code_rules *rules);

/* Analyses a unit's globals and the `chosen` of its functions, following calls into the rest of the
 * program. A finding may therefore lie in another file, and may repeat: call code_results_settle
 * last. */
void code_analyse_in(const code_program *program, const code_rules *rules, const code_unit *unit,
                     const GPtrArray *chosen, code_results *results);

/* Analyses one unit alone, and adds findings of every confidence to `results`, with the functions
 * that were only partly parsed as undetermined. Threads may share `rules` and `unit`. */
void code_analyse(const code_rules *rules, const code_unit *unit, code_results *results);

#endif
