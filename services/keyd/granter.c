#include "services/keyd/granter.h"

#include "common/sdk/core/frame.h"
#include "common/sdk/member/clock.h"

enum {
    REFRESH_MS = 5 * 60 * 1000,
    UNCONFIRMED_RETRY_MS = 5000,
    KEY_RECORD = 40,
    CREDENTIAL_RECORD = 256,
};

struct granter {
    const uint8_t *deployment;
    uint64_t revision; /* of the roster when the rest was worked out; 0 for none */
    crypto_signer signer;
    GHashTable *manifests; /* group -> its signed record */
};

granter *granter_new(const keyring *ring)
{
    granter *issuer = g_new0(granter, 1);
    issuer->deployment = ring->public_keys.id;
    issuer->manifests = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_byte_array_unref);
    return issuer;
}

void granter_free(granter *issuer)
{
    if (!issuer)
        return;
    g_hash_table_unref(issuer->manifests);
    crypto_wipe(issuer, sizeof *issuer);
    g_free(issuer);
}

void granter_reset(granter *issuer)
{
    issuer->revision = 0;
}

static grant_issuer sign_as(granter *issuer, const roster *state)
{
    if (issuer->revision != state->revision) {
        issuer->revision = state->revision;
        g_hash_table_remove_all(issuer->manifests);
        if (memcmp(issuer->signer.seed, state->deployment->signing_seed.data, CRYPTO_SECRET_SIZE) !=
            0)
            crypto_signer_from_seed(&issuer->signer, state->deployment->signing_seed.data);
    }
    return (grant_issuer){issuer->deployment, &issuer->signer};
}

static GByteArray *sign_manifest(const pb_group *group, grant_issuer signer)
{
    const pb_group_settings *settings = group->settings;
    g_autoptr(GByteArray) filters = g_byte_array_new(), revoked = g_byte_array_new();
    for (size_t i = 0; i < settings->n_topics; i++)
        buffer_append(filters,
                      (bytes){(uint8_t *)settings->topics[i], strlen(settings->topics[i]) + 1});
    bytes_writer senders = buffer_extend(revoked, 4 * group->n_revoked_senders);
    for (size_t i = 0; i < group->n_revoked_senders; i++)
        bytes_write_number(&senders, group->revoked_senders[i]->member, 4);

    grant_manifest manifest = {
        .group = group->number,
        .version = group->version,
        .method = (grant_method)settings->method,
        .signed_frames = settings->auth == AUTH(SIGNED),
        .generation = roster_generation(group)->number,
        .generation_ms = roster_generation(group)->created_ms,
        .max_age_seconds = settings->max_age_seconds,
        .slot_seconds = settings->slot_seconds,
        .overlap_seconds = settings->overlap_seconds,
        .retention_seconds = settings->retention_seconds,
        .filters = bytes_of_array(filters),
        .revoked = bytes_of_array(revoked),
    };
    g_strlcpy(manifest.name, settings->name, sizeof manifest.name);
    GByteArray *record = g_byte_array_new();
    bytes_writer writer = buffer_extend(record, filters->len + revoked->len + CREDENTIAL_RECORD);
    grant_write_manifest(&writer, &manifest, signer);
    buffer_keep(record, &writer);
    return record;
}

static void write_manifest(granter *issuer, const pb_group *group, grant_issuer signer,
                           bytes_writer *out)
{
    GByteArray *record = g_hash_table_lookup(issuer->manifests, GUINT_TO_POINTER(group->number));
    if (!record)
        g_hash_table_insert(issuer->manifests, GUINT_TO_POINTER(group->number),
                            record = sign_manifest(group, signer));
    bytes_write(out, record->data, record->len);
}

/* One member's claim on one group's keys. */
typedef struct {
    const uint8_t *deployment;
    const pb_group *group;
    const pb_membership *membership;
    uint32_t member;
    int64_t from_ms, until_ms;
} claim;

