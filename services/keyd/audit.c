#include "services/keyd/audit.h"

#include "common/runtime/stream.h"

enum { BATCH_BYTES = 256 * 1024, MAX_TEXT = 1024 };

static void hash_record(const uint8_t previous[CRYPTO_DIGEST_SIZE], const pb_audit_record *record,
                        uint8_t out[CRYPTO_DIGEST_SIZE])
{
    uint8_t buffer[16];
    bytes_writer numbers = BYTES_WRITER(buffer);
    bytes_write_number(&numbers, record->index, 8);
    bytes_write_number(&numbers, (uint64_t)record->time_ms, 8);
    const char *texts[] = {record->actor, record->action, record->object, record->detail,
                           record->result};
    bytes parts[2 + G_N_ELEMENTS(texts)] = {{previous, CRYPTO_DIGEST_SIZE},
                                            bytes_written(&numbers)};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        parts[2 + i] = (bytes){(const uint8_t *)texts[i], strlen(texts[i]) + 1};
    crypto_digest(out, parts, G_N_ELEMENTS(parts));
}

static void set_bounded_text(char **field, const char *text)
{
    g_autofree char *bounded = g_strndup(text ? text : "", MIN(text ? strlen(text) : 0, MAX_TEXT));
    message_set_text(field, bounded);
}

void audit_append(roster *state, audit_event event)
{
    pb_deployment *deployment = roster_edit_deployment(state);
    pb_audit_record *record = pb_audit_record_new();
    record->index = ++deployment->audit_index;
    record->time_ms = event.time_ms;
    set_bounded_text(&record->actor, event.actor);
    set_bounded_text(&record->action, event.action);
    set_bounded_text(&record->object, event.object);
    set_bounded_text(&record->detail, event.detail);
    set_bounded_text(&record->result, event.result);
    hash_record(deployment->audit_hash.data, record, deployment->audit_hash.data);
    message_set_bytes(&record->hash, bytes_of_field(deployment->audit_hash));
    g_ptr_array_add(state->audit.items, record);
}

bool audit_step(audit_cursor *cursor, const pb_audit_record *record, ferrule_error *error)
{
    uint64_t index = ++cursor->index;
    hash_record(cursor->hash, record, cursor->hash);
    if (record->index != index)
        return error_set(error, FERRULE_INVALID, "audit record %" G_GUINT64_FORMAT " is missing",
                         index);
    return field_equals(record->hash, (bytes){cursor->hash, sizeof cursor->hash}) ||
           error_set(error, FERRULE_INVALID, "audit record %" G_GUINT64_FORMAT " has been altered",
                     index);
}

static bool find_last_index(bus *link, uint64_t *index, ferrule_error *error)
{
    uint64_t sequence;
    g_autoptr(GByteArray) stored = NULL;
    if (!stream_get_last(link, STREAM_AUDIT, SUBJECT_AUDIT, &sequence, &stored, error))
        return false;
    g_autoptr(pb_audit_batch) batch = stored ? pb_audit_batch_unpack(bytes_of_array(stored)) : NULL;
    *index = batch && batch->n_records ? batch->records[batch->n_records - 1]->index : 0;
    return true;
}

bool audit_archive(bus *link, roster *state, ferrule_error *error)
{
    uint64_t archived;
    if (state->audit.kept == 0)
        return true;
    if (!find_last_index(link, &archived, error))
        return false;
    roster_trim(state, 0, archived);
    while (state->audit.kept) {
        pb_audit_batch batch = pb_audit_batch_empty();
        batch.records = (pb_audit_record **)state->audit.items->pdata;
        for (size_t size = 0; batch.n_records < state->audit.kept && size < BATCH_BYTES;)
            size += protobuf_c_message_get_packed_size(&batch.records[batch.n_records++]->base);
        g_autoptr(GByteArray) packed = message_pack(&batch);
        if (stream_append(link, SUBJECT_AUDIT, bytes_of_array(packed), &(uint64_t){STREAM_ANY},
                          error) != STREAM_STORED)
            return false;
        roster_trim(state, 0, batch.records[batch.n_records - 1]->index);
    }
    return true;
}

GPtrArray *audit_read_archive(bus *link, ferrule_error *error)
{
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(message_free);
    for (uint64_t sequence = 0, index = 0;;) {
        g_autoptr(GByteArray) stored = NULL;
        if (!stream_get_next(link, STREAM_AUDIT, SUBJECT_AUDIT, &sequence, &stored, error))
            return NULL;
        if (!stored)
            return g_steal_pointer(&records);
        g_autoptr(pb_audit_batch) batch = pb_audit_batch_unpack(bytes_of_array(stored));
        for (size_t i = 0; batch && i < batch->n_records; i++) {
            if (batch->records[i]->index > index) {
                index = batch->records[i]->index;
                g_ptr_array_add(records, g_steal_pointer(&batch->records[i]));
            }
        }
    }
}

bool audit_follow(bus *link, audit_cursor *cursor, ferrule_error *error)
{
    g_autoptr(GPtrArray) records = audit_read_archive(link, error);
    for (guint i = 0; records && i < records->len; i++) {
        const pb_audit_record *record = records->pdata[i];
        audit_cursor next = *cursor;
        if (record->index == cursor->index + 1 && audit_step(&next, record, NULL))
            *cursor = next;
    }
    return records != NULL;
}
