/* The life of allocations and handles. */
#include "services/vulnd/code/engine/access.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/taint.h"

enum { MOST_FORKS = 16 };
static const int64_t reasonable_heap = INT64_C(1) << 30;

static bool is_length(value size)
{
    const symbol *unknown = size.symbol;
    if (unknown && unknown->depth)
        return is_length(unknown->left) && is_length(unknown->right);
    return !unknown || unknown->role == ROLE_LENGTH || unknown->role == ROLE_ROUNDS;
}

/* A copy of something that is already in memory needs no limit of its own. */
void heap_check_size(machine *state, value size, int64_t reasonable)
{
    if (value_is_driven(size) && !is_length(size) && value_range(size).high > reasonable &&
        !(size.symbol->is_capped && size.symbol->bounds.high < reasonable))
        report(state, CHECK_UNBOUNDED_ALLOCATION, CONFIDENCE_MEDIUM,
               taint_history(state, value_taint(size)), "input sets the size of %s, with no limit",
               quote(state, state->node));
}

value heap_allocate(machine *state, const value *size, heap_family family)
{
    object *block = object_new(state, OBJECT_HEAP);
    block->family = (uint8_t)family;
    block->history = event_new(state, NULL, "allocates");
    if (size && !size->base) {
        heap_check_size(state, *size, reasonable_heap);
        if (value_range(*size).high >= 0)
            object_resize(block, *size);
    }
    return value_pointer(block, &code_pointer_type);
}

static bool is_at_start(const object *thing)
{
    for (; thing->parent; thing = thing->parent) {
        if (!thing->is_first_member)
            return false;
    }
    return true;
}

static bool has_moved(machine *state, value pointer)
{
    value offset = value_offset(pointer);
    if (pointer.base->parent)
        return value_is(offset, 0) && !is_at_start(pointer.base);
    return proves(state, OP_UNEQUAL, offset, value_size(0)) ||
           (offset.symbol && offset.symbol->is_position && value_range(offset).high > 0);
}

static bool check_release(machine *state, value pointer, heap_family family,
                          const code_node *expression)
{
    static const char *const releases[] = {"free", "delete", "delete[]"};
    object *root = object_root(pointer.base);
    code_confidence confidence = path_confidence(state);
    if (root->kind == OBJECT_LOCAL || root->kind == OBJECT_LITERAL ||
        (root->kind == OBJECT_GLOBAL && root->type)) {
        report(state, CHECK_FREE_NOT_ON_HEAP, confidence, NULL, "%s points to %s",
               quote(state, expression), quote_object(state, root));
    } else if (root->is_released && !root->is_reported) {
        report(state, CHECK_DOUBLE_FREE, confidence, root->history, "%s has already been freed",
               quote(state, expression));
    } else if (root->kind == OBJECT_HEAP && has_moved(state, pointer)) {
        report(state, CHECK_FREE_INSIDE_BUFFER, confidence, root->history,
               "%s has moved from the start of its allocation", quote(state, expression));
    } else if (root->kind == OBJECT_HEAP && root->family != family) {
        report(state, CHECK_MISMATCHED_FREE, confidence, root->history, "%s needs %s, not %s",
               quote(state, expression), releases[root->family], releases[family]);
    } else {
        return true;
    }
    return false;
}

void heap_release(machine *state, value pointer, heap_family family, const code_node *expression)
{
    range bounds = value_range(pointer);
    if (!pointer.base && (!pointer.symbol || (bounds.low == 0 && bounds.high == 0)))
        return;
    if (!pointer.base && pointer.symbol->is_number)
        access_follow(state, pointer, expression);
    pointer = memory_materialise(state, pointer);
    if (pointer.base->alias && !access_test_pointer(state, pointer))
        return;
    pointer = memory_settle(pointer);
    object *root = object_root(pointer.base);
    if (pointer.base->is_null || (root->is_released && root->is_reported))
        return;
    state->done.changes++;
    if (!check_release(state, pointer, family, expression)) {
        root->is_reported = root->has_escaped = true;
    } else if (pointer.symbol || pointer.offset || !is_at_start(pointer.base)) {
        root->has_escaped = true;
    } else {
        root->is_released = true;
        root->is_reported = false;
        root->history = event_new(state, root->history, "frees it");
    }
}

