#ifndef ASSESS_ASSESSOR_PRIVATE_H
#define ASSESS_ASSESSOR_PRIVATE_H

#include "services/vulnd/assess/assessor.h"
#include "services/vulnd/assess/match.h"
#include "services/vulnd/assess/threats.h"
#include "services/vulnd/weakness/model.h"

struct assessor {
    store *data;
    threats *known;
    weakness_model *model; /* or NULL */
    bool knows_exploited;
    json_t *cves;    /* what has been looked up so far, by id */
    json_t *vendors; /* their profiles, by key */
};

/* What the sources together say of a CVE. The assessor owns it. */
json_t *findings_cve(assessor *expert, const char *id);

/* These add their fields to a device's part of the report. */
void findings_add(assessor *expert, const designation *found, const GPtrArray *matches,
                  json_t *entry);
void outlook_add(assessor *expert, const designation *found, const GPtrArray *matches,
                 const char *text, json_t *entry);

/* The weakness model's answer, as `ferrule weakness predict` gives it. */
json_t *outlook_predict(assessor *expert, const char *text);

#endif
