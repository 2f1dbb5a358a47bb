#include "common/sdk/core/grant.h"

#include "common/sdk/core/topic.h"

enum { LENGTH_WIDTH = 3 };

void grant_write_head(bytes_writer *out, const grant_head *head)
{
    bytes_write_number(out, head->status, 1);
    bytes_write_number(out, head->replace_key, 1);
    bytes_write_time(out, head->time_ms);
    bytes_write_number(out, head->wait_ms, 4);
    bytes_write(out, head->challenge, sizeof head->challenge);
}

grant_head grant_read_head(bytes_reader *reader)
{
    grant_head head;
    head.status = bytes_read_u8(reader);
    head.replace_key = bytes_read_u8(reader) & 1;
    head.time_ms = bytes_read_time(reader);
    head.wait_ms = bytes_read_u32(reader);
    bytes_read_into(reader, head.challenge, sizeof head.challenge);
    return head;
}

bool grant_next_record(bytes_reader *reader, grant_record *record)
{
    if (reader->rest.size == 0)
        return false;
    record->type = bytes_read_u8(reader);
    record->value = bytes_read_sized(reader, LENGTH_WIDTH);
    return !reader->failed;
}

void grant_write_record(bytes_writer *out, grant_record record)
{
    bytes_write_number(out, record.type, 1);
    bytes_write_sized(out, record.value, LENGTH_WIDTH);
}

static statement record_statement(grant_type type, const uint8_t *deployment, bytes body)
{
    const char *label = type == GRANT_MANIFEST ? "ferrule v1 manifest" : "ferrule v1 credential";
    return statement_make(label, deployment, &body, 1);
}

bool grant_record_is_signed(grant_record record, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                            const uint8_t issuer[CRYPTO_PUBLIC_SIZE])
{
    bytes_reader reader = {.rest = record.value};
    bytes body = bytes_read(&reader, record.value.size - CRYPTO_SIGNATURE_SIZE);
    return !reader.failed &&
           statement_holds(record_statement(record.type, deployment, body), issuer, reader.rest);
}

/* Returns where the value starts, for end_record. */
static size_t begin_record(bytes_writer *out, grant_type type)
{
    grant_write_record(out, (grant_record){.type = type});
    return out->size;
}

static void end_record(bytes_writer *out, size_t start)
{
    if (out->failed)
        return;
    bytes_writer length = {.data = out->data + start - LENGTH_WIDTH, .capacity = LENGTH_WIDTH};
    bytes_write_number(&length, out->size - start, LENGTH_WIDTH);
}

static void end_signed_record(bytes_writer *out, size_t start, grant_type type, grant_issuer issuer)
{
    bytes body = {out->data + start, out->size - start};
    statement_sign(record_statement(type, issuer.deployment, body), issuer.signer, out);
    end_record(out, start);
}

void grant_read_name(bytes_reader *reader, char name[GRANT_MAX_NAME + 1])
{
    size_t size = bytes_read_u8(reader);
    if (size > GRANT_MAX_NAME) {
        reader->failed = true;
        size = 0;
    }
    bytes_read_into(reader, name, size);
    name[size] = '\0';
}

void grant_write_manifest(bytes_writer *out, const grant_manifest *manifest, grant_issuer issuer)
{
    size_t start = begin_record(out, GRANT_MANIFEST);
    bytes_write_number(out, manifest->group, 4);
    bytes_write_number(out, manifest->version, 4);
    bytes_write_sized(out, bytes_of_text(manifest->name), 1);
    bytes_write_number(out, manifest->method, 1);
    bytes_write_number(out, manifest->signed_frames, 1);
    bytes_write_number(out, manifest->generation, 4);
    bytes_write_time(out, manifest->generation_ms);
    bytes_write_number(out, manifest->max_age_seconds, 4);
    bytes_write_number(out, manifest->slot_seconds, 4);
    bytes_write_number(out, manifest->overlap_seconds, 4);
    bytes_write_number(out, manifest->retention_seconds, 4);
    bytes_write_sized(out, manifest->filters, LENGTH_WIDTH);
    bytes_write_sized(out, manifest->revoked, LENGTH_WIDTH);
    end_signed_record(out, start, GRANT_MANIFEST, issuer);
}

void grant_read_manifest_head(bytes_reader *reader, grant_manifest *manifest)
{
    manifest->group = bytes_read_u32(reader);
    manifest->version = bytes_read_u32(reader);
    grant_read_name(reader, manifest->name);
    manifest->method = bytes_read_u8(reader);
    manifest->signed_frames = bytes_read_u8(reader) != 0;
    manifest->generation = bytes_read_u32(reader);
    manifest->generation_ms = bytes_read_time(reader);
    manifest->max_age_seconds = bytes_read_u32(reader);
    manifest->slot_seconds = bytes_read_u32(reader);
    manifest->overlap_seconds = bytes_read_u32(reader);
    manifest->retention_seconds = bytes_read_u32(reader);
}

