/* The expressions of #if. */
#ifndef CODE_CONDITION_H
#define CODE_CONDITION_H

#include "services/vulnd/code/parse/macros.h"

/* Whether a macro is defined. With `assume_features`, one that nothing has mentioned is. */
bool condition_defined(const macros *table, const code_token *name, bool assume_features);

bool condition_holds(macros *table, token_span expression, bool assume_features);

#endif
