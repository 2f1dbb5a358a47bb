#include "common/sdk/member/keychain.h"

enum { SMALL_RECORD = 64 };

static void sender_free(void *data)
{
    keychain_sender *sender = data;
    g_byte_array_unref(sender->record);
    g_free(sender);
}

static void key_wipe(void *key)
{
    crypto_wipe(key, sizeof(grant_key));
}

static void group_free(void *data)
{
    keychain_group *group = data;
    g_byte_array_unref(group->record);
    g_array_unref(group->keys);
    g_hash_table_unref(group->senders);
    g_free(group);
}

void keychain_init(keychain *chain, const uint8_t *deployment)
{
    *chain = (keychain){.deployment = deployment,
                        .groups = g_ptr_array_new_with_free_func(group_free),
                        .revision = 1};
}

void keychain_clear(keychain *chain)
{
    g_clear_pointer(&chain->groups, g_ptr_array_unref);
}

void keychain_forget_all(keychain *chain)
{
    g_ptr_array_set_size(chain->groups, 0);
    chain->granted_ms = 0;
    chain->revision++;
}

keychain_group *keychain_group_numbered(const keychain *chain, uint32_t number)
{
    for (guint i = 0; i < chain->groups->len; i++) {
        keychain_group *group = chain->groups->pdata[i];
        if (group->manifest.group == number)
            return group;
    }
    return NULL;
}

keychain_group *keychain_group_covering(const keychain *chain, const char *topic)
{
    for (guint i = 0; i < chain->groups->len; i++) {
        keychain_group *group = chain->groups->pdata[i];
        if (grant_manifest_covers(&group->manifest, topic))
            return group;
    }
    return NULL;
}

const grant_key *keychain_find_key(const keychain_group *group, uint32_t generation,
                                   key_position leaf, bool for_sealing)
{
    for (guint i = group->keys->len; i-- > 0;) {
        const grant_key *key = &g_array_index(group->keys, grant_key, i);
        if (grant_key_serves(key, generation, leaf, for_sealing))
            return key;
    }
    return NULL;
}

/* A record, read. */
typedef union {
    grant_manifest manifest;
    grant_rights rights;
    grant_key key;
    grant_credential credential;
} parsed_record;

static bool parse(grant_record record, parsed_record *parsed)
{
    switch (record.type) {
    case GRANT_ISSUER:
        return record.value.size == CRYPTO_PUBLIC_SIZE;
    case GRANT_MANIFEST:
        return grant_parse_manifest(record.value, &parsed->manifest);
    case GRANT_RIGHTS:
        return grant_parse_rights(record.value, &parsed->rights);
    case GRANT_KEY:
        return grant_parse_key(record.value, &parsed->key);
    case GRANT_CREDENTIAL:
        return grant_parse_credential(record.value, &parsed->credential);
    }
    return true;
}

static bool records_are_sound(const keychain *chain, bytes records, bool check_signatures)
{
    const uint8_t *issuer = chain->issuer;
    bytes_reader reader = {.rest = records};
    grant_record record;
    parsed_record parsed;
    while (grant_next_record(&reader, &record)) {
        if (!parse(record, &parsed))
            return false;
        if (record.type == GRANT_ISSUER)
            issuer = record.value.data;
        if (check_signatures &&
            (record.type == GRANT_MANIFEST || record.type == GRANT_CREDENTIAL) &&
            !grant_record_is_signed(record, chain->deployment, issuer))
            return false;
    }
    return !reader.failed;
}

static void take_manifest(keychain *chain, uint32_t number, bytes value)
{
    keychain_group *group = keychain_group_numbered(chain, number);
    if (group) {
        g_byte_array_unref(group->record);
    } else {
        group = g_new0(keychain_group, 1);
        group->keys = g_array_new(FALSE, FALSE, sizeof(grant_key));
        g_array_set_clear_func(group->keys, key_wipe);
        group->senders = g_hash_table_new_full(NULL, NULL, NULL, sender_free);
        g_ptr_array_add(chain->groups, group);
    }
    group->record = buffer_copy(value);
    group->listed = grant_parse_manifest(bytes_of_array(group->record), &group->manifest);
}

