#include "services/vulnd/code/engine/memory.h"

#include "services/vulnd/code/engine/taint.h"
#include "services/vulnd/code/engine/text.h"

enum {
    MOST_CELLS = 48,
    FURTHEST_CHANGE = 3,
    FURTHEST_MARK = 400,
    DEEPEST_COPY = 6,
    STAND_IN_LENGTH = 4
};

object *object_new(machine *state, object_kind kind)
{
    object *made = ARENA_NEW(state->pool, object);
    made->kind = (uint8_t)kind;
    made->id = ++state->clock;
    made->epoch = state->epoch;
    made->thread = state->threads.current;
    made->older = state->objects;
    return state->objects = made;
}

int64_t memory_stride(const machine *state, const code_type *type)
{
    int64_t size = type->size ? type->size : code_program_size(state->program, type);
    if (size || type->kind != TYPE_ARRAY)
        return size ? size : NOMINAL_SIZE;
    return bound_multiply(MAX(code_program_length(state->program, type), 1), NOMINAL_SIZE);
}

object *object_typed(machine *state, object_kind kind, const char *name, const code_type *type)
{
    object *made = object_new(state, kind);
    made->name = name;
    made->type = type;
    int64_t size = type->size;
    if (type->kind == TYPE_ARRAY)
        size = bound_multiply(code_program_length(state->program, type),
                              memory_stride(state, machine_target(state, type)));
    else if (!size)
        size = code_program_size(state->program, type);
    if (size)
        object_resize(made, value_size(size));
    return made;
}

value memory_settle(value held)
{
    const symbol *unknown = held.symbol;
    if (unknown && unknown->bounds.low == unknown->bounds.high && !unknown->pointee &&
        unknown->bounds.low != 0) {
        held.offset = value_range(held).low;
        held.symbol = NULL;
    }
    while (held.base && held.base->alias && !held.base->may_be_null && !held.base->is_null) {
        value target = value_plus(held.base->alias_at, held.offset);
        held = value_typed(target, held.type);
    }
    return held;
}

value memory_nullable(machine *state, value pointer)
{
    object *maybe = object_new(state, OBJECT_FOREIGN);
    maybe->alias = pointer.base;
    maybe->alias_at = pointer;
    maybe->may_be_null = true;
    return value_pointer(maybe, pointer.type);
}

object *memory_pointee(value pointer)
{
    object *thing = pointer.base ? pointer.base : pointer.symbol ? pointer.symbol->pointee : NULL;
    while (thing && thing->alias && !thing->is_null)
        thing = thing->alias;
    return thing;
}

value memory_materialise(machine *state, value pointer)
{
    if (pointer.base)
        return pointer;
    symbol *unknown = pointer.symbol;
    object *thing = unknown ? unknown->pointee : NULL;
    if (!thing) {
        thing = object_new(state, OBJECT_FOREIGN);
        thing->is_volatile = !unknown; /* a fixed address is a device's register */
    }
    if (unknown && !unknown->pointee) {
        thing->taint = unknown->is_number ? 0 : unknown->taint;
        unknown->pointee = thing;
    }
    return (value){thing, NULL, 0, unknown ? pointer.offset : 0, pointer.type};
}

void memory_escape(value given)
{
    object *thing = memory_pointee(given);
    if (thing)
        object_root(thing)->has_escaped = true;
    else if (given.symbol && given.symbol->depth)
        memory_escape(given.symbol->left);
}

static void forget(object *thing, unsigned reach)
{
    const cell *cells = g_steal_pointer(&thing->cells);
    thing->cell_count = 0;
    thing->blank = BLANK_UNKNOWN;
    thing->live_member = NULL;
    text_forget(thing);
    cell **kept = &thing->cells;
    for (cell *held = (cell *)cells, *older; held; held = older) {
        older = held->older;
        object *next = memory_pointee(held->content);
        if (held->member) { /* pointers to a member must stay good */
            forget(next, reach);
            *kept = held;
            *(kept = &held->older) = NULL;
        } else if (next) {
            memory_escape(held->content);
            if (reach && !next->is_constant && !next->is_marked) {
                next->is_marked = true;
                forget(next, reach - 1);
                next->is_marked = false;
            }
        }
    }
}

void memory_forget(object *thing)
{
    if (!thing->is_constant)
        forget(thing, 0);
}

