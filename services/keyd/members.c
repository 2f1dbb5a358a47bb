#include <sodium.h>

#include "common/runtime/times.h"
#include "common/sdk/member/identity.h"
#include "services/keyd/policy.h"

enum { DEFAULT_TOKEN_SECONDS = 24 * 60 * 60 };

const pb_member *policy_find_member(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_member *member = roster_member_named(rules->state, name);
    if (member && !member->revoked_ms)
        return member;
    error_format(error, FERRULE_INVALID, "%s %.64s; run: ferrule member add %.64s --out FILE",
                 member ? "there is only a revoked member" : "there is no member", name, name);
    return NULL;
}

/* One that has never joined will ask when it starts. */
static pb_member *edit_and_notify(const policy *rules, const pb_member *member)
{
    if (member->has_joined)
        g_hash_table_add(rules->state->to_notify, GUINT_TO_POINTER(member->number));
    return roster_edit_member(rules->state, member);
}

static pb_revocation *revocation_new(const policy *rules, uint32_t member, uint32_t group)
{
    pb_revocation *revocation = pb_revocation_new();
    revocation->member = member;
    revocation->group = group;
    revocation->time_ms = rules->now_ms;
    return revocation;
}

static void set_sender_revoked(const policy *rules, const pb_group *group, uint32_t sender,
                               bool revoked)
{
    size_t place = group->n_revoked_senders;
    while (place > 0 && group->revoked_senders[place - 1]->member >= sender)
        place--;
    bool listed =
        place < group->n_revoked_senders && group->revoked_senders[place]->member == sender;
    if (listed == revoked)
        return;
    pb_group *edited = roster_edit_group(rules->state, group);
    if (listed) {
        MESSAGE_REMOVE(edited, revoked_senders, place);
        return;
    }
    MESSAGE_APPEND(edited, revoked_senders, NULL);
    pb_revocation **senders = edited->revoked_senders;
    memmove(senders + place + 1, senders + place,
            (edited->n_revoked_senders - 1 - place) * sizeof *senders);
    senders[place] = revocation_new(rules, sender, group->number);
}

static bool is_sender_revoked(const pb_group *group, uint32_t sender)
{
    for (size_t i = 0; i < group->n_revoked_senders; i++)
        if (group->revoked_senders[i]->member == sender)
            return true;
    return false;
}

void policy_end_membership(const policy *rules, const pb_member *member, uint32_t group_number,
                           const char *cause)
{
    int place = roster_find_membership(member, group_number);
    if (place < 0)
        return;
    const pb_group *group = roster_group(rules->state, group_number);
    if (member->memberships[place]->publish)
        set_sender_revoked(rules, group, member->number, true);
    pb_member *edited = edit_and_notify(rules, member);
    MESSAGE_REMOVE(edited, memberships, (size_t)place);
    g_ptr_array_add(rules->state->revocations.items,
                    revocation_new(rules, member->number, group_number));
    g_autofree char *detail = g_strdup_printf("group %s: %s", group->settings->name, cause);
    policy_record(rules, "member.deny", member->name, detail);
    policy_rekey(rules, group, 0, "a member left");
}

void policy_revoke_member(const policy *rules, const pb_member *member, const char *cause)
{
    if (member->revoked_ms)
        return;
    edit_and_notify(rules, member)->revoked_ms = rules->now_ms;
    g_ptr_array_add(rules->state->revocations.items, revocation_new(rules, member->number, 0));
    policy_record(rules, "member.revoke", member->name, cause);
    while (member->n_memberships)
        policy_end_membership(rules, member, member->memberships[0]->group, "revoked");
}

static bool awaits_enrolment(const pb_member *member)
{
    return member->kind == MEMBER_KIND(TOKEN) || member->kind == MEMBER_KIND(CERTIFICATE);
}

static void install_keys(const policy *rules, const pb_member *member, bytes keys,
                         const pb_revocation *change)
{
    pb_member *edited = edit_and_notify(rules, member);
    edited->previous_kind = member->kind;
    message_set_bytes(&edited->previous_keys, bytes_of_field(member->keys));
    message_set_bytes(&edited->keys, keys);
    edited->keyed_ms = change->time_ms;
    edited->expires_ms = change->expires_ms;
    edited->must_rotate = false;
    if (awaits_enrolment(member))
        edited->kind = MEMBER_KIND(KEY_PAIR);
}

void policy_enforce(const policy *rules, const pb_revocation *revocation)
{
    const char *cause = "the journal says so";
    const pb_member *member = roster_member(rules->state, revocation->member);
    const pb_group *group = roster_group(rules->state, revocation->group);
    const pb_administrator *administrator =
        policy_find_administrator(rules->state, bytes_of_field(revocation->administrator));
    g_ptr_array_add(rules->state->revocations.items, message_copy(revocation));
    roster_edit_deployment(rules->state);
    if (administrator)
        policy_drop_administrator(rules, administrator);
    if (member && revocation->new_keys.len == sizeof(join_member_keys)) {
        if (member->keyed_ms <= revocation->time_ms)
            install_keys(rules, member, bytes_of_field(revocation->new_keys), revocation);
    } else if (member && !revocation->group) {
        policy_revoke_member(rules, member, cause);
    } else if (member) {
        policy_end_membership(rules, member, revocation->group, cause);
    }
    if (group) { /* receivers may know a sender that the roster has lost */
        set_sender_revoked(rules, group, revocation->member, true);
        policy_rekey(rules, group, 0, cause);
    }
}

