/* The pre-pass that makes real code parse: one branch of each #if, known macros expanded, and
 * unknown ones made to look like C. */
#ifndef CODE_PREPROCESS_H
#define CODE_PREPROCESS_H

#include "services/vulnd/code/parse/macros.h"
#include "services/vulnd/code/unit.h"

/* Obeys the directives in `unit->source`, and fills in the unit's gaps, text macros and includes.
 * The tokens may borrow from `scratch`. */
GArray *preprocess(code_unit *unit, const code_parse_options *options, arena *scratch);

/* Rewrites uses of unknown macros and of compiler extensions, and returns the unit's `text`. */
char *repair(code_unit *unit, const GArray *tokens);

void unit_add_failure(code_unit *unit, uint32_t first_line, uint32_t last_line, const char *reason);

#endif
