#include "common/sdk/member/file.h"
#include "services/malxd/cli/commands.h"
#include "services/malxd/cli/inputs.h"
#include "services/malxd/cli/present.h"
#include "services/malxd/cli/remote.h"
#include "services/malxd/features/dataset.h"

typedef struct {
    pb_malware_query query;
    const char *title;
    char *model, *label, *html, *out, *solver, *method;
    gboolean remote;
    int row;
} explain_options;

static size_t count_of(char **list)
{
    return list ? g_strv_length(list) : 0;
}

static bool finish_query(explain_options *options, ferrule_error *error)
{
    static const char *const solvers[] = {"native", "clingo", NULL};
    static const char *const methods[] = {"fewest", "smallest", "widen", NULL};
    pb_malware_query *query = &options->query;
    uint32_t solver = 1, method = 1;
    if ((options->solver &&
         !config_read_choice(solvers, "--solver", options->solver, &solver, error)) ||
        (options->method &&
         !config_read_choice(methods, "--method", options->method, &method, error)))
        return false;
    query->clingo = solver == 2;
    query->method = method;
    query->n_only = count_of(query->only);
    query->n_hold = count_of(query->hold);
    query->n_free = count_of(query->free);
    query->n_ranges = count_of(query->ranges);
    return question_check(query, error);
}

static bool read_row(const char *path, const explain_options *options, const malware_model *model,
                     float *row, ferrule_error *error)
{
    g_autoptr(dataset) input = dataset_open(path, options->label, error);
    if (!input || !dataset_choose(input, model->columns, error))
        return false;
    table_step step = options->row > 0 ? TABLE_ROW : TABLE_END;
    for (int number = 0, label; number < options->row && step == TABLE_ROW; number++)
        step = dataset_next(input, row, &label, error);
    if (step == TABLE_END)
        error_format(error, FERRULE_INVALID, "%s has no row %d; rows count from 1", path,
                     options->row);
    return step == TABLE_ROW;
}

static bool read_program(const char *path, const malware_model *model, float *row,
                         ferrule_error *error)
{
    g_autoptr(GByteArray) content = inputs_read(path, error);
    g_autoptr(scanner) reader = content ? scanner_new(model, error) : NULL;
    return reader && scanner_read(reader, bytes_of_array(content), row, error);
}

static json_t *ask_here(const command_line *line, const explain_options *options, const char *path,
                        ferrule_error *error)
{
    g_autoptr(malware_model) model = load_chosen_model(line, options->model, error);
    if (!model)
        return NULL;
    g_autofree float *row = path ? g_new(float, model->columns->count) : NULL;
    if (path && !(options->row ? read_row(path, options, model, row, error)
                               : read_program(path, model, row, error)))
        return NULL;
    return question_answer(model, &options->query, row, error);
}

static json_t *ask_malxd(const command_line *line, const explain_options *options, const char *path,
                         ferrule_error *error)
{
    if (options->model || options->row) {
        error_format(error, FERRULE_INVALID, "%s",
                     options->row ? "malxd takes PE files; leave out --row or --remote"
                                  : REMOTE_HAS_A_MODEL);
        return NULL;
    }
    g_autoptr(GByteArray) content = path ? inputs_read(path, error) : g_byte_array_new();
    g_autoptr(job_client) client =
        content ? job_client_open(line->directory, "malxd", error) : NULL;
    g_autofree char *id =
        client ? remote_submit(client, &options->query, path, bytes_of_array(content), error)
               : NULL;
    return id ? remote_await(client, id, error) : NULL;
}

static bool deliver_program(const command_line *line, const char *out, json_t *reply,
                            ferrule_error *error)
{
    const char *program = text_in(reply, "program");
    if (!out && !line->json)
        return fputs(program, stdout) != EOF || file_fail(error, "write", "the output");
    if (out && !file_write(out, bytes_of_text(program), error))
        return false;
    if (out)
        json_object_del(reply, "program");
    command_report(line, json_incref(reply), "%s", text_in(reply, "summary"));
    return true;
}

static bool explain(command_line *line, void *context, ferrule_error *error)
{
    explain_options *options = context;
    const char *path = line->operands ? line->operands[0] : NULL;
    if (!finish_query(options, error))
        return false;
    g_autoptr(json_t) reply = (options->remote ? ask_malxd : ask_here)(line, options, path, error);
    if (!reply)
        return false;
    if (path)
        reply = present_with_path(path, reply);
    if (options->query.question == QUESTION(EXPORT_ASP))
        return deliver_program(line, options->out, reply, error);
    return present_result(line, reply, options->html, options->title, present_answer, error);
}

