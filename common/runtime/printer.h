/* Prints what a subscriber receives: messages on stdout, and remarks on stderr. */
#ifndef RUNTIME_PRINTER_H
#define RUNTIME_PRINTER_H

#include <ferrule/message.h>

#include "common/runtime/command.h"

typedef struct {
    gboolean verbose, no_newline;
    bool json, to_terminal;
    int64_t refusal_second;
    int refusals;
} printer;

void printer_start(printer *out, const command_line *line);

/* Once these two return, a frame counts as seen. So if they cannot write, they end the process. */
void printer_message(const printer *out, const ferrule_message *message);

/* The payload, after `label` if it is verbose; or under --json `facts`, with the payload added.
 * The payload is followed by a NUL. Releases `facts`. */
void printer_payload(const printer *out, const char *label, bytes payload, json_t *facts);

/* At most twenty a second. */
void printer_refusal(printer *out, const char *topic, ferrule_reason reason);
void printer_summary(const ferrule_statistics *statistics);

#endif
