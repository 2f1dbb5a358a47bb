#include "common/ml/bilstm.h"
#include "common/runtime/config.h"
#include "services/vulnd/data/store.h"
#include "services/vulnd/weakness/commands.h"

enum { MOST_EPOCHS = 1000, MOST_VECTORS = 500 * 1000 };

void training_options_list(training_options *options, GOptionEntry *entries)
{
    *options = (training_options){.least_texts = 5, .epochs = 10, .seed = 1};
    const GOptionEntry list[TRAINING_OPTION_COUNT] = {
        {"cwe", 0, 0, G_OPTION_ARG_FILENAME, &options->catalogue,
         "The CWE catalogue (default: the deployment's, if it has one)", "CATALOGUE"},
        {"kind", 0, 0, G_OPTION_ARG_STRING, &options->kind,
         "linear, bilstm, ensemble, or auto (default): whichever validates best", "KIND"},
        {"multi-label", 0, 0, G_OPTION_ARG_NONE, &options->multi_label,
         "Let a text have several weaknesses", NULL},
        {"classes", 0, 0, G_OPTION_ARG_STRING, &options->classes,
         "1003: CWE's simplified view; all; or auto (default): the view, if most labels fit it",
         "SET"},
        {"min-texts", 0, 0, G_OPTION_ARG_INT, &options->least_texts,
         "A class with fewer texts is rare (default: 5)", "N"},
        {"rare", 0, 0, G_OPTION_ARG_STRING, &options->rare,
         "group (default): count a rare class as its parent; or drop", "WAY"},
        {"vectors", 0, 0, G_OPTION_ARG_FILENAME, &options->vectors,
         "Word2Vec or GloVe vectors for the Bi-LSTM (default: learn them)", "FILE"},
        {"epochs", 0, 0, G_OPTION_ARG_INT, &options->epochs,
         "The most that the Bi-LSTM trains for (default: 10)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, &options->seed, "For all random choices (default: 1)",
         "N"},
    };
    memcpy(entries, list, sizeof list);
}

bool option_check_confidence(double confidence, ferrule_error *error)
{
    return (confidence >= 0 && confidence <= 1) ||
           error_set(error, FERRULE_INVALID, "--confidence is %g; give a number from 0 to 1",
                     confidence);
}

bool option_choose(const char *option, const char *text, const char *const *choices,
                   unsigned *position, ferrule_error *error)
{
    uint32_t from_one = *position + 1;
    bool known = !text || config_read_choice(choices, option, text, &from_one, error);
    *position = from_one - 1;
    return known;
}

static bool make_plan(training_inputs *inputs, const training_options *options,
                      ferrule_error *error)
{
    static const char *const scopes[] = {
        [SCOPE_AUTO] = "auto", [SCOPE_VIEW] = "1003", [SCOPE_ALL] = "all", NULL};
    static const char *const ways[] = {"group", "drop", NULL};
    unsigned kind = KIND_AUTO, scope = SCOPE_AUTO, drop = false;
    if (!option_choose("--kind", options->kind, model_kind_names, &kind, error) ||
        !option_choose("--classes", options->classes, scopes, &scope, error) ||
        !option_choose("--rare", options->rare, ways, &drop, error))
        return false;
    if (options->least_texts < 1 || options->epochs < 1 || options->epochs > MOST_EPOCHS)
        return error_set(error, FERRULE_INVALID,
                         "--min-texts must be 1 or more, and --epochs from 1 to %d", MOST_EPOCHS);
    if (options->vectors &&
        !(inputs->vectors = word_vectors_load(options->vectors, MOST_VECTORS, error)))
        return false;
    if (inputs->vectors && word_vectors_width(inputs->vectors) > BILSTM_MAX_WIDTH)
        return error_set(error, FERRULE_INVALID,
                         "the vectors in %s are over %d wide; give narrower ones", options->vectors,
                         BILSTM_MAX_WIDTH);
    inputs->plan = (training_plan){.kind = kind,
                                   .classes = {scope, (unsigned)options->least_texts, drop},
                                   .multi_label = options->multi_label,
                                   .epochs = (unsigned)options->epochs,
                                   .vectors = inputs->vectors,
                                   .seed = (uint64_t)options->seed};
    return true;
}

static bool replay(const char *folder, feed_sink sink, ferrule_error *error)
{
    g_autoptr(store) data = store_open(folder, error);
    if (data)
        store_replay(data, &sink);
    return data && store_check(data, error);
}

static bool load_catalogue(training_inputs *inputs, const char *path, const char *folder,
                           ferrule_error *error)
{
    feed_sink sink = catalogue_sink(inputs->weaknesses);
    if (path ? !feed_read(path, &sink, error)
             : store_exists(folder) && !replay(folder, sink, error))
        return false;
    if (catalogue_size(inputs->weaknesses) == 0 &&
        (path || inputs->plan.classes.scope == SCOPE_VIEW))
        return error_set(
            error, FERRULE_INVALID,
            "%s holds no CWE catalogue; give --cwe cwec_latest.xml.zip, or run: ferrule data sync",
            path ? path : folder);
    return true;
}

bool training_inputs_load(training_inputs *inputs, const command_line *line,
                          const training_options *options, ferrule_error *error)
{
    g_autofree char *folder = store_folder(line->directory);
    inputs->weaknesses = catalogue_new();
    inputs->all = corpus_new(inputs->weaknesses);
    feed_sink sink = corpus_sink(inputs->all);
    if (!make_plan(inputs, options, error) ||
        !load_catalogue(inputs, options->catalogue, folder, error) ||
        (!line->operands && !replay(folder, sink, error)))
        return false;
    for (char **path = line->operands; path && *path; path++)
        if (!feed_read(*path, &sink, error))
            return false;
    return inputs->all->texts->len > 0 ||
           error_set(error, FERRULE_INVALID,
                     "no text in %s has a CWE; give NVD JSON, or a table with the columns "
                     "'description' and 'cwe'",
                     line->operands ? line->operands[0] : folder);
}

void training_inputs_clear(training_inputs *inputs)
{
    word_vectors_free(inputs->vectors);
    corpus_free(inputs->all);
    catalogue_free(inputs->weaknesses);
}

char *weakness_model_path(const command_line *line, const char *given)
{
    g_autofree char *folder = store_folder(line->directory);
    return given ? g_strdup(given) : g_build_filename(folder, WEAKNESS_MODEL_FILE, NULL);
}
