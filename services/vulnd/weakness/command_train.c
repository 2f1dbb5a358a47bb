#include <errno.h>
#include <unistd.h>

#include "common/sdk/member/file.h"
#include "services/vulnd/data/json_fields.h"
#include "services/vulnd/weakness/commands.h"

typedef struct {
    training_options training;
    char *out;
} train_options;

/* Before minutes are spent. */
static bool check_output(const command_line *line, const char *path, bool is_default,
                         ferrule_error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *target = realpath(path, NULL);
    for (char **input = line->operands; target && input && *input; input++) {
        g_autofree char *source = realpath(*input, NULL);
        if (g_strcmp0(source, target) == 0)
            return error_set(error, FERRULE_INVALID, "%s is an input; give another --out", path);
    }
    return (!is_default || file_make_directory(folder, error)) &&
           (access(folder, W_OK) == 0 || file_fail(error, "write", path));
}

static void describe(const json_t *summary, const char *path)
{
    command_say("Wrote %s: %s, %d classes, from %d texts (%d more had a label outside them).", path,
                json_text(summary, "kind"), json_whole(summary, "classes"),
                json_whole(summary, "texts"), json_whole(summary, "left_out"));
    const char *kind;
    json_t *figures;
    json_object_foreach (json_object_get(summary, "validation"), kind, figures)
        if (json_whole(summary, "held_out"))
            printf("  %-8s top-1 %.1f%% on the %d texts held out by %s\n", kind,
                   100 * json_number_value(json_object_get(figures, "top1")),
                   json_whole(summary, "held_out"), json_text(summary, "held_out_by"));
}

static bool train(command_line *line, void *context, ferrule_error *error)
{
    const train_options *options = context;
    g_autofree char *path = weakness_model_path(line, options->out);
    g_auto(training_inputs) inputs = {0};
    if (!check_output(line, path, !options->out, error) ||
        !training_inputs_load(&inputs, line, &options->training, error))
        return false;
    inputs.plan.bar = progress_new(stderr);
    g_autoptr(weakness_model) model =
        weakness_train((const labelled_text *)inputs.all->texts->data, inputs.all->texts->len,
                       inputs.weaknesses, &inputs.plan, error);
    progress_free(inputs.plan.bar);
    if (!model)
        return false;
    g_autoptr(GByteArray) file = weakness_model_pack(model);
    if (!file_write(path, bytes_of_array(file), error))
        return false;
    if (line->json)
        command_print_json(json_deep_copy(weakness_model_summary(model)));
    else
        describe(weakness_model_summary(model), path);
    return true;
}

int weakness_train_command(int argc, char **argv)
{
    train_options options = {0};
    GOptionEntry entries[1 + TRAINING_OPTION_COUNT + 1] = {
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &options.out,
         "Where to write the model (default: where 'ferrule assess' looks)", "MODEL"},
    };
    training_options_list(&options.training, entries + 1);
    const command_syntax syntax = {
        "ferrule weakness train", "[FILE...]",
        "Train a model that tells a description's CWE, from NVD JSON or from tables with the "
        "columns\n'description' and 'cwe'. With no file, from the deployment's vulnerability data.",
        "ferrule weakness train nvd.tsv.gz --cwe cwec_latest.xml.zip --out weakness.model",
        entries};
    return command_run(&syntax, argc, argv, train, &options);
}
