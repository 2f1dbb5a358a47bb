/* Tables, told apart by their columns. */
#include "common/io/cell.h"
#include "services/vulnd/data/feed_formats.h"
#include "services/vulnd/data/list.h"
#include "services/vulnd/data/rows.h"

/* clang-format off */
typedef enum {
    ID, NAME, DESCRIPTION, CWES, OTHER_CWES, STATUS,
    CVE, PUBLISHED, MODIFIED, CVSS, ADVISORY, VENDOR, PRODUCT, CPES, PLATFORMS, ACTION, RANSOMWARE,
    ABSTRACTION, USAGE, PARENTS, PRIMARY_PARENT, IN_VIEW, PATTERNS, TERMS,
    PHASES, LIKELIHOOD, SEVERITY, MITIGATIONS,
    FIELD_COUNT,
} field;
/* clang-format on */

enum { MOST_VENDORS = 8 };

static const char *const headers[FIELD_COUNT] = {
    [ID] = "id",
    [NAME] = "name",
    [DESCRIPTION] = "description|shortdescription|descriptions|desc|summary|text|source",
    [CWES] = "cwe|cwes|cweid|cweids|cwecna|weakness|weaknesses|label|target",
    [OTHER_CWES] = "cwecisa",
    [STATUS] = "status",
    [CVE] = "cve|cveid|id",
    [PUBLISHED] = "published|publisheddate",
    [MODIFIED] = "modified|lastmodified|dateadded",
    [CVSS] = "cvss",
    [ADVISORY] = "advisory",
    [VENDOR] = "vendor|vendorproject",
    [PRODUCT] = "product",
    [CPES] = "cpevulnerable|cpe",
    [PLATFORMS] = "cpeplatform",
    [ACTION] = "requiredaction",
    [RANSOMWARE] = "knownransomwarecampaignuse",
    [ABSTRACTION] = "abstraction",
    [USAGE] = "mappingusage",
    [PARENTS] = "parents1000",
    [PRIMARY_PARENT] = "primaryparent1000",
    [IN_VIEW] = "in1003",
    [PATTERNS] = "capecs",
    [TERMS] = "alternateterms",
    [PHASES] = "phases",
    [LIKELIHOOD] = "likelihood",
    [SEVERITY] = "severity",
    [MITIGATIONS] = "mitigations",
};

typedef struct {
    rows *input;
    int columns[FIELD_COUNT];
    const feed_sink *sink;
    const char *source;
    cve_draft *draft;
    ferrule_error *error;
} table_feed;

static const char *cell(const table_feed *feed, field wanted)
{
    return rows_text(feed->input, feed->columns[wanted]);
}

static bool cell_is(const table_feed *feed, field wanted, const char *expected)
{
    return g_ascii_strcasecmp(cell(feed, wanted), expected) == 0;
}

static unsigned row_id(const table_feed *feed)
{
    const char *text = cell(feed, ID);
    unsigned id;
    return list_next_number(&text, &id) ? id : 0;
}

/* The next item of a list that is split in place, or NULL. */
static char *next_item(char **rest)
{
    char *item = strsep(rest, ";");
    return item ? g_strstrip(item) : NULL;
}

static char *own_cell(const table_feed *feed, field wanted)
{
    return g_string_chunk_insert(feed->draft->strings, cell(feed, wanted));
}

static void add_cwes(const table_feed *feed, field wanted)
{
    for (char *rest = own_cell(feed, wanted), *label; (label = next_item(&rest));)
        cve_draft_add_cwe(feed->draft, label);
}

/* A row does not say which of its vendors makes which product, so each gets them all. */
static void add_names(const table_feed *feed)
{
    char *vendors[MOST_VENDORS], *rest = own_cell(feed, VENDOR), *product;
    size_t count = 0;
    while (count < MOST_VENDORS && (vendors[count] = next_item(&rest)))
        count++;
    for (rest = own_cell(feed, PRODUCT); (product = next_item(&rest));)
        for (size_t index = 0; index < count; index++)
            cve_draft_add_name(feed->draft, vendors[index], product);
}

