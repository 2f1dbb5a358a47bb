/* Turns what happened on a path into a finding, with the steps that led to it. */
#ifndef CODE_REPORT_H
#define CODE_REPORT_H

#include "services/vulnd/code/engine/machine.h"

/* Records that `note` happened at the node being evaluated. `note` must outlive the path. */
const event *event_new(machine *state, const event *earlier, const char *note);

/* The confidence that the path as a whole deserves, for a flaw that is certain on it. */
code_confidence path_confidence(const machine *state);

/* Reports a flaw at the node being evaluated. `history` may be NULL. */
void report(machine *state, check kind, code_confidence confidence, const event *history,
            const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Reports a flaw at an earlier event. */
void report_at(machine *state, const event *where, check kind, code_confidence confidence,
               const event *history, const char *format, ...) G_GNUC_PRINTF(6, 7);

/* False if a flaw of this kind has been put down to `subject` already, as surely. One cause, such
 * as one free, then gives one finding, however many places it shows in. */
bool report_is_news(machine *state, const void *subject, check kind, code_confidence confidence);

const event *event_first(const event *history);

/* A node of the current function in backquotes, and likewise an object. They last for the path. */
const char *quote(machine *state, const code_node *node);
const char *quote_object(machine *state, const object *thing);

#endif
