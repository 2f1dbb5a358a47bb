/* bench-explain MODEL ROWS QUERIES SECONDS [CLASS]: puts seeded queries of each class to both
 * solvers, and prints a line of JSON for each. Times are CPU time. Ours includes coding the model's
 * intervals; clingo's is its own process alone, on a program from which held features are gone.
 * With CLASS, only ours runs, on that class. */
#include <sys/resource.h>

#include "common/ml/random.h"
#include "common/runtime/command.h"
#include "services/malxd/explain/solver.h"
#include "services/malxd/features/dataset.h"
#include "services/malxd/question.h"

enum { FEASIBLE, TIGHT, FEWEST, SMALLEST, CLASS_COUNT };

static const char *const class_names[] = {"feasibility", "tight feasibility", "fewest", "smallest"};

typedef struct {
    const malware_model *model;
    const float *row;
    size_t class;
    feature_domain *domains;
    margin_goal goal;
    double seconds;
} trial;

static double cpu_ms(int who)
{
    struct rusage used;
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3;
}

/* The answer, or the least cost; null if time ran out. */
static json_t *solve(const trial *query, solver *engine)
{
    g_autofree cell *home = space_locate(engine->domain, query->row);
    g_autofree cell *point = space_locate(engine->domain, query->row);
    if (query->class <= TIGHT) {
        g_autofree span *box = space_whole_box(engine->domain);
        answer found = solver_reach(engine, box, query->goal, point);
        return found == ANSWER_UNKNOWN ? json_null() : json_boolean(found == ANSWER_YES);
    }
    change_metric metric = query->class == FEWEST ? METRIC_FEWEST : METRIC_SMALLEST;
    g_autofree int32_t *costs = change_costs(engine->domain, query->row, metric);
    change_bounds bounds =
        solver_cheapest(engine, &(change_query){home, query->goal, metric, costs}, point);
    if (bounds.least != bounds.found)
        return json_null();
    return bounds.found == INT64_MAX ? json_false() : json_integer(bounds.found);
}

static json_t *time_solver(const trial *query, solver_kind kind)
{
    int who = kind == SOLVER_CLINGO ? RUSAGE_CHILDREN : RUSAGE_SELF;
    double start = cpu_ms(who);
    g_autoptr(space) domain = space_new(query->model->trees, query->domains, NULL);
    g_autoptr(solver) engine = solver_new(domain, kind, query->seconds);
    json_t *found = solve(query, engine);
    if (engine->failure.status != FERRULE_OK)
        exit(command_fail(&engine->failure));
    return json_pack("{so sf sI}", "answer", found, "ms", cpu_ms(who) - start, "nodes",
                     (json_int_t)engine->nodes);
}

/* A goal a hair beyond, or just within, the best margin that can be had. */
static margin_goal tighten(const trial *query, bool beyond)
{
    g_autoptr(space) domain = space_new(query->model->trees, query->domains, NULL);
    g_autoptr(solver) engine = solver_new(domain, SOLVER_NATIVE, query->seconds);
    g_autofree span *box = space_whole_box(domain);
    g_autofree cell *point = space_locate(domain, query->row);
    int64_t best, hair = (int64_t)(0.01 * SPACE_UNIT);
    do
        best = space_margin(domain, point);
    while (solver_reach(engine, box, (margin_goal){best + hair, INT64_MAX}, point) == ANSWER_YES);
    return (margin_goal){beyond ? best + hair : best - hair, INT64_MAX};
}

/* Minimal changes have the command's defaults. Feasibility frees a random few of the features. */
static void prepare(trial *query, random_source *random, size_t number)
{
    const schema *columns = query->model->columns;
    pb_malware_query wish = pb_malware_query_empty();
    wish.question = query->class <= TIGHT ? QUESTION(WHY) : QUESTION(COUNTERFACTUAL);
    query->domains = question_domains(columns, &wish, query->row, NULL);
    double free_features =
        query->class == TIGHT ? 40 : random_uniform(random, 5, 0.5 * (double)columns->count);
    for (size_t index = 0; query->class <= TIGHT && index < columns->count; index++)
        if (random_uniform(random, 0, (double)columns->count) > free_features)
            query->domains[index].least = query->domains[index].most = query->row[index];
    bool above = ensemble_margin(query->model->trees, query->row) >= 0;
    query->goal = query->class == TIGHT ? tighten(query, number % 2 == 0)
                  : above               ? goal_below(number % 2 ? 0.1 : 0.5)
                                        : goal_at_least(number % 2 ? 0.9 : 0.5);
}

static bool keep_row(void *context, const float *row, bool is_malware G_GNUC_UNUSED,
                     ferrule_error *error G_GNUC_UNUSED)
{
    return g_array_append_vals(context, row, 1);
}

int main(int argc, char **argv)
{
    ferrule_error error = {FERRULE_INVALID,
                           "usage: bench-explain MODEL ROWS QUERIES SECONDS [CLASS]"};
    g_autoptr(malware_model) model = argc >= 5 ? model_load(argv[1], &error) : NULL;
    if (!model)
        return command_fail(&error);
    size_t width = model->columns->count;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, (guint)(width * sizeof(float)));
    if (!dataset_each((const char *[]){argv[2], NULL}, NULL, model->columns, keep_row, rows,
                      &error))
        return command_fail(&error);
    for (size_t class = 0; class < CLASS_COUNT; class ++) {
        random_source random = {class};
        size_t count = argc == 5 || strcmp(argv[5], class_names[class]) == 0
                           ? g_ascii_strtoull(argv[3], NULL, 10)
                           : 0;
        for (size_t number = 0; number < count; number++) {
            trial query = {model,
                           &g_array_index(rows, float, width *random_below(&random, rows->len)),
                           class, .seconds = g_ascii_strtod(argv[4], NULL)};
            prepare(&query, &random, number);
            json_t *ours = time_solver(&query, SOLVER_NATIVE);
            command_print_json(json_pack("{ss so so*}", "class", class_names[class], "ours", ours,
                                         "peer",
                                         argc == 5 ? time_solver(&query, SOLVER_CLINGO) : NULL));
            fflush(stdout);
            g_free(query.domains);
        }
    }
    return EXIT_FINE;
}
