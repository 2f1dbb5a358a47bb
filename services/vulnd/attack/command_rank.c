#include <math.h>

#include "common/io/report/grid.h"
#include "common/io/table.h"
#include "common/ml/friedman.h"
#include "services/vulnd/attack/commands.h"

enum { MOST_MODELS = 100, MOST_SETS = 10000 };

static const double significance = 0.05;

json_t *attack_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *attack_report_ranks(const command_line *line, const char *const *names, size_t models,
                            const double *scores, size_t sets)
{
    g_autofree double *ranks = g_new(double, models);
    friedman_result result = friedman_test(scores, sets, models, ranks);
    g_autoptr(grid) cells = grid_new("model|mean rank");
    json_t *named = json_object();
    for (size_t model = 0; model < models; model++) {
        grid_add(cells, "%s", names[model]);
        grid_add(cells, "%.2f", ranks[model]);
        json_object_set_new(named, names[model], json_real(ranks[model]));
    }
    if (!line->json) {
        grid_print(cells, stdout);
        command_say("Friedman: chi-square %.3f, p %.2g. Iman-Davenport: F %.3f, p %.2g. %s",
                    result.chi_square, result.chi_square_p, result.f, result.f_p,
                    result.f_p < significance ? "The models differ." : "That may be chance.");
    }
    return json_pack("{so s{sf sf} s{so sf} sb}", "mean_ranks", named, "friedman", "chi_square",
                     result.chi_square, "p", result.chi_square_p, "iman_davenport", "f",
                     attack_json_number(result.f), "p", result.f_p, "differ",
                     result.f_p < significance);
}

static bool read_scores(table *input, const char *path, GArray *scores, ferrule_error *error)
{
    table_step step;
    while ((step = table_next(input, error)) == TABLE_ROW)
        for (size_t column = 1; column < table_width(input); column++) {
            double score;
            if (!table_number(input, column, &score, error))
                return false;
            if (isnan(score))
                return error_set(error, FERRULE_INVALID, "%s, line %zu: %s has no score; give one",
                                 path, table_line(input), table_name(input, column));
            g_array_append_val(scores, score);
        }
    return step == TABLE_END;
}

static bool rank(command_line *line, void *lower_is_better, ferrule_error *error)
{
    const char *path = line->operands[0], *names[MOST_MODELS];
    g_autoptr(table) input = table_open(path, error);
    g_autoptr(GArray) scores = g_array_new(FALSE, FALSE, sizeof(double));
    if (!input || !read_scores(input, path, scores, error))
        return false;
    size_t models = table_width(input) - 1, sets = scores->len / MAX(models, 1);
    if (models < 2 || models > MOST_MODELS || sets < 2 || sets > MOST_SETS)
        return error_set(error, FERRULE_INVALID,
                         "%s has %zu models and %zu data sets; give a column of names and then 2 "
                         "to %d of scores, in 2 to %d rows",
                         path, models, sets, MOST_MODELS, MOST_SETS);
    for (size_t model = 0; model < models; model++)
        names[model] = table_name(input, model + 1);
    for (guint index = 0; *(gboolean *)lower_is_better && index < scores->len; index++)
        g_array_index(scores, double, index) *= -1;
    g_autoptr(json_t) outcome =
        attack_report_ranks(line, names, models, &g_array_index(scores, double, 0), sets);
    if (line->json)
        command_print_json(json_incref(outcome));
    return true;
}

int attack_rank_command(int argc, char **argv)
{
    gboolean lower_is_better = FALSE;
    const GOptionEntry options[] = {
        {"lower", 0, 0, G_OPTION_ARG_NONE, &lower_is_better, "Lower scores are better", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule attack rank", "FILE",
        "Run the Friedman and Iman-Davenport tests on a table with a row for each data set: its "
        "name, and then each model's score.",
        "ferrule attack rank accuracies.csv", options};
    return command_run(&syntax, argc, argv, rank, &lower_is_better);
}
