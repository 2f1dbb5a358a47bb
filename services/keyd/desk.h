/* Where requests wait and are answered: administrators first, one at a time, and then members, many
 * to a commit. */
#ifndef KEYD_DESK_H
#define KEYD_DESK_H

#include "services/keyd/replica.h"

/* Refusals go in the audit log, but no flood of them, however long, may fill it: a hundred may come
 * at once, and after that ten an hour. Metrics count them all. */
typedef struct {
    int64_t repaid_ms; /* when the records written so far will have been earned */
} desk_allowance;

static inline bool desk_may_record(desk_allowance *allowance, int64_t now_ms)
{
    enum { BURST = 100, INTERVAL_MS = 6 * 60 * 1000 };
    int64_t repaid_ms = MAX(allowance->repaid_ms, now_ms) + INTERVAL_MS;
    if (repaid_ms > now_ms + BURST * INTERVAL_MS)
        return false;
    allowance->repaid_ms = repaid_ms;
    return true;
}

typedef struct admin_desk admin_desk;

admin_desk *admin_desk_new(replica *copy, metrics *registry);
void admin_desk_free(admin_desk *desk);
void admin_desk_serve(admin_desk *desk, const natsMsg *request);

typedef struct join_desk join_desk;

join_desk *join_desk_new(replica *copy, metrics *registry);
void join_desk_free(join_desk *desk);

/* Takes the request. */
void join_desk_enqueue(join_desk *desk, natsMsg *request);

/* Some request is waiting, if only for a rekey; and some that could be answered at once. */
bool join_desk_has_work(const join_desk *desk);
bool join_desk_has_backlog(const join_desk *desk);

/* Follows a replica_refresh. Answers a batch, with whatever upkeep is due. */
MUST_CHECK bool join_desk_serve(join_desk *desk, ferrule_error *error);

/* Members ask again, so requests that cannot be served are not worth keeping. */
void join_desk_drop_all(join_desk *desk);

#endif
