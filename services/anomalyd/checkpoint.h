/* A partition's state in JetStream, in pieces, wrapped under a key that NATS does not have. Neither
 * writing nor reading holds more than one piece in memory. */
#ifndef ANOMALYD_CHECKPOINT_H
#define ANOMALYD_CHECKPOINT_H

#include <ferrule/v1/partition.pb-c.h>

#include "common/runtime/stream.h"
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

/* A checkpoint with no pieces yet. */
pb_checkpoint_name *checkpoint_begin(void);
MUST_CHECK bool checkpoint_write(checkpoint_shelf shelf, pb_checkpoint_name *name,
                                 pb_checkpoint_piece *piece, ferrule_error *error);

/* Hands over each piece in order. FERRULE_INVALID means that it will never be read. */
typedef bool (*checkpoint_reader)(void *context, pb_checkpoint_piece *piece, ferrule_error *error);
MUST_CHECK bool checkpoint_read(checkpoint_shelf shelf, const pb_checkpoint_name *name,
                                checkpoint_reader read, void *context, ferrule_error *error);

/* Removes what the partition stored before this checkpoint, abandoned attempts included. */
void checkpoint_drop_older(checkpoint_shelf shelf, const pb_checkpoint_name *name);
void checkpoint_drop(checkpoint_shelf shelf, const pb_checkpoint_name *name);

#endif
