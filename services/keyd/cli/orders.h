/* What the commands have in common in giving keyd orders and showing its answers. */
#ifndef KEYD_CLI_ORDERS_H
#define KEYD_CLI_ORDERS_H

#include "common/runtime/admin.h"

/* For the changes that take only a name. */
void orders_add_named(pb_admin_command *order, Ferrule__V1__Change__KindCase kind,
                      const char *name);

/* Returns the change's rights, for the caller to fill in. */
pb_set_rights *orders_add_rights(pb_admin_command *order, const char *member, const char *group);

void orders_print_effects(const command_line *line, const pb_admin_result *result);

/* Sends the command and prints what it did. */
MUST_CHECK bool orders_give(admin_session *session, const command_line *line,
                            pb_admin_command *order, ferrule_error *error);

/* The whole of a command that is one change, of its one operand or of none. */
int orders_run_simple(const command_syntax *syntax, Ferrule__V1__Change__KindCase kind, int argc,
                      char **argv);

/* The groups and the deployment's report. */
MUST_CHECK pb_admin_result *orders_read_overview(admin_session *session, ferrule_error *error);

/* The named group's report, or NULL. */
const pb_group_report *orders_find_group(const pb_admin_result *overview, const char *name);

/* Every page of pb_member_report. */
MUST_CHECK GPtrArray *orders_read_members(admin_session *session, ferrule_error *error);

/* Who has yet to move to a group's newest key, and until when that matters. */
void orders_print_exposure(const command_line *line, const pb_group_report *group);

/* Leaves `*seconds` alone if `text` is NULL. Refuses 0, which keyd would take for the default. */
MUST_CHECK bool orders_parse_length(const char *option, const char *text, uint32_t *seconds,
                                    ferrule_error *error);

/* Leaves `*seconds` alone if `text` is NULL; "never" is 0. */
MUST_CHECK bool orders_parse_duration(const char *option, const char *text, uint32_t *seconds,
                                      ferrule_error *error);

extern const char *const orders_methods[], *const orders_auths[], *const orders_kinds[];

/* The same for a word of one of those lists, which gives the value of its enum. */
MUST_CHECK bool orders_parse_choice(const char *option, const char *text,
                                    const char *const *choices, uint32_t *value,
                                    ferrule_error *error);

#endif
