/* The roster's log in JetStream. Every write is a compare-and-set on the log's last message, so a
 * commit that succeeds proves that the roster it came from was current. Every message is wrapped
 * under a master key, and numbered inside, so that NATS can neither read, reorder nor repeat one.
 */
#ifndef KEYD_STORE_H
#define KEYD_STORE_H

#include "common/runtime/stream.h"
#include "services/keyd/keyring.h"
#include "services/keyd/roster.h"

typedef struct {
    bus *link;
    keyring *ring;
    int sync_folder; /* a descriptor on the file system that NATS writes to, or -1 */

    uint64_t sequence; /* of the last message read or written */
    uint64_t index;    /* of the last whole entry */
    uint64_t snapshot_sequence;
    uint64_t entries; /* since the snapshot */
    uint32_t snapshot_master_key;
    secret_bytes *unfinished; /* the parts so far of the next entry */
    uint32_t unfinished_parts;
    uint64_t unfinished_sequence;
    int64_t next_complaint_ms;
} store;

void store_init(store *log, bus *link, keyring *ring, int sync_folder);
void store_clear(store *log);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(store, store_clear)

MUST_CHECK bool store_ensure_streams(bus *link, uint32_t megabytes, ferrule_error *error);

/* Applies what others have written. FERRULE_SYSTEM means that the rest cannot be read. */
MUST_CHECK bool store_catch_up(store *log, roster *state, ferrule_error *error);

/* Gives up on what cannot be read. Only a snapshot may be committed next. */
MUST_CHECK bool store_skip_to_end(store *log, ferrule_error *error);

/* After a conflict that catching up did not explain: whether the log has lost its end. */
bool store_has_shrunk(store *log);

/* Writes the open transaction, or the whole roster. It is on disk when this returns STREAM_STORED.
 * The caller then keeps or undoes the transaction. */
MUST_CHECK stream_outcome store_commit(store *log, const roster *state, bool snapshot,
                                       ferrule_error *error);

/* Reading a long log takes longer than reading a snapshot; and an old master key must go. */
bool store_wants_snapshot(const store *log, const roster *state);

/* Removes all that came before the last snapshot. */
MUST_CHECK bool store_purge(store *log, ferrule_error *error);

#endif
