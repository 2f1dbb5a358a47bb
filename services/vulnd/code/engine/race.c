#include "services/vulnd/code/engine/race.h"

#include "services/vulnd/code/engine/execute.h"
#include "services/vulnd/code/engine/report.h"

enum { MOST_THREADS = 8, MOST_ACCESSES = 24 };

typedef struct touch {
    int64_t offset;
    uint64_t locks;
    uint32_t thread;
    bool writes, in_handler;
    const event *where;
    struct touch *older;
} touch;

static bool is_concurrent(const threading *threads, const touch *earlier)
{
    if (earlier->thread == threads->current)
        return false;
    return earlier->in_handler || earlier->thread > threads->joined;
}

static bool is_read_in_handler(const object *thing)
{
    const touch *one = thing->accesses;
    while (one && (!one->in_handler || one->writes))
        one = one->older;
    return one;
}

static void report_race(machine *state, object *thing, const touch *earlier, bool writes)
{
    bool by_signal = earlier->in_handler || state->threads.in_handler;
    const event *here = event_new(state, NULL, writes ? "writes it" : "reads it");
    const event *write = writes ? here : earlier->where, *other = writes ? earlier->where : here;
    /* A flag that one side sets and the other polls is a race in name only. */
    bool is_flag =
        by_signal ? !is_read_in_handler(thing) && thing->type && thing->type->kind != TYPE_ARRAY
                  : writes != earlier->writes && thing->is_volatile;
    report_at(state, write, by_signal ? CHECK_SIGNAL_RACE : CHECK_DATA_RACE,
              is_flag || state->threads.is_opaque ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM, other,
              "%s is written here while %s may use it, with no lock in common",
              quote_object(state, thing), by_signal ? "a signal's other side" : "another thread");
    if (!is_flag)
        object_root(thing)->is_raced = true;
}

void race_note_access(machine *state, place at, bool writes)
{
    const threading *threads = &state->threads;
    object *thing = at.base, *root = object_root(thing);
    bool is_private =
        root->kind != OBJECT_GLOBAL && root->thread == threads->current && !thing->accesses;
    if (is_private || thing->is_atomic || root->is_atomic || root->is_raced || at.symbol ||
        root->kind == OBJECT_FOREIGN || (root->kind == OBJECT_GLOBAL && !root->type))
        return;
    size_t count = 0;
    for (const touch *earlier = thing->accesses; earlier; earlier = earlier->older, count++) {
        if (earlier->offset != at.offset)
            continue;
        if (earlier->thread == threads->current && earlier->writes == writes &&
            earlier->locks == threads->locks)
            return;
        if ((writes || earlier->writes) && !(earlier->locks & threads->locks) &&
            is_concurrent(threads, earlier) && !root->is_raced)
            report_race(state, thing, earlier, writes);
    }
    if (!threads->current || count >= MOST_ACCESSES)
        return;
    touch *made = ARENA_NEW(state->pool, touch);
    *made =
        (touch){at.offset,           threads->locks,
                threads->current,    writes,
                threads->in_handler, event_new(state, NULL, writes ? "writes it too" : "reads it"),
                thing->accesses};
    thing->accesses = made;
}

object *race_shared_file(machine *state, const char *path)
{
    if (!path || !state->threads.current)
        return NULL;
    for (object *thing = state->objects; thing; thing = thing->older) {
        if (thing->kind == OBJECT_GLOBAL && thing->is_file && g_str_equal(thing->name, path))
            return thing;
    }
    object *file = object_typed(state, OBJECT_GLOBAL, path, &code_unknown_type);
    file->is_file = true;
    return file;
}

void race_run_thread(machine *state, value routine, const value *argument, bool is_handler)
{
    const code_function *function = routine.base ? routine.base->function : NULL;
    threading outer = state->threads;
    if (function && !outer.current && outer.started < MOST_THREADS && !state->stopped) {
        bool was_doubtful = state->is_doubtful;
        uint32_t guesses = state->done.guesses, blind_guesses = state->blind_guesses;
        value given = argument ? *argument : value_unknown(state, &code_int_type);
        state->threads.current = ++state->threads.started;
        state->threads.locks = 0;
        state->threads.in_handler = is_handler;
        state->epoch++; /* it may run at any time from now on */
        execute_function(state, function, &given, 1);
        state->threads.current = 0;
        state->threads.locks = outer.locks;
        state->threads.in_handler = state->stopped = false;
        state->is_doubtful = was_doubtful;
        state->done.guesses = guesses;
        state->blind_guesses = blind_guesses;
    }
    state->epoch++;
    if (argument)
        memory_surrender(*argument);
}

void race_set_lock(machine *state, const value *lock, bool held)
{
    const object *thing = lock ? memory_pointee(*lock) : NULL;
    /* A lock that cannot be told apart from others counts as all of them. */
    bool is_known = thing && thing->name && object_root((object *)thing)->kind != OBJECT_FOREIGN;
    uint64_t bits = is_known ? UINT64_C(1) << g_str_hash(thing->name) % 64 : UINT64_MAX;
    state->threads.locks = held ? state->threads.locks | bits : state->threads.locks & ~bits;
}
