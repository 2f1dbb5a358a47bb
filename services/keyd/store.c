#include "services/keyd/store.h"

#include <unistd.h>

#include "common/runtime/log.h"
#include "common/sdk/member/clock.h"

#define PURPOSE "ferrule key store"

enum {
    VERSION = 1,
    PART_BYTES = 512 * 1024,
    MIN_ENTRIES = 1000,
    MEMBERS_PER_ENTRY = 20,
    /* Another replica is in the middle of a long entry. Writing now would spoil it. */
    UNFINISHED_WAIT_MS = 500,
};

void store_init(store *log, bus *link, keyring *ring, int sync_folder)
{
    *log = (store){.link = link, .ring = ring, .sync_folder = sync_folder};
}

void store_clear(store *log)
{
    g_clear_pointer(&log->unfinished, secret_bytes_free);
    store_init(log, log->link, log->ring, log->sync_folder);
}

bool store_ensure_streams(bus *link, uint32_t megabytes, ferrule_error *error)
{
    stream_plan keys = {.name = STREAM_KEYS,
                        .subject = SUBJECT_KEYS,
                        .max_megabytes = megabytes,
                        .refuse_when_full = true};
    stream_plan audit = {.name = STREAM_AUDIT,
                         .subject = SUBJECT_AUDIT,
                         .max_megabytes = megabytes,
                         .refuse_when_full = true};
    return stream_ensure(link, &keys, error) && stream_ensure(link, &audit, error);
}

static bool damaged(uint64_t sequence, const char *how, ferrule_error *error)
{
    return error_set(error, FERRULE_SYSTEM,
                     "message %" G_GUINT64_FORMAT " of the key store %s; check that the keyring is "
                     "this deployment's, or run: ferrule restore",
                     sequence, how);
}

static pb_log_part *open_record(store *log, uint64_t sequence, const pb_log_record *record,
                                ferrule_error *error)
{
    if (record->version != VERSION) {
        damaged(sequence, "is damaged or from a newer Ferrule", error);
        return NULL;
    }
    const wrap_key *key = keyring_master_key(log->ring, record->master_key, error);
    g_autoptr(secret_bytes) plain =
        key ? wrap_open(key, PURPOSE, bytes_of_field(record->wrapped)) : NULL;
    pb_log_part *part = plain ? pb_log_part_unpack(bytes_of_array(plain)) : NULL;
    if (key && !part)
        damaged(sequence, "does not open", error);
    return part;
}

static void note_entry(store *log, const pb_log_part *part, uint64_t first_sequence,
                       uint32_t master_key)
{
    log->index = part->index;
    log->entries = part->snapshot ? 0 : log->entries + 1;
    if (part->snapshot) {
        log->snapshot_sequence = first_sequence;
        log->snapshot_master_key = master_key;
    }
    g_clear_pointer(&log->unfinished, secret_bytes_free);
}

/* Any user of NATS can have the server write its answer to the store's subject. Passing over that
 * hides no loss, since the next entry's number would show it. Compaction clears it away. */
static void pass_over(store *log, uint64_t sequence)
{
    log->entries++;
    if (log_is_due(&log->next_complaint_ms))
        log_warning("a message in the key store is not keyd's; passing over it", "sequence",
                    LOG_NUMBER(sequence));
}

static bool take_message(store *log, roster *state, uint64_t sequence, bytes stored,
                         ferrule_error *error)
{
    g_autoptr(pb_log_record) record = pb_log_record_unpack(stored);
    if (!record || !record->version) {
        pass_over(log, sequence);
        return true;
    }
    g_autoptr(pb_log_part) part = open_record(log, sequence, record, error);
    if (!part)
        return false;
    bool follows = part->snapshot ? part->index > log->index : part->index == log->index + 1;
    if (!follows || (part->part && (!log->unfinished || part->part != log->unfinished_parts)))
        return damaged(sequence, "is out of place", error);
    if (part->part == 0) { /* this abandons an entry that a crash left unfinished */
        g_clear_pointer(&log->unfinished, secret_bytes_free);
        log->unfinished = secret_bytes_new(0);
        log->unfinished_sequence = sequence;
    }
    buffer_append(log->unfinished, bytes_of_field(part->data));
    log->unfinished_parts = part->part + 1;
    if (log->unfinished_parts < part->parts)
        return true;
    g_autoptr(pb_entry) entry = pb_entry_unpack(bytes_of_array(log->unfinished));
    if (!entry || !roster_apply(state, entry))
        return damaged(sequence, "is not whole", error);
    note_entry(log, part, log->unfinished_sequence, record->master_key);
    return true;
}

