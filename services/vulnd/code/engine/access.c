#include "services/vulnd/code/engine/access.h"

#include "services/vulnd/code/engine/race.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

enum { FIRST_PAGE = 4096 };

bool access_test_pointer(machine *state, value pointer)
{
    object *thing = pointer.base;
    if (thing->may_be_null) {
        thing->may_be_null = false;
        thing->is_null = !machine_fork(state, thing->is_guess);
        thing->frame = state->frame->id;
        /* How another file's function fails is a guess about its contract. */
        state->frame->guesses += thing->is_null && machine_unit(state) != state->home;
        state->done.input_forks += thing->is_fresh_input;
        if (thing->is_null && thing->seeks_dots)
            taint_note_search(state, thing->alias->taint, ".");
        if (thing->is_null && thing->replaced)
            thing->replaced->is_released = false;
    }
    return !thing->is_null;
}

static bool is_active(const machine *state, uint32_t frame_id)
{
    for (const frame *active = state->frame; active; active = active->caller) {
        if (active->id == frame_id)
            return true;
    }
    return false;
}

/* A called function that guards against null says nothing of what its caller passes. */
static void report_null(machine *state, const code_node *expression, uint32_t tested_in,
                        const event *history)
{
    bool is_defensive = (tested_in && !is_active(state, tested_in)) || state->done.loop_guesses ||
                        (state->frame->caller && state->done.guesses > state->frame->guesses);
    report(state, CHECK_NULL_DEREFERENCE, is_defensive ? CONFIDENCE_LOW : path_confidence(state),
           history, "%s is null here", quote(state, expression));
    state->stopped = true;
}

/* A device's register is reached through a volatile pointer, a struct or a cast literal. A plain
 * number in a plain variable is a mistake. */
static void check_fixed_address(machine *state, value pointer, const code_node *expression)
{
    const code_node *plain = code_node_uncast(expression);
    const code_type *target = machine_target(state, pointer.type);
    if (plain->kind != NODE_NAME || !plain->variable || plain->variable->is_volatile ||
        !state->starts_program || state->done.guesses || target->kind == TYPE_RECORD ||
        target->kind == TYPE_NAMED || (target->is_unsigned && pointer.offset >= FIRST_PAGE))
        return;
    report(state, pointer.offset < FIRST_PAGE ? CHECK_TYPE_CONFUSION : CHECK_UNTRUSTED_POINTER,
           CONFIDENCE_MEDIUM, NULL,
           "%s holds the number %" G_GINT64_FORMAT ", and is used as an address",
           quote(state, expression), pointer.offset);
    state->stopped = true;
}

static void check_address(machine *state, value pointer, const code_node *expression)
{
    symbol *unknown = pointer.symbol;
    range bounds = value_range(pointer);
    if (state->frame->function->partial && !unknown)
        return;
    if (bounds.low == 0 && bounds.high == 0) {
        report_null(state, expression, unknown ? unknown->zeroed_in : 0, NULL);
    } else if (unknown && !unknown->pointee && unknown->is_number && value_is_driven(pointer) &&
               bounds.high - FIRST_PAGE > UINT16_MAX && !unknown->is_capped) {
        report(state, CHECK_UNTRUSTED_POINTER, CONFIDENCE_HIGH,
               taint_history(state, unknown->taint), "input decides the address in %s",
               quote(state, expression));
    } else if (!unknown) {
        check_fixed_address(state, pointer, expression);
    } else {
        assume(state, OP_UNEQUAL, pointer, value_size(0));
    }
}

static void check_nullable(machine *state, object *thing, const code_node *expression)
{
    if (thing->is_null) {
        bool failed_allocation = thing->kind == OBJECT_HEAP || thing->kind == OBJECT_HANDLE;
        report_null(state, expression, failed_allocation ? 0 : thing->frame, thing->history);
    } else if (thing->may_be_null) {
        thing->may_be_null = false;
        code_confidence confidence =
            thing->is_seldom_null ? CONFIDENCE_LOW : MIN(path_confidence(state), CONFIDENCE_MEDIUM);
        if (report_is_news(state, event_first(thing->history)->node, CHECK_NULL_DEREFERENCE,
                           confidence))
            report(state, CHECK_NULL_DEREFERENCE, confidence, thing->history,
                   "%s may be null, and is used without a test", quote(state, expression));
    }
}

