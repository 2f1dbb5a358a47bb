#include "services/malxd/cli/commands.h"
#include "services/malxd/cli/inputs.h"
#include "services/malxd/cli/present.h"
#include "services/malxd/features/dataset.h"
#include "services/malxd/features/strings.h"

typedef struct {
    char *model, **patterns;
    gboolean list;
    int label;
} features_options;

typedef struct {
    const command_line *line;
    const features_options *options;
    const schema *columns;
    const size_t *positions;
    const string_scanner *strings;
} extraction;

static void list_features(const command_line *line, const schema *columns)
{
    g_autoptr(grid) cells = grid_new("feature|meaning");
    for (const schema_feature *entry = columns->features;
         entry < columns->features + columns->count; entry++) {
        grid_add_row(cells, entry->name, entry->words, NULL);
        if (line->json)
            command_print_json(json_pack("{ss ss sf sf sb}", "feature", entry->name, "words",
                                         entry->words, "least", entry->domain.least, "most",
                                         entry->domain.most, "whole", entry->domain.whole));
    }
    if (!line->json)
        grid_print(cells, stdout);
}

/* A row of the table is named by its hash, which no spreadsheet takes for a formula. */
static void print_row(const extraction *work, const input_file *file, const float *vector)
{
    char sha256[DIGEST_TEXT_SIZE];
    digest_text(file->content, sha256);
    if (work->line->json) {
        json_t *values = json_object();
        for (size_t index = 0; index < work->columns->count; index++)
            json_object_set_new(values, work->columns->features[index].name,
                                json_real(vector[work->positions[index]]));
        command_print_json(present_with_path(
            file->path, json_pack("{ss so}", "sha256", sha256, "features", values)));
        return;
    }
    printf("%s,%d", sha256, work->options->label);
    for (size_t index = 0; index < work->columns->count; index++) {
        float value = vector[work->positions[index]];
        if (value == 0)
            fputs(",0", stdout);
        else
            printf(",%.9g", value);
    }
    putchar('\n');
}

static bool extract(void *context, const input_file *file, ferrule_error *error)
{
    if (file->trouble)
        return error_set(error, file->trouble->status, "%s", file->trouble->message);
    const extraction *work = context;
    g_auto(pe_file) pe;
    if (pe_parse(file->content, &pe) != PE_PARSED)
        return !file->named || error_set(error, FERRULE_INVALID, "%s is not a readable PE file: %s",
                                         file->path, pe.damage);
    float vector[EMBER_WIDTH];
    ember_from_file(work->strings, &pe, vector);
    print_row(work, file, vector);
    return true;
}

static bool extract_all(const command_line *line, const features_options *options,
                        const schema *columns, const schema *ember, ferrule_error *error)
{
    g_autofree size_t *positions = schema_locate(columns, ember, "a PE file", error);
    if (!positions)
        return false;
    if (!line->json) {
        fputs("sha256,label", stdout);
        for (size_t index = 0; index < columns->count; index++)
            printf(",%s", ember->features[positions[index]].name);
        putchar('\n');
    }
    g_autoptr(string_scanner) strings = string_scanner_new();
    return inputs_visit((const char *const *)line->operands, extract,
                        &(extraction){line, options, columns, positions, strings}, &(size_t){0},
                        error);
}

static bool features(command_line *line, void *context, ferrule_error *error)
{
    const features_options *options = context;
    if (!options->list == !line->operands)
        return error_set(error, FERRULE_INVALID,
                         "give either files or --list; run: ferrule malware features --help");
    if (options->label < LABEL_NONE || options->label > LABEL_MALWARE)
        return error_set(error, FERRULE_INVALID, "--class is 0 for clean files, or 1 for malware");
    g_autoptr(malware_model) model = options->model ? model_load(options->model, error) : NULL;
    if (options->model && !model)
        return false;
    g_autoptr(schema) ember = schema_new_ember(SCHEMA_EMBER3);
    g_autoptr(schema) columns = schema_select(model ? model->columns : ember,
                                              (const char *const *)options->patterns, error);
    if (columns && options->list)
        list_features(line, columns);
    return columns && (options->list || extract_all(line, options, columns, ember, error));
}

int command_features(int argc, char **argv)
{
    features_options given = {.label = LABEL_NONE};
    const GOptionEntry options[] = {
        OPTION("list", NONE, &given.list, "List the features and their meanings", NULL),
        OPTION("features", STRING_ARRAY, &given.patterns, "Only these, such as header or report",
               "PATTERN"),
        OPTION("model", FILENAME, &given.model, "Only this model's features", "FILE"),
        OPTION("class", INT, &given.label, "Label the rows: 0 for clean, 1 for malware", "N"),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule malware features", "[FILE...]",
        "Writes the EMBER v3 features of files or folders as CSV, for train and eval.",
        "ferrule malware features /srv/golden-image --class 0 > clean.csv", options};
    return command_run(&syntax, argc, argv, features, &given);
}
