/* Administrators' commands: who may give them, what each change means, and what is reported back.
 */
#ifndef KEYD_COMMANDS_H
#define KEYD_COMMANDS_H

#include "services/keyd/policy.h"

enum { COMMAND_MAX_CHANGES = 100 * 1000 };

/* Whether the signature is a present administrator's, whose role allows the command, and it is
 * fresh. Either way `actor` is set, to a name or a key's fingerprint. */
MUST_CHECK bool command_authorise(const policy *rules, const pb_signed *envelope,
                                  const pb_admin_command *order, char **actor,
                                  ferrule_error *error);

/* Makes the changes in the open transaction, and notes their effects and permits in `result`. */
MUST_CHECK bool command_apply(const policy *rules, const pb_admin_command *order,
                              pb_admin_result *result, ferrule_error *error);

/* The action and object of one of a command's changes, for the record of its refusal. */
audit_event command_describe(const pb_admin_command *order, size_t index);

/* report.c: adds what the command asked to see. */
void command_add_reports(const policy *rules, const pb_admin_command *order,
                         pb_admin_result *result);

#endif
