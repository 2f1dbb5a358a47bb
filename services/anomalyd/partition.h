/* One partition of the telemetry, while this replica owns it: frames in, incidents out.
 *
 * Its whole state, the stream position included, is checkpointed as one. Whoever resumes from a
 * checkpoint reads the same frames in the same order, and so raises the same incidents, which the
 * stream of incidents stores only once. */
#ifndef ANOMALYD_PARTITION_H
#define ANOMALYD_PARTITION_H

#include <ferrule/message.h>

#include "services/anomalyd/checkpoint.h"
#include "services/anomalyd/config.h"
#include "services/anomalyd/detect/monitor.h"

/* What the partitions of a process have in common. */
typedef struct {
    const service_context *service;
    const anomalyd_config *config;
    wrap_key checkpoint_key;
    uint8_t anchor[CRYPTO_PUBLIC_SIZE];
    monitor_engine *engine;
    GHashTable *models; /* digest -> lab_model */
    metric *delivered, *missed, *incidents, *refused[FERRULE_REASON_COUNT];
    histogram *delay;
} partition_commons;

MUST_CHECK bool partition_commons_init(partition_commons *commons, const service_context *service,
                                       const anomalyd_config *config, ferrule_error *error);
void partition_commons_clear(partition_commons *commons);

typedef struct partition partition;

/* `checkpoint` may be NULL. */
MUST_CHECK partition *partition_open(partition_commons *commons, uint32_t number,
                                     const pb_checkpoint_name *checkpoint, ferrule_error *error);
void partition_close(partition *shard);

/* Call it several times a second. False if it must be closed, and opened again from its checkpoint.
 */
MUST_CHECK bool partition_tick(partition *shard, ferrule_error *error);

bool partition_has_changed(const partition *shard);
MUST_CHECK pb_checkpoint_name *partition_save(partition *shard, ferrule_error *error);

MUST_CHECK bool partition_is_ready(const partition *shard, ferrule_error *problem);
monitor_totals partition_totals(const partition *shard);
uint64_t partition_backlog(const partition *shard);

/* The digest of its trained model, or "". */
const char *partition_model(const partition *shard);

#endif
