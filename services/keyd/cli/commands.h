/* The subcommands of `ferrule` that deal with keys. */
#ifndef KEYD_CLI_COMMANDS_H
#define KEYD_CLI_COMMANDS_H

int admin_command(int argc, char **argv);
int apply_command(int argc, char **argv);
int audit_command(int argc, char **argv);
int backup_command(int argc, char **argv);
int confirm_command(int argc, char **argv);
int device_command(int argc, char **argv);
int enrol_command(int argc, char **argv);
int group_command(int argc, char **argv);
int import_command(int argc, char **argv);
int member_command(int argc, char **argv);
int restore_command(int argc, char **argv);
int rotate_command(int argc, char **argv);
int trust_command(int argc, char **argv);

#endif
