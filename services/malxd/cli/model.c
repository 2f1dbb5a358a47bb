#include "services/malxd/cli/commands.h"
#include "services/malxd/cli/present.h"

typedef struct {
    char *path, *url;
} model_options;

static char *choose_path(const command_line *line, const char *given)
{
    return given ? g_strdup(given) : model_default_path(line->directory);
}

malware_model *load_chosen_model(const command_line *line, const char *given, ferrule_error *error)
{
    g_autofree char *path = choose_path(line, given);
    return model_load(path, error);
}

static bool describe(const command_line *line, const char *path, ferrule_error *error)
{
    g_autoptr(malware_model) model = model_load(path, error);
    if (!model)
        return false;
    g_autofree char *features = schema_describe(model->columns);
    const false_alarms *alarms = &model->alarms;
    g_autoptr(grid) cells = grid_new("band|from|clean files that reach it");
    json_t *bands = json_array();
    for (size_t band = BAND_MODERATE; band < BAND_COUNT; band++) {
        size_t clean = alarms->reached[BAND_LOW];
        double rate = clean ? (double)alarms->reached[band] / (double)clean : NAN;
        grid_add_row(cells, score_bands[band].name, VALUE_TEXT(score_bands[band].start),
                     PERCENT_TEXT(rate), NULL);
        json_array_append_new(bands, json_pack("{ss sf so?}", "band", score_bands[band].name,
                                               "from", score_bands[band].start, "false_alarm_rate",
                                               json_real(rate)));
    }
    json_t *facts = json_pack("{ss si ss so}", "sha256", model->sha256, "trees",
                              model->trees->trees->len, "features", features, "bands", bands);
    command_report(line, present_with_path(path, facts), "%s: %u trees over %s, SHA-256 %s", path,
                   model->trees->trees->len, features, model->sha256);
    if (!line->json && alarms->reached[BAND_LOW]) {
        command_say("Measured on %zu %s:", alarms->reached[BAND_LOW], alarms->files);
        grid_print(cells, stdout);
    } else if (!line->json) {
        command_say("Its false alarms are not measured; run: ferrule malware eval CLEAN_ROWS");
    }
    return true;
}

static bool pull(command_line *line, void *context, ferrule_error *error)
{
    const model_options *options = context;
    g_autofree char *path = choose_path(line, options->path);
    progress *bar = progress_new(stderr);
    bool pulled = model_pull(line->operands ? line->operands[0] : MODEL_OFFICIAL_NAME, options->url,
                             path, bar, error);
    progress_free(bar);
    return pulled && describe(line, path, error);
}

static bool import(command_line *line, void *context, ferrule_error *error)
{
    g_autofree char *path = choose_path(line, ((model_options *)context)->path);
    return model_import(line->operands[0], path, error) && describe(line, path, error);
}

static bool show(command_line *line, void *context, ferrule_error *error)
{
    g_autofree char *path = choose_path(line, ((model_options *)context)->path);
    return describe(line, path, error);
}

#define OUT_OPTION(place)                                                                          \
    OPTION("out", FILENAME, place, "Where to put it (default: the deployment)", "FILE")

static int command_pull(int argc, char **argv)
{
    model_options given = {0};
    const GOptionEntry options[] = {
        OUT_OPTION(&given.path),
        OPTION("url", STRING, &given.url, "Fetch it from a mirror; the checksum still applies",
               "URL"),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {"ferrule malware model pull", "[NAME]",
                                   "Fetches the official EMBER2024 model, and checks its SHA-256.",
                                   "ferrule malware model pull " MODEL_OFFICIAL_NAME, options};
    return command_run(&syntax, argc, argv, pull, &given);
}

static int command_import(int argc, char **argv)
{
    model_options given = {0};
    const GOptionEntry options[] = {OUT_OPTION(&given.path), G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {"ferrule malware model import", "FILE",
                                   "Makes a LightGBM or XGBoost model the deployment's.",
                                   "ferrule malware model import EMBER2024_all.model", options};
    return command_run(&syntax, argc, argv, import, &given);
}

static int command_show(int argc, char **argv)
{
    model_options given = {0};
    const GOptionEntry options[] = {MODEL_OPTION(&given.path), G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {"ferrule malware model show", NULL,
                                   "Describes a model, and its measured false alarms.",
                                   "ferrule malware model show", options};
    return command_run(&syntax, argc, argv, show, &given);
}

int command_model(int argc, char **argv)
{
    static const command commands[] = {
        {"pull", "Fetch the official model", command_pull},
        {"import", "Take a model from a file", command_import},
        {"show", "Describe the model", command_show},
        {0},
    };
    return command_dispatch("ferrule malware model", commands, argc, argv);
}
