/* The rules by which groups, members and keys change. Each function works inside the roster's open
 * transaction and writes its own audit records. None does I/O but the rotation of the master key.
 */
#ifndef KEYD_POLICY_H
#define KEYD_POLICY_H

#include "common/sdk/core/join.h"
#include "services/keyd/audit.h"
#include "services/keyd/keyring.h"

typedef struct {
    roster *state;
    keyring *ring;
    bool manages_keyring;
    bool dry_run;
    int64_t now_ms;
    const char *actor;
} policy;

void policy_record(const policy *rules, const char *action, const char *object, const char *detail);

/* groups.c */

enum { POLICY_MAX_GROUPS = 1024, POLICY_MAX_FILTERS = 64, POLICY_MAX_GENERATIONS = 1000 };

MUST_CHECK bool policy_set_group(const policy *rules, const pb_group_settings *wanted,
                                 bool may_exist, ferrule_error *error);
MUST_CHECK bool policy_remove_group(const policy *rules, const char *name, ferrule_error *error);
MUST_CHECK const pb_group *policy_find_group(const policy *rules, const char *name,
                                             ferrule_error *error);

/* Starts a generation numbered above `floor`, unless this transaction has started one already. */
void policy_rekey(const policy *rules, const pb_group *group, uint32_t floor, const char *cause);

/* members.c */

enum { POLICY_MAX_MEMBERS = 1000 * 1000 };

MUST_CHECK bool policy_add_member(const policy *rules, const pb_add_member *wanted,
                                  ferrule_error *error);
MUST_CHECK bool policy_set_rights(const policy *rules, const pb_set_rights *wanted,
                                  ferrule_error *error);
MUST_CHECK const pb_member *policy_find_member(const policy *rules, const char *name,
                                               ferrule_error *error);
void policy_revoke_member(const policy *rules, const pb_member *member, const char *cause);
void policy_end_membership(const policy *rules, const pb_member *member, uint32_t group_number,
                           const char *cause);
void policy_ask_to_rotate(const policy *rules, const pb_member *member);
void policy_replace_keys(const policy *rules, const pb_member *member, const join_member_keys *keys,
                         int64_t expires_ms);

/* Makes the monitors' memberships of a group agree with its setting. */
void policy_update_monitors(const policy *rules, const pb_group *group);

/* Carries out a revocation that the journal has and the roster lacks. */
void policy_enforce(const policy *rules, const pb_revocation *revocation);

/* deployment.c */

/* A roster for a new deployment. */
MUST_CHECK roster *policy_found(const policy *rules, ferrule_error *error);

/* A roster from a backup, to replace `rules->state`. Every group has a new key. */
MUST_CHECK roster *policy_restore(const policy *rules, pb_restore_order *order, uint32_t floor,
                                  const audit_cursor *audit_end, ferrule_error *error);

void policy_rotate_signing_key(const policy *rules);
MUST_CHECK bool policy_rotate_master_key(const policy *rules, ferrule_error *error);
MUST_CHECK bool policy_set_schedule(const policy *rules, const pb_schedule *schedule,
                                    ferrule_error *error);
MUST_CHECK bool policy_add_administrator(const policy *rules, const pb_administrator *wanted,
                                         ferrule_error *error);
MUST_CHECK bool policy_remove_administrator(const policy *rules, const char *name,
                                            ferrule_error *error);
MUST_CHECK bool policy_trust_authorities(const policy *rules, bytes der, ferrule_error *error);
void policy_drop_administrator(const policy *rules, const pb_administrator *administrator);
const pb_administrator *policy_find_administrator(const roster *state, bytes public_key);

/* upkeep.c */

/* Does what time has made due: expiries, scheduled rotations, and the rekey that joins share. */
void policy_upkeep(const policy *rules);

/* Rekeys a group for its waiting joiners, since one of its members is asking. False if it was
 * rekeyed a moment ago, and the member should wait for more joins to gather. */
bool policy_settle_joins(const policy *rules, const pb_group *group);

#endif
