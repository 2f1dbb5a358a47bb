/* The members that one command adds. An identity needs the number that keyd gives, so it can be
 * written only after keyd has answered. Until then the secrets wait in a pending file. Whatever is
 * lost or killed, the same command run again takes them from there, and finishes. */
#ifndef KEYD_CLI_INTAKE_H
#define KEYD_CLI_INTAKE_H

#include "services/keyd/cli/enrolment.h"

typedef struct {
    admin_session *session;
    pb_admin_command *order;
    GPtrArray *members; /* of enrolment */
    char *pending_path;
    json_t *pending; /* name -> secret */
    bool resumes;
} intake;

/* `pending_path` is beside where the identities go; or NULL if none is to be written. */
MUST_CHECK intake *intake_new(admin_session *session, const char *pending_path,
                              ferrule_error *error);
void intake_free(intake *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(intake, intake_free)

/* Whether an earlier command left this member unfinished. */
bool intake_is_pending(const intake *batch, const char *name);

MUST_CHECK bool intake_add(intake *batch, const enrolment_wish *wish, ferrule_error *error);

/* Follows the last intake_add. The command may then be sent as a dry run. */
MUST_CHECK bool intake_seal(const intake *batch, ferrule_error *error);

/* Sends the command, as admin_send does, and writes the identities. */
MUST_CHECK bool intake_finish(intake *batch, uint32_t *failed_change, ferrule_error *error);

#endif
