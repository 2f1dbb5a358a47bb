/* The readers behind feed_parse, and what they share. */
#ifndef DATA_FEED_FORMATS_H
#define DATA_FEED_FORMATS_H

#include "common/sdk/member/json.h"
#include "services/vulnd/data/feed.h"

typedef feed_outcome feed_reader(GString *content, const char *name, const feed_sink *sink,
                                 ferrule_error *error);
feed_reader feed_parse_json, feed_parse_xml, feed_parse_table;

/* A CVE entry being put together, with the memory behind it. */
typedef struct {
    cve_entry entry;
    GArray *products;
    GString *cwes;
    GStringChunk *strings;
} cve_draft;

void cve_draft_clear(cve_draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cve_draft, cve_draft_clear)

/* Empties a draft that is zeroed or used. */
void cve_draft_start(cve_draft *draft, const char *source);

/* Passes over NVD's words for "no label". */
void cve_draft_add_cwe(cve_draft *draft, const char *label);

/* Returns the new product, which lasts until the next is added, or NULL if `cpe` is no CPE. */
product_entry *cve_draft_add_cpe(cve_draft *draft, const char *cpe, product_role role);

/* The same for a name, which is borrowed. "n/a" is no name. */
product_entry *cve_draft_add_name(cve_draft *draft, const char *vendor, const char *product);

/* These start a draft afresh, and borrow from the JSON. */
void cve_draft_from_nvd(cve_draft *draft, const json_t *cve);
void cve_draft_from_kev(cve_draft *draft, const json_t *item);
void cve_draft_from_record(cve_draft *draft, const json_t *record);
void cve_draft_from_csaf(cve_draft *draft, const json_t *document, const json_t *products,
                         const json_t *item);

/* For each of a CSAF document's product ids, the [vendor, name] pairs that it stands for. */
json_t *csaf_products(const json_t *document);

/* Fails on a date that is unreadable or ambiguous. The error does not name the file. */
MUST_CHECK bool cve_draft_deliver(cve_draft *draft, const feed_sink *sink, ferrule_error *error);

#endif
