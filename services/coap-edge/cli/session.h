/* What the subcommands of `ferrule coap` share. */
#ifndef COAP_CLI_SESSION_H
#define COAP_CLI_SESSION_H

#include "common/runtime/printer.h"
#include "common/sdk/coap/node.h"

/* The first member of each subcommand's own struct, which is its handlers' context. */
typedef struct {
    char *identity, *edge, *keys, *username, *password_file, *state_directory, *consumer;
    char *server, *message, *file;
    int format;
    double timeout_seconds;
    gboolean lines;
    printer out;

    locator target; /* it has no origin if it is a topic */
    secret_bytes *content;
    ferrule_coap *coap;
    uint64_t printed;
    int code; /* of the latest response */

    GByteArray *input;
    guint input_start;
    bool input_ended;
} session;

enum { SESSION_SENDS = 1, SESSION_REQUESTS = 2 };

typedef struct {
    command_syntax syntax; /* its options are added to */
    int traits;
    command_action act;
} session_command;

/* Parses, reads the target and any payload, acts, and closes. */
int session_run(const session_command *definition, int argc, char **argv, session *job);

MUST_CHECK bool session_open(session *job, ferrule_coap_options options, ferrule_error *error);

/* The request that the command line describes, less its payload. */
ferrule_coap_request session_request(const session *job, ferrule_coap_method method);

/* Of -m or -f; or empty. */
bytes session_payload(const session *job);

void session_print_message(void *context, const ferrule_message *message);
void session_print_response(void *context, const ferrule_coap_response *response);

/* From here on, SIGINT and SIGTERM only make session_is_stopping true. */
void session_catch_signals(void);
bool session_is_stopping(void);

typedef enum { SESSION_LINE, SESSION_END, SESSION_FAILED } session_step;

/* Keeps the network going while it waits. The line lasts until the next call. */
MUST_CHECK session_step session_next_line(session *job, bytes *line, ferrule_error *error);

int get_command(int argc, char **argv);
int put_command(int argc, char **argv);
int post_command(int argc, char **argv);
int delete_command(int argc, char **argv);
int observe_command(int argc, char **argv);
int serve_command(int argc, char **argv);

#endif
