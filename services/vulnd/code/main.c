#include "services/vulnd/code/scan/commands.h"
#include "services/vulnd/llm/commands.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"scan", "Find flaws in C and C++ source", review_scan_command},
        {"graph", "Export the code property graph", code_graph_command},
        {"rules", "List what a scan looks for", code_rules_command},
        {"index", "Index known vulnerable and fixed functions", review_index_command},
        {"eval", "Score the engine or a model on labelled functions", review_eval_command},
        {"templates", "Write out the prompts, to edit them", review_templates_command},
        {0},
    };
    return command_dispatch("ferrule code", commands, argc, argv);
}