static void check_lifetime(machine *state, object *root, const code_node *expression)
{
    if (!root->is_released || root->is_reported)
        return;
    root->is_reported = true;
    if (root->kind == OBJECT_LOCAL)
        report(state, CHECK_DANGLING_STACK_POINTER, path_confidence(state), root->history,
               "%s points to %s, whose function has returned", quote(state, expression),
               quote_object(state, root));
    else if (report_is_news(state, root->history->node, CHECK_USE_AFTER_FREE,
                            MIN(path_confidence(state), CONFIDENCE_MEDIUM)))
        report(state, CHECK_USE_AFTER_FREE, path_confidence(state), root->history,
               "%s is used after it was %s", quote(state, expression),
               root->kind == OBJECT_HANDLE ? "closed" : "freed");
}

value access_follow(machine *state, value pointer, const code_node *expression)
{
    if (!pointer.base)
        check_address(state, pointer, expression);
    pointer = memory_materialise(state, pointer);
    check_nullable(state, pointer.base, expression);
    pointer = memory_settle(pointer);
    check_lifetime(state, object_root(pointer.base), expression);
    return pointer;
}

static const char *describe_extent(machine *state, value end, excess verdict)
{
    int64_t high = value_range(end).high;
    if (high > INT32_MAX / 2)
        return verdict == EXCESS_CERTAIN ? "goes past the end" : "can go past the end";
    return arena_printf(state->pool, "%s byte %" G_GINT64_FORMAT,
                        verdict == EXCESS_CERTAIN ? "reaches" : "can reach", high);
}

static void report_bounds(machine *state, object *thing, excess verdict, taint cause, bool writes,
                          const char *extent)
{
    const char *size = thing->size.symbol
                           ? ""
                           : arena_printf(state->pool, ", which has %" G_GINT64_FORMAT " bytes",
                                          thing->size.offset);
    code_confidence confidence = path_confidence(state);
    /* A guess about a loop, or inside a call, may break an invariant that is kept elsewhere. */
    if ((state->done.loop_guesses && (!thing->type || thing->kind == OBJECT_FOREIGN) &&
         verdict == EXCESS_CERTAIN) ||
        (state->frame->caller && state->frame->guesses))
        confidence = CONFIDENCE_LOW;
    if (verdict == EXCESS_POSSIBLE && (cause & TAINT_INPUT))
        confidence = MAX(confidence, CONFIDENCE_MEDIUM);
    check kind = writes ? CHECK_OUT_OF_BOUNDS_WRITE : CHECK_OUT_OF_BOUNDS_READ;
    const void *subject =
        thing->history ? (const void *)event_first(thing->history)->node : thing->type;
    bool is_own = subject && !thing->parent && (thing->history || thing->kind == OBJECT_LOCAL) &&
                  (thing->history || thing->type->kind == TYPE_ARRAY);
    if (!is_own || report_is_news(state, subject, kind, MIN(confidence, CONFIDENCE_MEDIUM)))
        report(state, kind, confidence,
               cause & TAINT_INPUT ? taint_history(state, cause) : thing->history, "%s %s of %s%s",
               quote(state, state->node), extent, quote_object(state, thing), size);
    thing->is_reported = true;
}

void access_check_bounds(machine *state, value address, value length, bool writes)
{
    object *thing = address.base;
    if (state->threads.started)
        race_note_access(state, address, writes);
    if (writes && thing->kind == OBJECT_LITERAL && !value_is(length, 0))
        report(state, CHECK_OUT_OF_BOUNDS_WRITE, path_confidence(state), NULL,
               "%s writes to a string literal, which is read-only", quote(state, state->node));
    if (!thing->has_size || thing->is_reported || thing->is_null || value_is(length, 0))
        return;
    value start = value_offset(address), end = value_add(state, start, length);
    if (!end.symbol && !thing->size.symbol && start.offset >= 0 && length.offset >= 0 &&
        end.offset <= thing->size.offset)
        return;
    excess verdict = value_exceeds(state, end, thing->size);
    if (verdict) {
        report_bounds(state, thing, verdict, value_taint(end), writes,
                      describe_extent(state, end, verdict));
    } else if (!thing->parent && (verdict = value_exceeds(state, value_size(0), start))) {
        report_bounds(state, thing, verdict, value_taint(start), writes,
                      verdict == EXCESS_CERTAIN ? "is before the start"
                                                : "can be before the start");
    } else if ((verdict = value_exceeds(state, value_size(0), length))) {
        report_bounds(state, thing, verdict, value_taint(length), writes,
                      "takes a negative length as a huge one, past the end");
    }
}

