/* ferrule topics eval: the paper's leave-one-out experiment. Each topic in turn is taken out of its
 * broker's list. The thresholds are found from the rest, and then the topic and one counterfeit of
 * it are judged against the rest. */
#include <math.h>

#include "common/io/report/grid.h"
#include "common/io/report/progress.h"
#include "common/ml/confusion.h"
#include "common/runtime/command.h"
#include "services/anomalyd/topics/cli/commands.h"
#include "services/anomalyd/topics/cli/jury.h"
#include "services/anomalyd/topics/forger.h"
#include "services/anomalyd/topics/list.h"

enum { MOST_TRIALS = 1000, REAL = 0, FORGED = 1 };
enum { COSINE = 1 << MEASURE_COSINE, LEVENSHTEIN = 1 << MEASURE_LEVENSHTEIN };

static const struct {
    const char *name;
    jury_rule rule;
} methods[] = {
    {"cosine, 50th", {COSINE, AMONG_PAIRS, 50}},
    {"cosine, 25th", {COSINE, AMONG_PAIRS, 25}},
    {"cosine, 20th", {COSINE, AMONG_PAIRS, 20}},
    {"cosine, 10th", {COSINE, AMONG_PAIRS, 10}},
    {"cosine, 50th of neighbours", {COSINE, AMONG_NEIGHBOURS, 50}},
    {"cosine, 25th of neighbours", {COSINE, AMONG_NEIGHBOURS, 25}},
    {"cosine, 20th of neighbours", {COSINE, AMONG_NEIGHBOURS, 20}},
    {"cosine, 10th of neighbours", {COSINE, AMONG_NEIGHBOURS, 10}},
    {"cosine or levenshtein, 10th", {COSINE | LEVENSHTEIN, AMONG_PAIRS, 10}},
    {"levenshtein, 10th", {LEVENSHTEIN, AMONG_PAIRS, 10}},
    {"entropy, 10th", {1 << MEASURE_ENTROPY, AMONG_PAIRS, 10}},
    {"compressibility, 10th", {1 << MEASURE_COMPRESSIBILITY, AMONG_PAIRS, 10}},
    {"usage", {TEST_USAGE, AMONG_PAIRS, 0}},
    {"certain", {TEST_CERTAIN, AMONG_PAIRS, 0}},
};

enum { METHODS = G_N_ELEMENTS(methods) };

typedef struct {
    forger_options forging;
    gboolean adapt_to_others;
    char **paths;
    GPtrArray *lists;   /* of arrays of names */
    GPtrArray *results; /* a confusion matrix for each list and method */
} experiment;

static confusion *result_of(const experiment *job, size_t list, size_t method)
{
    return job->results->pdata[list * METHODS + method];
}

static forger *prepare_forger(const experiment *job, size_t list, ferrule_error *error)
{
    forger *maker = forger_new(&job->forging, error);
    if (!maker)
        return NULL;
    g_autoptr(GPtrArray) lessons = g_ptr_array_new();
    for (size_t other = 0; other < job->lists->len; other++) {
        forger_avoid(maker, job->lists->pdata[other]);
        if (job->adapt_to_others ? other != list : other == list)
            g_ptr_array_extend(lessons, job->lists->pdata[other], NULL, NULL);
    }
    forger_adapt(maker, lessons);
    return maker;
}

static void try_pair(const experiment *job, size_t list, topic_baseline *baseline,
                     const char *const pair[2])
{
    topic_baseline_forget(baseline, pair[REAL]);
    g_autoptr(GPtrArray) rest = topic_baseline_names(baseline);
    g_autoptr(yardstick) stick = yardstick_new(rest);
    jury panel = {baseline, stick, NULL};
    for (size_t truth = REAL; truth <= FORGED; truth++) {
        jury_opinion opinion = jury_hear(&panel, pair[truth], false);
        for (size_t method = 0; method < METHODS; method++)
            confusion_add(result_of(job, list, method), truth,
                          jury_objections(&panel, &opinion, &methods[method].rule) != 0);
    }
    topic_baseline_learn(baseline, pair[REAL]);
}

static bool try_list(const experiment *job, size_t list, ferrule_error *error)
{
    const GPtrArray *topics = job->lists->pdata[list];
    g_autoptr(topic_baseline) baseline = jury_learn(topics, job->paths[list], error);
    g_autoptr(forger) maker = baseline ? prepare_forger(job, list, error) : NULL;
    if (!maker)
        return false;
    g_autoptr(progress) bar = progress_new(stderr);
    for (size_t trial = 0, trials = MIN(topics->len, MOST_TRIALS); trial < trials; trial++) {
        const char *topic = topics->pdata[trial * topics->len / trials];
        g_autofree char *forged = forger_forge(maker, topic);
        if (forged)
            try_pair(job, list, baseline, (const char *[]){topic, forged});
        progress_show(bar, (double)(trial + 1) / (double)trials, job->paths[list]);
    }
    return true;
}

