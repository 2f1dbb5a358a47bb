/* The subcommands of `ferrule weakness`, and the options that they share. */
#ifndef WEAKNESS_COMMANDS_H
#define WEAKNESS_COMMANDS_H

#include "common/runtime/command.h"
#include "services/vulnd/weakness/train.h"

int weakness_train_command(int argc, char **argv);
int weakness_predict_command(int argc, char **argv);
int weakness_eval_command(int argc, char **argv);

typedef struct {
    char *catalogue, *kind, *classes, *rare, *vectors;
    gboolean multi_label;
    int least_texts, epochs;
    gint64 seed;
} training_options;

enum { TRAINING_OPTION_COUNT = 9 };

/* Sets the defaults, and writes that many entries that fill `options`. */
void training_options_list(training_options *options, GOptionEntry *entries);

#define OPTION_CONFIDENCE(value)                                                                   \
    {                                                                                              \
        "confidence", 0, 0, G_OPTION_ARG_DOUBLE, value,                                            \
            "Below this, fall back to a parent class or abstain (default: 0.5)", "P"               \
    }

MUST_CHECK bool option_check_confidence(double confidence, ferrule_error *error);

/* Sets `position` to that of `text` among `choices`; if `text` is NULL, leaves it. */
MUST_CHECK bool option_choose(const char *option, const char *text, const char *const *choices,
                              unsigned *position, ferrule_error *error);

/* What the options and operands name, loaded. */
typedef struct {
    catalogue *weaknesses;
    corpus *all;
    word_vectors *vectors;
    training_plan plan;
} training_inputs;

/* With no operands, the texts are the deployment's vulnerability data. So is the catalogue, unless
 * --cwe names one. Clear `inputs` whether or not this succeeds. */
MUST_CHECK bool training_inputs_load(training_inputs *inputs, const command_line *line,
                                     const training_options *options, ferrule_error *error);
void training_inputs_clear(training_inputs *inputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(training_inputs, training_inputs_clear)

/* `given`, or else where assess looks. Free it with g_free. */
char *weakness_model_path(const command_line *line, const char *given);

#endif
