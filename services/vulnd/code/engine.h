/* The static engine: follows taint, value ranges, buffer sizes, and the state of pointers and
 * resources along the paths of the graph, into and out of functions. */
#ifndef CODE_ENGINE_H
#define CODE_ENGINE_H

#include "common/sdk/member/error.h"
#include "services/vulnd/code/finding.h"

/* What is known of library functions: sources, sinks, sanitisers and the rest. */
typedef struct code_rules code_rules;

/* The built-in rules. */
code_rules *code_rules_new(void);
void code_rules_free(code_rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_rules, code_rules_free)

/* Adds a user's rules; `origin` names them in errors. */
MUST_CHECK bool code_rules_add(code_rules *rules, const char *text, const char *origin,
                               ferrule_error *error);

/* Analyses one unit alone, and adds findings of every confidence to `results`, with the functions
 * that were only partly parsed as undetermined. Threads may share `rules` and `unit`. */
void code_analyse(const code_rules *rules, const code_unit *unit, code_results *results);

#endif
