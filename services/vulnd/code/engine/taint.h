/* Input, the checks that a program makes on it, and the places where it must not arrive.
 *
 * Few programs call a named sanitiser; most test characters themselves. So each input keeps the
 * set of characters that the program has looked for in it, and a sink accepts the input if that
 * set covers what is dangerous there. A test for allowed characters covers everything. */
#ifndef CODE_TAINT_H
#define CODE_TAINT_H

#include "services/vulnd/code/engine/value.h"

/* A new input, which enters at the node being evaluated. */
taint taint_new(machine *state);

/* The same for what a user types, which is a credential if one was just asked for. */
taint taint_new_answer(machine *state);

/* Notes a text that is shown to the user. */
void taint_note_prompt(machine *state, const char *text);

/* The record of the first input in a set; NULL if it has none. */
input *taint_input(machine *state, taint marks);

/* The taint of a string, or of a number. */
taint taint_of(value given);

/* One of main's arguments. */
value taint_argument(machine *state, place slot);

/* Notes that input has been copied by the node being evaluated. */
void taint_note_copy(machine *state, taint marks);
const event *taint_history(machine *state, taint marks);

/* Makes the inputs themselves safe for a kind of sink. */
void taint_clear(machine *state, taint marks, sink_kind kind);

/* The taint of a safe copy, whose originals stay as they are. */
taint taint_cleaned_copy(machine *state, taint marks, sink_kind kind);

/* The taint of text that is put after the first `length` bytes of `statement`, which may be NULL.
 */
taint taint_placed_after(machine *state, taint marks, const char *statement, size_t length);

void taint_note_search(machine *state, taint marks, const char *characters);

/* Learns from a fork on `own op other`. */
void taint_learn(machine *state, value own, code_operator op, value other);

/* Notes where a new input was read from. `stream` may be NULL. */
void taint_note_stream(machine *state, taint marks, const object *stream);

/* Checks data that is put out. A file that the user names is a flaw once its content comes back. */
void taint_check_disclosure(machine *state, taint marks);

/* Returns whether it is a path that the program's own user chose freely. */
bool taint_check_sink(machine *state, sink_kind kind, value given, const code_node *expression);

#endif