static bool deliver_cve(const table_feed *feed)
{
    cve_draft *draft = feed->draft;
    cve_draft_start(draft, feed->source);
    draft->entry.id = cell(feed, CVE);
    draft->entry.advisory = cell(feed, ADVISORY);
    draft->entry.published = cell(feed, PUBLISHED);
    draft->entry.modified = cell(feed, MODIFIED);
    draft->entry.description = cell(feed, DESCRIPTION);
    draft->entry.rejected = g_str_has_prefix(draft->entry.description, "** REJECT **");
    draft->entry.required_action = cell(feed, ACTION);
    draft->entry.ransomware = cell_is(feed, RANSOMWARE, "Known");
    if (!cell_number(cell(feed, CVSS), '.', &draft->entry.cvss) &&
        !cell_number(cell(feed, CVSS), ',', &draft->entry.cvss))
        draft->entry.cvss = 0;
    add_cwes(feed, CWES);
    if (draft->cwes->len == 0)
        add_cwes(feed, OTHER_CWES);
    char *rest, *item;
    for (rest = own_cell(feed, CPES); (item = next_item(&rest));)
        cve_draft_add_cpe(draft, item, PRODUCT_VULNERABLE);
    for (rest = own_cell(feed, PLATFORMS); (item = next_item(&rest));)
        cve_draft_add_cpe(draft, item, PRODUCT_PLATFORM);
    add_names(feed);
    return cve_draft_deliver(draft, feed->sink, feed->error);
}

static bool deliver_cwe(const table_feed *feed)
{
    g_autofree char *parents =
        g_strconcat(cell(feed, PRIMARY_PARENT), ";", cell(feed, PARENTS), NULL);
    cwe_entry entry = {
        .id = row_id(feed),
        .name = cell(feed, NAME),
        .description = cell(feed, DESCRIPTION),
        .alternate_terms = cell(feed, TERMS),
        .parents = parents,
        .patterns = cell(feed, PATTERNS),
        .in_view = cell_is(feed, IN_VIEW, "1"),
        .discouraged = cell_is(feed, USAGE, "Discouraged"),
        .is_weakness = !cell_is(feed, ABSTRACTION, "Category") &&
                       !cell_is(feed, ABSTRACTION, "View") && !cell_is(feed, STATUS, "Deprecated"),
        .date = "",
    };
    if (feed->sink->cwe)
        feed->sink->cwe(feed->sink->context, &entry);
    return true;
}

static bool deliver_mitigation(const table_feed *feed)
{
    mitigation_entry entry = {row_id(feed), cell(feed, PHASES), cell(feed, DESCRIPTION)};
    if (feed->sink->mitigation)
        feed->sink->mitigation(feed->sink->context, &entry);
    return true;
}

static bool deliver_capec(const table_feed *feed)
{
    capec_entry entry = {
        .id = row_id(feed),
        .name = cell(feed, NAME),
        .likelihood = cell(feed, LIKELIHOOD),
        .severity = cell(feed, SEVERITY),
        .cwes = cell(feed, CWES),
        .mitigations = cell(feed, MITIGATIONS),
        .date = "",
    };
    if (feed->sink->capec && !cell_is(feed, STATUS, "Deprecated"))
        feed->sink->capec(feed->sink->context, &entry);
    return true;
}

/* The first kind whose two columns are there. */
static const struct {
    field mark, needed;
    const char *source;
    bool (*deliver)(const table_feed *feed);
} kinds[] = {
    {IN_VIEW, ID, FEED_CWE, deliver_cwe},
    {PHASES, ID, FEED_CWE, deliver_mitigation},
    {LIKELIHOOD, ID, FEED_CAPEC, deliver_capec},
    {ACTION, CVE, FEED_KEV, deliver_cve},
    {PLATFORMS, DESCRIPTION, FEED_NVD_TABLE, deliver_cve},
    {OTHER_CWES, DESCRIPTION, FEED_VULNRICHMENT, deliver_cve},
    {ADVISORY, DESCRIPTION, FEED_ADVISORIES, deliver_cve},
    {CWES, DESCRIPTION, FEED_CNA, deliver_cve},
};

feed_outcome feed_parse_table(GString *content, const char *name, const feed_sink *sink,
                              ferrule_error *error)
{
    /* A licence or a picture beside the data is not a table that failed. */
    g_autofree char *head = g_ascii_strdown(content->str, (gssize)MIN(content->len, 4096));
    bool claims_to_be_data = strstr(head, "cve-") || strstr(head, "cwe-");
    g_autoptr(rows) input = rows_open(content, name, error);
    if (!input)
        return claims_to_be_data ? FEED_FAILED : FEED_NOT_TEXT;
    g_auto(cve_draft) draft = {0};
    table_feed feed = {.input = input, .sink = sink, .draft = &draft, .error = error};
    for (size_t index = 0; index < FIELD_COUNT; index++)
        feed.columns[index] = rows_find(input, headers[index]);
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        if (feed.columns[kinds[kind].mark] < 0 || feed.columns[kinds[kind].needed] < 0)
            continue;
        table_step step;
        feed.source = kinds[kind].source;
        while ((step = rows_next(input, error)) == TABLE_ROW && kinds[kind].deliver(&feed))
            continue;
        if (step == TABLE_ROW)
            error_format(error, FERRULE_INVALID, "%s, line %zu: %s", name, rows_line(input),
                         error->message);
        return step == TABLE_END ? FEED_READ : FEED_FAILED;
    }
    return FEED_UNKNOWN;
}
