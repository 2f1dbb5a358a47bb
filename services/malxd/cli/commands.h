#ifndef MALXD_CLI_COMMANDS_H
#define MALXD_CLI_COMMANDS_H

#include "common/runtime/command.h"
#include "services/malxd/question.h"

int command_scan(int argc, char **argv);
int command_model(int argc, char **argv);
int command_features(int argc, char **argv);
int command_train(int argc, char **argv);
int command_eval(int argc, char **argv);
int command_counterfactual(int argc, char **argv);
int command_why(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_export_asp(int argc, char **argv);

/* `given` is --model, or NULL for the deployment's. */
MUST_CHECK malware_model *load_chosen_model(const command_line *line, const char *given,
                                            ferrule_error *error);

#define OPTION(name, kind, place, help, value)                                                     \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_##kind, place, help, value                                        \
    }
#define MODEL_OPTION(place)                                                                        \
    OPTION("model", FILENAME, place, "The model (default: the deployment's)", "FILE")
#define HTML_OPTION(place) OPTION("html", FILENAME, place, "Also write a report", "FILE")
#define LABEL_OPTION(place)                                                                        \
    OPTION("label", STRING, place, "A table's column of labels (default: label or class)", "NAME")
#define REMOTE_OPTION(place) OPTION("remote", NONE, place, "Have malxd do it, with its model", NULL)

#define REMOTE_HAS_A_MODEL "malxd uses its own model; leave out --model or --remote"

#endif