/* Adds the options that all four commands have to `syntax`'s own. */
static int run(command_syntax syntax, explain_options *given, int argc, char **argv)
{
    pb_malware_query *query = &given->query;
    const GOptionEntry solving[] = {
        OPTION("solver", STRING, &given->solver, "native (the default) or clingo", "NAME"),
        OPTION("seconds", DOUBLE, &query->seconds,
               "Answer \"unknown\" after this long (default: 10)", "N"),
        HTML_OPTION(&given->html),
    };
    const GOptionEntry common[] = {
        OPTION("only", STRING_ARRAY, &query->only, "Hold all other features at the file's values",
               "PATTERN"),
        OPTION("hold", STRING_ARRAY, &query->hold, "Hold these features at the file's values",
               "PATTERN"),
        OPTION("range", STRING_ARRAY, &query->ranges,
               "Bound features; an end may be empty or \"now\"", "PATTERN=LEAST:MOST"),
        OPTION("row", INT, &given->row, "FILE is a table or JSON lines: take this row, from 1",
               "N"),
        LABEL_OPTION(&given->label),
        MODEL_OPTION(&given->model),
        REMOTE_OPTION(&given->remote),
    };
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (const GOptionEntry *own = syntax.options; own->long_name; own++)
        g_array_append_val(options, *own);
    if (query->question != QUESTION(EXPORT_ASP))
        g_array_append_vals(options, solving, G_N_ELEMENTS(solving));
    g_array_append_vals(options, common, G_N_ELEMENTS(common));
    syntax.options = &g_array_index(options, GOptionEntry, 0);
    return command_run(&syntax, argc, argv, explain, given);
}

static explain_options options_for(Ferrule__V1__MalwareQuestion question, const char *title)
{
    explain_options given = {.query = pb_malware_query_empty(), .title = title};
    given.query.question = question;
    return given;
}

#define THRESHOLD_OPTION(given)                                                                    \
    OPTION("threshold", DOUBLE, &(given).query.threshold,                                          \
           "The score that matters (default: the edge of the file's band)", "SCORE")
#define TARGET_OPTIONS(given, help)                                                                \
    OPTION("target", DOUBLE, &(given).query.threshold, help, "SCORE"),                             \
        OPTION("below", NONE, &(given).query.below, "Scores under the target instead", NULL),      \
        OPTION("tolerance", DOUBLE, &(given).query.tolerance,                                      \
               "Scores this near the target instead", "WIDTH")

int command_counterfactual(int argc, char **argv)
{
    explain_options given = options_for(QUESTION(COUNTERFACTUAL), "What would change the result");
    const GOptionEntry options[] = {
        THRESHOLD_OPTION(given),
        OPTION("method", STRING, &given.method, "fewest (the default), smallest or widen", "NAME"),
        OPTION("free", STRING_ARRAY, &given.query.free,
               "Let these change too, though they cannot change alone", "PATTERN"),
        G_OPTION_ENTRY_NULL,
    };
    return run(
        (command_syntax){
            "ferrule malware counterfactual", "FILE",
            "Finds the least change to a file's features that takes its score across a\n"
            "threshold, up or down. The file itself is only read.",
            "ferrule malware counterfactual setup.exe --only report --html change.html", options},
        &given, argc, argv);
}

int command_why(int argc, char **argv)
{
    explain_options given = options_for(QUESTION(WHY), "What guarantees the result");
    const GOptionEntry options[] = {THRESHOLD_OPTION(given), G_OPTION_ENTRY_NULL};
    return run(
        (command_syntax){"ferrule malware why", "FILE",
                         "Finds a minimal set of feature ranges that guarantees a file's result.",
                         "ferrule malware why setup.exe --only header", options},
        &given, argc, argv);
}

int command_profile(int argc, char **argv)
{
    explain_options given = options_for(QUESTION(PROFILE), "Profile of a score");
    const GOptionEntry options[] = {
        TARGET_OPTIONS(given, "Scores from this one up (default: 0.9)"),
        OPTION("regions", INT, &given.query.regions, "How many to find (default: 3)", "N"),
        OPTION("depth", INT, &given.query.depth, "How often to divide the space (default: 20)",
               "N"),
        G_OPTION_ENTRY_NULL,
    };
    return run(
        (command_syntax){"ferrule malware profile", "[FILE]",
                         "Bisects the feature space for the ranges that characterise a score.",
                         "ferrule malware profile --target 0.95 --html profile.html", options},
        &given, argc, argv);
}

int command_export_asp(int argc, char **argv)
{
    explain_options given = options_for(QUESTION(EXPORT_ASP), NULL);
    const GOptionEntry options[] = {
        TARGET_OPTIONS(given, "Admit only scores from this one up"),
        OPTION("out", FILENAME, &given.out, "Write it here, and not to standard output", "FILE"),
        G_OPTION_ENTRY_NULL,
    };
    return run((command_syntax){"ferrule malware export-asp", "[FILE]",
                                "Writes the model as an answer set program, which clingo runs.",
                                "ferrule malware export-asp --target 0.9 | clingo", options},
               &given, argc, argv);
}
