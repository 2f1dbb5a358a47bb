/* Finds the CVEs that name a device, and decides whether each holds for its firmware. */
#ifndef ASSESS_MATCH_H
#define ASSESS_MATCH_H

#include "services/vulnd/assess/designation.h"
#include "services/vulnd/assess/version.h"

/* From the strongest. Those after MATCH_TEXT are leads to check, not findings. */
typedef enum {
    MATCH_CPE,      /* the CVE's own list of vulnerable products */
    MATCH_PLATFORM, /* its list of the hardware that the vulnerable firmware runs on */
    MATCH_PRODUCT,  /* an advisory's list */
    MATCH_TEXT,     /* its description */
    MATCH_FAMILY,   /* it names a product of which this may be one kind */
    MATCH_ASIDE,    /* its description names the model, but it is filed under other products */
} match_kind;

typedef struct {
    char *cve;
    match_kind kind;
    version_fit fit;
    char *source;
    char *evidence; /* the CPE, name or words that matched */
    char *versions; /* the range that decided `fit`, in words */
    char *fixed_in; /* where that range ends, if it says; else NULL */
} match;

/* Of match, one for each CVE, whatever its fit. */
GPtrArray *match_device(store *data, const designation *found);

#endif