/* What was asked for, within the membership, the retention and the longest lease. */
static claim claim_of(const granter *issuer, const policy *rules, const gate_pass *pass,
                      const pb_membership *membership)
{
    const join_request *request = &pass->request;
    const pb_group *group = roster_group(rules->state, membership->group);
    int64_t earliest_ms = membership->subscribe
                              ? rules->now_ms - group->settings->retention_seconds * INT64_C(1000)
                              : rules->now_ms - 1000;
    int64_t latest_ms = rules->now_ms + group->settings->lease_seconds * INT64_C(1000);
    if (membership->until_ms)
        latest_ms = MIN(latest_ms, membership->until_ms - 1);
    return (claim){issuer->deployment,
                   group,
                   membership,
                   request->member,
                   MAX(MAX(request->from_ms, membership->since_ms), earliest_ms),
                   request->until_ms ? MIN(request->until_ms, latest_ms) : latest_ms};
}

static void write_node(const claim *due, const pb_generation *generation, key_position position,
                       bytes_writer *out)
{
    grant_key key = {.group = due->group->number,
                     .generation = generation->number,
                     .retired_ms = generation->retired_ms,
                     .sender_only = !due->membership->subscribe};
    key_node root = {0};
    memcpy(root.key, generation->key.data, sizeof root.key);
    frame_place place = {.deployment = due->deployment, .group = due->group->settings->name};
    if (key_tree_descend(&root, position, &key.node) &&
        (!key.sender_only || frame_sender_key(&place, key.node.key, due->member, key.node.key)))
        grant_write_key(out, &key);
    crypto_wipe(&root, sizeof root);
    crypto_wipe(&key, sizeof key);
}

/* A subscriber gets the fewest nodes that cover the interval. One that only publishes gets its own
 * sender key for each slot, with which it can neither read nor pose as another. */
static void write_generation(const claim *due, const pb_generation *generation, bytes_writer *out)
{
    const pb_group_settings *settings = due->group->settings;
    int64_t until_ms = due->until_ms;
    if (generation->retired_ms)
        until_ms =
            MIN(until_ms, generation->retired_ms + settings->overlap_seconds * INT64_C(1000));
    key_position first = grant_leaf_at(settings->slot_seconds, due->from_ms);
    key_position last = grant_leaf_at(settings->slot_seconds, until_ms);
    if (due->membership->subscribe) {
        key_position cover[KEY_TREE_MAX_COVER];
        size_t count = key_tree_cover(first.depth, first.index, last.index, cover);
        for (size_t i = 0; i < count; i++)
            write_node(due, generation, cover[i], out);
    } else {
        for (uint64_t slot = first.index; slot <= last.index; slot++)
            write_node(due, generation, (key_position){first.depth, (uint32_t)slot}, out);
    }
}

static size_t room_in(const bytes_writer *out)
{
    return out->capacity - out->size;
}

static void write_history(const claim *due, bytes_writer *out)
{
    const pb_group *group = due->group;
    int64_t overlap_ms = group->settings->overlap_seconds * INT64_C(1000);
    for (size_t i = group->n_generations - 1;
         i-- > 0 && room_in(out) >= KEY_TREE_MAX_COVER * KEY_RECORD;) {
        const pb_generation *generation = group->generations[i];
        if (generation->number < due->membership->first_generation ||
            generation->retired_ms + overlap_ms < due->from_ms)
            return;
        write_generation(due, generation, out);
    }
}

static void write_credentials(const policy *rules, const gate_pass *pass, const pb_member *asker,
                              grant_issuer signer, bytes_writer *out)
{
    for (size_t s = 0; s < pass->request.sender_count; s++) {
        const pb_member *sender = roster_member(rules->state, pass->request.senders[s]);
        for (size_t i = 0; sender && i < sender->n_memberships && room_in(out) >= CREDENTIAL_RECORD;
             i++) {
            const pb_group *group = roster_group(rules->state, sender->memberships[i]->group);
            int place = roster_find_membership(asker, group->number);
            if (!sender->memberships[i]->publish || place < 0 ||
                !asker->memberships[place]->subscribe)
                continue;
            grant_credential credential = {.group = group->number, .sender = sender->number};
            g_strlcpy(credential.name, sender->name, sizeof credential.name);
            if (sender->kind == MEMBER_KIND(KEY_PAIR))
                memcpy(credential.signing_key, sender->keys.data, CRYPTO_PUBLIC_SIZE);
            if (sender->previous_kind == MEMBER_KIND(KEY_PAIR)) {
                memcpy(credential.previous_key, sender->previous_keys.data, CRYPTO_PUBLIC_SIZE);
                credential.previous_until_ms =
                    sender->keyed_ms + group->settings->overlap_seconds * INT64_C(1000);
            }
            grant_write_credential(out, &credential, signer);
        }
    }
}

