#include "services/vulnd/code/engine/text.h"

#include "services/vulnd/code/engine/access.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

enum { LONGEST_EDITED = 512, THOROUGH_MIXING = 3 };
static const int64_t longest_string = INT32_MAX - 1024;

value text_literal(machine *state, const code_string *string)
{
    object *literal = object_new(state, OBJECT_LITERAL);
    literal->is_constant = true;
    if (string->width == 1 && !string->has_unknown_part) {
        object_resize(literal, value_size(string->length + 1));
        literal->has_length = true;
        literal->length = value_size((int64_t)strlen(string->text));
        literal->text = string->text;
    }
    return value_pointer(literal, string->width == 1 ? &code_text_type : &code_unknown_type);
}

value text_new(machine *state, taint marks)
{
    object *text = object_new(state, OBJECT_FOREIGN);
    text->taint = marks;
    text->history = event_new(state, NULL, "gives the string");
    return value_pointer(text, &code_text_type);
}

const char *text_known(value pointer)
{
    const object *thing = pointer.base;
    if (!thing || !thing->text || pointer.symbol || pointer.offset < 0 ||
        pointer.offset > thing->length.offset)
        return NULL;
    return thing->text + pointer.offset;
}

bool text_is_sql(const char *text)
{
    if (!text)
        return false;
    code_token first = {.text = text, .length = (uint32_t)strcspn(text, " ")};
    return code_token_among(&first, "SELECT INSERT UPDATE DELETE") &&
           (strstr(text, " FROM ") || strstr(text, " INTO ") || strstr(text, " SET "));
}

taint text_passed_taint(value pointer)
{
    return taint_of(pointer) & (pointer.base->is_transformed ? TAINT_INPUT : UINT64_MAX);
}

value text_any_length(machine *state, value most, taint marks)
{
    value length = value_tainted(value_within(state, (range){0, longest_string}, &code_size_type),
                                 marks & TAINT_INPUT);
    length.symbol->role = ROLE_LENGTH;
    assume(state, OP_LESS_EQUAL, length, most);
    length.symbol->is_hedged = most.symbol && !value_is_driven(most);
    return length;
}

value text_length(machine *state, value pointer)
{
    object *thing = pointer.base;
    if (!thing->has_length && thing->blank == BLANK_ZERO && !thing->cells)
        return value_size(0);
    if (!thing->has_length) {
        value most = thing->has_size ? value_plus(thing->size, -1) : value_size(longest_string);
        thing->length = text_any_length(state, most, thing->taint);
        thing->has_length = true;
        /* Input went into it, but how much is not known. */
        thing->length.symbol->is_vague = thing->has_size || thing->was_measured;
    }
    value offset = value_offset(pointer);
    if (thing->length.symbol)
        thing->length.symbol->about = thing->taint;
    if (value_is(offset, 0))
        return memory_settle(thing->length);
    if (value_range(offset).low >= 0 && proves(state, OP_LESS_EQUAL, offset, thing->length)) {
        value exact = value_subtract(state, thing->length, offset);
        assume(state, OP_GREATER_EQUAL, exact, value_size(0));
        return exact;
    }
    value rest = value_derive(state, OP_NONE, thing->length, offset);
    rest.symbol->role = ROLE_LENGTH;
    assume(state, OP_GREATER_EQUAL, rest, value_size(0));
    return rest;
}

value text_follow(machine *state, value pointer, const code_node *expression)
{
    pointer = access_follow(state, pointer, expression);
    object *thing = pointer.base;
    const code_type *held = thing->type ? thing->type : thing->has_length ? NULL : thing->stored_as;
    if (held && (held->kind == TYPE_REAL || (held->kind == TYPE_INTEGER && held->size > 1)))
        report(state, CHECK_TYPE_CONFUSION, path_confidence(state), NULL,
               "%s holds %s, and is used as a string", quote_object(state, thing), held->name);
    if (thing->is_unterminated && !thing->is_reported) {
        report(state, CHECK_OUT_OF_BOUNDS_READ, MIN(path_confidence(state), CONFIDENCE_MEDIUM),
               thing->unterminated_by, "%s is read as a string, but may have no terminator",
               quote(state, expression));
        thing->is_unterminated = false;
    }
    if (pointer.offset || pointer.symbol)
        access_check_bounds(state, pointer, value_size(1), false);
    return pointer;
}

void text_forget(object *thing)
{
    thing->was_measured |= thing->has_length;
    thing->has_length = thing->is_unterminated = thing->is_padded = false;
    thing->solid = 0;
    thing->text = NULL;
}

void text_copy_state(object *to, const object *from)
{
    to->has_length = from->has_length;
    to->length = from->length;
    to->text = from->text;
    to->has_prefix = from->has_prefix;
}