static const char *type_name(const code_type *type)
{
    return type->kind == TYPE_POINTER ? "pointer" : type->name ? type->name : "struct";
}

static bool is_scalar(const code_type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_REAL || type->kind == TYPE_POINTER;
}

static const code_type *element_of(const machine *state, const code_type *type)
{
    for (unsigned depth = 0; type->kind == TYPE_ARRAY && depth < 8; depth++)
        type = machine_target(state, type);
    return type;
}

static bool are_incompatible(const code_type *held, const code_type *used)
{
    if (!is_scalar(held) || !is_scalar(used))
        return false;
    if (held->kind == used->kind)
        return held->size != used->size;
    bool is_address_sized = held->kind != TYPE_REAL && used->kind != TYPE_REAL &&
                            held->size + used->size == (int)sizeof(int64_t);
    return !is_address_sized;
}

static void report_confusion(machine *state, object *thing, const code_type *held,
                             const code_type *used)
{
    report(state, CHECK_TYPE_CONFUSION, state->done.guesses ? CONFIDENCE_LOW : CONFIDENCE_HIGH,
           thing->history, "%s holds %s, and is used as %s", quote_object(state, thing),
           type_name(held), type_name(used));
    memory_forget(thing);
    thing->is_reported = true;
}

/* Bytes may alias anything, and an array of bytes may hold anything. */
static void check_scalar_type(machine *state, place at, bool writes)
{
    object *thing = at.base;
    if (at.type == thing->type || at.type->size == 1 || thing->is_reported)
        return;
    if (thing->kind == OBJECT_HEAP && !thing->parent && writes && !thing->type &&
        is_scalar(at.type))
        thing->stored_as = at.type;
    const code_type *held = thing->type ? element_of(state, thing->type) : thing->stored_as;
    bool is_text =
        !writes && thing->has_length && thing->kind != OBJECT_FOREIGN && is_scalar(at.type);
    if (is_text && held && held->size == 1 && !held->is_unsigned)
        report_confusion(state, thing, &(code_type){.name = "a string"}, at.type);
    if (!held || (held->size == 1 && held != thing->type))
        return;
    bool is_split = held->kind == TYPE_INTEGER && at.type->kind == TYPE_INTEGER &&
                    (held != thing->type || at.type->size < held->size);
    if (are_incompatible(held, at.type) && !is_split)
        report_confusion(state, thing, held, at.type);
}

static void check_access(machine *state, place at, bool writes)
{
    object *thing = at.base;
    if (state->threads.started)
        race_note_access(state, at, writes);
    if (at.type == thing->type && !at.symbol && !at.offset)
        return;
    check_scalar_type(state, at, writes);
    int64_t size = memory_stride(state, at.type);
    if (size % NOMINAL_SIZE || (thing->type && thing->type->kind == TYPE_ARRAY &&
                                machine_target(state, thing->type) == at.type))
        access_check_bounds(state, at, value_size(size), writes);
}

value access_read(machine *state, place from)
{
    object *thing = from.base;
    if (from.type->kind == TYPE_ARRAY || from.type->kind == TYPE_FUNCTION)
        return from;
    check_access(state, from, false);
    state->done.counter_reads += thing->is_counter;
    if (thing->blank == BLANK_UNSET && !thing->cells && thing->type && is_scalar(thing->type))
        report(state, CHECK_UNINITIALISED_VARIABLE,
               state->done.guesses ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM, NULL,
               "%s is read before it has a value", quote_object(state, thing));
    return memory_load(state, from);
}

void access_write(machine *state, place to, value content)
{
    check_access(state, to, true);
    memory_store(state, to, content);
}

static bool same_record(const code_type *a, const code_type *b)
{
    return a == b || (a->name && a->name == b->name);
}

/* Records that start alike may stand for each other that far, as C allows in a union. */
static bool shares_prefix(const machine *state, const code_type *held, const code_type *used,
                          const char *name, bool may_be_longer)
{
    const code_variable *a = held->members, *b = used->members;
    for (; a && b; a = a->next, b = b->next) {
        const code_type *own = machine_resolve(state, a->type);
        const code_type *other = machine_resolve(state, b->type);
        if (own->kind == TYPE_NAMED || other->kind == TYPE_NAMED)
            return true;
        if (own->kind != other->kind || own->size != other->size)
            return false;
        if (b->name == name)
            return a->name == name || b == used->members;
        may_be_longer &= a->name == b->name;
    }
    return may_be_longer;
}

