/* ferrule attack: which classes of attack a device's weaknesses invite. */
#include "services/vulnd/attack/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"train", "Train a model on labelled devices", attack_train_command},
        {"predict", "Name each device's attack classes", attack_predict_command},
        {"eval", "Cross-validate boosting, a random forest and the lookup", attack_eval_command},
        {"rank", "Test whether models' scores differ by more than chance", attack_rank_command},
        {0},
    };
    return command_dispatch("ferrule attack", commands, argc, argv);
}
