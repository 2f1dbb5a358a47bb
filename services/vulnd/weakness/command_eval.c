#include "common/io/report/grid.h"
#include "common/ml/random.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/weakness/commands.h"
#include "services/vulnd/weakness/scorecard.h"

enum { MOST_FOLDS = 100 };

typedef struct {
    training_options training;
    char *model, *split;
    int folds;
    double confidence;
    gboolean by_class;
} eval_options;

/* A random split may put copies of one text on both sides; a grouped one never does. */
static size_t *assign_folds(const GArray *texts, size_t folds, bool grouped, uint64_t seed)
{
    size_t *assigned = g_new(size_t, texts->len);
    random_permutation(&(random_source){seed}, assigned, texts->len);
    for (guint index = 0; index < texts->len; index++) {
        uint32_t hash = labelled_text_hash(&g_array_index(texts, labelled_text, index));
        if (grouped)
            assigned[index] = random_next(&(random_source){(uint64_t)hash << 32 ^ seed});
        assigned[index] %= folds;
    }
    return assigned;
}

static bool cross_validate(scorecard *card, const training_inputs *inputs,
                           const eval_options *options, ferrule_error *error)
{
    static const char *const splits[] = {"random", "grouped", NULL};
    unsigned grouped = true;
    if (!option_choose("--split", options->split, splits, &grouped, error))
        return false;
    const GArray *texts = inputs->all->texts;
    size_t folds = (size_t)options->folds;
    g_autofree size_t *assigned = assign_folds(texts, folds, grouped, inputs->plan.seed);
    g_autofree labelled_text *sorted = g_new(labelled_text, texts->len);
    g_autoptr(progress) bar = progress_new(stderr);
    for (size_t fold = 0; fold < folds; fold++) {
        progress_show(bar, (double)fold / (double)folds, "cross-validating");
        size_t taught = 0, tested = 0;
        for (guint index = 0; index < texts->len; index++)
            sorted[assigned[index] == fold ? texts->len - ++tested : taught++] =
                g_array_index(texts, labelled_text, index);
        g_autoptr(weakness_model) model =
            weakness_train(sorted, taught, inputs->weaknesses, &inputs->plan, error);
        if (!model)
            return false;
        scorecard_add(card, model, sorted + taught, tested, options->confidence);
    }
    return true;
}

static bool score_model(scorecard *card, const command_line *line, const GArray *texts,
                        const eval_options *options, ferrule_error *error)
{
    g_autofree char *path = weakness_model_path(line, options->model);
    g_autoptr(weakness_model) model = weakness_model_load(path, error);
    if (model)
        scorecard_add(card, model, (const labelled_text *)texts->data, texts->len,
                      options->confidence);
    return model != NULL;
}

static double percent(const json_t *figures, const char *key)
{
    return 100 * json_number_value(json_object_get(figures, key));
}

static void print_figures(const json_t *figures)
{
    printf("%d texts, %d of them with no label that the model has\n"
           "top-1 %.1f%%, top-3 %.1f%%, micro F1 %.1f%%, macro F1 %.1f%%, calibration error %.3f\n"
           "It fell back to a parent on %.1f%% and abstained on %.1f%%; %.1f%% of its answers were "
           "right.\n",
           json_whole(figures, "texts"), json_whole(figures, "unknown_labels"),
           percent(figures, "top1"), percent(figures, "top3"), percent(figures, "micro_f1"),
           percent(figures, "macro_f1"), percent(figures, "calibration_error") / 100,
           percent(figures, "fell_back"), percent(figures, "abstained"),
           percent(figures, "answers_right"));
    g_autoptr(grid) cells = grid_new("class|texts|precision|recall|F1");
    const json_t *row;
    JSON_EACH (row, figures, "classes") {
        grid_add(cells, "%s", json_text(row, "id"));
        grid_add(cells, "%d", json_whole(row, "texts"));
        grid_add(cells, "%.1f%%", percent(row, "precision"));
        grid_add(cells, "%.1f%%", percent(row, "recall"));
        grid_add(cells, "%.1f%%", percent(row, "f1"));
    }
    if (grid_rows(cells) > 1)
        grid_print(cells, stdout);
}

static bool evaluate(command_line *line, void *context, ferrule_error *error)
{
    const eval_options *options = context;
    if (options->folds ? options->model || options->folds < 2 || options->folds > MOST_FOLDS
                       : options->split || options->training.kind)
        return error_set(
            error, FERRULE_INVALID,
            "give either --model, or --folds from 2 to %d with the options for training",
            MOST_FOLDS);
    g_auto(training_inputs) inputs = {0};
    g_autoptr(scorecard) card = scorecard_new();
    if (!option_check_confidence(options->confidence, error) ||
        !training_inputs_load(&inputs, line, &options->training, error) ||
        !(options->folds ? cross_validate(card, &inputs, options, error)
                         : score_model(card, line, inputs.all->texts, options, error)))
        return false;
    g_autoptr(json_t) figures = scorecard_to_json(card);
    if (!options->by_class)
        json_object_del(figures, "classes");
    if (line->json)
        command_print_json(json_incref(figures));
    else
        print_figures(figures);
    return true;
}

int weakness_eval_command(int argc, char **argv)
{
    enum { OWN_COUNT = 5 };
    eval_options options = {.confidence = WEAKNESS_CONFIDENCE};
    GOptionEntry entries[OWN_COUNT + TRAINING_OPTION_COUNT + 1] = {
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &options.model,
         "The model to score (default: the deployment's)", "MODEL"},
        {"folds", 0, 0, G_OPTION_ARG_INT, &options.folds,
         "Instead, cross-validate: train N times, as the options below say", "N"},
        {"split", 0, 0, G_OPTION_ARG_STRING, &options.split,
         "grouped (default): copies of a text stay together; or random", "WAY"},
        {"by-class", 0, 0, G_OPTION_ARG_NONE, &options.by_class, "Show each class too", NULL},
        OPTION_CONFIDENCE(&options.confidence),
    };
    training_options_list(&options.training, entries + OWN_COUNT);
    const command_syntax syntax = {"ferrule weakness eval", "FILE...",
                                   "Score a model on labelled texts, or cross-validate on them.",
                                   "ferrule weakness eval nvd-2023.tsv --model weakness.model",
                                   entries};
    return command_run(&syntax, argc, argv, evaluate, &options);
}
