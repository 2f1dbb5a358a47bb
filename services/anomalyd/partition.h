/* One partition of the telemetry, while this replica owns it: frames in, incidents out.
 *
 * Its whole state, the stream position included, is checkpointed as one. Whoever resumes from a
 * checkpoint reads the same frames in the same order, and so raises the same incidents, which the
 * stream of incidents stores only once. */
#ifndef ANOMALYD_PARTITION_H
#define ANOMALYD_PARTITION_H

#include <ferrule/message.h>

#include "common/ml/text/word_vectors.h"
#include "common/sdk/core/burst.h"
#include "services/anomalyd/config.h"
#include "services/anomalyd/detect/monitor.h"
#include "services/anomalyd/tenant.h"

/* What the partitions of a process have in common. */
struct partition_commons {
    const service_context *service;
    const anomalyd_config *config;
    wrap_key checkpoint_key;
    uint8_t anchor[CRYPTO_PUBLIC_SIZE];
    monitor_engine *engine;
    burst_memory *bursts;   /* a burst's frames are spread over the partitions */
    GHashTable *models;     /* digest -> lab_model */
    word_vectors *meanings; /* or NULL */
    metric *delivered, *missed, *incidents, *refused[FERRULE_REASON_COUNT];
    histogram *delay;
};

MUST_CHECK bool partition_commons_init(partition_commons *commons, const service_context *service,
                                       const anomalyd_config *config, ferrule_error *error);
void partition_commons_clear(partition_commons *commons);

typedef struct partition partition;

extern const tenant_kind partition_kind;

monitor_totals partition_totals(const partition *shard);
uint64_t partition_backlog(const partition *shard);

/* The digest of its trained model, or "". */
const char *partition_model(const partition *shard);

#endif
