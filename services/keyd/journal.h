/* Revocations, written down outside NATS and outside backups, so that neither a restore nor a store
 * that has been rolled back can revive a member. Each line is signed. Replicas may share the file,
 * and the files of several may be joined end to end. */
#ifndef KEYD_JOURNAL_H
#define KEYD_JOURNAL_H

#include "services/keyd/keyring.h"
#include "services/keyd/roster.h"

enum { JOURNAL_SPARE_LINES = 1000 };

typedef struct {
    char *path;
    const keyring *ring;
    GHashTable *revocations; /* GBytes, each an encoded Revocation */
    int64_t begun_ms;        /* it is whole from then on; 0 if it is missing or damaged */
    uint32_t number_ceiling;
    uint64_t numbers_taken;
    guint lines; /* read or written since it was opened or compacted */
    GByteArray *bad_lines;
    guint checked; /* the roster's first revocations, known to be in it */
} journal;

/* A missing file is an empty journal. */
MUST_CHECK journal *journal_open(const char *path, const keyring *ring, ferrule_error *error);
void journal_free(journal *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(journal, journal_free)

/* Adds what the roster has committed and the journal lacks. It is on disk when this returns. */
MUST_CHECK bool journal_update(journal *book, const roster *state, int64_t now_ms,
                               ferrule_error *error);

/* Rewrites the file in fewer lines, if that is due. It says the same afterwards. */
MUST_CHECK bool journal_compact(journal *book, ferrule_error *error);

/* Whether it has every revocation made since that time. */
bool journal_reaches(const journal *book, int64_t time_ms);

/* Appends another copy of the journal to the one at `path`. */
MUST_CHECK bool journal_absorb(const char *path, const char *copy, const keyring *ring,
                               ferrule_error *error);

/* The revocations that the roster lacks, or with NULL all; oldest first. Returns pb_revocation. */
GPtrArray *journal_find_missing(const journal *book, const roster *state);

#endif
