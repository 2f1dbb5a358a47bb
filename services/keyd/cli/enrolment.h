/* Making members: their secrets are drawn here, keyd gets only what it needs, sealed, and the
 * identity is handed over once keyd has stored the member. */
#ifndef KEYD_CLI_ENROLMENT_H
#define KEYD_CLI_ENROLMENT_H

#include "common/runtime/admin.h"
#include "common/sdk/member/identity.h"

typedef struct {
    const char *name;
    Ferrule__V1__MemberKind kind;
    uint32_t token_seconds;
    bool monitor;
    const char *path;                  /* for its identity; or NULL */
    const admin_broker_config *broker; /* NULL for the deployment's */
} enrolment_wish;

static inline enrolment_wish enrolment_of_anomalyd(const char *path)
{
    static const admin_broker_config none = {0};
    return (enrolment_wish){"anomalyd", MEMBER_KIND(KEY_PAIR), .monitor = true, path, &none};
}

typedef struct {
    identity who;
    char *path;
    pb_add_member *change; /* its command owns it */
} enrolment;

void enrolment_free(void *taken);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(enrolment, enrolment_free)

/* Draws the secret, and adds the change to `order`. */
MUST_CHECK enrolment *enrolment_draft(const admin_session *session, const enrolment_wish *wish,
                                      pb_admin_command *order, ferrule_error *error);

/* Completes the change with the member's keys, which is the costly part. */
MUST_CHECK bool enrolment_seal(const enrolment *member, ferrule_error *error);

/* Both of those. */
MUST_CHECK enrolment *enrolment_prepare(const admin_session *session, const enrolment_wish *wish,
                                        pb_admin_command *order, ferrule_error *error);

/* intake.c: has keyd add one member, and writes its identity. */
MUST_CHECK enrolment *enrolment_add(admin_session *session, const enrolment_wish *wish,
                                    ferrule_error *error);

/* enrol.c: the identity as one word, to paste into `ferrule enrol`. */
char *enrolment_token(const identity *who);

/* Copies where the broker is, reading its CA file. */
MUST_CHECK bool enrolment_describe_broker(const admin_broker_config *broker, identity *who,
                                          ferrule_error *error);

/* Refuses a path that exists, since that may be someone's only key. */
MUST_CHECK bool enrolment_check_new_path(const char *path, ferrule_error *error);

#endif
