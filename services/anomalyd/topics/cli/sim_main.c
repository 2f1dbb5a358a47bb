/* ferrule sim topics */
#include "common/runtime/command.h"
#include "services/anomalyd/topics/forger.h"
#include "services/anomalyd/topics/list.h"

enum { MOST_VARIANTS = 1000 };

typedef struct {
    forger_options forging;
    char *adapt;
    int variants;
} request;

static bool forge_all(command_line *line, void *context, ferrule_error *error)
{
    const request *asked = context;
    if (asked->variants < 1 || asked->variants > MOST_VARIANTS)
        return error_set(error, FERRULE_INVALID, "--variants must be from 1 to %d", MOST_VARIANTS);
    g_autoptr(GPtrArray) topics = topic_list_read(line->operands[0], error);
    if (!topics)
        return false;
    g_autoptr(GPtrArray) lessons =
        asked->adapt ? topic_list_read(asked->adapt, error) : g_ptr_array_ref(topics);
    g_autoptr(forger) maker = lessons ? forger_new(&asked->forging, error) : NULL;
    if (!maker)
        return false;
    forger_adapt(maker, lessons);
    forger_avoid(maker, lessons);
    forger_avoid(maker, topics);

    size_t missing = 0;
    for (size_t turn = 0; turn < topics->len * (size_t)asked->variants; turn++) {
        const char *topic = topics->pdata[turn / (size_t)asked->variants];
        g_autofree char *forged = forger_forge(maker, topic);
        if (forged)
            command_report(line, json_pack("{ss ss}", "topic", forged, "original", topic), "%s",
                           forged);
        missing += !forged;
    }
    if (missing)
        fprintf(stderr, "%zu are left out, for which the model gave only real topics\n", missing);
    return true;
}

int main(int argc, char **argv)
{
    request asked = {.variants = 1};
    GOptionEntry options[FORGER_OPTION_ENTRIES + 3] = {
        [FORGER_OPTION_ENTRIES] = {"adapt", 0, 0, G_OPTION_ARG_FILENAME, &asked.adapt,
                                   "The topics to fine-tune on (default: FILE)", "LIST"},
        {"variants", 0, 0, G_OPTION_ARG_INT, &asked.variants,
         "Counterfeits of each topic (default: 1)", "N"},
    };
    forger_options_init(&asked.forging, options);
    const command_syntax syntax = {
        "ferrule sim topics", "FILE",
        "Make counterfeits of the topics in a file with a language model, to test a detector.",
        "ferrule sim topics topics.txt --seed 7 >counterfeits.txt", options};
    return command_run(&syntax, argc, argv, forge_all, &asked);
}
