#include "services/vulnd/code/engine/report.h"

enum { LONGEST_QUOTE = 60, MOST_DECISIONS = 6, MOST_HISTORY = 12, MOST_GUESSES = 12 };

const event *event_new(machine *state, const event *earlier, const char *note)
{
    event *made = ARENA_NEW(state->pool, event);
    *made = (event){earlier, state->frame->call, state->frame->function, state->node,
                    note,    ++state->clock};
    return made;
}

const event *event_first(const event *history)
{
    while (history && history->earlier)
        history = history->earlier;
    return history;
}

code_confidence path_confidence(const machine *state)
{
    if (state->blind_guesses || state->done.guesses > MOST_GUESSES)
        return CONFIDENCE_LOW;
    return state->done.guesses ? CONFIDENCE_MEDIUM : CONFIDENCE_HIGH;
}

const char *quote(machine *state, const code_node *node)
{
    g_autofree char *text = code_node_text(machine_unit(state), node, LONGEST_QUOTE);
    return arena_printf(state->pool, "`%s`", text);
}

const char *quote_object(machine *state, const object *thing)
{
    if (thing->name)
        return arena_printf(state->pool, "`%s`", thing->name);
    const event *origin = event_first(thing->history);
    if (!origin)
        return thing->kind == OBJECT_LITERAL ? "a string literal" : "the buffer";
    g_autofree char *text = code_node_text(origin->function->unit, origin->node, LONGEST_QUOTE);
    return arena_printf(state->pool, "%s `%s`",
                        thing->kind == OBJECT_HEAP ? "the memory from" : "the result of", text);
}

static int by_time(const void *left, const void *right)
{
    const event *a = *(const event *const *)left, *b = *(const event *const *)right;
    return (a->time > b->time) - (a->time < b->time);
}

static void collect(GPtrArray *events, const event *latest, size_t most)
{
    for (size_t count = 0; latest; latest = latest->earlier) {
        if (count++ < most || (most == MOST_HISTORY && !latest->earlier))
            g_ptr_array_add(events, (void *)latest);
    }
}

static void add_steps(const machine *state, code_finding *finding, const event *history)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    collect(events, history, MOST_HISTORY);
    collect(events, state->decisions, MOST_DECISIONS);
    for (const frame *active = state->frame; active->call; active = active->caller)
        g_ptr_array_add(events, (void *)active->call);
    g_ptr_array_sort(events, by_time);
    for (guint i = 0; i < events->len; i++) {
        const event *step = events->pdata[i], *previous = i ? events->pdata[i - 1] : NULL;
        if (previous && previous->node == step->node && previous->note == step->note)
            continue;
        const code_unit *unit = step->function->unit;
        g_autofree char *text = code_node_text(unit, step->node, LONGEST_QUOTE);
        g_autofree char *note = g_strdup_printf("`%s` %s", text, step->note);
        code_finding_add_step(finding, unit->path, step->node->line, note);
    }
}

/* Many paths come by one flaw, and only one that is surer than the last is worth writing down. The
 * table holds, for each subject and check, the best confidence so far plus one. */
bool report_is_news(machine *state, const void *subject, check kind, code_confidence confidence)
{
    if (state->stopped)
        return false;
    confidence = state->is_doubtful ? CONFIDENCE_LOW : confidence;
    uint8_t *best = g_hash_table_lookup(state->reported, subject);
    if (!best) {
        best = g_malloc0(CHECK_COUNT);
        g_hash_table_insert(state->reported, (void *)subject, best);
    }
    if (best[kind] > confidence)
        return false;
    best[kind] = (uint8_t)(confidence + 1);
    return true;
}

/* A leak or a null pointer is the caller's doing, not that of a helper in another file. */
static const event *blame(const event *where, check kind)
{
    if (kind != CHECK_MEMORY_LEAK && kind != CHECK_HANDLE_LEAK &&
        kind != CHECK_UNBOUNDED_ALLOCATION && kind != CHECK_NULL_DEREFERENCE)
        return where;
    const code_unit *helper = where->function->unit;
    const event *outer = where;
    while (outer && outer->function->unit == helper)
        outer = outer->call;
    return outer ? outer : where;
}

G_GNUC_PRINTF(6, 0)
static void record(machine *state, const event *where, check kind, code_confidence confidence,
                   const event *history, const char *format, va_list arguments)
{
    const event *inner = where;
    where = blame(where, kind);
    if (state->is_doubtful || where->function->partial)
        confidence = state->is_doubtful ? CONFIDENCE_LOW : MIN(confidence, CONFIDENCE_MEDIUM);
    if (!report_is_news(state, inner->node, kind, confidence))
        return;
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    if (inner != where) {
        g_autofree char *own = message;
        message = g_strdup_printf("in `%s`, %s", inner->function->name, own);
    }
    code_finding *finding =
        code_results_add(state->results, &checks[kind], confidence, where->function->unit->path,
                         where->function->name, where->node->line, message);
    add_steps(state, finding, history);
}

void report(machine *state, check kind, code_confidence confidence, const event *history,
            const char *format, ...)
{
    event here = {
        .call = state->frame->call, .function = state->frame->function, .node = state->node};
    va_list arguments;
    va_start(arguments, format);
    record(state, &here, kind, confidence, history, format, arguments);
    va_end(arguments);
}

void report_at(machine *state, const event *where, check kind, code_confidence confidence,
               const event *history, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(state, where, kind, confidence, history, format, arguments);
    va_end(arguments);
}
