/* Reads the public vulnerability data in the forms that it is published in, and hands each entry to
 * a sink: NVD's API pages, CVE JSON 5, CSAF, CISA's exploited list, MITRE's CWE and CAPEC
 * catalogues, and tables of any of these. A file is known by its content, never by its name.
 *
 * No string in an entry is NULL, lists are joined by ';', and nothing outlasts the call. */
#ifndef DATA_FEED_H
#define DATA_FEED_H

#include <glib.h>

#include "common/sdk/member/error.h"

/* These numbers are stored. */
typedef enum {
    PRODUCT_VULNERABLE, /* a CPE that has the flaw */
    PRODUCT_PLATFORM,   /* a CPE that the flawed software runs on */
    PRODUCT_NAMED,      /* a name in an advisory's own words */
} product_role;

/* One version, a range of them, or nothing where the source does not say. */
typedef struct {
    const char *exact, *update;
    const char *from, *to;
    bool from_excluded, to_included;
} version_range;

#define VERSION_RANGE_UNSTATED ((version_range){"", "", "", "", false, false})

typedef struct {
    product_role role;
    char part;              /* of a CPE: a, o or h */
    unsigned configuration; /* ties a platform to the software that runs on it */
    const char *vendor, *product;
    version_range versions;
} product_entry;

typedef struct {
    const char *id;       /* "CVE-2024-3273"; empty in a table that has no such column */
    const char *source;   /* one of the FEED_ names */
    const char *advisory; /* where a source has several entries for one id */
    const char *published, *modified;
    const char *cwes; /* as the source spells them */
    double cvss;      /* 0 if unscored */
    const char *description;
    const product_entry *products;
    size_t product_count;
    bool rejected;
    /* From CISA's exploited list */
    const char *required_action;
    bool ransomware;
} cve_entry;

#define FEED_NVD "nvd"
#define FEED_NVD_TABLE "nvd-table"
#define FEED_CNA "cna"
#define FEED_VULNRICHMENT "vulnrichment"
#define FEED_ADVISORIES "advisories"
#define FEED_KEV "kev"
#define FEED_CWE "cwe"
#define FEED_CAPEC "capec"

typedef struct {
    unsigned id;
    const char *name, *description, *alternate_terms;
    const char *parents;  /* in the research view, the primary one first */
    const char *patterns; /* CAPEC numbers */
    bool in_view;         /* view 1003, which NVD labels with */
    bool discouraged;     /* MITRE advises against labelling with it */
    bool is_weakness;     /* not a category, a view or a deprecated entry */
    const char *date;     /* of the catalogue */
} cwe_entry;

typedef struct {
    unsigned cwe;
    const char *phases, *text;
} mitigation_entry;

typedef struct {
    unsigned id;
    const char *name, *likelihood, *severity;
    const char *cwes;
    const char *mitigations; /* joined by " | " */
    const char *date;        /* of the catalogue */
} capec_entry;

/* Entries whose function is NULL are passed over. A sink that fails keeps its own error. */
typedef struct {
    void *context;
    void (*cve)(void *context, const cve_entry *entry);
    void (*cwe)(void *context, const cwe_entry *entry);
    void (*mitigation)(void *context, const mitigation_entry *entry);
    void (*capec)(void *context, const capec_entry *entry);
    void (*bundle)(void *context, bytes store);
    /* A file in a folder or archive that is none of these. Named alone, it is an error. */
    void (*skipped)(void *context, const char *name);
} feed_sink;

/* A file, which may be compressed; a ZIP or tar archive; or a folder of any of these. */
MUST_CHECK bool feed_read(const char *path, const feed_sink *sink, ferrule_error *error);

typedef enum { FEED_READ, FEED_UNKNOWN, FEED_NOT_TEXT, FEED_FAILED } feed_outcome;

/* One unpacked file, which this may overwrite. The last two outcomes fill in `error`. */
MUST_CHECK feed_outcome feed_parse(GString *content, const char *name, const feed_sink *sink,
                                   ferrule_error *error);

#endif
