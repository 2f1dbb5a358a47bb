#include "common/runtime/times.h"
#include "common/sdk/member/certificate.h"
#include "services/keyd/policy.h"

enum { MAX_ADMINISTRATORS = 256, MAX_AUTHORITY_BYTES = 256 * 1024 };

/* 2026-01-01. Numbers rise more slowly than seconds do, so the seconds since then exceed them all.
 */
#define NUMBERING_EPOCH_SECONDS INT64_C(1767225600)

void policy_record(const policy *rules, const char *action, const char *object, const char *detail)
{
    audit_append(rules->state,
                 (audit_event){rules->now_ms, rules->actor, action, object, detail, AUDIT_DONE});
}

static void draw_signing_key(pb_deployment *deployment, int64_t now_ms)
{
    uint8_t seed[CRYPTO_SECRET_SIZE];
    crypto_random(seed, sizeof seed);
    message_set_bytes(&deployment->signing_seed, (bytes){seed, sizeof seed});
    crypto_wipe(seed, sizeof seed);
    deployment->signing_key_ms = now_ms;
}

roster *policy_found(const policy *rules, ferrule_error *error)
{
    g_autoptr(roster) state = roster_new();
    pb_deployment *deployment = state->deployment = pb_deployment_new();
    if (!(deployment->master_key = keyring_newest_master(rules->ring, error)))
        return NULL;
    deployment->master_key_ms = rules->now_ms;
    deployment->schedule = pb_schedule_new();
    draw_signing_key(deployment, rules->now_ms);
    message_set_bytes(&deployment->audit_hash,
                      (bytes){(uint8_t[CRYPTO_DIGEST_SIZE]){0}, CRYPTO_DIGEST_SIZE});

    pb_administrator *first = pb_administrator_new();
    message_set_text(&first->name, "admin");
    message_set_bytes(&first->public_key,
                      (bytes){rules->ring->first_administrator, CRYPTO_PUBLIC_SIZE});
    first->role = ROLE(ADMIN);
    MESSAGE_APPEND(deployment, administrators, first);
    policy founding = *rules;
    founding.state = state;
    policy_record(&founding, "deployment.found", "", NULL);
    return g_steal_pointer(&state);
}

roster *policy_restore(const policy *rules, pb_restore_order *order, uint32_t floor,
                       const audit_cursor *audit_end, ferrule_error *error)
{
    g_autoptr(roster) state = roster_new();
    if (!roster_apply(state, order->roster)) {
        error_format(error, FERRULE_INVALID, "the backup's roster is damaged");
        return NULL;
    }
    pb_deployment *deployment = state->deployment;
    if (!(deployment->master_key = keyring_newest_master(rules->ring, error)))
        return NULL;
    if (audit_end->index > deployment->audit_index) { /* what happened since stays on record */
        roster_trim(state, 0, UINT64_MAX);
        deployment->audit_index = audit_end->index;
        message_set_bytes(&deployment->audit_hash,
                          (bytes){audit_end->hash, sizeof audit_end->hash});
    }
    int64_t by_clock = CLAMP(rules->now_ms / 1000 - NUMBERING_EPOCH_SECONDS, 0, UINT32_MAX / 2);
    floor = MAX(MAX(floor, deployment->highest_number), (uint32_t)by_clock);
    deployment->highest_number = deployment->last_member = deployment->last_group = floor;
    deployment->restored_ms = rules->now_ms;
    message_set_bytes(&deployment->restore_id, bytes_of_field(order->id));
    draw_signing_key(deployment, rules->now_ms);

    policy restoring = *rules;
    restoring.state = state;
    g_autofree char *detail =
        g_strconcat("from a backup of ", times_format_short(order->backup_ms).text, NULL);
    policy_record(&restoring, "deployment.restore", "", detail);
    ROSTER_EACH (node, state->groups)
        policy_rekey(&restoring, g_tree_node_value(node), floor, "a restore");
    return g_steal_pointer(&state);
}

void policy_rotate_signing_key(const policy *rules)
{
    draw_signing_key(roster_edit_deployment(rules->state), rules->now_ms);
    policy_record(rules, "signing-key.rotate", "", NULL);
}

/* The new key is in the keyring, on disk, before anything is wrapped under it. */
bool policy_rotate_master_key(const policy *rules, ferrule_error *error)
{
    uint32_t current = rules->state->deployment->master_key;
    uint32_t next = keyring_newest_master(rules->ring, error);
    if (next == 0)
        return false;
    if (next <= current && !rules->manages_keyring)
        return error_set(error, FERRULE_INVALID,
                         "%s has no newer master key; run `ferrule rotate prepare KEYRING` "
                         "and give every replica that file first",
                         rules->ring->path);
    if (next <= current && !rules->dry_run &&
        (!keyring_add_master(rules->ring, error) ||
         !(next = keyring_newest_master(rules->ring, error))))
        return false;
    pb_deployment *deployment = roster_edit_deployment(rules->state);
    deployment->master_key = next;
    deployment->master_key_ms = rules->now_ms;
    policy_record(rules, "master-key.rotate", "", NULL);
    return true;
}

