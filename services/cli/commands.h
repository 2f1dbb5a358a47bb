/* The subcommands of `ferrule` that belong to no one service. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

int client_command(int argc, char **argv);
int demo_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int init_command(int argc, char **argv);
int pub_command(int argc, char **argv);
int status_command(int argc, char **argv);
int sub_command(int argc, char **argv);
int up_command(int argc, char **argv);

#endif
