/* The second solver: the clingo program, run on the exported model. */
#include "services/malxd/explain/asp.h"
#include "services/malxd/explain/search.h"

#include <sys/mman.h>

#include "common/sdk/member/file.h"

typedef struct {
    bool has_witness, finished;
} clingo_outcome;

static void take_input(gpointer descriptor)
{
    dup2(GPOINTER_TO_INT(descriptor), STDIN_FILENO);
}

/* What clingo printed; NULL, with the reason in the engine, if it could not be run. */
static char *run_clingo(solver *engine, const GString *query, const char *strategy)
{
    g_auto(file_descriptor) input = memfd_create("program", MFD_CLOEXEC);
    if (input < 0 || dprintf(input, "%s%s", engine->program, query->str) < 0 ||
        lseek(input, 0, SEEK_SET) != 0) {
        (void)file_fail(&engine->failure, "write", "the program for clingo");
        return NULL;
    }
    double seconds = (double)(engine->deadline_us - g_get_monotonic_time()) / G_USEC_PER_SEC;
    g_autofree char *limit = g_strdup_printf("--time-limit=%.0f", fmax(ceil(seconds), 1));
    const char *arguments[] = {"clingo", "--outf=2", "--quiet=1", limit, strategy, NULL};
    char *output = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_spawn_sync(NULL, (char **)arguments, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, take_input,
                      GINT_TO_POINTER(input), &output, NULL, NULL, &failure))
        error_format(&engine->failure, FERRULE_SYSTEM,
                     "cannot run clingo: %s; install it (Debian's package is gringo), or leave out "
                     "--solver",
                     failure->message);
    return output;
}

static void read_witness(const space *domain, const json_t *atoms, cell *point)
{
    for (size_t index = 0; index < json_array_size(atoms); index++) {
        const char *atom = json_string_value(json_array_get(atoms, index));
        if (!atom || !g_str_has_prefix(atom, "in("))
            continue;
        char *end;
        size_t axis = g_ascii_strtoull(atom + strlen("in("), &end, 10);
        size_t code = *end ? g_ascii_strtoull(end + 1, NULL, 10) : SIZE_MAX;
        if (axis < domain->axis_count && code < domain->axes[axis].count)
            point[axis] = (cell)code;
    }
}

static clingo_outcome ask_once(solver *engine, const GString *query, const char *strategy,
                               cell *point)
{
    g_autofree char *output = run_clingo(engine, query, strategy);
    g_autoptr(json_t) reply = output ? json_loads(output, 0, NULL) : NULL;
    const char *result = json_string_value(json_object_get(reply, "Result"));
    const json_t *witnesses =
        json_object_get(json_array_get(json_object_get(reply, "Call"), 0), "Witnesses");
    const json_t *last = json_array_get(witnesses, json_array_size(witnesses) - 1);
    read_witness(engine->domain, json_object_get(last, "Value"), point);
    clingo_outcome outcome = {last != NULL, g_strcmp0(result, "UNSATISFIABLE") == 0 ||
                                                g_strcmp0(result, "OPTIMUM FOUND") == 0};
    if (!outcome.has_witness && !outcome.finished && solver_has_time(engine))
        error_format(&engine->failure, FERRULE_SYSTEM,
                     "clingo stopped without an answer; it may lack memory, so leave out --solver");
    return outcome;
}

/* Asks again whenever rounding lets through a witness that misses the goal. */
static clingo_outcome ask(solver *engine, GString *query, margin_goal goal, const char *strategy,
                          cell *point)
{
    if (!engine->program) {
        GString *program = g_string_new(NULL);
        asp_write_model(program, engine->domain, NULL);
        engine->program = g_string_free(program, FALSE);
    }
    asp_write_goal(query, engine->domain, goal);
    while (search_goes_on(engine)) {
        clingo_outcome outcome = ask_once(engine, query, strategy, point);
        if (!outcome.has_witness || goal_is_met(goal, space_margin(engine->domain, point)))
            return outcome;
        asp_write_exclusion(query, engine->domain, point);
    }
    return (clingo_outcome){0};
}

answer clingo_reach(solver *engine, const span *box, margin_goal goal, cell *point)
{
    g_autoptr(GString) query = g_string_new(NULL);
    asp_write_box(query, engine->domain, box);
    clingo_outcome outcome = ask(engine, query, goal, NULL, point);
    return outcome.has_witness ? ANSWER_YES : outcome.finished ? ANSWER_NO : ANSWER_UNKNOWN;
}

change_bounds clingo_cheapest(solver *engine, const change_query *query, cell *witness)
{
    g_autoptr(GString) text = g_string_new(NULL);
    asp_write_costs(text, engine->domain, query);
    /* Raising a lower bound is clingo's faster way to a small count, but not to a distance. */
    const char *strategy = query->metric == METRIC_FEWEST ? "--opt-strategy=usc" : NULL;
    clingo_outcome outcome = ask(engine, text, query->goal, strategy, witness);
    int64_t found =
        outcome.has_witness ? change_cost(engine->domain, query->costs, witness) : INT64_MAX;
    return (change_bounds){outcome.finished ? found : 1, found};
}
