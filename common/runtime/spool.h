/* A queue of records on disk, between a transport that has acknowledged them and a bus that has not
 * yet stored them. An appended record survives the process at once, and the machine after the next
 * spool_sync. One thread appends, one reads and trims, and any may sync. */
#ifndef RUNTIME_SPOOL_H
#define RUNTIME_SPOOL_H

#include "common/sdk/member/error.h"

enum { SPOOL_MAX_RECORD = 1 << 20, SPOOL_MIN_CAPACITY = 4 * SPOOL_MAX_RECORD };

typedef struct spool spool;

/* Allocates all of `capacity` on disk. An existing spool keeps its size until it is found empty. */
MUST_CHECK spool *spool_open(const char *path, size_t capacity, ferrule_error *error);
void spool_close(spool *queue);

/* Room for a record, or NULL if the spool is full. Fill it, then commit it. */
uint8_t *spool_reserve(spool *queue, size_t size);
void spool_commit(spool *queue, size_t size);

/* Where the oldest record is. */
uint64_t spool_start(const spool *queue);

/* The record at `*position`, which then moves past it; false at the end. It stays valid until it is
 * trimmed. Bytes that the disk has damaged are stepped over, and counted. */
bool spool_read(spool *queue, uint64_t *position, bytes *record);

/* Drops the records before `position`. Their room comes back at the next sync. */
void spool_trim(spool *queue, uint64_t position);

MUST_CHECK bool spool_sync(spool *queue, ferrule_error *error);

typedef struct {
    size_t capacity;
    size_t used;    /* not available for new records */
    size_t waiting; /* not yet trimmed */
    uint64_t damaged;
} spool_usage;

spool_usage spool_get_usage(const spool *queue);

#endif