/* In an update group, a joiner's first generation is one that no frame has been sealed under. */
static uint32_t admit(const policy *rules, const pb_group *group)
{
    uint32_t current = roster_generation(group)->number;
    if (group->settings->method != METHOD(UPDATE) || roster_was_rekeyed(rules->state, group))
        return current;
    pb_group *edited = roster_edit_group(rules->state, group);
    edited->first_join_ms = edited->first_join_ms ? edited->first_join_ms : rules->now_ms;
    edited->last_join_ms = rules->now_ms;
    return current + 1;
}

static void grant_rights_to(const policy *rules, const pb_member *member, const pb_group *group,
                            const pb_set_rights *wanted)
{
    int place = roster_find_membership(member, group->number);
    const pb_membership none = pb_membership_empty(),
                        *held = place < 0 ? &none : member->memberships[place];
    bool gains_publish = wanted->publish && !held->publish,
         gains_subscribe = wanted->subscribe && !held->subscribe;
    int64_t until_ms = wanted->until_ms || wanted->exactly ? wanted->until_ms : held->until_ms;
    if (!gains_publish && !gains_subscribe && until_ms == held->until_ms)
        return;

    pb_member *edited = edit_and_notify(rules, member);
    if (place < 0)
        MESSAGE_APPEND(edited, memberships, pb_membership_new());
    pb_membership *membership =
        edited->memberships[place < 0 ? edited->n_memberships - 1 : (size_t)place];
    if (gains_publish && is_sender_revoked(group, member->number)) {
        set_sender_revoked(rules, group, member->number, false);
        policy_rekey(rules, group, 0,
                     "a sender was let back in"); /* so that receivers hear of it */
    }
    if (place < 0 || gains_subscribe) {
        membership->first_generation = admit(rules, group);
        membership->since_ms = rules->now_ms;
    }
    membership->group = group->number;
    membership->publish |= wanted->publish;
    membership->subscribe |= wanted->subscribe;
    membership->until_ms = until_ms;
    g_autofree char *detail = g_strdup_printf(
        "group %s:%s%s%s%s", group->settings->name, membership->publish ? " publish" : "",
        membership->subscribe ? " subscribe" : "", until_ms ? " until " : "",
        until_ms ? times_format_short(until_ms).text : "");
    policy_record(rules, "member.allow", member->name, detail);
}

bool policy_set_rights(const policy *rules, const pb_set_rights *wanted, ferrule_error *error)
{
    const pb_member *member = policy_find_member(rules, wanted->member, error);
    const pb_group *group = member ? policy_find_group(rules, wanted->group, error) : NULL;
    if (!group)
        return false;
    if (wanted->publish && member->kind == MEMBER_KIND(SHARED_SECRET) &&
        group->settings->auth == AUTH(SIGNED))
        return error_set(
            error, FERRULE_INVALID,
            "%s holds a shared secret and cannot sign, which group %s requires; give it "
            "a key pair, or use a group made with --auth group",
            member->name, group->settings->name);
    bool wants_any = wanted->publish || wanted->subscribe;
    if (wants_any && wanted->until_ms && wanted->until_ms <= rules->now_ms)
        return error_set(
            error, FERRULE_INVALID, "the membership of %s in %s would end at %s, which has passed",
            member->name, group->settings->name, times_format_short(wanted->until_ms).text);

    int place = roster_find_membership(member, group->number);
    const pb_membership *held = place < 0 ? NULL : member->memberships[place];
    if (wanted->exactly && held &&
        (held->publish > wanted->publish || held->subscribe > wanted->subscribe))
        policy_end_membership(rules, member, group->number, "rights taken away");
    if (wants_any)
        grant_rights_to(rules, member, group, wanted);
    return true;
}

static void update_monitor(const policy *rules, const pb_member *member, const pb_group *group)
{
    pb_set_rights reading = pb_set_rights_empty();
    reading.subscribe = true;
    if (group->settings->monitor)
        grant_rights_to(rules, member, group, &reading);
    else
        policy_end_membership(rules, member, group->number, "it is no longer monitored");
}

void policy_update_monitors(const policy *rules, const pb_group *group)
{
    ROSTER_EACH (node, rules->state->members) {
        const pb_member *member = g_tree_node_value(node);
        if (member->monitor && !member->revoked_ms)
            update_monitor(rules, member, group);
    }
}