void memory_zero(object *thing)
{
    memory_forget(thing);
    thing->blank = BLANK_ZERO;
    thing->taint = 0;
    for (const cell *held = thing->cells; held; held = held->older)
        memory_zero(held->content.base);
}

void memory_surrender(value given)
{
    object *thing = memory_pointee(given);
    memory_escape(given);
    if (!thing || thing->is_constant)
        return;
    object_root(thing)->is_surrendered = true;
    thing->is_marked = true;
    forget(thing->is_first_member ? object_root(thing) : thing, FURTHEST_CHANGE);
    thing->is_marked = false;
}

static void mark(object *thing, unsigned reach)
{
    if (!thing || thing->is_marked || !reach)
        return;
    thing->is_marked = true;
    mark(thing->parent, reach - 1);
    for (const cell *held = thing->cells; held; held = held->older)
        mark(memory_pointee(held->content), reach - 1);
}

void memory_mark(value root)
{
    mark(memory_pointee(root), FURTHEST_MARK);
}

/* Globals are forgotten lazily, when they are next used after unseen code has run. */
static void refresh(const machine *state, object *thing)
{
    object *root = object_root(thing);
    if (root->kind == OBJECT_GLOBAL && root->epoch != state->epoch) {
        root->epoch = state->epoch;
        memory_forget(root);
    }
}

static cell *find_cell(const object *thing, value at, const char *member)
{
    at.base = NULL;
    for (cell *held = thing->cells; held; held = held->older) {
        if (held->member == member && value_same(held->at, at))
            return held;
    }
    return NULL;
}

static void add_cell(machine *state, object *thing, value at, const char *member, value content)
{
    if (thing->cell_count >= MOST_CELLS) {
        for (const cell *held = thing->cells; held; held = held->older)
            memory_escape(held->content);
        thing->has_escaped |= member != NULL;
        thing->cells = NULL;
        thing->cell_count = 0;
        thing->blank = BLANK_UNKNOWN;
    }
    cell *made = ARENA_NEW(state->pool, cell);
    *made = (cell){value_offset(at), member, content, thing->cells};
    thing->cells = made;
    thing->cell_count++;
}

/* An access at an unknown index may touch any element, so none can be said to leak. */
void memory_lose_track(const object *thing)
{
    for (const cell *held = thing->cells; held; held = held->older) {
        if (!held->member)
            memory_escape(held->content);
        else
            memory_lose_track(held->content.base);
    }
}

static value load_blank(machine *state, place from)
{
    object *thing = from.base;
    if (thing->kind == OBJECT_ARGUMENTS || thing->is_option)
        return taint_argument(state, from);
    if (from.type->size == 1 && from.type->kind == TYPE_INTEGER)
        return text_character(state, from);
    if (thing->blank == BLANK_ZERO && (!from.symbol || !thing->cells))
        return value_constant(0, from.type);
    value fresh = value_tainted(value_unknown(state, from.type), thing->taint);
    fresh.symbol->is_number = thing->taint && object_root(thing)->kind != OBJECT_FOREIGN;
    return fresh;
}

value memory_load(machine *state, place from)
{
    object *thing = from.base;
    if (from.type->kind == TYPE_ARRAY || from.type->kind == TYPE_RECORD ||
        from.type->kind == TYPE_FUNCTION)
        return from;
    if (thing->is_volatile || thing->is_atomic) {
        state->done.changes++;
        return value_unknown(state, from.type);
    }
    refresh(state, thing);
    const cell *held = find_cell(thing, from, NULL);
    if (held && (held->content.type->size == from.type->size || !held->content.type->size ||
                 !from.type->size)) {
        bool is_typed = from.type->kind != TYPE_UNKNOWN && from.type->kind != TYPE_NAMED;
        return memory_settle(is_typed ? value_typed(held->content, from.type) : held->content);
    }
    if (held)
        return value_unknown(state, from.type);
    if (from.symbol)
        memory_lose_track(thing);
    value fresh = load_blank(state, from);
    if (!value_is_constant(fresh))
        add_cell(state, thing, from, NULL, fresh);
    return fresh;
}

/* Drops the cells that a store at `to` might overwrite. */
static void drop_overlapping(object *thing, place to)
{
    for (cell **link = &thing->cells; *link;) {
        const cell *held = *link;
        if (held->member || (held->at.symbol == to.symbol && held->at.offset != to.offset)) {
            link = &(*link)->older;
            continue;
        }
        if (held->at.symbol != to.symbol)
            memory_escape(held->content);
        *link = held->older;
        thing->cell_count--;
    }
}

