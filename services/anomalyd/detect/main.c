#include "common/runtime/command.h"
#include "services/anomalyd/cli/control.h"
#include "services/anomalyd/detect/scan.h"
#include "services/anomalyd/lab/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"scan", "Find sensor faults in a table of readings", scan_command},
        {"inject", "Copy a table of readings, with a fault put in", lab_inject_command},
        {"train", "Train a fault classifier on one sensor's readings", lab_train_command},
        {"eval", "Score a trained model", lab_eval_command},
        {"compare", "Train and compare all five families of model", lab_compare_command},
        {"relearn", "Have anomalyd accept a recalibrated sensor", relearn_command},
        {"model", "Load a trained model into anomalyd, or roll it back", model_command},
        {0},
    };
    return command_dispatch("ferrule anomaly", commands, argc, argv);
}
