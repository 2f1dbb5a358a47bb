#include "common/sdk/member/file.h"
#include "services/vulnd/attack/commands.h"

typedef struct {
    attack_training training;
    char *out;
    gboolean forest;
} request;

static bool train(command_line *line, void *context, ferrule_error *error)
{
    const request *asked = context;
    predictor_plan plan;
    g_autoptr(GPtrArray) devices = attack_training_load(line, &asked->training, &plan, error);
    if (!devices)
        return false;
    plan.forest = asked->forest;
    g_autofree char *path = asked->out ? g_strdup(asked->out) : attack_model_path(line),
                    *folder = g_path_get_dirname(path), *shown = command_printable(path);
    g_auto(attack_model) model = {0};
    if (!file_make_directory(folder, error) || !attack_model_train(&model, devices, plan, error) ||
        !attack_model_save(&model, path, error))
        return false;
    const char *kind = plan.forest ? "random forest" : "gradient boosting";
    command_report(line,
                   json_pack("{ss ss si}", "model", shown, "kind", kind, "rows", devices->len),
                   "Wrote %s: %s, from %u rows.", shown, kind, devices->len);
    return true;
}

int attack_train_command(int argc, char **argv)
{
    request asked = {0};
    GOptionEntry options[2 + ATTACK_TRAINING_ENTRIES + 1] = {
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &asked.out,
         "Where to write the model (default: in the deployment)", "MODEL"},
        {"forest", 0, 0, G_OPTION_ARG_NONE, &asked.forest,
         "A random forest instead of gradient boosting", NULL},
    };
    attack_training_init(&asked.training, options + 2);
    const command_syntax syntax = {
        "ferrule attack train", "FILE",
        "Learn attack classes from a table of devices, their weaknesses and their classes.",
        "ferrule attack train devices.csv --out attack.model", options};
    return command_run(&syntax, argc, argv, train, &asked);
}