/* Often enough that a lost notice is made good within the overlap, and a lease never runs out. */
static uint32_t refresh_interval(const policy *rules, const pb_member *member)
{
    int64_t interval_ms = REFRESH_MS;
    for (size_t i = 0; i < member->n_memberships; i++) {
        const pb_group_settings *settings =
            roster_group(rules->state, member->memberships[i]->group)->settings;
        interval_ms = MIN(interval_ms, settings->overlap_seconds * INT64_C(500));
        if (settings->lease_seconds)
            interval_ms = MIN(interval_ms, settings->lease_seconds * INT64_C(500));
    }
    uint32_t rotation_seconds = rules->state->deployment->schedule->member_seconds;
    if (rotation_seconds)
        interval_ms = MIN(interval_ms, rotation_seconds * INT64_C(1000));
    return (uint32_t)(interval_ms - g_random_int_range(0, (gint32)interval_ms / 4));
}

static void note_grant(const policy *rules, const pb_member *member)
{
    if (!member->has_joined)
        roster_edit_member(rules->state, member)->has_joined = true;
    for (size_t i = 0; i < member->n_memberships; i++) {
        uint32_t current =
            roster_generation(roster_group(rules->state, member->memberships[i]->group))->number;
        if (member->memberships[i]->granted_generation != current)
            roster_edit_member(rules->state, member)->memberships[i]->granted_generation = current;
    }
}

static void grant_keys(granter *issuer, const policy *rules, const gate_pass *pass,
                       const pb_member *member, bytes_writer *out)
{
    grant_issuer signer = sign_as(issuer, rules->state);
    bool all = pass->request.operation == JOIN_GET_KEYS;
    grant_write_record(
        out, (grant_record){GRANT_ISSUER, {signer.signer->public_key, CRYPTO_PUBLIC_SIZE}});
    for (size_t i = 0; all && i < member->n_memberships; i++) {
        const pb_membership *membership = member->memberships[i];
        claim due = claim_of(issuer, rules, pass, membership);
        write_manifest(issuer, due.group, signer, out);
        grant_write_rights(
            out, (grant_rights){membership->group, membership->publish, membership->subscribe});
        if (roster_generation(due.group)->number >= membership->first_generation)
            write_generation(&due, roster_generation(due.group), out);
    }
    write_credentials(rules, pass, member, signer, out);
    for (size_t i = 0; all && i < member->n_memberships; i++) {
        claim due = claim_of(issuer, rules, pass, member->memberships[i]);
        if (due.membership->subscribe)
            write_history(&due, out);
    }
    if (all)
        note_grant(rules, member);
}

static bool holds_current_key(const pb_member *member, const gate_pass *pass)
{
    return memcmp(((join_member_keys *)member->keys.data)->agreement, pass->proven_key,
                  CRYPTO_PUBLIC_SIZE) == 0;
}

