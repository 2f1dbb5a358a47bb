/* This replica's dealings with the lease of one partition, or of the lookout.
 *
 * The lease is a message, replaced by compare-and-set. Its owner rewrites it often; another replica
 * takes it once it is given up, or has watched it stand still for the lease time by its own clock.
 * It names the checkpoint, so a replica that has lost it cannot overwrite its successor's work. */
#ifndef ANOMALYD_TENANCY_H
#define ANOMALYD_TENANCY_H

#include "services/anomalyd/partition.h"

typedef struct {
    partition_commons *commons;
    uint32_t number;
    const tenant_kind *kind;
    void *tenant;    /* NULL unless this replica is working on it */
    pb_lease *lease; /* as last read or written */
    uint64_t sequence;
    int64_t unchanged_since_ms, next_look_ms, next_checkpoint_ms;
    ferrule_error trouble;
} tenancy;

MUST_CHECK bool tenancy_ensure_streams(bus *link, const anomalyd_config *config,
                                       ferrule_error *error);

/* Moves toward holding the partition, or toward not holding it. */
void tenancy_tick(tenancy *plot, bool wanted);

/* Checkpoints and gives up the lease, if it is held. */
void tenancy_end(tenancy *plot);

#endif
