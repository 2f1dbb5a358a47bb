#include <math.h>

#include "common/io/report/grid.h"
#include "services/vulnd/attack/commands.h"
#include "services/vulnd/attack/trial.h"

enum { MOST_FOLDS = 100 };

static const char *const contender_names[CONTENDERS] = {"boosting", "forest", "lookup",
                                                        "device only", "commonest"};

typedef struct {
    attack_training training;
    char *split;
    int folds;
    alpha_terms alpha;
} request;

/* In the order in which they are printed. */
static json_t *measure(const multilabel_results *results, alpha_terms alpha)
{
    class_measures micro = multilabel_micro(results), macro = multilabel_macro(results);
    alpha_terms lenient = {0, alpha.miss_cost, alpha.false_cost};
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"exact_accuracy", multilabel_exact(results)},
        {"label_accuracy", multilabel_accuracy(results)},
        {"micro_precision", micro.precision},
        {"macro_precision", macro.precision},
        {"micro_recall", micro.recall},
        {"macro_recall", macro.recall},
        {"micro_f1", micro.f1},
        {"macro_f1", macro.f1},
        {"alpha_score_0", multilabel_alpha(results, lenient)},
        {"alpha_score", multilabel_alpha(results, alpha)},
    };
    json_t *object = json_object();
    for (size_t index = 0; index < G_N_ELEMENTS(figures); index++)
        json_object_set_new(object, figures[index].name, attack_json_number(figures[index].value));
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        g_autofree char *words = g_ascii_strdown(attack_class_name(kind), -1),
                        *name = g_strconcat("f1_", g_strdelimit(words, " ", '_'), NULL);
        json_object_set_new(object, name,
                            attack_json_number(multilabel_measures(results, kind).f1));
    }
    return object;
}

static void print_table(json_t *models)
{
    g_autoptr(grid) cells = grid_new("per cent");
    for (contender who = 0; who < CONTENDERS; who++)
        grid_add_column(cells, contender_names[who]);
    json_t *first = json_object_get(models, contender_names[0]);
    for (void *at = json_object_iter(first); at; at = json_object_iter_next(first, at)) {
        const char *name = json_object_iter_key(at);
        g_autofree char *words = g_strdelimit(g_strdup(name), "_", ' ');
        grid_add(cells, "%s", words);
        for (contender who = 0; who < CONTENDERS; who++) {
            json_t *value = json_object_get(json_object_get(models, contender_names[who]), name);
            if (json_is_null(value))
                grid_add(cells, "-");
            else
                grid_add(cells, "%.1f", 100 * json_real_value(value));
        }
    }
    grid_print(cells, stdout);
}

static bool run_split(const command_line *line, const request *asked, trial_setup setup,
                      ferrule_error *error)
{
    setup.bar = progress_new(stderr);
    g_autoptr(trial) outcome = trial_run(&setup, error);
    progress_free(setup.bar);
    if (!outcome)
        return false;
    json_t *models = json_object();
    double scores[MOST_FOLDS][CONTENDERS];
    for (contender who = 0; who < CONTENDERS; who++) {
        multilabel_results results = trial_results(outcome, who, 0, setup.folds);
        json_object_set_new(models, contender_names[who], measure(&results, asked->alpha));
        for (size_t fold = 0; fold < setup.folds; fold++) {
            results = trial_results(outcome, who, fold, fold + 1);
            scores[fold][who] = multilabel_exact(&results);
        }
    }
    if (!line->json) {
        command_say("%u rows in %zu folds, %s:", setup.devices->len, setup.folds,
                    setup.grouped ? "with each device in one" : "at random");
        print_table(models);
        command_say("Ranked by exact accuracy in each fold:");
    }
    json_t *ranks =
        attack_report_ranks(line, contender_names, CONTENDERS, &scores[0][0], setup.folds);
    command_report(line,
                   json_pack("{ss si si so so}", "split", setup.grouped ? "grouped" : "random",
                             "rows", setup.devices->len, "folds", asked->folds, "models", models,
                             "ranks", ranks),
                   "%s", "");
    return true;
}

static bool is_share(double value)
{
    return value >= 0 && value <= 1;
}

static bool evaluate(command_line *line, void *context, ferrule_error *error)
{
    const request *asked = context;
    bool at_random = g_strcmp0(asked->split, "grouped"),
         grouped = g_strcmp0(asked->split, "random");
    if (asked->split && at_random && grouped)
        return error_set(error, FERRULE_INVALID, "--split must be random or grouped");
    if (asked->folds < 2 || asked->folds > MOST_FOLDS)
        return error_set(error, FERRULE_INVALID, "--folds must be from 2 to %d", MOST_FOLDS);
    if (!(asked->alpha.forgiveness >= 0) || !is_share(asked->alpha.miss_cost) ||
        !is_share(asked->alpha.false_cost))
        return error_set(error, FERRULE_INVALID,
                         "--alpha must be 0 or more, and --beta and --gamma from 0 to 1");
    trial_setup setup = {.folds = (size_t)asked->folds};
    g_autoptr(GPtrArray) devices = attack_training_load(line, &asked->training, &setup.plan, error);
    setup.devices = devices;
    if (!devices || (at_random && !run_split(line, asked, setup, error)))
        return false;
    setup.grouped = true;
    return !grouped || run_split(line, asked, setup, error);
}

int attack_eval_command(int argc, char **argv)
{
    request asked = {.folds = 10, .alpha = {1, 1, 1}};
    GOptionEntry options[5 + ATTACK_TRAINING_ENTRIES + 1] = {
        {"split", 0, 0, G_OPTION_ARG_STRING, &asked.split,
         "random, or grouped by device (default: both)", "HOW"},
        {"folds", 0, 0, G_OPTION_ARG_INT, &asked.folds, "How many (default: 10)", "N"},
        {"alpha", 0, 0, G_OPTION_ARG_DOUBLE, &asked.alpha.forgiveness,
         "The alpha score's harshness (default: 1)", "N"},
        {"beta", 0, 0, G_OPTION_ARG_DOUBLE, &asked.alpha.miss_cost,
         "Its cost of a missed class (default: 1)", "N"},
        {"gamma", 0, 0, G_OPTION_ARG_DOUBLE, &asked.alpha.false_cost,
         "Its cost of a false class (default: 1)", "N"},
    };
    attack_training_init(&asked.training, options + 5);
    const command_syntax syntax = {
        "ferrule attack eval", "FILE",
        "Cross-validate gradient boosting, a random forest and the lookup on labelled devices.",
        "ferrule attack eval devices.csv --split grouped", options};
    return command_run(&syntax, argc, argv, evaluate, &asked);
}
