/* The audit log is a hash chain. Its records are committed with the changes they describe, and are
 * copied to a stream of their own before the key store's log is compacted. */
#ifndef KEYD_AUDIT_H
#define KEYD_AUDIT_H

#include "services/keyd/roster.h"

#define AUDIT_DONE "done"
#define AUDIT_DENIED "denied"
#define AUDIT_FAILED "failed"

typedef struct {
    int64_t time_ms;
    const char *actor, *action, *object, *detail, *result;
} audit_event;

void audit_append(roster *state, audit_event event);

/* Where a walk along the chain has got to. It starts as zeros. */
typedef struct {
    uint64_t index;
    uint8_t hash[CRYPTO_DIGEST_SIZE];
} audit_cursor;

/* Fails, naming the record, unless it is the next and its hash is right. */
MUST_CHECK bool audit_step(audit_cursor *cursor, const pb_audit_record *record,
                           ferrule_error *error);

/* Moves the cursor along the archive, for as long as its records carry on from there. */
MUST_CHECK bool audit_follow(bus *link, audit_cursor *cursor, ferrule_error *error);

/* Stores the records that the archive lacks, and drops them from the roster. */
MUST_CHECK bool audit_archive(bus *link, roster *state, ferrule_error *error);

/* The archive in order, without repeats, unverified. Returns pb_audit_record. */
MUST_CHECK GPtrArray *audit_read_archive(bus *link, ferrule_error *error);

#endif
