#include "services/keyd/commands.h"

#include <sodium.h>

#include "common/runtime/times.h"

enum { MAX_EFFECTS = 2000, MAX_PERMIT_TEXT = 2048 };

bool command_authorise(const policy *rules, const pb_signed *envelope,
                       const pb_admin_command *order, char **actor, ferrule_error *error)
{
    const pb_administrator *administrator =
        policy_find_administrator(rules->state, bytes_of_field(envelope->public_key));
    g_autoptr(pb_admin_command) genuine =
        administrator ? message_verify(envelope, &ferrule__v1__admin_command__descriptor,
                                       rules->ring->public_keys.id, administrator->public_key.data)
                      : NULL;
    if (!genuine) {
        char fingerprint[17];
        sodium_bin2hex(fingerprint, sizeof fingerprint, envelope->public_key.data,
                       MIN(envelope->public_key.len, 8));
        *actor = g_strconcat("unknown key ", fingerprint, NULL);
        return error_set(
            error, FERRULE_DENIED,
            "this is not the credential of an administrator; one must run: ferrule admin add");
    }
    *actor = g_strdup(administrator->name);
    if (order->time_ms < rules->now_ms - ROSTER_COMMAND_WINDOW_MS ||
        order->time_ms > rules->now_ms + ROSTER_COMMAND_WINDOW_MS || order->nonce.len != 16)
        return error_set(error, FERRULE_DENIED,
                         "the command is dated %s, and keyd's clock says %s; set the clocks right",
                         times_format_short(order->time_ms).text,
                         times_format_short(rules->now_ms).text);
    if (order->n_changes && !order->dry_run && administrator->role != ROLE(ADMIN))
        return error_set(error, FERRULE_DENIED,
                         "%s may only read; ask an administrator with the role admin", *actor);
    return true;
}

static bool revoke_member(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_member *member = roster_member_named(rules->state, name);
    if (!member)
        return error_set(error, FERRULE_INVALID,
                         "there is no member %.64s; run: ferrule member list", name);
    policy_revoke_member(rules, member, NULL);
    return true;
}

static bool rotate_group(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_group *group = policy_find_group(rules, name, error);
    if (group)
        policy_rekey(rules, group, 0, "on demand");
    return group != NULL;
}

static bool rotate_member(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_member *member = policy_find_member(rules, name, error);
    if (member)
        policy_ask_to_rotate(rules, member);
    return member != NULL;
}

static bool confirm_roster(const policy *rules, ferrule_error *error)
{
    if (!rules->state->deployment->unconfirmed)
        return error_set(error, FERRULE_INVALID, "the roster is not waiting to be confirmed");
    roster_edit_deployment(rules->state)->unconfirmed = false;
    policy_record(rules, "roster.confirm", "", NULL);
    return true;
}

/* Permits have a prefix in the log, so that none can pass there for something that keyd did. */
static bool issue_permit(const policy *rules, const pb_permit *wanted, pb_admin_result *result,
                         ferrule_error *error)
{
    if (!*wanted->action ||
        strlen(wanted->action) + strlen(wanted->object) + strlen(wanted->detail) > MAX_PERMIT_TEXT)
        return error_set(error, FERRULE_INVALID,
                         "a permit needs an action, and holds %d bytes at most", MAX_PERMIT_TEXT);
    g_autofree char *action = g_strconcat("permit.", wanted->action, NULL);
    g_autofree char *detail =
        wanted->until_ms ? g_strconcat(wanted->detail, *wanted->detail ? ", " : "", "until ",
                                       times_format_short(wanted->until_ms).text, NULL)
                         : g_strdup(wanted->detail);
    policy_record(rules, action, wanted->object, detail);
    pb_permit permit = *wanted;
    permit.actor = (char *)rules->actor;
    permit.time_ms = rules->now_ms;
    permit.audit_index = rules->state->deployment->audit_index;
    if (!rules->dry_run)
        MESSAGE_APPEND(result, permits,
                       message_sign(&permit, rules->ring->public_keys.id, &rules->ring->anchor));
    return true;
}

