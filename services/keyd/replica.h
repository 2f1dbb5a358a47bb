/* One keyd's copy of the roster, and the way it changes: catch up, decide, compare-and-set; and on
 * a conflict, undo and go round again. Any number of replicas may do this at once. */
#ifndef KEYD_REPLICA_H
#define KEYD_REPLICA_H

#include "services/keyd/config.h"
#include "services/keyd/granter.h"
#include "services/keyd/journal.h"
#include "services/keyd/store.h"

typedef struct {
    const keyd_config *config;
    bus *link;
    keyring *ring;
    journal *book;
    granter *issuer;
    store log;
    roster *state;
    bool has_streams;
    bool agrees_with_journal;
    bool has_old_entries;
    metric *commits, *conflicts;
} replica;

MUST_CHECK replica *replica_new(const service_context *service, const keyd_config *config,
                                ferrule_error *error);
void replica_free(replica *copy);

/* Catches up. Founds the store if it is new, and carries out a restore if one is ordered. */
MUST_CHECK bool replica_refresh(replica *copy, ferrule_error *error);

policy replica_policy(const replica *copy, const char *actor);

typedef enum {
    REPLICA_DISCARD,
    REPLICA_COMMIT_IF_CHANGED,
    REPLICA_COMMIT, /* even if nothing changed, to prove that the roster was current */
} replica_decision;

/* May be called several times, and must start afresh each time. */
typedef replica_decision (*replica_work)(const policy *rules, void *context);

/* Follows a replica_refresh. Does the upkeep that is due and then `work`, which may be NULL, as one
 * transaction. When it returns true, that is on disk and in the journal, and notices are out. */
MUST_CHECK bool replica_transact(replica *copy, replica_work work, void *context,
                                 ferrule_error *error);

/* Compacts the log and the journal when that is due, and retires master keys no longer needed. */
MUST_CHECK bool replica_compact(replica *copy, ferrule_error *error);

/* Tells everyone each group's generation, in case a notice was lost. */
void replica_announce(replica *copy);

#endif