static grant_status set_key(const policy *rules, const gate_pass *pass, const pb_member *member)
{
    const join_member_keys *keys = &pass->request.new_keys;
    if (field_equals(member->keys, (bytes){(const uint8_t *)keys, sizeof *keys}))
        return GRANT_DONE; /* the first answer was lost */
    bool is_newest = pass->by_certificate
                         ? member->kind == MEMBER_KIND(CERTIFICATE) ||
                               pass->applied_ms > MAX(member->keyed_ms, member->applied_ms)
                         : holds_current_key(member, pass);
    if (!is_newest)
        return GRANT_SUPERSEDED;
    if (member->kind == MEMBER_KIND(TOKEN) && member->expires_ms <= rules->now_ms)
        return GRANT_EXPIRED;
    policy own = *rules;
    own.actor = member->name;
    int64_t expires_ms = member->kind == MEMBER_KIND(TOKEN) ? 0 : member->expires_ms;
    policy_replace_keys(&own, member, keys,
                        pass->by_certificate ? pass->certificate_expiry_ms : expires_ms);
    if (pass->by_certificate) /* so that the application cannot be replayed later */
        roster_edit_member(rules->state, member)->applied_ms = pass->applied_ms;
    return GRANT_DONE;
}

bool granter_must_wait(const policy *rules, const gate_pass *pass)
{
    const pb_member *member = roster_member(rules->state, pass->request.member);
    bool settled = true;
    for (size_t i = 0;
         member && pass->request.operation == JOIN_GET_KEYS && i < member->n_memberships; i++)
        settled &=
            policy_settle_joins(rules, roster_group(rules->state, member->memberships[i]->group));
    return !settled;
}

void granter_answer(granter *issuer, const policy *rules, const gate_pass *pass, grant_head *head,
                    bytes_writer *records)
{
    const pb_deployment *deployment = rules->state->deployment;
    const pb_member *member = roster_member(rules->state, pass->request.member);
    *head = (grant_head){.status = pass->status};
    if (!member || member->revoked_ms) {
        head->status = GRANT_REVOKED;
    } else if (head->status != GRANT_DONE) {
        return;
    } else if (deployment->unconfirmed) {
        head->status = GRANT_BUSY;
        head->wait_ms = UNCONFIRMED_RETRY_MS;
    } else if (pass->request.operation == JOIN_SET_KEY) {
        head->status = set_key(rules, pass, member);
    } else if (!holds_current_key(member, pass) || member->kind == MEMBER_KIND(TOKEN)) {
        head->status = GRANT_SUPERSEDED;
    } else {
        /* A monitor's replicas each hold a copy of its identity, so it is left out of the schedule.
         */
        uint32_t period_seconds = member->monitor ? 0 : deployment->schedule->member_seconds;
        head->replace_key =
            member->must_rotate ||
            (period_seconds && rules->now_ms >= member->keyed_ms + period_seconds * INT64_C(1000));
        head->wait_ms = refresh_interval(rules, member);
        grant_keys(issuer, rules, pass, member, records);
    }
}

static void add_notice(pb_key_deliveries *all, const join_notice *notice, grant_issuer signer)
{
    bytes_writer message = {.data = g_malloc(JOIN_MAX_MESSAGE), .capacity = JOIN_MAX_MESSAGE};
    join_notice_write(notice, signer.deployment, signer.signer, &message);
    pb_key_delivery *delivery = pb_key_delivery_new();
    delivery->member = notice->member;
    MESSAGE_APPEND(delivery, messages, ((ProtobufCBinaryData){message.size, message.data}));
    MESSAGE_APPEND(all, deliveries, delivery);
}

pb_key_deliveries *granter_notices(granter *issuer, const roster *state, bool all, int64_t now_ms)
{
    pb_key_deliveries *notices = pb_key_deliveries_new();
    grant_issuer signer = sign_as(issuer, state);
    for (GTreeNode *node = g_tree_node_first(all ? state->groups.now : state->groups.before); node;
         node = g_tree_node_next(node)) {
        const pb_group *group = g_tree_lookup(state->groups.now, g_tree_node_key(node));
        if (group && (all || roster_was_rekeyed(state, group)))
            add_notice(notices,
                       &(join_notice){.group = group->number,
                                      .generation = roster_generation(group)->number,
                                      .time_ms = now_ms},
                       signer);
    }
    GHashTableIter members;
    g_hash_table_iter_init(&members, state->to_notify);
    for (void *member; g_hash_table_iter_next(&members, &member, NULL);)
        add_notice(notices, &(join_notice){.member = GPOINTER_TO_UINT(member), .time_ms = now_ms},
                   signer);
    return notices;
}