static bool open_keys(const policy *rules, const pb_add_member *wanted, join_member_keys *keys,
                      ferrule_error *error)
{
    *keys = (join_member_keys){0};
    if (wanted->kind == MEMBER_KIND(CERTIFICATE))
        return rules->state->deployment->authorities.len ||
               error_set(error, FERRULE_INVALID,
                         "no certificate authority is trusted yet; run: ferrule trust CA_FILE");
    if (wanted->kind < MEMBER_KIND(KEY_PAIR) || wanted->kind > MEMBER_KIND(TOKEN) ||
        wanted->sealed_keys.len != sizeof *keys + crypto_box_SEALBYTES ||
        crypto_box_seal_open((uint8_t *)keys, wanted->sealed_keys.data, wanted->sealed_keys.len,
                             rules->ring->public_keys.agreement,
                             rules->ring->agreement.secret) != 0)
        return error_set(error, FERRULE_INVALID,
                         "the keys of %s are missing, or not sealed for this keyd", wanted->name);
    return true;
}

/* One that has not used its token may be given another, and keeps its rights. */
static pb_member *place_member(const policy *rules, const pb_add_member *wanted,
                               ferrule_error *error)
{
    const pb_member *existing = roster_member_named(rules->state, wanted->name);
    if (existing && !existing->revoked_ms) {
        if (awaits_enrolment(existing) && wanted->kind != MEMBER_KIND(SHARED_SECRET))
            return roster_edit_member(rules->state, existing);
        error_format(
            error, FERRULE_INVALID,
            "there is a member %s already; choose another name, or run: ferrule member revoke %s",
            wanted->name, wanted->name);
        return NULL;
    }
    if (g_tree_nnodes(rules->state->members.now) >= POLICY_MAX_MEMBERS) {
        error_format(error, FERRULE_INVALID, "there have been %d members, which is the limit",
                     POLICY_MAX_MEMBERS);
        return NULL;
    }
    pb_deployment *deployment = roster_edit_deployment(rules->state);
    pb_member *member = pb_member_new();
    member->number = deployment->last_member =
        roster_take_number(rules->state, deployment->last_member);
    message_set_text(&member->name, wanted->name);
    roster_add_member(rules->state, member);
    return member;
}

static bool admit_member(const policy *rules, const pb_add_member *wanted, bytes keys,
                         ferrule_error *error)
{
    pb_member *member = place_member(rules, wanted, error);
    if (!member)
        return false;
    message_set_bytes(&member->keys, keys);
    member->kind = wanted->kind;
    member->by_certificate = wanted->kind == MEMBER_KIND(CERTIFICATE);
    member->keyed_ms = rules->now_ms;
    member->monitor = wanted->monitor;
    int64_t token_seconds = wanted->token_seconds ? wanted->token_seconds : DEFAULT_TOKEN_SECONDS;
    member->expires_ms =
        wanted->kind == MEMBER_KIND(TOKEN) ? rules->now_ms + token_seconds * 1000 : 0;
    g_autofree char *kind =
        message_enum_word(&ferrule__v1__member_kind__descriptor, (int)wanted->kind);
    policy_record(rules, "member.add", member->name, kind);
    if (member->monitor)
        ROSTER_EACH (node, rules->state->groups)
            update_monitor(rules, member, g_tree_node_value(node));
    return true;
}

/* The same keys again finish a command whose answer was lost, but never undo a revocation. */
static bool add_or_confirm(const policy *rules, const pb_add_member *wanted, bytes keys,
                           ferrule_error *error)
{
    const pb_member *known = roster_member_named(rules->state, wanted->name);
    bool is_repeat = known && wanted->kind != MEMBER_KIND(CERTIFICATE) &&
                     known->kind == wanted->kind && field_equals(known->keys, keys);
    if (is_repeat && known->revoked_ms)
        return error_set(error, FERRULE_INVALID,
                         "%s was revoked with that very key; add it again, with a new one",
                         wanted->name);
    return (is_repeat && !awaits_enrolment(known)) || admit_member(rules, wanted, keys, error);
}

bool policy_add_member(const policy *rules, const pb_add_member *wanted, ferrule_error *error)
{
    if (!identity_name_is_valid(wanted->name))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" cannot name a member; write %s",
                         wanted->name, config_check_name(wanted->name));
    join_member_keys keys;
    bool added = open_keys(rules, wanted, &keys, error) &&
                 add_or_confirm(rules, wanted, (bytes){(uint8_t *)&keys, sizeof keys}, error);
    crypto_wipe(&keys, sizeof keys);
    return added;
}

void policy_ask_to_rotate(const policy *rules, const pb_member *member)
{
    edit_and_notify(rules, member)->must_rotate = true;
    policy_record(rules, "member.rotate", member->name, "it will make a new key when it next asks");
}

void policy_replace_keys(const policy *rules, const pb_member *member, const join_member_keys *keys,
                         int64_t expires_ms)
{
    bytes new_keys = {(const uint8_t *)keys, sizeof *keys};
    pb_revocation *change = revocation_new(rules, member->number, 0);
    change->expires_ms = expires_ms;
    if (member->kind != MEMBER_KIND(SHARED_SECRET))
        message_set_bytes(&change->new_keys, new_keys);
    g_ptr_array_add(rules->state->revocations.items, change);
    policy_record(rules, awaits_enrolment(member) ? "member.enrol" : "member.rekey", member->name,
                  NULL);
    install_keys(rules, member, new_keys, change);
}
