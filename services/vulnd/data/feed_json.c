/* NVD's API 2.0, CISA's exploited list and CSAF all keep their entries in "vulnerabilities". That
 * array is parsed an entry at a time, since a year of NVD as one tree would take gigabytes. */
#include "services/vulnd/data/feed_formats.h"
#include "services/vulnd/data/json_fields.h"

typedef struct {
    const GString *content;
    const char *name, *at;
    const feed_sink *sink;
    json_t *head; /* the document's other members, so far */
    cve_draft *draft;
    bool recognised;
    ferrule_error *error;
} json_feed;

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

static void draft_nvd(cve_draft *draft, const json_t *cve)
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
    const json_t *configuration, *node, *match;
    JSON_EACH (configuration, cve, "configurations")
        JSON_EACH (node, configuration, "nodes")
            if (!json_is_true(json_object_get(node, "negate")))
                JSON_EACH (match, node, "cpeMatch")
                    add_nvd_match(draft, match, (unsigned)configuration_index);
}

static void draft_exploited(cve_draft *draft, const json_t *item)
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

static bool is_known_affected(const json_t *item, const json_t *branch)
{
    const json_t *wanted = json_object_get(json_object_get(branch, "product"), "product_id"), *id;
    JSON_EACH (id, json_object_get(item, "product_status"), "known_affected")
        if (json_equal(id, wanted))
            return true;
    return false;
}

static void add_csaf_branch(cve_draft *draft, const json_t *item, const json_t *branch,
                            const char *vendor, const char *product)
{
    if (json_text_is(branch, "category", "vendor"))
        vendor = json_text(branch, "name");
    if (json_text_is(branch, "category", "product_name"))
        product = json_text(branch, "name");
    if (is_known_affected(item, branch))
        cve_draft_add_name(draft, vendor, product);
    const json_t *twig;
    JSON_EACH (twig, branch, "branches")
        add_csaf_branch(draft, item, twig, vendor, product);
}

static void draft_csaf(cve_draft *draft, const json_t *head, const json_t *item)
{
    const json_t *tracking = json_object_get(json_object_get(head, "document"), "tracking");
    const json_t *note, *score;
    cve_draft_start(draft, FEED_ADVISORIES);
    draft->entry.id = json_text(item, "cve");
    draft->entry.advisory = json_text(tracking, "id");
    draft->entry.published = json_text(tracking, "initial_release_date");
    draft->entry.modified = json_text(tracking, "current_release_date");
    cve_draft_add_cwe(draft, json_text(json_object_get(item, "cwe"), "id"));
    JSON_EACH (note, item, "notes")
        if (json_text_is(note, "category", "summary") ||
            json_text_is(note, "category", "description"))
            draft->entry.description = json_text(note, "text");
    JSON_EACH (score, item, "scores")
        draft->entry.cvss = base_score(json_object_get(score, "cvss_v3"));
    add_csaf_branch(draft, item, json_object_get(head, "product_tree"), "", "");
}

/* A CNA's versions are free text, so they are not used to rule anything out. */
static void draft_record(cve_draft *draft, const json_t *record)
{
    const json_t *metadata = json_object_get(record, "cveMetadata");
    const json_t *cna = json_object_get(json_object_get(record, "containers"), "cna");
    const json_t *item, *label;
    cve_draft_start(draft, FEED_CNA);
    draft->entry.id = json_text(metadata, "cveId");
    draft->entry.published = json_text(metadata, "datePublished");
    draft->entry.modified = json_text(metadata, "dateUpdated");
    draft->entry.rejected = json_text_is(metadata, "state", "REJECTED");
    draft->entry.description = english(cna, "descriptions");
    JSON_EACH (item, cna, "problemTypes")
        JSON_EACH (label, item, "descriptions")
            cve_draft_add_cwe(draft, json_text(label, "cweId"));
    JSON_EACH (item, cna, "metrics")
        if (json_object_get(item, "cvssV3_1"))
            draft->entry.cvss = base_score(json_object_get(item, "cvssV3_1"));
    JSON_EACH (item, cna, "affected")
        cve_draft_add_name(draft, json_text(item, "vendor"), json_text(item, "product"));
}

static void deliver_item(json_feed *feed, const json_t *item)
{
    const json_t *cve = json_object_get(item, "cve");
    if (json_is_object(cve))
        draft_nvd(feed->draft, cve);
    else if (json_is_string(cve))
        draft_csaf(feed->draft, feed->head, item);
    else if (json_object_get(item, "cveID"))
        draft_exploited(feed->draft, item);
    else
        return;
    feed->recognised = true;
    cve_draft_deliver(feed->draft, feed->sink);
}

static bool refuse(const json_feed *feed, const char *cause)
{
    return error_set(feed->error, FERRULE_INVALID,
                     "%s is not whole JSON: %s, after byte %td; copy or download it again",
                     feed->name, cause, feed->at - feed->content->str);
}

static bool take(json_feed *feed, char mark)
{
    feed->at += strspn(feed->at, " \t\r\n");
    bool found = *feed->at == mark;
    feed->at += found;
    return found;
}

static json_t *take_value(json_feed *feed)
{
    json_error_t failure;
    size_t left = feed->content->len - (size_t)(feed->at - feed->content->str);
    json_t *value = json_loadb(feed->at, left, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &failure);
    if (value)
        feed->at += failure.position;
    else
        (void)refuse(feed, failure.text);
    return value;
}

static bool take_items(json_feed *feed)
{
    if (take(feed, ']'))
        return feed->recognised = true;
    do {
        g_autoptr(json_t) item = take_value(feed);
        if (!item)
            return false;
        deliver_item(feed, item);
    } while (take(feed, ','));
    return take(feed, ']') || refuse(feed, "a list never ends");
}

static bool take_member(json_feed *feed)
{
    g_autoptr(json_t) key = take_value(feed);
    if (!key)
        return false;
    if (!json_is_string(key) || !take(feed, ':'))
        return refuse(feed, "a name and a colon are expected");
    if (strcmp(json_string_value(key), "vulnerabilities") == 0 && take(feed, '['))
        return take_items(feed);
    return json_object_set_new(feed->head, json_string_value(key), take_value(feed)) == 0;
}

/* Documents may follow one another, as in JSON Lines. */
static bool take_document(json_feed *feed)
{
    json_object_clear(feed->head);
    if (take(feed, '}'))
        return true;
    do {
        if (!take_member(feed))
            return false;
    } while (take(feed, ','));
    if (json_object_get(feed->head, "cveMetadata")) {
        feed->recognised = true;
        draft_record(feed->draft, feed->head);
        cve_draft_deliver(feed->draft, feed->sink);
    }
    return take(feed, '}') || refuse(feed, "an object never ends");
}

feed_outcome feed_parse_json(GString *content, const char *name, const feed_sink *sink,
                             ferrule_error *error)
{
    g_autoptr(json_t) head = json_object();
    g_auto(cve_draft) draft = {0};
    json_feed feed = {content, name, content->str, sink, head, &draft, false, error};
    while (take(&feed, '{'))
        if (!take_document(&feed))
            return FEED_FAILED;
    if (*feed.at && !refuse(&feed, "something follows its end"))
        return FEED_FAILED;
    return feed.recognised ? FEED_READ : FEED_UNKNOWN;
}
