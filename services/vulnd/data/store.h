/* The vulnerability data of a deployment: one SQLite file that is never changed in place. An import
 * builds the next one beside it and renames it, so readers need no lock and no right to write. */
#ifndef DATA_STORE_H
#define DATA_STORE_H

#include "common/sdk/member/json.h"
#include "services/vulnd/data/feed.h"

typedef struct store store;

/* The folder for vulnerability data within a deployment's. Free it with g_free. */
char *store_folder(const char *deployment);

/* Whether anything has been imported there. */
bool store_exists(const char *folder);

/* If there is none, the error names the commands that get one. Not thread-safe. */
MUST_CHECK store *store_open(const char *folder, ferrule_error *error);
void store_close(store *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store, store_close)

/* A query that fails gives no rows, so ask this before trusting any answer. */
MUST_CHECK bool store_check(const store *data, ferrule_error *error);

/* `source` is one of the FEED_ names. */
bool store_has(store *data, const char *source);

/* [{"source", "entries", "as_of", "age_days", "imported"}]. "as_of" is the day of the last sync or
 * else of the newest entry; it and the age are null for a file without dates. */
json_t *store_sources(store *data);

/* Hands over the CWE and CAPEC entries and mitigations; and each CVE once, without its products. */
void store_replay(store *data, const feed_sink *sink);

/* Products */

/* Names are as names.h spells them; the strings in a row last until its visit ends. */
typedef struct {
    const char *vendor, *key, *words;
    unsigned cves;
} product_row;
typedef void product_visit(void *context, const product_row *row);

/* The vendor's products whose key holds `part`. */
void store_products(store *data, const char *vendor, const char *part, product_visit *visit,
                    void *context);

/* The products of any vendor that have this key. */
void store_makers(store *data, const char *key, product_visit *visit, void *context);

/* A CVE's claim about a product. */
typedef struct {
    const char *cve, *source, *advisory;
    int64_t entry;
    const char *vendor, *label; /* the label is the CPE or name as the source gives it */
    product_role role;
    char part;
    unsigned configuration;
    version_range versions;
} claim_row;
typedef void claim_visit(void *context, const claim_row *row);

void store_claims_on(store *data, const char *vendor, const char *key, claim_visit *visit,
                     void *context);
void store_claims_of(store *data, const char *cve, claim_visit *visit, void *context);

/* The vulnerable software that runs on a platform. */
void store_claims_beside(store *data, const claim_row *platform, claim_visit *visit, void *context);

/* CVEs */

typedef struct {
    const char *cve, *source;
    const char *text; /* the products that it names, then its description */
} mention_row;
typedef void mention_visit(void *context, const mention_row *row);

/* Entries that meet `terms`, an FTS5 query over name_terms, and name the vendor, or else no vendor.
 */
void store_mentions(store *data, const char *vendor, const char *terms, mention_visit *visit,
                    void *context);

typedef void cve_visit(void *context, const cve_entry *entry);

/* What each source says of a CVE, the most trusted first. */
void store_cve(store *data, const char *cve, cve_visit *visit, void *context);

typedef void profile_visit(void *context, const char *cwes, unsigned cves);

/* How many of a vendor's CVEs carry each list of CWEs, the empty list included. */
void store_profile(store *data, const char *vendor, profile_visit *visit, void *context);

#endif
