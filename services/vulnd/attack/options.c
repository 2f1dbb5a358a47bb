#include "services/vulnd/attack/commands.h"
#include "services/vulnd/data/store.h"

enum { MOST_TREES = 10000 };

catalogue *attack_catalogue(const command_line *line, const char *path, ferrule_error *error)
{
    g_autofree char *folder = store_folder(line->directory);
    g_autoptr(catalogue) weaknesses = catalogue_new();
    feed_sink sink = catalogue_sink(weaknesses);
    if (path)
        return feed_read(path, &sink, error) ? g_steal_pointer(&weaknesses) : NULL;
    if (!store_exists(folder))
        return g_steal_pointer(&weaknesses);
    g_autoptr(store) data = store_open(folder, error);
    if (data)
        store_replay(data, &sink);
    return data && store_check(data, error) ? g_steal_pointer(&weaknesses) : NULL;
}

char *attack_model_path(const command_line *line)
{
    g_autofree char *folder = store_folder(line->directory);
    return g_build_filename(folder, "attack.model", NULL);
}

void attack_training_init(attack_training *options, GOptionEntry entries[ATTACK_TRAINING_ENTRIES])
{
    *options = (attack_training){.trees = 50, .seed = 1};
    const GOptionEntry all[ATTACK_TRAINING_ENTRIES] = {
        ATTACK_OPTION_CATALOGUE(&options->catalogue),
        {"trees", 0, 0, G_OPTION_ARG_INT, &options->trees, "For each class (default: 50)", "N"},
        {"unweighted", 0, 0, G_OPTION_ARG_NONE, &options->unweighted,
         "Do not weight rare classes up", NULL},
        {"seed", 0, 0, G_OPTION_ARG_INT, &options->seed, "Decides every random choice (default: 1)",
         "N"},
    };
    memcpy(entries, all, sizeof all);
}

GPtrArray *attack_training_load(const command_line *line, const attack_training *options,
                                predictor_plan *plan, ferrule_error *error)
{
    if (options->trees < 1 || options->trees > MOST_TREES) {
        error_format(error, FERRULE_INVALID, "--trees must be from 1 to %d", MOST_TREES);
        return NULL;
    }
    *plan = (predictor_plan){.unweighted = options->unweighted,
                             .trees = (unsigned)options->trees,
                             .seed = (uint32_t)options->seed};
    g_autoptr(catalogue) weaknesses = attack_catalogue(line, options->catalogue, error);
    return weaknesses ? devices_read(line->operands[0], true, weaknesses, error) : NULL;
}
