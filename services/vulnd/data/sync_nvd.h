/* NVD's CVE API 2.0: every record the first time, and from then on those that have changed. */
#ifndef DATA_SYNC_NVD_H
#define DATA_SYNC_NVD_H

#include "services/vulnd/data/sync_staging.h"

typedef struct {
    const char *url;
    const char *key;  /* or NULL */
    int64_t pause_ms; /* between requests */
} nvd_server;

/* NVD allows 5 requests in 30 seconds, or 50 with a key. */
enum { NVD_PAUSE_MS = 6000, NVD_KEYED_PAUSE_MS = 600 };

/* `held` is NVD's row of store_sources, or NULL. */
MUST_CHECK bool sync_nvd(staging *area, const nvd_server *server, const json_t *held,
                         ferrule_error *error);

/* Drops the pages once they are in the store, whose row is now `held`. */
MUST_CHECK bool sync_nvd_settle(staging *area, const nvd_server *server, const json_t *held,
                                ferrule_error *error);

#endif
