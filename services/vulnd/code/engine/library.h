/* The effects of calls that rules describe. */
#ifndef CODE_LIBRARY_H
#define CODE_LIBRARY_H

#include "services/vulnd/code/engine/access.h"

void library_apply(machine *state, call *made, const function_rule *rule);

/* Each applies one kind of effect. */
typedef void effect_handler(machine *state, call *made, const effect *applied);

effect_handler library_reads, library_writes, library_moves, library_fills, library_string,
    library_writes_string, library_copies, library_appends, library_duplicates;
effect_handler library_measures, library_compares, library_searches, library_spans, library_splits,
    library_parses, library_resolves;
effect_handler library_source, library_sink, library_sanitises, library_propagates, library_exposes,
    library_secret, library_derives, library_classifies;
effect_handler library_exits, library_allocates, library_allocates_stack, library_zeroed,
    library_reallocates, library_frees, library_opens, library_closes, library_uses, library_keeps,
    library_sets, library_checks_file, library_uses_file, library_starts_thread, library_joins,
    library_locks, library_consumes;
effect_handler library_prints, library_formats, library_scans;

/* The argument that an effect's operand names, counted from 0 among the operands. An absent one
 * is unknown, and stands at the call. */
value library_argument(machine *state, const call *made, const effect *applied, size_t operand);
const code_node *library_expression(const call *made, const effect *applied, size_t operand);

/* The same, followed as a pointer, as a string, or taken as a length. */
value library_buffer(machine *state, const call *made, const effect *applied, size_t operand);
value library_text(machine *state, const call *made, const effect *applied, size_t operand);
value library_length(machine *state, const call *made, const effect *applied, size_t operand);

/* Reports a string that serves as a credential, if its text is known. */
void library_check_hard_coded(machine *state, value credential);

/* An operand's length, times the next one's if there is one. */
value library_product(machine *state, const call *made, const effect *applied, size_t operand);

#endif
