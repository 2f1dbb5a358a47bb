#include "common/runtime/command.h"
#include "common/runtime/config.h"
#include "services/vulnd/llm/commands.h"
#include "services/vulnd/llm/eval/outcome.h"
#include "services/vulnd/llm/eval/split.h"

typedef struct {
    review_options shared;
    char *test_percent, *limit, *seed, *confidence, *export_folder, *out;
    char **compared;

    panel *models;
    GPtrArray *tested;
    known_index *pool; /* or NULL */
    size_t leaks;
    GArray *trials, *contenders;
    llm_usage usage;
} evaluation;

static void evaluation_clear(evaluation *job)
{
    g_clear_pointer(&job->contenders, g_array_unref);
    g_clear_pointer(&job->trials, g_array_unref);
    known_index_free(job->pool);
    g_clear_pointer(&job->tested, g_ptr_array_unref);
    panel_free(job->models);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(evaluation, evaluation_clear)

/* The pool is --index and what --test-percent leaves, less whatever would give an answer away. */
static bool make_pool(evaluation *job, GPtrArray *rest, ferrule_error *error)
{
    const embedder *source = panel_embedder(job->models);
    if (!job->shared.index && rest->len == 0)
        return true;
    job->pool = job->shared.index ? known_index_load(job->shared.index, error)
                                  : known_index_new(embedder_name(source));
    if (!job->pool || (rest->len > 0 && !known_index_add(job->pool, rest, source, NULL, error)))
        return false;
    job->leaks = known_index_exclude(job->pool, job->tested);
    return panel_use_index(job->models, job->pool, error);
}

static bool divide(evaluation *job, char **paths, ferrule_error *error)
{
    uint64_t percent = 100, limit = UINT32_MAX, seed = 1;
    if (!options_number("--test-percent", job->test_percent, 1, 100, &percent, error) ||
        !options_number("--limit", job->limit, 1, UINT32_MAX, &limit, error) ||
        !options_number("--seed", job->seed, 0, UINT32_MAX, &seed, error))
        return false;
    g_autoptr(GPtrArray) samples = samples_new();
    for (; *paths; paths++)
        if (!samples_read(*paths, samples, error))
            return false;
    if (samples->len == 0)
        return error_set(error, FERRULE_INVALID,
                         "the data holds no C or C++ function; give other files");
    g_autoptr(GPtrArray) held_out = split_take(samples, (samples->len * percent + 99) / 100, seed);
    job->tested = split_take(held_out, limit, seed);
    g_ptr_array_set_size(job->tested, (gint)MIN(job->tested->len, limit));
    job->trials = trials_new(job->tested);
    return make_pool(job, samples, error);
}

static bool judge(evaluation *job, ferrule_error *error)
{
    static const char *const confidences[] = {"low", "medium", "high", NULL};
    uint32_t least = CONFIDENCE_MEDIUM + 1;
    if (job->confidence &&
        !config_read_choice(confidences, "--confidence", job->confidence, &least, error))
        return false;
    job->contenders = contenders_new();
    for (char **path = job->compared; path && *path; path++)
        if (!contenders_add_listed(job->contenders, *path, job->trials->len, error))
            return false;
    g_autoptr(copy_finder) finder = job->pool ? copy_finder_new(job->pool->samples) : NULL;
    if (!trials_run(job->trials,
                    &(trial_setting){finder, job->models, job->shared.triage, least - 1},
                    &job->usage, error))
        return false;
    contenders_add(job->contenders, "static", job->trials, DETECTOR_STATIC);
    if (finder)
        contenders_add(job->contenders, "known", job->trials, DETECTOR_KNOWN);
    if (!panel_is_empty(job->models))
        contenders_add(job->contenders, job->shared.triage ? "triage" : "model", job->trials,
                       DETECTOR_MODEL);
    if (panel_strategy(job->models)->kind == STRATEGY_GRADES && !job->shared.triage &&
        !job->shared.models[1])
        contenders_add_grades(job->contenders, job->trials);
    return true;
}

static void present(const evaluation *job, const command_line *line)
{
    size_t functions = job->trials->len, vulnerable = 0, parsed = 0;
    for (guint i = 0; i < functions; i++) {
        vulnerable += trial_is_vulnerable(&g_array_index(job->trials, trial, i));
        parsed += g_array_index(job->trials, trial, i).parsed;
    }
    json_t *detectors = json_object();
    g_autoptr(grid) cells = score_grid_new();
    for (guint i = 0; i < job->contenders->len; i++) {
        const contender *rival = &g_array_index(job->contenders, contender, i);
        score total = contender_score(rival, job->trials);
        json_object_set_new(detectors, rival->name, score_json(&total));
        score_grid_add(cells, rival->name, &total);
    }
    size_t pairs = functions - job->tested->len, pool = job->pool ? job->pool->samples->len : 0;
    double parse_rate = (double)parsed / (double)functions;
    command_report(line,
                   json_pack("{sI sI sI sf sI sI sI so}", "functions", (json_int_t)functions,
                             "vulnerable", (json_int_t)vulnerable, "pairs", (json_int_t)pairs,
                             "parsed", parse_rate, "pool", (json_int_t)pool, "leaks_removed",
                             (json_int_t)job->leaks, "tokens", (json_int_t)job->usage.tokens,
                             "detectors", detectors),
                   "functions: %zu; vulnerable: %zu; pairs: %zu; parsed cleanly: %.1f%%", functions,
                   vulnerable, pairs, 100 * parse_rate);
    if (line->json)
        return;
    if (job->pool)
        command_say("in the pool: %zu; left out of it for sharing a commit, advisory or code with "
                    "the test: %zu",
                    pool, job->leaks);
    putchar('\n');
    grid_print(cells, stdout);
}

/* The figures stand, but a run in which the models failed should not pass for a whole one. */
static bool check_answered(const GArray *trials, ferrule_error *error)
{
    size_t count = 0;
    const char *reason = NULL;
    for (guint i = 0; i < trials->len; i++) {
        const trial *item = &g_array_index(trials, trial, i);
        if (item->is_unanswered && item->view.verdict == VERDICT_UNDETERMINED && count++ == 0)
            reason = item->view.reason;
    }
    fflush(stdout);
    return count == 0 ||
           error_set(error, FERRULE_UNREACHABLE,
                     "the models left %zu of %u functions undetermined; the first: %s", count,
                     trials->len, reason);
}

static bool check_out(const char *out, char **paths, ferrule_error *error)
{
    g_autofree char *target = out ? realpath(out, NULL) : NULL;
    for (; target && *paths; paths++) {
        g_autofree char *source = realpath(*paths, NULL);
        if (g_strcmp0(source, target) == 0)
            return error_set(error, FERRULE_INVALID, "--out would replace %s; give another file",
                             *paths);
    }
    return true;
}

static bool evaluate(command_line *line, void *context, ferrule_error *error)
{
    evaluation *job = context;
    job->models = panel_open(&job->shared, error);
    if (!job->models || !check_out(job->out, line->operands, error) ||
        !divide(job, line->operands, error) ||
        (job->export_folder && !trials_export(job->trials, job->export_folder, error)) ||
        !judge(job, error))
        return false;
    present(job, line);
    return (!job->out || trials_save(job->trials, job->contenders, job->out, error)) &&
           check_answered(job->trials, error);
}

int review_eval_command(int argc, char **argv)
{
    g_auto(evaluation) job = {0};
    review_options_init(&job.shared);
    const GOptionEntry own[] = {
        {"test-percent", 0, 0, G_OPTION_ARG_STRING, &job.test_percent,
         "Test this share, split by commit, with the rest as known functions (default: 100)",
         "PERCENT"},
        {"limit", 0, 0, G_OPTION_ARG_STRING, &job.limit,
         "Test only this many pairs or single functions, drawn at random", "COUNT"},
        {"seed", 0, 0, G_OPTION_ARG_STRING, &job.seed, "Of the split and the draw (default: 1)",
         "NUMBER"},
        {"confidence", 0, 0, G_OPTION_ARG_STRING, &job.confidence,
         "The least at which a static finding counts: low, medium (the default) or high", "LEVEL"},
        {"export", 0, 0, G_OPTION_ARG_FILENAME, &job.export_folder,
         "Write the tested functions there, for other tools", "FOLDER"},
        {"compare", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &job.compared,
         "Score a tool too, given the exported files that it flagged, one a line", "FILE"},
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &job.out,
         "Write each function's verdicts there, as JSON lines", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree GOptionEntry *options = options_join(own, job.shared.entries);
    const command_syntax syntax = {
        "ferrule code eval", "DATA...",
        "Score the static engine, known pairs and language models on labelled functions.\n"
        "DATA is Devign, BigVul, PrimeVul, SVEN or LinuxVul, or JSON lines with \"code\" and "
        "\"fixed\".",
        "ferrule code eval primevul_test_paired.jsonl --test-percent 20 --model "
        "ollama:qwen2.5-coder:7b",
        options};
    return command_run(&syntax, argc, argv, evaluate, &job);
}
