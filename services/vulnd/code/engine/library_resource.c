/* The effects on memory, handles, files and threads. */
#include "services/vulnd/code/engine/library.h"
#include "services/vulnd/code/engine/race.h"
#include "services/vulnd/code/engine/report.h"
#include "services/vulnd/code/engine/text.h"

typedef struct file_check {
    const object *path;
    const char *text; /* or NULL */
    const event *where;
    struct file_check *older;
} file_check;

void library_exits(machine *state, call *made, const effect *applied)
{
    (void)applied;
    bool succeeds = made->count == 1 && value_is(made->arguments[0], 0);
    if (succeeds && state->starts_program && !state->threads.current && !state->stopped)
        heap_report_lost(state);
    state->stopped = true;
}

static void check_in_handler(machine *state, const call *made)
{
    if (state->threads.in_handler)
        report(state, CHECK_SIGNAL_RACE, CONFIDENCE_MEDIUM, NULL,
               "a signal handler calls `%s`, which the signal may have interrupted", made->name);
}

void library_allocates(machine *state, call *made, const effect *applied)
{
    value size = applied->count ? library_product(state, made, applied, 0) : value_size(0);
    check_in_handler(state, made);
    made->result = heap_allocate(state, applied->count ? &size : NULL, FAMILY_MALLOC);
    made->result.base->blank = BLANK_UNSET;
}

void library_allocates_stack(machine *state, call *made, const effect *applied)
{
    value size = library_length(state, made, applied, 0);
    heap_check_size(state, size, REASONABLE_STACK);
    made->result = value_pointer(object_new(state, OBJECT_LOCAL), &code_pointer_type);
    object_resize(made->result.base, size);
}

void library_zeroed(machine *state, call *made, const effect *applied)
{
    (void)state;
    (void)applied;
    if (made->result.base)
        made->result.base->blank = BLANK_ZERO;
}

void library_reallocates(machine *state, call *made, const effect *applied)
{
    value old = library_argument(state, made, applied, 0),
          size = library_product(state, made, applied, 1);
    heap_release(state, old, FAMILY_MALLOC, library_expression(made, applied, 0));
    made->result = heap_allocate(state, &size, FAMILY_MALLOC);
    object *replaced = memory_pointee(old), *block = made->result.base;
    if (!replaced || replaced->is_null)
        return;
    memory_copy(state, block, replaced);
    block->blank = BLANK_UNKNOWN;
    block->replaced = replaced;
}

void library_frees(machine *state, call *made, const effect *applied)
{
    check_in_handler(state, made);
    heap_release(state, library_argument(state, made, applied, 0), FAMILY_MALLOC,
                 library_expression(made, applied, 0));
}

void library_opens(machine *state, call *made, const effect *applied)
{
    object *handle = object_new(state, OBJECT_HANDLE);
    handle->history = event_new(state, NULL, "opens it");
    handle->is_file = made->count && rules_call_effect(state->rules, made->node, EFFECT_USES_FILE);
    handle->is_named_by_user = made->has_doubtful_path;
    handle->file = handle->is_file ? race_shared_file(state, text_known(made->arguments[0])) : NULL;
    made->result = value_pointer(handle, &code_pointer_type);
    if (applied->kind == EFFECT_OPENS)
        return;
    made->result = value_within(state, (range){-1, INT16_MAX}, &code_int_type);
    handle->descriptor = made->result.symbol;
    handle->descriptor->pointee = handle;
    handle->descriptor->is_expected = true;
}

void library_closes(machine *state, call *made, const effect *applied)
{
    handle_close(state, library_argument(state, made, applied, 0),
                 library_expression(made, applied, 0));
}

void library_uses(machine *state, call *made, const effect *applied)
{
    value used = library_argument(state, made, applied, 0);
    if (used.base && used.base->kind == OBJECT_LITERAL &&
        !rules_call_effect(state->rules, made->node, EFFECT_COMPARES)) {
        report(state, CHECK_WRONG_ARGUMENTS, CONFIDENCE_HIGH, NULL,
               "`%s` needs a stream, and is given a string", made->name);
    } else if (memory_pointee(used) || used.type->kind == TYPE_POINTER) {
        if (!used.base && memory_pointee(used) && memory_pointee(used)->descriptor)
            used = value_pointer(memory_pointee(used), &code_pointer_type);
        object *file = access_follow(state, used, library_expression(made, applied, 0)).base->file;
        if (file && rules_call_effect(state->rules, made->node, EFFECT_EXPOSES))
            race_note_access(state, value_pointer(file, &code_unknown_type), true);
    }
}

void library_keeps(machine *state, call *made, const effect *applied)
{
    memory_escape(library_argument(state, made, applied, 0));
}

void library_sets(machine *state, call *made, const effect *applied)
{
    object *thing = memory_pointee(library_argument(state, made, applied, 0));
    if (thing)
        memory_forget(thing);
}

void library_checks_file(machine *state, call *made, const effect *applied)
{
    value path = library_argument(state, made, applied, 0);
    file_check *check_made = ARENA_NEW(state->pool, file_check);
    *check_made = (file_check){memory_pointee(memory_materialise(state, path)), text_known(path),
                               event_new(state, NULL, "checks the file"), state->file_checks};
    state->file_checks = check_made;
}

void library_uses_file(machine *state, call *made, const effect *applied)
{
    value path = library_argument(state, made, applied, 0);
    for (file_check **link = &state->file_checks; *link; link = &(*link)->older) {
        const file_check *earlier = *link;
        if (earlier->path != memory_pointee(path) &&
            (!earlier->text || g_strcmp0(earlier->text, text_known(path)) != 0))
            continue;
        bool is_incidental = earlier->text && !state->starts_program &&
                             rules_call_effect(state->rules, earlier->where->node, EFFECT_SETS);
        report(state, CHECK_FILE_RACE, is_incidental ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM,
               earlier->where, "the file at %s can be replaced between its check and `%s`",
               quote(state, library_expression(made, applied, 0)), made->name);
        *link = earlier->older;
        return;
    }
}

void library_starts_thread(machine *state, call *made, const effect *applied)
{
    value argument = library_argument(state, made, applied, 1);
    bool is_handler = applied->kind == EFFECT_HANDLES_SIGNAL;
    race_run_thread(state, library_argument(state, made, applied, 0), is_handler ? NULL : &argument,
                    is_handler);
}

void library_joins(machine *state, call *made, const effect *applied)
{
    (void)made;
    (void)applied;
    state->threads.joined = state->threads.started;
    state->done.consumed -= state->done.consumed > 0;
}

void library_locks(machine *state, call *made, const effect *applied)
{
    value lock = library_argument(state, made, applied, 0);
    race_set_lock(state, applied->count ? &lock : NULL, applied->kind == EFFECT_LOCKS);
}

void library_consumes(machine *state, call *made, const effect *applied)
{
    (void)made;
    (void)applied;
    state->done.consumed++;
    state->last_start = event_new(state, NULL, "starts it");
}