bool grant_parse_manifest(bytes value, grant_manifest *manifest)
{
    bytes_reader reader = {.rest = value};
    grant_read_manifest_head(&reader, manifest);
    bytes filters = manifest->filters = bytes_read_sized(&reader, LENGTH_WIDTH);
    manifest->revoked = bytes_read_sized(&reader, LENGTH_WIDTH);
    bytes_read(&reader, CRYPTO_SIGNATURE_SIZE);
    return bytes_read_all(&reader) && filters.size && filters.data[filters.size - 1] == '\0' &&
           manifest->revoked.size % 4 == 0 &&
           (manifest->method == GRANT_SLOTTED) == (manifest->slot_seconds != 0);
}

static bool any_filter(const grant_manifest *manifest, bool (*test)(const char *, const char *),
                       const char *subject)
{
    const char *filter = (const char *)manifest->filters.data;
    for (const char *end = filter + manifest->filters.size; filter < end;
         filter += strlen(filter) + 1)
        if (test(filter, subject))
            return true;
    return false;
}

bool grant_manifest_covers(const grant_manifest *manifest, const char *topic)
{
    return !topic_is_internal(topic) && any_filter(manifest, topic_matches, topic);
}

bool grant_manifest_overlaps(const grant_manifest *manifest, const char *filter)
{
    return !topic_is_internal(filter) && any_filter(manifest, topic_filters_overlap, filter);
}

bool grant_manifest_revokes(const grant_manifest *manifest, uint32_t sender)
{
    size_t low = 0, high = manifest->revoked.size / 4;
    while (low < high) {
        size_t middle = (low + high) / 2;
        bytes_reader entry = {.rest = {manifest->revoked.data + 4 * middle, 4}};
        uint32_t revoked = bytes_read_u32(&entry);
        if (revoked == sender)
            return true;
        if (revoked < sender)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

key_position grant_leaf_at(uint32_t slot_seconds, int64_t time_ms)
{
    if (slot_seconds == 0)
        return (key_position){0};
    int64_t slot = time_ms / (slot_seconds * INT64_C(1000));
    return (key_position){KEY_TREE_MAX_HEIGHT, slot > UINT32_MAX ? UINT32_MAX : (uint32_t)slot};
}

void grant_write_rights(bytes_writer *out, grant_rights rights)
{
    size_t start = begin_record(out, GRANT_RIGHTS);
    bytes_write_number(out, rights.group, 4);
    bytes_write_number(out, (rights.publish ? 1u : 0u) | (rights.subscribe ? 2u : 0u), 1);
    end_record(out, start);
}

bool grant_parse_rights(bytes value, grant_rights *rights)
{
    bytes_reader reader = {.rest = value};
    rights->group = bytes_read_u32(&reader);
    uint8_t bits = bytes_read_u8(&reader);
    rights->publish = bits & 1;
    rights->subscribe = bits & 2;
    return bytes_read_all(&reader);
}

void grant_write_key(bytes_writer *out, const grant_key *key)
{
    size_t start = begin_record(out, GRANT_KEY);
    bytes_write_number(out, key->group, 4);
    bytes_write_number(out, key->generation, 4);
    bytes_write_time(out, key->retired_ms);
    bytes_write_number(out, key->sender_only, 1);
    bytes_write_number(out, key->node.position.depth, 1);
    bytes_write_number(out, key->node.position.index, 4);
    bytes_write(out, key->node.key, sizeof key->node.key);
    end_record(out, start);
}

bool grant_parse_key(bytes value, grant_key *key)
{
    bytes_reader reader = {.rest = value};
    key->group = bytes_read_u32(&reader);
    key->generation = bytes_read_u32(&reader);
    key->retired_ms = bytes_read_time(&reader);
    key->sender_only = bytes_read_u8(&reader) != 0;
    key->node.position.depth = bytes_read_u8(&reader);
    key->node.position.index = bytes_read_u32(&reader);
    bytes_read_into(&reader, key->node.key, sizeof key->node.key);
    return bytes_read_all(&reader) && key->node.position.depth <= KEY_TREE_MAX_HEIGHT;
}

void grant_write_credential(bytes_writer *out, const grant_credential *credential,
                            grant_issuer issuer)
{
    size_t start = begin_record(out, GRANT_CREDENTIAL);
    bytes_write_number(out, credential->group, 4);
    bytes_write_number(out, credential->sender, 4);
    bytes_write_sized(out, bytes_of_text(credential->name), 1);
    bytes_write(out, credential->signing_key, sizeof credential->signing_key);
    bytes_write(out, credential->previous_key, sizeof credential->previous_key);
    bytes_write_time(out, credential->previous_until_ms);
    end_signed_record(out, start, GRANT_CREDENTIAL, issuer);
}

bool grant_parse_credential(bytes value, grant_credential *credential)
{
    bytes_reader reader = {.rest = value};
    credential->group = bytes_read_u32(&reader);
    credential->sender = bytes_read_u32(&reader);
    grant_read_name(&reader, credential->name);
    bytes_read_into(&reader, credential->signing_key, sizeof credential->signing_key);
    bytes_read_into(&reader, credential->previous_key, sizeof credential->previous_key);
    credential->previous_until_ms = bytes_read_time(&reader);
    bytes_read(&reader, CRYPTO_SIGNATURE_SIZE);
    return bytes_read_all(&reader);
}
