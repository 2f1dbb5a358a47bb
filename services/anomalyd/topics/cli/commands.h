#ifndef TOPICS_COMMANDS_H
#define TOPICS_COMMANDS_H

int topics_check_command(int argc, char **argv);
int topics_eval_command(int argc, char **argv);
int topics_inspect_command(int argc, char **argv);

#endif
