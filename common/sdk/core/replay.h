/* What one consumer has already accepted. The table is plain data in the caller's memory, so it can
 * be a mapped file, or flash. It starts as zeros.
 *
 * A session is one sender's run of counters under one key id on one topic. Its id picks a bucket;
 * a full bucket evicts the session that has been quiet longest, sparing clockless ones, and leaves
 * that session's last time as a floor for its sender. A frame at or below the floor might have been
 * seen, and is refused. */
#ifndef CORE_REPLAY_H
#define CORE_REPLAY_H

#include "common/sdk/core/frame.h"

enum { REPLAY_WINDOW = 64, REPLAY_WAYS = 8, REPLAY_FLOORS = 4096 };

typedef struct {
    uint8_t digest[16];
    uint32_t bucket_hash;
    uint32_t floor_index;
} replay_id;

typedef struct {
    replay_id id;
    uint64_t seen; /* bit n: counter highest - n was accepted; 0 in an unused record */
    int64_t newest_ms;
    int64_t floor_ms; /* the sender's floor when this record was made */
    uint32_t highest;
    uint32_t generation; /* of the frame with the highest counter */
    uint32_t oldest_generation;
    uint32_t lowest; /* the first counter seen: those below it were never counted as missed */
} replay_record;

typedef struct {
    int64_t *floors;        /* REPLAY_FLOORS of them */
    replay_record *records; /* buckets * REPLAY_WAYS of them */
    uint32_t buckets;
} replay_table;

replay_id replay_identify(const frame_place *place, const frame_header *header);

/* The session's record, or NULL. It stays valid until replay_commit evicts it. */
replay_record *replay_find(const replay_table *table, const replay_id *id);

typedef struct {
    bool fresh;
    bool out_of_order;
    bool fills_gap;
    uint32_t missed;
} replay_verdict;

/* `record` is what replay_find gave. Changes nothing. */
replay_verdict replay_check(const replay_table *table, const replay_id *id,
                            const replay_record *record, const frame_header *header);

/* Call only once the frame has authenticated, or a forgery could move the window. */
void replay_commit(replay_table *table, const replay_id *id, replay_record *record,
                   const frame_header *header);

/* Makes room for a record that was saved from another table, and copies it in. */
void replay_insert(replay_table *table, const replay_record *saved);

#endif
