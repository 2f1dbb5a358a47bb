/* A partition's state in JetStream, in pieces, wrapped under a key that NATS does not have. Neither
 * writing nor reading holds more than one piece in memory. */
#ifndef ANOMALYD_CHECKPOINT_H
#define ANOMALYD_CHECKPOINT_H

#include <ferrule/v1/partition.pb-c.h>

#include "common/runtime/follower.h"
#include "common/sdk/member/wrap.h"

MESSAGE_TYPE(CheckpointName, checkpoint_name)
MESSAGE_TYPE(CheckpointPiece, checkpoint_piece)
MESSAGE_TYPE(Heartbeat, heartbeat)
MESSAGE_TYPE(Lease, lease)

enum { CHECKPOINT_PIECE_BYTES = 256 * 1024 };

typedef struct {
    bus *link;
    const wrap_key *key;
    uint32_t partition;
} checkpoint_shelf;

/* Add to `piece`, and then say by how much it grew: it is written and replaced when it is full. */
typedef struct {
    checkpoint_shelf shelf;
    pb_checkpoint_name *name;
    pb_checkpoint_piece *piece;
    size_t size;
    ferrule_error *error;
} checkpoint_writer;

checkpoint_writer checkpoint_begin(checkpoint_shelf shelf, follower_position position,
                                   ferrule_error *error);
MUST_CHECK bool checkpoint_grew(checkpoint_writer *out, size_t added);
MUST_CHECK bool checkpoint_flush(checkpoint_writer *out);
MUST_CHECK bool checkpoint_add_incidents(checkpoint_writer *out, const GQueue *incidents);

/* Writes the last piece and returns the name; or unless `complete`, removes what was written. */
MUST_CHECK pb_checkpoint_name *checkpoint_end(checkpoint_writer *out, bool complete);

/* Hands over each piece in order. FERRULE_INVALID means that it will never be read. */
typedef bool (*checkpoint_reader)(void *context, pb_checkpoint_piece *piece, ferrule_error *error);
MUST_CHECK bool checkpoint_read(checkpoint_shelf shelf, const pb_checkpoint_name *name,
                                checkpoint_reader read, void *context, ferrule_error *error);

/* Removes what the partition stored before this checkpoint, abandoned attempts included. */
void checkpoint_drop_older(checkpoint_shelf shelf, const pb_checkpoint_name *name);

#endif
