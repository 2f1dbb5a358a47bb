/* Puts published data into a deployment's store, and takes it out again as a bundle. */
#ifndef DATA_IMPORT_H
#define DATA_IMPORT_H

#include "common/io/report/progress.h"
#include "services/vulnd/data/store.h"

typedef struct {
    const char *const *paths;  /* as feed_read takes them, up to a NULL; may be empty */
    const char *const *synced; /* FEED_ names that are known to be current today; or NULL */
    progress *bar;             /* or NULL */
} import_request;

/* Merges the files into the store in `folder`, making both if need be. An entry replaces the one
 * that its source gave before, unless it is older; a rejected CVE goes; a catalogue or the
 * exploited list replaces the last; a bundle replaces everything. The store changes whole or not at
 * all. Imports take turns, by a lock on `folder` itself. */
MUST_CHECK bool import_files(const char *folder, const import_request *request,
                             ferrule_error *error);

/* Writes the store as one compressed file that import_files reads. */
MUST_CHECK bool import_write_bundle(const char *folder, const char *path, ferrule_error *error);

#endif
