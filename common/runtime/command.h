/* What every command-line program shares: options, help, exit status and safe output. */
#ifndef RUNTIME_COMMAND_H
#define RUNTIME_COMMAND_H

#include <glib.h>

#include "common/sdk/member/error.h"
#include "common/sdk/member/json.h"

enum { EXIT_FINE, EXIT_FINDINGS, EXIT_USAGE, EXIT_UNREACHABLE };

/* A subcommand. `run` gets the arguments from the subcommand's name on and returns the exit
 * status. Tables of these end with a NULL name. */
typedef struct {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} command;

/* Runs the subcommand that argv names, or lists them. `prefix` is, say, "ferrule group". */
int command_dispatch(const char *prefix, const command *commands, int argc, char **argv);

/* Whether the arguments start with a subcommand's name, rather than with options alone. */
bool command_names_one(int argc, char **argv);

/* A program that was installed beside this one. Free the path with g_free. */
char *command_sibling(const char *program);

/* Hands over to one, as git does, so that light commands need not load its libraries. */
int command_exec(const char *program, char **argv);

typedef struct {
    const char *name;     /* "ferrule group add" */
    const char *operands; /* a word for each: "NAME", "[OPTIONAL]", "SEVERAL..."; or NULL */
    const char *summary;
    const char *example;
    const GOptionEntry *options; /* or NULL; --json and --dir are always added */
} command_syntax;

typedef struct {
    gboolean json;
    char *directory; /* --dir, else FERRULE_DIR, else the user's data folder */
    char **operands;
    bool findings; /* a command sets this to end with EXIT_FINDINGS */
} command_line;

/* Prints help and exits on --help. Clear `line` whether or not this succeeds. */
MUST_CHECK bool command_parse(const command_syntax *syntax, int argc, char **argv,
                              command_line *line, ferrule_error *error);
void command_line_clear(command_line *line);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(command_line, command_line_clear)

/* Parses, acts, and turns the outcome into an exit status. `context` is where the options went;
 * their strings are freed afterwards. */
typedef bool (*command_action)(command_line *line, void *context, ferrule_error *error);
int command_run(const command_syntax *syntax, int argc, char **argv, command_action act,
                void *context);

/* A secret from a file's first line; else from the variable, if that is set; else NULL, with no
 * error. Secrets on a command line would show in the list of processes. */
MUST_CHECK bool command_read_secret(const char *path, const char *variable, char **secret,
                                    ferrule_error *error);

/* Prints the error on stderr and returns the exit status that goes with it. */
int command_fail(const ferrule_error *error);

/* Prints `value` as one line on stdout, and releases it. */
void command_print_json(json_t *value);

/* Prints one line on stdout, made printable. */
void command_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints `value` under --json, and else the line. Releases `value`. */
void command_report(const command_line *line, json_t *value, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* A copy of `text` that is valid UTF-8 and cannot steer a terminal. Free it with g_free. */
char *command_printable(const char *text);

#endif
