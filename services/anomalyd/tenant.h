/* Work that one replica at a time does, under a lease, resuming from a checkpoint. */
#ifndef ANOMALYD_TENANT_H
#define ANOMALYD_TENANT_H

#include "services/anomalyd/checkpoint.h"

typedef struct partition_commons partition_commons;

typedef struct {
    /* `checkpoint` may be NULL. */
    void *(*open)(partition_commons *commons, uint32_t number, const pb_checkpoint_name *checkpoint,
                  ferrule_error *error);
    void (*close)(void *tenant);

    /* Called several times a second. False if it must be opened again from its checkpoint. */
    bool (*tick)(void *tenant, ferrule_error *error);
    bool (*is_ready)(const void *tenant, ferrule_error *problem);

    bool (*has_changed)(const void *tenant);
    bool (*must_save_now)(const void *tenant); /* optional */
    pb_checkpoint_name *(*save)(void *tenant, ferrule_error *error);
} tenant_kind;

#endif
