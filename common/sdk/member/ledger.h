/* One consumer's memory: which frames it has accepted, which are waiting for a key, and how late
 * its clock has been. It lives in mapped files, or in memory for an owner who takes snapshots. */
#ifndef SDK_LEDGER_H
#define SDK_LEDGER_H

#include "common/sdk/core/replay.h"
#include "common/sdk/member/file.h"

enum { LEDGER_MAX_HELD_BYTES = 16 << 20 };

typedef struct {
    GList link;
    int64_t deadline_ms;
    uint64_t attempt;      /* key requests made before it began to wait for `reason` */
    ferrule_reason reason; /* why it will be refused if keyd does not help */
    uint32_t sender;
    bool retained;
    char *topic;
    size_t size;
    uint8_t frame[];
} held_frame;

typedef struct {
    replay_table table;
    int64_t *clock_floor_ms;
    GQueue held; /* of held_frame, oldest first */
    size_t held_bytes;
    void *map;
    file_descriptor table_file, held_file;
    char *held_path;
    size_t held_file_size;
} ledger;

/* With no directory it is in memory. With no consumer it is the first that is not in use. */
MUST_CHECK bool ledger_open(ledger *book, const char *directory, const char *consumer,
                            bool keep_held, ferrule_error *error);
void ledger_close(ledger *book);

/* True once every accepted frame is recorded on disk. */
bool ledger_sync(const ledger *book);

/* NULL if too much is waiting already. */
held_frame *ledger_hold(ledger *book, const char *topic, bytes frame, bool retained);
void ledger_release(ledger *book, held_frame *held);

GByteArray *ledger_export(const ledger *book);
MUST_CHECK bool ledger_import(ledger *book, bytes exported);

#endif
