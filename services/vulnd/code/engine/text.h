/* Strings: their lengths, and their characters where those are known. */
#ifndef CODE_TEXT_H
#define CODE_TEXT_H

#include "services/vulnd/code/engine/memory.h"

value text_literal(machine *state, const code_string *string);

/* A string of unknown length, somewhere else. */
value text_new(machine *state, taint marks);

/* The string that a pointer points to; NULL unless every character is known. */
const char *text_known(value pointer);

/* Whether it starts as an SQL statement does. `text` may be NULL. */
bool text_is_sql(const char *text);

/* What a copy of the string would carry. */
taint text_passed_taint(value pointer);

/* strlen, of a pointer with an object. */
value text_length(machine *state, value pointer);

/* Follows a pointer that must lead to a terminated string. */
value text_follow(machine *state, value pointer, const code_node *expression);

/* Has the string at `to` end after `length` characters. `known` may be NULL. */
void text_write(machine *state, value to, value length, const char *known, taint marks);

/* A fresh length up to `most`, which input drives if there is any in `marks`. */
value text_any_length(machine *state, value most, taint marks);

value text_character(machine *state, place from);
void text_store_character(machine *state, place to, value character);
void text_forget(object *thing);
void text_copy_state(object *to, const object *from);

/* What the test of a character says of its string's length. */
void text_learn(machine *state, const symbol *character);

#endif