static json_t *number_or_null(double value)
{
    return isnan(value) ? json_null() : json_real(value);
}

static json_t *describe(const confusion *matrix)
{
    class_measures forged = confusion_measures(matrix, FORGED);
    return json_pack("{sI so so so so so}", "cases", (json_int_t)confusion_total(matrix), "error",
                     number_or_null(1 - confusion_accuracy(matrix)), "accuracy",
                     number_or_null(confusion_accuracy(matrix)), "precision",
                     number_or_null(forged.precision), "recall", number_or_null(forged.recall),
                     "f1", number_or_null(forged.f1));
}

static confusion *pool(const experiment *job, size_t method)
{
    confusion *total = confusion_new(2);
    for (size_t list = 0; list < job->lists->len; list++)
        confusion_merge(total, result_of(job, list, method));
    return total;
}

static void print_json(const experiment *job)
{
    for (size_t method = 0; method < METHODS; method++) {
        g_autoptr(confusion) total = pool(job, method);
        json_t *row = describe(total), *lists = json_array();
        for (size_t list = 0; list < job->lists->len; list++)
            json_array_append_new(lists, describe(result_of(job, list, method)));
        json_object_set_new(row, "method", json_string(methods[method].name));
        json_object_set_new(row, "lists", lists);
        command_print_json(row);
    }
}

static void add_share(grid *cells, double share)
{
    if (isnan(share))
        grid_add(cells, "-");
    else
        grid_add(cells, "%.3f", share);
}

static void print_table(const experiment *job)
{
    g_autoptr(grid) cells = grid_new("test, percentile|accuracy|precision|recall|F1|error");
    for (size_t list = 0; list < job->lists->len; list++) {
        g_autofree char *name = g_path_get_basename(job->paths[list]);
        grid_add_column(cells, name);
    }
    for (size_t method = 0; method < METHODS; method++) {
        g_autoptr(confusion) total = pool(job, method);
        class_measures forged = confusion_measures(total, FORGED);
        double accuracy = confusion_accuracy(total);
        const double shares[] = {accuracy, forged.precision, forged.recall, forged.f1,
                                 1 - accuracy};
        grid_add(cells, "%s", methods[method].name);
        for (size_t column = 0; column < G_N_ELEMENTS(shares); column++)
            add_share(cells, shares[column]);
        for (size_t list = 0; list < job->lists->len; list++)
            add_share(cells, 1 - confusion_accuracy(result_of(job, list, method)));
    }
    grid_print(cells, stdout);
    g_autoptr(confusion) any = pool(job, 0);
    command_say("%zu cases, half of them counterfeit. Under each list's name is its error.",
                confusion_total(any));
}

static bool read_lists(experiment *job, ferrule_error *error)
{
    for (char **path = job->paths; *path; path++) {
        GPtrArray *topics = topic_list_read(*path, error);
        if (!topics)
            return false;
        g_ptr_array_add(job->lists, topics);
        if (topics->len <= TOPIC_BASELINE_LEAST)
            return error_set(error, FERRULE_INVALID, "%s has too few topics; give more than %d",
                             *path, TOPIC_BASELINE_LEAST);
        for (size_t method = 0; method < METHODS; method++)
            g_ptr_array_add(job->results, confusion_new(2));
    }
    return !job->adapt_to_others || job->lists->len > 1 ||
           error_set(error, FERRULE_INVALID, "--adapt-to-others needs at least two lists");
}

static bool evaluate(command_line *line, void *context, ferrule_error *error)
{
    experiment *job = context;
    job->paths = line->operands;
    if (!read_lists(job, error))
        return false;
    for (size_t list = 0; list < job->lists->len; list++)
        if (!try_list(job, list, error))
            return false;
    (line->json ? print_json : print_table)(job);
    return true;
}

int topics_eval_command(int argc, char **argv)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                         results = g_ptr_array_new_with_free_func(g_free);
    experiment job = {.lists = lists, .results = results};
    GOptionEntry options[FORGER_OPTION_ENTRIES + 2] = {
        [FORGER_OPTION_ENTRIES] = {"adapt-to-others", 0, 0, G_OPTION_ARG_NONE, &job.adapt_to_others,
                                   "Fine-tune on the other lists instead of the one under test",
                                   NULL},
    };
    forger_options_init(&job.forging, options);
    const command_syntax syntax = {
        "ferrule topics eval", "LIST...",
        "Score each test on brokers' topics and a language model's counterfeits, leaving one out.",
        "ferrule topics eval line1.txt line2.txt --adapt-to-others", options};
    return command_run(&syntax, argc, argv, evaluate, &job);
}