void handle_close(machine *state, value handle, const code_node *expression)
{
    object *thing = memory_pointee(handle);
    if (handle.base && (thing->is_null || thing->may_be_null))
        access_follow(state, handle, expression);
    if (!thing || thing->kind != OBJECT_HANDLE ||
        (thing->descriptor && thing->descriptor->bounds.high < 0))
        return;
    if (thing->is_released)
        report(state, CHECK_DOUBLE_CLOSE, path_confidence(state), thing->history,
               "%s has already been closed", quote(state, expression));
    thing->is_released = true;
    thing->history = event_new(state, thing->history, "closes it");
}

bool heap_is_live(const object *thing)
{
    return (thing->kind == OBJECT_HEAP || thing->kind == OBJECT_HANDLE) && !thing->parent &&
           !thing->is_released && !thing->is_null &&
           (!thing->descriptor || thing->descriptor->bounds.high > 2);
}

/* The system reclaims everything when main returns, so that matters little for a handle, or when
 * main is giving up, or on a path so particular that it will be taken once at most. */
static code_confidence leak_confidence(const machine *state, const object *thing, value result)
{
    bool is_main_giving_up = !value_is(result, 0) && result.type->kind != TYPE_VOID;
    if ((thing->descriptor && thing->descriptor->is_hedged) || state->done.loop_guesses > 1 ||
        (state->starts_program && state->done.forks > MOST_FORKS))
        return CONFIDENCE_LOW;
    if (state->starts_program &&
        (thing->kind == OBJECT_HANDLE || (is_main_giving_up && thing->is_held)))
        return CONFIDENCE_LOW;
    return MIN(path_confidence(state), CONFIDENCE_MEDIUM);
}

static void mark_excused(machine *state, value result)
{
    memory_mark(result);
    for (object *thing = state->objects; thing; thing = thing->older) {
        if (!thing->alias && !thing->is_released && !object_root(thing)->is_released &&
            (thing->has_escaped || thing->kind == OBJECT_GLOBAL || thing->kind == OBJECT_FOREIGN))
            memory_mark(value_pointer(thing, &code_pointer_type));
    }
    /* What only a leaked block points to is the same leak. */
    for (object *thing = state->objects; thing; thing = thing->older) {
        if (!heap_is_live(thing) || thing->is_marked)
            continue;
        memory_mark(value_pointer(thing, &code_pointer_type));
        thing->is_marked = false;
    }
}

static void mark_held(machine *state)
{
    for (object *thing = state->objects; thing; thing = thing->older) {
        const object *root = object_root(thing);
        for (const cell *held = thing->cells; held; held = held->older) {
            object *block = memory_pointee(held->content);
            if (block && root->kind == OBJECT_LOCAL && root->frame == state->frame->id)
                block->is_held = true;
        }
    }
}

void heap_report_lost(machine *state)
{
    for (object *thing = state->objects; thing; thing = thing->older) {
        if (thing->kind == OBJECT_LOCAL && !object_root(thing)->is_released)
            thing->has_escaped = true;
    }
    heap_report_leaks(state, value_size(0));
}

void heap_report_leaks(machine *state, value result)
{
    bool any = false;
    for (const object *thing = state->objects; thing && !any; thing = thing->older)
        any = heap_is_live(thing) && !thing->has_escaped;
    if (!any)
        return;
    mark_excused(state, result);
    mark_held(state);
    const event *end = event_new(state, NULL, "leaves without releasing it");
    for (const object *thing = state->objects; thing; thing = thing->older) {
        if (heap_is_live(thing) && !thing->is_marked && !thing->is_reported)
            report_at(state, event_first(thing->history),
                      thing->kind == OBJECT_HEAP ? CHECK_MEMORY_LEAK : CHECK_HANDLE_LEAK,
                      leak_confidence(state, thing, result), end, "%s is never %s",
                      quote_object(state, thing), thing->kind == OBJECT_HEAP ? "freed" : "closed");
    }
}
