/* The effects that read and write buffers. */
#include "services/vulnd/code/engine/library.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

static bool at_start(value pointer)
{
    return !pointer.symbol && !pointer.offset;
}

/* A null pointer is allowed with a length of 0. */
static value follow_span(machine *state, const call *made, const effect *applied, size_t operand,
                         value length, bool writes)
{
    value pointer = library_argument(state, made, applied, operand);
    bool may_be_empty = !proves(state, OP_GREATER, length, value_size(0));
    if (may_be_empty && (!pointer.base || pointer.base->is_null) && !value_is_driven(pointer))
        return memory_materialise(state, pointer.base ? value_size(0) : pointer);
    pointer = library_buffer(state, made, applied, operand);
    access_check_bounds(state, pointer, length, writes);
    return pointer;
}

/* Whether zeros that were there before will still end the string after `length` bytes. */
static bool stays_terminated(machine *state, value to, value length)
{
    const object *thing = to.base;
    bool is_zeroed = thing->blank == BLANK_ZERO || thing->is_padded ||
                     (thing->cells && value_is(thing->cells->content, 0));
    return is_zeroed && thing->has_size &&
           !value_exceeds(state, value_plus(value_add(state, value_offset(to), length), 1),
                          thing->size);
}

static void mark_unterminated(machine *state, object *thing)
{
    thing->is_unterminated = thing->kind != OBJECT_FOREIGN && thing->has_size;
    thing->unterminated_by = event_new(state, NULL, "writes no terminator");
}

static void write_bytes(machine *state, value to, value length, bool may_lack_terminator)
{
    object *thing = to.base;
    bool terminated = stays_terminated(state, to, length);
    bool was_unset = thing->blank == BLANK_UNSET && !thing->cells;
    bool fills_all = thing->has_size && proves(state, OP_GREATER_EQUAL, length, thing->size);
    memory_forget(thing);
    state->done.changes++;
    if (terminated && at_start(to)) {
        thing->has_length = thing->is_padded = true;
        thing->length = text_any_length(state, length, 0);
    } else if (may_lack_terminator && at_start(to) && (was_unset || fills_all)) {
        mark_unterminated(state, thing);
    }
}

void library_reads(machine *state, call *made, const effect *applied)
{
    follow_span(state, made, applied, 0, library_product(state, made, applied, 1), false);
}

void library_writes(machine *state, call *made, const effect *applied)
{
    value length = library_product(state, made, applied, 1);
    value to = follow_span(state, made, applied, 0, length, true);
    write_bytes(state, to, length, true);
    made->has_filled = true;
}

static bool is_whole_record(machine *state, value pointer, value length)
{
    const code_type *type = machine_target(state, pointer.type);
    return at_start(pointer) && type->kind == TYPE_RECORD &&
           value_is(length, code_program_size(state->program, type));
}

void library_moves(machine *state, call *made, const effect *applied)
{
    value length = library_length(state, made, applied, 2);
    value to = follow_span(state, made, applied, 0, length, true);
    value from = follow_span(state, made, applied, 1, length, false);
    taint marks = from.base->taint;
    taint_note_copy(state, marks);
    bool is_text = from.base->has_length && !from.base->is_unterminated;
    value own = is_text ? text_length(state, from) : length;
    if (is_whole_record(state, to, length) && is_whole_record(state, from, length)) {
        memory_copy(state, to.base, from.base);
    } else if (is_text && proves(state, OP_LESS, own, length)) {
        text_write(state, to, own, text_known(from), marks);
    } else {
        memory_lose_track(from.base);
        write_bytes(state, to, length, is_text && proves(state, OP_LESS_EQUAL, length, own));
        to.base->taint |= marks;
    }
}