bool store_catch_up(store *log, roster *state, ferrule_error *error)
{
    for (int64_t wait_until_ms = 0;;) {
        uint64_t sequence = log->sequence;
        g_autoptr(GByteArray) stored = NULL;
        if (!stream_get_next(log->link, STREAM_KEYS, SUBJECT_KEYS, &sequence, &stored, error))
            return false;
        if (stored) {
            if (!take_message(log, state, sequence, bytes_of_array(stored), error))
                return false;
            log->sequence = sequence;
            wait_until_ms = log->unfinished ? clock_steady_ms() + UNFINISHED_WAIT_MS : 0;
        } else if (clock_steady_ms() < wait_until_ms) {
            g_usleep(5000);
        } else {
            return true;
        }
    }
}

/* Each message may have been an entry, which another replica could read. */
bool store_skip_to_end(store *log, ferrule_error *error)
{
    stream_extent extent;
    if (!stream_measure(log->link, STREAM_KEYS, &extent, error))
        return false;
    log->index += MAX(extent.last, log->sequence) - log->sequence;
    log->sequence = extent.last;
    return true;
}

bool store_has_shrunk(store *log)
{
    stream_extent extent;
    return stream_measure(log->link, STREAM_KEYS, &extent, NULL) && extent.last < log->sequence;
}

static stream_outcome append_part(store *log, const pb_log_part *part, uint32_t master_key,
                                  uint64_t *sequence, ferrule_error *error)
{
    const wrap_key *key = keyring_master_key(log->ring, master_key, error);
    if (!key)
        return STREAM_FAILED;
    g_autoptr(secret_bytes) plain = message_pack(part);
    g_autoptr(GByteArray) wrapped = g_byte_array_new();
    wrap_append(wrapped, key, PURPOSE, bytes_of_array(plain));
    pb_log_record record = pb_log_record_empty();
    record.version = VERSION;
    record.master_key = master_key;
    record.wrapped = field_of_bytes(bytes_of_array(wrapped));
    g_autoptr(GByteArray) packed = message_pack(&record);
    return stream_append_to_log(log->link, SUBJECT_KEYS, bytes_of_array(packed), sequence, error);
}

/* On any failure the position stays where it was, and catching up reads whatever did get stored. */
stream_outcome store_commit(store *log, const roster *state, bool snapshot, ferrule_error *error)
{
    g_autoptr(secret_bytes) entry =
        snapshot ? roster_encode_snapshot(state) : roster_encode_changes(state);
    bytes_reader rest = {.rest = bytes_of_array(entry)};
    uint32_t master_key = state->deployment->master_key;
    uint64_t sequence = log->sequence, first_sequence = 0;
    pb_log_part part = pb_log_part_empty();
    part.index = log->index + 1;
    part.parts = entry->len / PART_BYTES + 1;
    part.snapshot = snapshot;
    for (; part.part < part.parts; part.part++) {
        part.data = field_of_bytes(bytes_read(&rest, MIN(rest.rest.size, PART_BYTES)));
        stream_outcome outcome = append_part(log, &part, master_key, &sequence, error);
        if (outcome != STREAM_STORED)
            return outcome;
        first_sequence = first_sequence ? first_sequence : sequence;
    }
    if (log->sync_folder >= 0 && syncfs(log->sync_folder) != 0) {
        error_format(error, FERRULE_SYSTEM, "cannot sync the key store to disk: %s",
                     g_strerror(errno));
        return STREAM_FAILED;
    }
    log->sequence = sequence;
    note_entry(log, &part, first_sequence, master_key);
    return STREAM_STORED;
}

bool store_wants_snapshot(const store *log, const roster *state)
{
    return log->snapshot_master_key != state->deployment->master_key ||
           log->entries >
               MAX(MIN_ENTRIES, (uint64_t)g_tree_nnodes(state->members.now) / MEMBERS_PER_ENTRY);
}

bool store_purge(store *log, ferrule_error *error)
{
    /* The stream has one subject, and a purge by sequence alone is the server's simplest path. */
    return log->snapshot_sequence <= 1 ||
           stream_purge(log->link, STREAM_KEYS, NULL, log->snapshot_sequence, error);
}