/* C derives one struct from another by making it the first member, and casts both ways. */
static place find_record(machine *state, place record)
{
    for (object *outer = record.base; outer->is_first_member && outer->parent;) {
        outer = outer->parent;
        const code_type *type = outer->type ? outer->type : outer->stored_as;
        if (type && same_record(type, record.type))
            return value_pointer(outer, record.type);
    }
    place inner = record;
    inner.type = record.base->type ? record.base->type : record.base->stored_as;
    for (unsigned depth = 0; inner.type && inner.type->kind == TYPE_RECORD && depth < 4; depth++) {
        if (same_record(inner.type, record.type))
            return inner;
        if (!inner.type->members)
            break;
        inner = memory_member(state, inner, inner.type->members->name);
    }
    return record;
}

static void check_record_type(machine *state, place record, const char *name)
{
    object *thing = record.base;
    if (thing->kind == OBJECT_HEAP && !thing->type && !thing->stored_as)
        thing->stored_as = record.type;
    const code_type *held = thing->type ? element_of(state, thing->type) : thing->stored_as;
    if (!held || thing->is_reported || object_root(thing)->kind == OBJECT_FOREIGN ||
        same_record(held, record.type) || held->is_union || held->is_irregular ||
        record.type->is_union || record.type->is_irregular)
        return;
    const code_variable *first = record.type->members;
    bool extends_held = first && same_record(machine_resolve(state, first->type), held);
    if (extends_held && (!thing->type || first->name == name))
        return;
    if (held->kind == TYPE_RECORD
            ? !shares_prefix(state, held, record.type, name, !thing->type)
            : is_scalar(held) && held->size != 1 && held->kind != TYPE_POINTER)
        report_confusion(state, thing, held, record.type);
}

/* Reading one member of a union through another is how bytes are taken apart, so only a change
 * between numbers, reals and pointers counts. */
static void check_union(machine *state, place record, const char *name, bool writes)
{
    const code_variable *used = code_type_member(record.type, name);
    const code_variable *live = record.base->live_member;
    if (writes)
        record.base->live_member = used;
    if (writes || !used || !live || used == live)
        return;
    const code_type *held = machine_resolve(state, live->type);
    const code_type *type = machine_resolve(state, used->type);
    bool is_text = type->kind == TYPE_ARRAY && machine_target(state, type)->name &&
                   g_str_equal(machine_target(state, type)->name, "char");
    if (is_scalar(held) && (is_scalar(type) || is_text) && held->kind != type->kind) {
        bool is_pun = held->kind != TYPE_POINTER && held->size == type->size && type->is_unsigned;
        report(state, CHECK_TYPE_CONFUSION, is_pun ? CONFIDENCE_LOW : path_confidence(state), NULL,
               "%s is read, but the union holds `%s`", quote(state, state->node), live->name);
        memory_forget(record.base);
    }
}

/* The anonymous struct or union in which a member lies; or NULL. */
static const code_variable *find_anonymous(const code_type *record, const char *name)
{
    for (const code_variable *member = record->members; member; member = member->next) {
        if (member->name && *member->name == *CODE_ANONYMOUS &&
            (code_type_member(member->type, name) || find_anonymous(member->type, name)))
            return member;
    }
    return NULL;
}

place access_member(machine *state, place record, const char *name, bool writes)
{
    object *thing = record.base;
    bool at_start = !record.symbol && !record.offset;
    if (record.type->kind != TYPE_RECORD)
        return memory_member(state, record, name);
    if (at_start && record.type != thing->type) {
        record = find_record(state, record);
        check_record_type(state, record, name);
    }
    const code_variable *anonymous =
        record.type->has_anonymous ? find_anonymous(record.type, name) : NULL;
    if (anonymous)
        return access_member(state, memory_member(state, record, anonymous->name), name, writes);
    if (record.type->is_union && at_start)
        check_union(state, record, name, writes);
    /* A short allocation may be meant, so only an element that starts outside is wrong. */
    if (!at_start && (memory_stride(state, record.type) % NOMINAL_SIZE ||
                      (thing->type && machine_target(state, thing->type) == record.type)))
        access_check_bounds(state, record, value_size(1), writes);
    return memory_member(state, record, name);
}