void library_fills(machine *state, call *made, const effect *applied)
{
    value length = library_length(state, made, applied, 1);
    value to = follow_span(state, made, applied, 0, length, true);
    value byte = applied->count > 2 ? library_length(state, made, applied, 2) : value_size(0);
    object *thing = to.base;
    bool is_whole = at_start(to) &&
                    (thing->has_size ? proves(state, OP_GREATER_EQUAL, length, thing->size)
                                     : library_expression(made, applied, 1)->kind == NODE_SIZEOF);
    if (value_is(byte, 0) && is_whole && !thing->is_constant) {
        memory_zero(thing);
        state->done.changes++;
        return;
    }
    write_bytes(state, to, length, is_whole && !byte.symbol);
    if (!at_start(to) || byte.symbol || length.symbol || !byte.offset)
        return;
    thing->solid = length.offset;
    if (thing->has_length)
        thing->length = length;
}

void library_string(machine *state, call *made, const effect *applied)
{
    library_text(state, made, applied, 0);
}

void library_writes_string(machine *state, call *made, const effect *applied)
{
    value room =
        applied->count > 1 ? library_length(state, made, applied, 1) : value_size(INT64_MAX);
    value to = applied->count > 1 ? follow_span(state, made, applied, 0, room, true)
                                  : library_buffer(state, made, applied, 0);
    value length = text_any_length(state, value_plus(room, -1), 0);
    assume(state, OP_GREATER, length, value_size(0));
    length.symbol->is_vague = applied->count == 1;
    text_write(state, to, length, NULL, 0);
    to.base->has_prefix = false;
    made->has_filled = true;
}

static taint passed_taint(machine *state, value from)
{
    taint_note_copy(state, text_passed_taint(from));
    return text_passed_taint(from);
}

/* strncpy writes exactly `room` bytes, with no terminator if the source is as long. */
static void copy_bounded(machine *state, call *made, const effect *applied)
{
    value room = library_length(state, made, applied, 2);
    value to = follow_span(state, made, applied, 0, room, true);
    value from = library_buffer(state, made, applied, 1), length = text_length(state, from);
    bool terminated = stays_terminated(state, to, room);
    bool is_cut = value_exceeds(state, value_plus(length, 1), room) != EXCESS_NONE;
    text_write(state, to, value_least(state, length, room), text_known(from),
               passed_taint(state, from));
    to.base->has_prefix = from.base->has_prefix;
    to.base->is_padded = terminated;
    if (is_cut && !terminated && at_start(to))
        mark_unterminated(state, to.base);
}

static void put_text(machine *state, value to, value from, value length)
{
    access_check_bounds(state, to, value_plus(length, 1), true);
    if (to.base->has_size && to.base->is_reported)
        assume(state, OP_LESS, value_add(state, value_offset(to), length), to.base->size);
    text_write(state, to, length, text_known(from), passed_taint(state, from));
}

void library_copies(machine *state, call *made, const effect *applied)
{
    if (applied->count > 2) {
        copy_bounded(state, made, applied);
        return;
    }
    value to = library_buffer(state, made, applied, 0),
          from = library_text(state, made, applied, 1);
    put_text(state, to, from, text_length(state, from));
    to.base->has_prefix = from.base->has_prefix;
}

void library_appends(machine *state, call *made, const effect *applied)
{
    value to = library_text(state, made, applied, 0);
    value from = applied->count > 2 ? library_buffer(state, made, applied, 1)
                                    : library_text(state, made, applied, 1);
    value before = text_length(state, to), length = text_length(state, from);
    if (applied->count > 2)
        length = value_least(state, length, library_length(state, made, applied, 2));
    bool has_prefix =
        to.base->has_prefix || (!(to.base->taint & TAINT_INPUT) && !value_is(before, 0));
    to.base->is_sql |= text_is_sql(text_known(to));
    put_text(state, value_add(state, to, before), from, length);
    to.base->has_prefix = has_prefix;
}

void library_duplicates(machine *state, call *made, const effect *applied)
{
    value from = applied->count > 1 ? library_buffer(state, made, applied, 0)
                                    : library_text(state, made, applied, 0);
    value length = text_length(state, from);
    if (applied->count > 1)
        length = value_least(state, length, library_length(state, made, applied, 1));
    made->result = value_typed(heap_allocate(state, NULL, FAMILY_MALLOC), &code_text_type);
    object_resize(made->result.base, value_plus(length, 1));
    text_write(state, made->result, length, text_known(from), passed_taint(state, from));
    made->result.base->has_prefix = from.base->has_prefix;
}
