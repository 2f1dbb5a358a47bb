/* The records of NVD's API 2.0, CISA's exploited list and CVE JSON 5. */
#include "services/vulnd/data/feed_formats.h"
#include "services/vulnd/data/json_fields.h"

static const char *english(const json_t *object, const char *key)
{
    const json_t *text;
    JSON_EACH (text, object, key)
        if (g_str_has_prefix(json_text(text, "lang"), "en"))
            return json_text(text, "value");
    return "";
}

static double base_score(const json_t *cvss)
{
    return json_number_value(json_object_get(cvss, "baseScore"));
}

static double nvd_score(const json_t *metrics)
{
    static const char *const kinds[] = {"cvssMetricV31", "cvssMetricV40", "cvssMetricV30",
                                        "cvssMetricV2"};
    double score = 0;
    const json_t *metric;
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds) && score == 0; kind++)
        JSON_EACH (metric, metrics, kinds[kind])
            if (score == 0 || json_text_is(metric, "type", "Primary"))
                score = base_score(json_object_get(metric, "cvssData"));
    return score;
}

static void add_nvd_weaknesses(cve_draft *draft, const json_t *cve, const char *type)
{
    const json_t *weakness, *label;
    JSON_EACH (weakness, cve, "weaknesses")
        if (json_text_is(weakness, "type", type))
            JSON_EACH (label, weakness, "description")
                cve_draft_add_cwe(draft, json_text(label, "value"));
}

static void add_nvd_match(cve_draft *draft, const json_t *match, unsigned configuration)
{
    bool vulnerable = json_is_true(json_object_get(match, "vulnerable"));
    product_entry *product = cve_draft_add_cpe(draft, json_text(match, "criteria"),
                                               vulnerable ? PRODUCT_VULNERABLE : PRODUCT_PLATFORM);
    if (!product)
        return;
    version_range *range = &product->versions;
    product->configuration = configuration;
    range->from_excluded = *json_text(match, "versionStartExcluding");
    range->to_included = *json_text(match, "versionEndIncluding");
    range->from =
        json_text(match, range->from_excluded ? "versionStartExcluding" : "versionStartIncluding");
    range->to =
        json_text(match, range->to_included ? "versionEndIncluding" : "versionEndExcluding");
}

/* Some CNAs also list the products that they have checked and found sound. */
static bool is_cleared(const json_t *product)
{
    const json_t *version;
    JSON_EACH (version, product, "versions")
        if (!json_text_is(version, "status", "unaffected"))
            return false;
    return json_text_is(product, "defaultStatus", "unaffected");
}

/* A CNA's versions are free text, so they are not used to rule anything out. */
static void add_affected(cve_draft *draft, const json_t *owner, const char *key)
{
    const json_t *product;
    JSON_EACH (product, owner, key)
        if (!is_cleared(product))
            cve_draft_add_name(draft, json_text(product, "vendor"), json_text(product, "product"));
}

void cve_draft_from_nvd(cve_draft *draft, const json_t *cve)
{
    cve_draft_start(draft, FEED_NVD);
    draft->entry.id = json_text(cve, "id");
    draft->entry.published = json_text(cve, "published");
    draft->entry.modified = json_text(cve, "lastModified");
    draft->entry.rejected = json_text_is(cve, "vulnStatus", "Rejected");
    draft->entry.description = english(cve, "descriptions");
    draft->entry.cvss = nvd_score(json_object_get(cve, "metrics"));
    add_nvd_weaknesses(draft, cve, "Primary");
    if (draft->cwes->len == 0)
        add_nvd_weaknesses(draft, cve, "Secondary");
    const json_t *configuration, *node, *match, *statement;
    JSON_EACH (configuration, cve, "configurations")
        JSON_EACH (node, configuration, "nodes")
            if (!json_is_true(json_object_get(node, "negate")))
                JSON_EACH (match, node, "cpeMatch")
                    add_nvd_match(draft, match, (unsigned)configuration_index);
    JSON_EACH (statement, cve, "affected")
        add_affected(draft, statement, "affectedData");
}

void cve_draft_from_kev(cve_draft *draft, const json_t *item)
{
    cve_draft_start(draft, FEED_KEV);
    draft->entry.id = json_text(item, "cveID");
    draft->entry.modified = json_text(item, "dateAdded");
    draft->entry.description = json_text(item, "shortDescription");
    draft->entry.required_action = json_text(item, "requiredAction");
    draft->entry.ransomware = json_text_is(item, "knownRansomwareCampaignUse", "Known");
    cve_draft_add_name(draft, json_text(item, "vendorProject"), json_text(item, "product"));
    const json_t *label;
    JSON_EACH (label, item, "cwes")
        if (json_is_string(label))
            cve_draft_add_cwe(draft, json_string_value(label));
}

static double container_score(const json_t *container)
{
    static const char *const kinds[] = {"cvssV3_1", "cvssV4_0", "cvssV3_0", "cvssV2_0"};
    const json_t *metric;
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        JSON_EACH (metric, container, "metrics")
            if (json_object_get(metric, kinds[kind]))
                return base_score(json_object_get(metric, kinds[kind]));
    return 0;
}

/* The CNA's container comes first. Later ones, such as CISA's, fill in what it lacks. */
static void add_container(cve_draft *draft, const json_t *container)
{
    const json_t *problem, *label;
    if (draft->cwes->len == 0)
        JSON_EACH (problem, container, "problemTypes")
            JSON_EACH (label, problem, "descriptions")
                cve_draft_add_cwe(draft, json_text(label, "cweId"));
    if (draft->entry.cvss == 0)
        draft->entry.cvss = container_score(container);
    add_affected(draft, container, "affected");
}

void cve_draft_from_record(cve_draft *draft, const json_t *record)
{
    const json_t *metadata = json_object_get(record, "cveMetadata");
    const json_t *containers = json_object_get(record, "containers");
    const json_t *cna = json_object_get(containers, "cna"), *addition;
    cve_draft_start(draft, FEED_CNA);
    draft->entry.id = json_text(metadata, "cveId");
    draft->entry.published = json_text(metadata, "datePublished");
    draft->entry.modified = json_text(metadata, "dateUpdated");
    draft->entry.rejected = json_text_is(metadata, "state", "REJECTED");
    draft->entry.description = english(cna, "descriptions");
    add_container(draft, cna);
    JSON_EACH (addition, containers, "adp")
        add_container(draft, addition);
}
