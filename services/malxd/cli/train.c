#include "services/malxd/cli/commands.h"
#include "services/malxd/cli/present.h"
#include "services/malxd/model/evaluation.h"
#include "services/malxd/model/training.h"

typedef struct {
    char *model, *label, *html, **features;
    int rounds, depth, threads, seed;
    double learning_rate, holdout;
} train_options;

static bool train(command_line *line, void *context, ferrule_error *error)
{
    const train_options *options = context;
    if (!options->model)
        return error_set(error, FERRULE_INVALID, "say where the model goes, with --out FILE");
    if (options->rounds < 1 || options->threads < 1 || options->depth < 1 ||
        options->depth > BOOSTER_MAX_DEPTH ||
        !(options->learning_rate > 0 && options->learning_rate <= 1) ||
        !(options->holdout >= 0 && options->holdout < 1))
        return error_set(error, FERRULE_INVALID,
                         "--rounds and --threads are at least 1, --depth is from 1 to %d, and "
                         "--learning-rate and --holdout are between 0 and 1",
                         BOOSTER_MAX_DEPTH);
    training_plan plan = {.paths = (const char *const *)line->operands,
                          .features = (const char *const *)options->features,
                          .label_column = options->label,
                          .out = options->model,
                          .holdout = options->holdout,
                          .threads = (unsigned)options->threads,
                          .booster = {.rounds = (unsigned)options->rounds,
                                      .depth = (unsigned)options->depth,
                                      .learning_rate = options->learning_rate,
                                      .seed = (uint32_t)options->seed},
                          .bar = progress_new(stderr)};
    g_autoptr(json_t) evaluation = training_run(&plan, error);
    progress_free(plan.bar);
    return evaluation &&
           present_result(line, evaluation, options->html, "Training", present_evaluation, error);
}

int command_train(int argc, char **argv)
{
    train_options given = {.rounds = 200,
                           .depth = 6,
                           .threads = (int)g_get_num_processors(),
                           .learning_rate = 0.1,
                           .holdout = 0.2};
    const GOptionEntry options[] = {
        OPTION("out", FILENAME, &given.model, "Where to write the model, as XGBoost's JSON",
               "FILE"),
        OPTION("features", STRING_ARRAY, &given.features,
               "Only these; \"report\" is general, header, strings and directories", "PATTERN"),
        LABEL_OPTION(&given.label),
        OPTION("rounds", INT, &given.rounds, "How many trees (default: 200)", "N"),
        OPTION("depth", INT, &given.depth, "How deep each is (default: 6)", "N"),
        OPTION("learning-rate", DOUBLE, &given.learning_rate, "How much each counts (default: 0.1)",
               "RATE"),
        OPTION("holdout", DOUBLE, &given.holdout,
               "The share kept back to measure it (default: 0.2)", "SHARE"),
        OPTION("seed", INT, &given.seed, "Chooses the rows kept back", "N"),
        OPTION("threads", INT, &given.threads, "How many to use (default: all processors)", "N"),
        HTML_OPTION(&given.html),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule malware train", "FILE...",
        "Trains a model on EMBER's JSON lines (v2 or v3) or on tables of features.",
        "ferrule malware train ember/*.jsonl --features report --out model.json", options};
    return command_run(&syntax, argc, argv, train, &given);
}

static bool evaluate(command_line *line, void *context, ferrule_error *error)
{
    const train_options *options = context;
    g_autoptr(malware_model) model = load_chosen_model(line, options->model, error);
    g_autoptr(json_t) evaluation =
        model ? evaluate_files(model, (const char *const *)line->operands, options->label, error)
              : NULL;
    return evaluation &&
           present_result(line, evaluation, options->html, "Evaluation", present_evaluation, error);
}

int command_eval(int argc, char **argv)
{
    train_options given = {0};
    const GOptionEntry options[] = {MODEL_OPTION(&given.model), LABEL_OPTION(&given.label),
                                    HTML_OPTION(&given.html), G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {
        "ferrule malware eval", "FILE...",
        "Measures a model on labelled rows: ROC, AUC, detection and false alarms.",
        "ferrule malware eval test.jsonl --model model.json --html roc.html", options};
    return command_run(&syntax, argc, argv, evaluate, &given);
}
