#ifndef CODE_COMMANDS_H
#define CODE_COMMANDS_H

#include "common/runtime/command.h"

int code_graph_command(int argc, char **argv);
int code_rules_command(int argc, char **argv);

/* command_run, which also takes `-DNAME`, `-Ifolder` and `-j4` written as a compiler does. */
int code_command_run(const command_syntax *syntax, int argc, char **argv, command_action act,
                     void *context);

#endif