static void copy_object(machine *state, object *to, const object *from, unsigned depth)
{
    const cell *cells = from->cells;
    to->cells = NULL;
    to->cell_count = 0;
    to->blank = from->blank == BLANK_ZERO ? BLANK_ZERO : BLANK_UNKNOWN;
    to->taint = from->taint;
    to->live_member = from->live_member;
    text_copy_state(to, from);
    for (const cell *held = cells; held && depth < DEEPEST_COPY; held = held->older) {
        value content = held->content;
        if (held->member) {
            content.base = object_new(state, to->kind);
            object *older = content.base->older;
            *content.base = *held->content.base;
            content.base->older = older;
            content.base->parent = to;
            content.base->accesses = NULL;
            content.base->is_constant = false;
            copy_object(state, content.base, held->content.base, depth + 1);
        }
        add_cell(state, to, held->at, held->member, content);
    }
}

void memory_copy(machine *state, object *to, const object *from)
{
    if (to != from)
        copy_object(state, to, from, 0);
}

static void store_record(machine *state, place to, value content)
{
    bool whole = !to.symbol && !to.offset && (!to.base->type || to.base->type->kind != TYPE_ARRAY);
    if (whole && content.base && !content.symbol && !content.offset) {
        memory_copy(state, to.base, content.base);
        return;
    }
    if (content.base)
        memory_lose_track(content.base);
    memory_forget(to.base);
}

void memory_store(machine *state, place to, value content)
{
    object *thing = to.base;
    refresh(state, thing);
    bool is_scalar_local = thing->kind == OBJECT_LOCAL && !thing->parent && thing->type &&
                           thing->type->kind != TYPE_ARRAY && thing->type->kind != TYPE_RECORD;
    state->done.changes += !is_scalar_local || thing->frame != state->frame->id;
    if (to.type->kind == TYPE_RECORD || to.type->kind == TYPE_ARRAY) {
        store_record(state, to, content);
        return;
    }
    if (!is_scalar_local) {
        if (to.type->size == 1)
            text_store_character(state, to, content);
        else
            text_forget(thing);
        if (to.type->kind != TYPE_POINTER && (to.symbol || to.type->size == 1))
            thing->taint |= value_taint(content);
    }
    if (to.symbol) {
        thing->blank =
            value_is(content, 0) && thing->blank == BLANK_ZERO ? BLANK_ZERO : BLANK_UNKNOWN;
        memory_escape(content);
    }
    cell *held = thing->cell_count == 1 ? find_cell(thing, to, NULL) : NULL;
    if (held) {
        held->content = content;
        return;
    }
    drop_overlapping(thing, to);
    add_cell(state, thing, to, NULL, content);
}

/* The last member may be a stand-in for an array of any length. */
static bool has_own_bounds(const machine *state, const code_variable *member, const object *made)
{
    return made->type->kind == TYPE_ARRAY && made->has_size &&
           (member->next || code_program_length(state->program, made->type) > STAND_IN_LENGTH);
}

place memory_member(machine *state, place record, const char *name)
{
    object *parent = record.base;
    refresh(state, parent);
    const code_variable *member = code_type_member(record.type, name);
    const code_type *type = member ? machine_resolve(state, member->type) : &code_unknown_type;
    const cell *held = find_cell(parent, record, name);
    if (held)
        return value_pointer(held->content.base, type);

    object *made = object_typed(state, parent->kind, name, type);
    made->has_size = member && has_own_bounds(state, member, made);
    made->parent = parent;
    made->is_first_member = !member || member == record.type->members || record.type->is_union;
    made->taint = parent->taint;
    made->is_volatile = parent->is_volatile || (member && member->is_volatile);
    made->is_atomic = member && member->is_atomic;
    made->thread = parent->thread;
    if (parent->blank == BLANK_ZERO && !record.symbol && member && !record.type->is_union)
        made->blank = BLANK_ZERO;
    if (record.symbol) {
        memory_lose_track(parent);
        parent->blank = BLANK_UNKNOWN;
        made->has_escaped = true;
    }
    add_cell(state, parent, record, name, value_pointer(made, type));
    return value_pointer(made, type);
}