bool policy_set_schedule(const policy *rules, const pb_schedule *wanted, ferrule_error *error)
{
    pb_schedule *schedule = rules->state->deployment->schedule;
    if (wanted->master_seconds && !rules->manages_keyring)
        return error_set(
            error, FERRULE_INVALID,
            "keyd can rotate the master key unasked only if its setting manage_keyring is true");
    if (wanted->member_seconds == schedule->member_seconds &&
        wanted->signing_seconds == schedule->signing_seconds &&
        wanted->master_seconds == schedule->master_seconds)
        return true;
    pb_deployment *deployment = roster_edit_deployment(rules->state);
    message_free(deployment->schedule);
    deployment->schedule = message_copy(wanted);
    g_autofree char *detail = g_strdup_printf("members %s, signing %s, master %s",
                                              times_format_period(wanted->member_seconds).text,
                                              times_format_period(wanted->signing_seconds).text,
                                              times_format_period(wanted->master_seconds).text);
    policy_record(rules, "schedule.set", "", detail);
    return true;
}

const pb_administrator *policy_find_administrator(const roster *state, bytes public_key)
{
    for (size_t i = 0; i < state->deployment->n_administrators; i++)
        if (field_equals(state->deployment->administrators[i]->public_key, public_key))
            return state->deployment->administrators[i];
    return NULL;
}

static const pb_administrator *administrator_named(const roster *state, const char *name)
{
    for (size_t i = 0; i < state->deployment->n_administrators; i++)
        if (strcmp(state->deployment->administrators[i]->name, name) == 0)
            return state->deployment->administrators[i];
    return NULL;
}

bool policy_add_administrator(const policy *rules, const pb_administrator *wanted,
                              ferrule_error *error)
{
    if (!identity_name_is_valid(wanted->name))
        return error_set(error, FERRULE_INVALID, "\"%.80s\" cannot name an administrator; write %s",
                         wanted->name, config_check_name(wanted->name));
    if (g_ascii_strcasecmp(wanted->name, "keyd") == 0)
        return error_set(error, FERRULE_INVALID,
                         "the audit log has that name for keyd itself; choose another");
    if (wanted->public_key.len != CRYPTO_PUBLIC_SIZE ||
        (wanted->role != ROLE(ADMIN) && wanted->role != ROLE(READ_ONLY)))
        return error_set(error, FERRULE_INVALID, "an administrator needs a public key and a role");
    if (administrator_named(rules->state, wanted->name) ||
        policy_find_administrator(rules->state, bytes_of_field(wanted->public_key)))
        return error_set(error, FERRULE_INVALID,
                         "there is an administrator %s, or one with that key, already",
                         wanted->name);
    if (rules->state->deployment->n_administrators >= MAX_ADMINISTRATORS)
        return error_set(error, FERRULE_INVALID, "there are %d administrators, which is the limit",
                         MAX_ADMINISTRATORS);
    pb_deployment *deployment = roster_edit_deployment(rules->state);
    MESSAGE_APPEND(deployment, administrators, message_copy(wanted));
    policy_record(rules, "admin.add", wanted->name,
                  wanted->role == ROLE(ADMIN) ? "admin" : "read-only");
    return true;
}

void policy_drop_administrator(const policy *rules, const pb_administrator *administrator)
{
    pb_revocation *revocation = pb_revocation_new();
    revocation->time_ms = rules->now_ms;
    message_set_bytes(&revocation->administrator, bytes_of_field(administrator->public_key));
    g_ptr_array_add(rules->state->revocations.items, revocation);
    policy_record(rules, "admin.remove", administrator->name, NULL);

    pb_deployment *deployment = roster_edit_deployment(rules->state);
    size_t place = 0;
    while (deployment->administrators[place] != administrator)
        place++;
    MESSAGE_REMOVE(deployment, administrators, place);
}

bool policy_remove_administrator(const policy *rules, const char *name, ferrule_error *error)
{
    const pb_administrator *administrator = administrator_named(rules->state, name);
    if (!administrator)
        return error_set(error, FERRULE_INVALID,
                         "there is no administrator %.64s; run: ferrule admin list", name);
    if (strcmp(name, rules->actor) == 0) /* so there is always one left */
        return error_set(error, FERRULE_INVALID,
                         "%s cannot remove itself; have another administrator do it", name);
    policy_drop_administrator(rules, administrator);
    return true;
}

bool policy_trust_authorities(const policy *rules, bytes der, ferrule_error *error)
{
    g_autoptr(certificate_list) authorities =
        der.size <= MAX_AUTHORITY_BYTES ? certificate_parse_list(der) : NULL;
    if (!authorities)
        return error_set(error, FERRULE_INVALID,
                         "the authorities must be X.509 certificates, %d KiB in all at most",
                         MAX_AUTHORITY_BYTES / 1024);
    for (int i = 0; i < sk_X509_num(authorities); i++) {
        g_autofree char *name = certificate_common_name(sk_X509_value(authorities, i));
        if (!X509_check_ca(sk_X509_value(authorities, i)))
            return error_set(
                error, FERRULE_INVALID,
                "the certificate of \"%.80s\" is not a CA's; give the one that issued it", name);
        policy_record(rules, "authority.trust", name, NULL);
    }
    message_set_bytes(&roster_edit_deployment(rules->state)->authorities, der);
    return true;
}
