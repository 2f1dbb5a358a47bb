#include "services/malxd/cli/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"scan", "Score Windows programs", command_scan},
        {"model", "Fetch, import or describe the model", command_model},
        {"features", "Write files' features as a table, or list the features", command_features},
        {"train", "Train a model on labelled features", command_train},
        {"eval", "Measure a model on labelled features", command_eval},
        {"why", "Find ranges that guarantee a file's result", command_why},
        {"counterfactual", "Find the least change to its features that alters a file's result",
         command_counterfactual},
        {"profile", "Find the ranges that characterise a score", command_profile},
        {"export-asp", "Write the model as a logic program for clingo", command_export_asp},
        {0},
    };
    return command_dispatch("ferrule malware", commands, argc, argv);
}
