/* The subcommands of `ferrule attack`, and what they share. */
#ifndef ATTACK_COMMANDS_H
#define ATTACK_COMMANDS_H

#include "common/runtime/command.h"
#include "services/vulnd/attack/model.h"

int attack_train_command(int argc, char **argv);
int attack_predict_command(int argc, char **argv);
int attack_eval_command(int argc, char **argv);
int attack_rank_command(int argc, char **argv);

#define ATTACK_OPTION_CATALOGUE(target)                                                            \
    {                                                                                              \
        "cwe", 0, 0, G_OPTION_ARG_FILENAME, target,                                                \
            "The CWE catalogue (default: the deployment's)", "CATALOGUE"                           \
    }

/* From `path`, else from the deployment's data, else empty. */
MUST_CHECK catalogue *attack_catalogue(const command_line *line, const char *path,
                                       ferrule_error *error);

/* Where the deployment keeps its model. Free it with g_free. */
char *attack_model_path(const command_line *line);

typedef struct {
    char *catalogue;
    gboolean unweighted;
    int trees, seed;
} attack_training;

enum { ATTACK_TRAINING_ENTRIES = 4 };

/* Sets the defaults, and writes the command-line options that change them. */
void attack_training_init(attack_training *options, GOptionEntry entries[ATTACK_TRAINING_ENTRIES]);

/* Checks the options, fills in `plan`, and returns the labelled rows of the command's file. */
MUST_CHECK GPtrArray *attack_training_load(const command_line *line, const attack_training *options,
                                           predictor_plan *plan, ferrule_error *error);

/* Runs Friedman's test on sets × models scores. Returns the outcome as JSON and, unless the line
 * asks for that, prints it. */
json_t *attack_report_ranks(const command_line *line, const char *const *names, size_t models,
                            const double *scores, size_t sets);

/* A number, or null for one that is not finite. */
json_t *attack_json_number(double value);

#endif
