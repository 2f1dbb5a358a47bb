/* ferrule weakness: which CWE a description is of. */
#include "services/vulnd/weakness/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"train", "Train a model on labelled descriptions", weakness_train_command},
        {"predict", "Name the likeliest weaknesses for each line", weakness_predict_command},
        {"eval", "Score a model, or cross-validate", weakness_eval_command},
        {NULL, NULL, NULL},
    };
    return command_dispatch("ferrule weakness", commands, argc, argv);
}
