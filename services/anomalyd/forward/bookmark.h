/* What a forwarder keeps on disk, under one stem: STEM.json says how far it has come, and
 * STEM.rejected has the events that its destination would not take. */
#ifndef FORWARD_BOOKMARK_H
#define FORWARD_BOOKMARK_H

#include "common/runtime/follower.h"
#include "common/sdk/member/file.h"

/* As many ids as fit in a document. */
enum { BOOKMARK_MAX_WITHHELD = 40 * 1000 };

typedef struct {
    follower_position position; /* every event up to here was accepted, set aside or withheld */
    GHashTable *withheld;       /* the ids of open alerts that a mute kept from the destination */
    bool is_new;
    char *path, *rejected_path;
    file_descriptor lock;
} bookmark;

/* Fails if another process has it open. */
MUST_CHECK bookmark *bookmark_open(const char *stem, ferrule_error *error);
void bookmark_free(bookmark *mark);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bookmark, bookmark_free)

/* These are on disk when they return. */
MUST_CHECK bool bookmark_save(const bookmark *mark, ferrule_error *error);
MUST_CHECK bool bookmark_set_aside(const bookmark *mark, const json_t *event, ferrule_error *error);

#endif