static void take_key(keychain_group *group, const grant_key *key)
{
    bool covered = false;
    for (guint i = group->keys->len; i-- > 0;) {
        grant_key *held = &g_array_index(group->keys, grant_key, i);
        if (held->generation != key->generation)
            continue;
        held->retired_ms = key->retired_ms;
        if (held->sender_only != key->sender_only)
            continue;
        if (key_tree_is_above(held->node.position, key->node.position))
            covered = true;
        else if (key_tree_is_above(key->node.position, held->node.position))
            g_array_remove_index(group->keys, i);
    }
    if (!covered)
        g_array_append_vals(group->keys, key, 1);
}

static void take_credential(keychain *chain, keychain_group *group,
                            const grant_credential *credential, bytes value, int64_t time_ms)
{
    const keychain_sender *known =
        g_hash_table_lookup(group->senders, GUINT_TO_POINTER(credential->sender));
    chain->senders_learnt +=
        !known || time_ms - known->learnt_ms > KEYCHAIN_SENDER_LIFE_MS ||
        memcmp(known->credential.signing_key, credential->signing_key, CRYPTO_PUBLIC_SIZE) != 0;
    keychain_sender *sender = g_new(keychain_sender, 1);
    *sender = (keychain_sender){*credential, buffer_copy(value), time_ms};
    g_hash_table_insert(group->senders, GUINT_TO_POINTER(credential->sender), sender);
}

static void take_record(keychain *chain, keychain_scope scope, grant_record record, int64_t time_ms)
{
    parsed_record parsed;
    keychain_group *group;
    if (!parse(record, &parsed))
        return;
    if (record.type == GRANT_ISSUER)
        memcpy(chain->issuer, record.value.data, sizeof chain->issuer);
    if (record.type == GRANT_CREDENTIAL &&
        (group = keychain_group_numbered(chain, parsed.credential.group)))
        take_credential(chain, group, &parsed.credential, record.value, time_ms);
    if (scope == KEYCHAIN_SENDERS_ONLY)
        return;
    if (record.type == GRANT_MANIFEST)
        take_manifest(chain, parsed.manifest.group, record.value);
    if (record.type == GRANT_RIGHTS &&
        (group = keychain_group_numbered(chain, parsed.rights.group)))
        group->rights = parsed.rights;
    if (record.type == GRANT_KEY && (group = keychain_group_numbered(chain, parsed.key.group)))
        take_key(group, &parsed.key);
    crypto_wipe(&parsed, sizeof parsed);
}

/* keyd remembers generations and revoked senders back to this time. */
static int64_t horizon_of(const grant_manifest *manifest, int64_t time_ms)
{
    return time_ms - ((int64_t)manifest->retention_seconds + manifest->overlap_seconds) * 1000;
}

/* A credential must not outlast the manifest's word against it. A member last granted keys before
 * the horizon may have missed that word altogether. */
static void tidy_senders(keychain_group *group, int64_t last_grant_ms, int64_t time_ms)
{
    GHashTableIter senders;
    g_hash_table_iter_init(&senders, group->senders);
    for (void *value; g_hash_table_iter_next(&senders, NULL, &value);) {
        const keychain_sender *sender = value;
        if (grant_manifest_revokes(&group->manifest, sender->credential.sender) ||
            MAX(sender->learnt_ms, last_grant_ms) < horizon_of(&group->manifest, time_ms))
            g_hash_table_iter_remove(&senders);
    }
}

static bool is_past_retention(const grant_manifest *manifest, const grant_key *key, int64_t time_ms)
{
    /* A sender key opens nothing, so its past is of no use. */
    int64_t oldest_ms = key->sender_only ? time_ms - manifest->overlap_seconds * INT64_C(1000)
                                         : horizon_of(manifest, time_ms);
    key_position oldest = grant_leaf_at(manifest->slot_seconds, MAX(oldest_ms, 0));
    return key->node.position.depth > oldest.depth ||
           (key->retired_ms && key->retired_ms < oldest_ms) ||
           key_tree_last_leaf(oldest.depth, key->node.position) < oldest.index;
}

static void tidy_keys(keychain_group *group, int64_t time_ms)
{
    for (guint i = group->keys->len; i-- > 0;) {
        grant_key *key = &g_array_index(group->keys, grant_key, i);
        /* keyd does not list a generation that it lost in a restore, but it is over all the same */
        if (key->generation != group->manifest.generation && !key->retired_ms)
            key->retired_ms = group->manifest.generation_ms;
        if (is_past_retention(&group->manifest, key, time_ms))
            g_array_remove_index(group->keys, i);
    }
}

