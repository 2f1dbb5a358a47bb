/* `ferrule anomaly inject|train|eval|compare`, each in the shape of a command's `run`. */
#ifndef LAB_COMMANDS_H
#define LAB_COMMANDS_H

int lab_inject_command(int argc, char **argv);
int lab_train_command(int argc, char **argv);
int lab_eval_command(int argc, char **argv);
int lab_compare_command(int argc, char **argv);

#endif
