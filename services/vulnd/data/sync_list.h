/* The sources that are one file each: the CWE and CAPEC catalogues, and the exploited list. */
#ifndef DATA_SYNC_LIST_H
#define DATA_SYNC_LIST_H

#include "services/vulnd/data/sync_staging.h"

/* Fetches the file if it has changed, and adds the copy that is kept to the files to import.
 * `source` is FEED_CWE, FEED_CAPEC or FEED_KEV. */
MUST_CHECK bool sync_list(staging *area, const char *source, const char *url, ferrule_error *error);

#endif