void text_write(machine *state, value to, value length, const char *known, taint marks)
{
    object *thing = to.base;
    bool at_start = !to.symbol && !to.offset;
    bool appends = thing->has_length && value_same(value_offset(to), value_offset(thing->length));
    const char *before = at_start ? "" : appends ? thing->text : NULL;
    if (thing->is_constant)
        return;
    memory_forget(thing);
    state->done.changes++;
    thing->taint = at_start ? marks : thing->taint | marks;
    thing->has_length = at_start || appends;
    thing->length = value_add(state, length, value_offset(to));
    if (known && before && !thing->length.symbol && thing->length.offset < LONGEST_EDITED) {
        thing->text = arena_printf(state->pool, "%s%.*s", before, (int)length.offset, known);
        thing->length = value_size((int64_t)strlen(thing->text));
    }
}

value text_character(machine *state, place from)
{
    object *thing = from.base;
    const char *known = text_known(from);
    if (known)
        return value_constant(from.type->is_unsigned ? (unsigned char)*known : *known, from.type);
    if ((thing->blank == BLANK_ZERO && !thing->has_length && (!from.symbol || !thing->cells)) ||
        (thing->has_length && proves(state, OP_EQUAL, value_offset(from), thing->length)))
        return value_constant(0, from.type);
    value character = value_tainted(value_unknown(state, from.type), thing->taint);
    character.symbol->role = ROLE_CHARACTER;
    character.symbol->left = from;
    character.symbol->is_expected = thing->text != NULL;
    if (thing->has_length && proves(state, OP_LESS, value_offset(from), thing->length))
        assume(state, OP_UNEQUAL, character, value_size(0));
    return character;
}

void text_learn(machine *state, const symbol *character)
{
    value position = value_offset(character->left),
          own = {.symbol = (symbol *)character, .scale = 1};
    symbol *rounds =
        position.symbol && position.symbol->role == ROLE_ROUNDS ? position.symbol : NULL;
    object *thing = character->left.base;
    if (!thing->has_length && (thing->has_size || !(thing->taint & TAINT_INPUT))) {
        if (rounds)
            rounds->is_hedged = true;
        return;
    }
    value length = text_length(state, value_pointer(thing, &code_text_type));
    if (proves(state, OP_EQUAL, own, value_size(0))) {
        assume(state, OP_LESS_EQUAL, length, position);
        assume(state, OP_LESS_EQUAL, position, length);
    } else if (proves(state, OP_UNEQUAL, own, value_size(0))) {
        /* A walk along a string does not pass its end. */
        state->stopped |= !assume(state, OP_LESS, position, length) && rounds;
        if (rounds) {
            rounds->is_driven = !length.symbol || value_is_driven(length);
            rounds->is_hedged |= !rounds->is_driven;
            rounds->taint |= value_taint(length);
        }
    }
}

static void store_terminator(machine *state, object *thing, value at)
{
    const char *known = at.symbol ? NULL : thing->text;
    bool had_length = thing->has_length, was_empty = thing->blank == BLANK_ZERO && !thing->cells;
    if (was_empty || (had_length && proves(state, OP_LESS_EQUAL, thing->length, at)) ||
        value_range(at).high < 0) {
        thing->is_unterminated = false;
        return;
    }
    bool was_raw = thing->is_unterminated, is_solid = !at.symbol && at.offset <= thing->solid;
    text_forget(thing);
    thing->has_length = true;
    if (is_solid || (at.symbol && (had_length || was_raw) && at.symbol->is_position))
        thing->length = at;
    else if (had_length)
        thing->length = value_least(state, thing->length, at);
    else
        thing->length = text_any_length(state, at, was_raw ? thing->taint : 0);
    if (known && at.offset < LONGEST_EDITED)
        thing->text = arena_text(state->pool, known, (size_t)at.offset);
    if (value_is(at, 0))
        thing->text = "";
}

void text_store_character(machine *state, place to, value character)
{
    object *thing = to.base;
    value at = value_offset(to);
    if (thing->is_constant)
        return;
    if (value_is(character, 0)) {
        store_terminator(state, thing, at);
        return;
    }
    thing->was_measured = true;
    bool inside = thing->has_length && proves(state, OP_LESS, at, thing->length);
    if (inside && text_known(to) && !character.symbol && (char)character.offset &&
        thing->length.offset < LONGEST_EDITED) {
        char *edited = arena_text(state->pool, thing->text, (size_t)thing->length.offset);
        edited[at.offset] = (char)character.offset;
        thing->text = edited;
    } else {
        thing->text = NULL;
        thing->has_length = inside;
    }
    thing->is_unterminated &= !character.symbol;
    thing->is_transformed |= character.symbol && character.symbol->depth >= THOROUGH_MIXING;
}