static bool apply_change(const policy *rules, const pb_change *change, pb_admin_result *result,
                         ferrule_error *error)
{
    switch (change->kind_case) {
    case CHANGE(ADD_GROUP):
        return policy_set_group(rules, change->add_group, false, error);
    case CHANGE(SET_GROUP):
        return policy_set_group(rules, change->set_group, true, error);
    case CHANGE(REMOVE_GROUP):
        return policy_remove_group(rules, change->remove_group, error);
    case CHANGE(ADD_MEMBER):
        return policy_add_member(rules, change->add_member, error);
    case CHANGE(SET_RIGHTS):
        return policy_set_rights(rules, change->set_rights, error);
    case CHANGE(REVOKE_MEMBER):
        return revoke_member(rules, change->revoke_member, error);
    case CHANGE(ROTATE_GROUP):
        return rotate_group(rules, change->rotate_group, error);
    case CHANGE(ROTATE_MEMBER):
        return rotate_member(rules, change->rotate_member, error);
    case CHANGE(ROTATE_SIGNING_KEY):
        policy_rotate_signing_key(rules);
        return true;
    case CHANGE(ROTATE_MASTER_KEY):
        return policy_rotate_master_key(rules, error);
    case CHANGE(SET_SCHEDULE):
        return policy_set_schedule(rules, change->set_schedule, error);
    case CHANGE(ADD_ADMINISTRATOR):
        return policy_add_administrator(rules, change->add_administrator, error);
    case CHANGE(REMOVE_ADMINISTRATOR):
        return policy_remove_administrator(rules, change->remove_administrator, error);
    case CHANGE(TRUST_AUTHORITIES):
        return policy_trust_authorities(rules, bytes_of_field(change->trust_authorities), error);
    case CHANGE(CONFIRM_ROSTER):
        return confirm_roster(rules, error);
    case CHANGE(PERMIT):
        return issue_permit(rules, change->permit, result, error);
    default:
        return error_set(error, FERRULE_INVALID, "this keyd does not know that change; upgrade it");
    }
}

bool command_apply(const policy *rules, const pb_admin_command *order, pb_admin_result *result,
                   ferrule_error *error)
{
    if (order->n_changes > COMMAND_MAX_CHANGES)
        return error_set(error, FERRULE_INVALID, "a command holds %d changes at most; split it",
                         COMMAND_MAX_CHANGES);
    const GPtrArray *records = rules->state->audit.items;
    guint first = records->len;
    for (size_t i = 0; i < order->n_changes; i++) {
        if (!apply_change(rules, order->changes[i], result, error)) {
            result->failed_change = (uint32_t)i + 1;
            return false;
        }
    }
    result->effect_count = records->len - first;
    for (guint i = first; i < records->len && result->n_effects < MAX_EFFECTS; i++)
        MESSAGE_APPEND(result, effects, message_copy(records->pdata[i]));
    return true;
}

audit_event command_describe(const pb_admin_command *order, size_t index)
{
    if (index >= order->n_changes)
        return (audit_event){.action = "read"};
    const pb_change *change = order->changes[index];
    switch (change->kind_case) {
    case CHANGE(ADD_GROUP):
    case CHANGE(SET_GROUP):
        return (audit_event){.action = "group.add", .object = change->add_group->name};
    case CHANGE(ADD_MEMBER):
        return (audit_event){.action = "member.add", .object = change->add_member->name};
    case CHANGE(SET_RIGHTS):
        return (audit_event){.action = "member.allow", .object = change->set_rights->member};
    case CHANGE(REVOKE_MEMBER):
        return (audit_event){.action = "member.revoke", .object = change->revoke_member};
    case CHANGE(ADD_ADMINISTRATOR):
        return (audit_event){.action = "admin.add", .object = change->add_administrator->name};
    default:
        break;
    }
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(change->base.descriptor, change->kind_case);
    bool is_name = field && field->type == PROTOBUF_C_TYPE_STRING;
    return (audit_event){.action = field ? field->name : "unknown",
                         .object =
                             is_name ? G_STRUCT_MEMBER(const char *, change, field->offset) : NULL};
}
