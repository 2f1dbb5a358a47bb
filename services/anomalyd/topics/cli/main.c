#include "common/runtime/command.h"
#include "services/anomalyd/topics/cli/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"check", "Find counterfeit and covert names among topics", topics_check_command},
        {"eval", "Score each test against a language model's counterfeits", topics_eval_command},
        {"inspect", "Show a language model's tokens and outputs", topics_inspect_command},
        {0},
    };
    return command_dispatch("ferrule topics", commands, argc, argv);
}
