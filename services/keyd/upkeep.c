#include "common/runtime/log.h"
#include "common/sdk/member/clock.h"
#include "services/keyd/policy.h"

/* Joins to an update group share a rekey, which comes once they pause or have gone on too long. A
 * member that asks for keys brings it forward, but never to just after the last one. */
enum { JOIN_QUIET_MS = 500, JOIN_LONGEST_MS = 5000, REKEY_SPACING_MS = 250 };

static bool is_due(const policy *rules, int64_t since_ms, uint32_t period_seconds)
{
    return period_seconds && rules->now_ms >= since_ms + period_seconds * INT64_C(1000);
}

bool policy_settle_joins(const policy *rules, const pb_group *group)
{
    if (!group->first_join_ms)
        return true;
    if (llabs(rules->now_ms - roster_generation(group)->created_ms) < REKEY_SPACING_MS)
        return false;
    policy_rekey(rules, group, 0, "members joined");
    return true;
}

static void expire(const policy *rules, const pb_member *member)
{
    for (size_t i = member->n_memberships; i-- > 0;) {
        const pb_membership *membership = member->memberships[i];
        if (membership->until_ms && membership->until_ms <= rules->now_ms)
            policy_end_membership(rules, member, membership->group, "its time ran out");
    }
    if (roster_member_expiry(member) <= rules->now_ms)
        policy_revoke_member(rules, member, "its certificate expired");
}

void policy_upkeep(const policy *rules)
{
    roster *state = rules->state;
    if (rules->now_ms >= state->next_expiry_ms) {
        state->next_expiry_ms = CLOCK_NEVER;
        ROSTER_EACH (node, state->members) {
            expire(rules, g_tree_node_value(node));
            state->next_expiry_ms =
                MIN(state->next_expiry_ms, roster_member_expiry(g_tree_node_value(node)));
        }
    }
    ROSTER_EACH (node, state->groups) {
        const pb_group *group = g_tree_node_value(node);
        if (group->first_join_ms && (rules->now_ms >= group->last_join_ms + JOIN_QUIET_MS ||
                                     rules->now_ms >= group->first_join_ms + JOIN_LONGEST_MS))
            policy_rekey(rules, group, 0, "members joined");
        if (is_due(rules, roster_generation(group)->created_ms, group->settings->rotate_seconds))
            policy_rekey(rules, group, 0, "its schedule");
    }
    const pb_deployment *deployment = state->deployment;
    if (is_due(rules, deployment->signing_key_ms, deployment->schedule->signing_seconds))
        policy_rotate_signing_key(rules);
    ferrule_error error; /* if the keyring cannot be written now, this is still due next time */
    if (is_due(rules, deployment->master_key_ms, deployment->schedule->master_seconds) &&
        !policy_rotate_master_key(rules, &error))
        log_error("cannot rotate the master key on schedule", "reason", error.message);
}
