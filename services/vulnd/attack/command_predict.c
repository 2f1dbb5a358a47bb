#include <math.h>

#include "common/io/report/grid.h"
#include "services/vulnd/attack/commands.h"

typedef struct {
    char *model, *catalogue, **weaknesses;
} request;

typedef struct {
    const char *basis; /* of the model's answer; NULL if it gave none */
    attack_set predicted, looked_up;
    float scores[ATTACK_CLASSES];
} answer;

static answer answer_for(const attack_model *model, const device_row *row)
{
    answer found = {.looked_up = device_row_lookup(row)};
    bool informed = model->full && predictor_knows_weakness(model->full, row);
    if (informed || (model->full && row->features->len > row->pillars->len)) {
        found.basis = informed ? "weaknesses" : "device";
        found.predicted =
            predictor_predict(informed ? model->full : model->device_only, row, found.scores);
    }
    return found;
}

/* A device's features alone are too poor a guide to settle anything. */
static bool is_undetermined(const answer *found)
{
    return !found->looked_up && (!found->predicted || strcmp(found->basis, "device") == 0);
}

static bool is_listed(const answer *found, attack_class kind)
{
    return attack_set_has(found->predicted | found->looked_up, kind);
}

/* The pillars as "CWE-284". With `unknown`, only those that the lookup does not cover. */
static GStrv pillar_names(const device_row *row, bool unknown)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint index = 0; index < row->pillars->len; index++) {
        unsigned pillar = g_array_index(row->pillars, unsigned, index);
        g_autofree char *name = g_strdup_printf("CWE-%u", pillar);
        if (!unknown || !attack_lookup(pillar))
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

static json_t *json_pillars(const device_row *row, bool unknown)
{
    g_auto(GStrv) names = pillar_names(row, unknown);
    json_t *array = json_array();
    for (char **name = names; *name; name++)
        json_array_append_new(array, json_string(*name));
    return array;
}

static void print_json(const device_row *row, const answer *found)
{
    json_t *classes = json_array();
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        double score = found->basis ? round(found->scores[kind] * 1e4) / 1e4 : NAN;
        if (is_listed(found, kind))
            json_array_append_new(
                classes, json_pack("{ss ss so sb sb}", "class", attack_class_name(kind), "stage",
                                   attack_class_stage(kind), "score", attack_json_number(score),
                                   "model", attack_set_has(found->predicted, kind), "lookup",
                                   attack_set_has(found->looked_up, kind)));
    }
    command_print_json(json_pack("{sI ss so so ss? sb so}", "line", (json_int_t)row->line, "device",
                                 row->title, "pillars", json_pillars(row, false), "not_covered",
                                 json_pillars(row, true), "basis", found->basis, "undetermined",
                                 is_undetermined(found), "classes", classes));
}

static void print_classes(const answer *found)
{
    g_autoptr(grid) cells = grid_new("attack class|kill-chain stage|model|lookup");
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        if (!is_listed(found, kind))
            continue;
        grid_add_row(cells, attack_class_name(kind), attack_class_stage(kind), NULL);
        if (found->basis)
            grid_add(cells, "%.2f", found->scores[kind]);
        else
            grid_add(cells, "-");
        grid_add(cells, "%s",
                 attack_set_has(found->looked_up, kind) ? "yes"
                 : found->looked_up                     ? "no"
                                                        : "-");
    }
    grid_print(cells, stdout);
}

static void print_text(const device_row *row, const answer *found)
{
    g_auto(GStrv) all = pillar_names(row, false), unknown = pillar_names(row, true);
    g_autofree char *pillars = g_strjoinv(", ", all), *uncovered = g_strjoinv(", ", unknown);
    if (row->line)
        command_say("Line %zu: %s", row->line, row->title);
    command_say("Weaknesses under: %s", *pillars ? pillars : "no pillar");
    if (found->predicted | found->looked_up)
        print_classes(found);
    if (*uncovered)
        command_say("The lookup does not cover %s.", uncovered);
    if (g_strcmp0(found->basis, "device") == 0)
        command_say("The model saw only the device's features, which are a poor guide.");
    if (is_undetermined(found))
        command_say("Undetermined: name more of its weaknesses.");
}

static GPtrArray *read_devices(const command_line *line, const request *asked, ferrule_error *error)
{
    if (!line->operands == !asked->weaknesses) {
        error_format(error, FERRULE_INVALID, "give a table of devices, or else --weakness CWE-N");
        return NULL;
    }
    g_autoptr(catalogue) weaknesses = attack_catalogue(line, asked->catalogue, error);
    if (!weaknesses)
        return NULL;
    if (line->operands)
        return devices_read(line->operands[0], false, weaknesses, error);
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_row_free);
    g_ptr_array_add(devices, device_row_new());
    bool read = true;
    for (char **given = asked->weaknesses; read && *given; given++)
        read = (strpbrk(*given, "0123456789") ||
                error_set(error, FERRULE_INVALID, "--weakness takes an id, such as CWE-79")) &&
               device_row_add_weaknesses(devices->pdata[0], *given, weaknesses, error);
    return read ? g_steal_pointer(&devices) : NULL;
}

static bool predict(command_line *line, void *context, ferrule_error *error)
{
    const request *asked = context;
    g_autoptr(GPtrArray) devices = read_devices(line, asked, error);
    if (!devices)
        return false;
    g_autofree char *path = asked->model ? g_strdup(asked->model) : attack_model_path(line);
    g_auto(attack_model) model = {0};
    if (!asked->model && !g_file_test(path, G_FILE_TEST_EXISTS))
        fputs("This is the lookup alone; for a model, run: ferrule attack train FILE\n", stderr);
    else if (!attack_model_load(&model, path, error))
        return false;
    for (guint index = 0; index < devices->len; index++) {
        answer found = answer_for(&model, devices->pdata[index]);
        if (index > 0 && !line->json)
            putchar('\n');
        (line->json ? print_json : print_text)(devices->pdata[index], &found);
    }
    return true;
}

int attack_predict_command(int argc, char **argv)
{
    request asked = {0};
    const GOptionEntry options[] = {
        {"weakness", 'w', 0, G_OPTION_ARG_STRING_ARRAY, &asked.weaknesses,
         "A weakness, instead of a table; may be repeated", "CWE-N"},
        {"model", 0, 0, G_OPTION_ARG_FILENAME, &asked.model,
         "What `ferrule attack train` wrote (default: the deployment's)", "MODEL"},
        ATTACK_OPTION_CATALOGUE(&asked.catalogue),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule attack predict", "[FILE]",
        "Name the attack classes and kill-chain stages for each device in a table.",
        "ferrule attack predict -w CWE-78 -w CWE-306", options};
    return command_run(&syntax, argc, argv, predict, &asked);
}