static void take_records(keychain *chain, keychain_scope scope, bytes records, int64_t time_ms)
{
    for (guint i = 0; i < chain->groups->len; i++)
        ((keychain_group *)chain->groups->pdata[i])->listed = false;
    bytes_reader reader = {.rest = records};
    for (grant_record record; grant_next_record(&reader, &record);)
        take_record(chain, scope, record, time_ms);
    if (scope == KEYCHAIN_SENDERS_ONLY)
        return;

    for (guint i = chain->groups->len; i-- > 0;) {
        keychain_group *group = chain->groups->pdata[i];
        if (group->listed) {
            tidy_keys(group, time_ms);
            tidy_senders(group, chain->granted_ms, time_ms);
        } else {
            g_ptr_array_remove_index(chain->groups, i);
        }
    }
    chain->granted_ms = time_ms;
    chain->revision++;
}

bool keychain_accept(keychain *chain, keychain_scope scope, bytes records, int64_t time_ms)
{
    if (!records_are_sound(chain, records, true))
        return false;
    take_records(chain, scope, records, time_ms);
    return true;
}

void keychain_provision(keychain *chain, const identity *device)
{
    grant_manifest manifest = {
        .group = 1,
        .method = GRANT_STATIC,
        .generation = 1,
        .filters = {(const uint8_t *)device->topics, strlen(device->topics) + 1},
    };
    grant_credential credential = {.group = 1, .sender = device->number};
    grant_key key = {.group = 1, .generation = 1};
    memcpy(manifest.name, device->name, sizeof manifest.name);
    memcpy(credential.name, device->name, sizeof credential.name);
    memcpy(key.node.key, device->secret, sizeof key.node.key);

    crypto_signer nobody = {0}; /* these records never leave the process */
    grant_issuer issuer = {chain->deployment, &nobody};
    uint8_t buffer[2 * FERRULE_MAX_TOPIC];
    bytes_writer records = BYTES_WRITER(buffer);
    grant_write_manifest(&records, &manifest, issuer);
    grant_write_rights(&records, (grant_rights){1, true, true});
    grant_write_key(&records, &key);
    grant_write_credential(&records, &credential, issuer);
    take_records(chain, KEYCHAIN_ALL_GROUPS, bytes_written(&records), 1);
    crypto_wipe(buffer, sizeof buffer);
    crypto_wipe(&key, sizeof key);
}

static void append_record(GByteArray *out, grant_type type, bytes value)
{
    bytes_writer writer = buffer_extend(out, value.size + SMALL_RECORD);
    grant_write_record(&writer, (grant_record){type, value});
    buffer_keep(out, &writer);
}

static void export_group(const keychain_group *group, GByteArray *out)
{
    append_record(out, GRANT_MANIFEST, bytes_of_array(group->record));
    bytes_writer writer = buffer_extend(out, (group->keys->len + 1) * SMALL_RECORD);
    grant_write_rights(&writer, group->rights);
    for (guint i = 0; i < group->keys->len; i++)
        grant_write_key(&writer, &g_array_index(group->keys, grant_key, i));
    buffer_keep(out, &writer);

    GHashTableIter senders;
    g_hash_table_iter_init(&senders, group->senders);
    for (void *sender; g_hash_table_iter_next(&senders, NULL, &sender);)
        append_record(out, GRANT_CREDENTIAL, bytes_of_array(((keychain_sender *)sender)->record));
}

/* The time of the last grant, and then the records of a reply that would grant all that is held. */
secret_bytes *keychain_export(const keychain *chain)
{
    secret_bytes *out = secret_bytes_new(0);
    bytes_writer writer = buffer_extend(out, SMALL_RECORD);
    bytes_write_time(&writer, chain->granted_ms);
    buffer_keep(out, &writer);
    append_record(out, GRANT_ISSUER, (bytes){chain->issuer, sizeof chain->issuer});
    for (guint i = 0; i < chain->groups->len; i++)
        export_group(chain->groups->pdata[i], out);
    return out;
}

/* Signatures were checked on the way in, some under an issuer's key that has since changed. */
bool keychain_import(keychain *chain, bytes exported)
{
    bytes_reader reader = {.rest = exported};
    int64_t granted_ms = bytes_read_time(&reader);
    if (reader.failed || !records_are_sound(chain, reader.rest, false))
        return false;
    take_records(chain, KEYCHAIN_ALL_GROUPS, reader.rest, granted_ms);
    return true;
}
