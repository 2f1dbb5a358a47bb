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
} enrolment;

void enrolment_free(void *taken);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(enrolment, enrolment_free)

/* Adds the change to `order`. It refuses a path that exists, since that may be a member's only key.
 */
MUST_CHECK enrolment *enrolment_prepare(const admin_session *session, const enrolment_wish *wish,
                                        pb_admin_command *order, ferrule_error *error);

/* Writes the identities of the members that a command added, in order. Those whose file cannot be
 * written are revoked, so that no member is left whose key nobody holds. */
MUST_CHECK bool enrolment_deliver(admin_session *session, enrolment **members, size_t count,
                                  const pb_admin_result *result, ferrule_error *error);

/* All three steps for one member. */
MUST_CHECK enrolment *enrolment_add(admin_session *session, const enrolment_wish *wish,
                                    ferrule_error *error);

/* The identity as one word, to paste into `ferrule enrol`. */
char *enrolment_token(const identity *who);

/* Copies where the broker is, reading its CA file. */
MUST_CHECK bool enrolment_describe_broker(const admin_broker_config *broker, identity *who,
                                          ferrule_error *error);

MUST_CHECK bool enrolment_check_new_path(const char *path, ferrule_error *error);

#endif
