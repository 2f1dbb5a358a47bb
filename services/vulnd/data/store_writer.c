#include "services/vulnd/data/store_writer.h"

#include "services/vulnd/data/list.h"
#include "services/vulnd/data/names.h"

/* An entry is what one source says of one CVE, and a claim ties it to a product. `mention` indexes
 * the entries' text; `product` and `profile` are summaries of the claims. */
static const char schema[] =
    "CREATE TABLE IF NOT EXISTS source (name TEXT PRIMARY KEY, entries, as_of, imported);"
    "CREATE TABLE IF NOT EXISTS entry (id INTEGER PRIMARY KEY, cve TEXT, source TEXT,"
    " advisory TEXT, rank, published, modified, cwes, cvss, action, ransomware, vendors, subject,"
    " description, UNIQUE (cve, source, advisory));"
    "CREATE TABLE IF NOT EXISTS claim (entry INTEGER, configuration INTEGER, role, part,"
    " vendor TEXT, key TEXT, words, label, exact, patch, first, last, first_excluded,"
    " last_included);"
    "CREATE INDEX IF NOT EXISTS claim_by_entry ON claim (entry, configuration);"
    "CREATE VIRTUAL TABLE IF NOT EXISTS mention"
    " USING fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii);"
    "CREATE TABLE IF NOT EXISTS product (vendor TEXT, key TEXT, words, cves,"
    " PRIMARY KEY (vendor, key)) WITHOUT ROWID;"
    "CREATE INDEX IF NOT EXISTS product_by_key ON product (key);"
    "CREATE TABLE IF NOT EXISTS profile (vendor TEXT, cwes TEXT, cves,"
    " PRIMARY KEY (vendor, cwes)) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS weakness (id INTEGER PRIMARY KEY, name, description, terms,"
    " parents, patterns, in_view, discouraged, is_weakness);"
    "CREATE TABLE IF NOT EXISTS mitigation (cwe, phases, text, UNIQUE (cwe, text));"
    "CREATE TABLE IF NOT EXISTS pattern (id INTEGER PRIMARY KEY, name, likelihood, severity, cwes,"
    " mitigations);";

static const char summaries[] =
    "INSERT INTO mention (mention) VALUES ('optimize');" /* a third of the time for each search */
    "DELETE FROM product; DELETE FROM profile;"
    "CREATE INDEX IF NOT EXISTS claim_by_product ON claim (vendor, key);"
    "INSERT INTO product SELECT vendor, key, min(words), count(DISTINCT cve)"
    " FROM claim JOIN entry ON entry.id = claim.entry GROUP BY vendor, key;"
    "INSERT INTO profile SELECT vendor, cwes, count(*) FROM"
    " (SELECT vendor, cwes, min(rank + 100 * (cwes = '')) FROM"
    "  (SELECT DISTINCT entry, vendor FROM claim WHERE vendor != '' AND role != 1) AS named"
    "  JOIN entry ON entry.id = named.entry GROUP BY vendor, cve) GROUP BY vendor, cwes;";
G_STATIC_ASSERT(PRODUCT_PLATFORM == 1);

static const char counts[] = "UPDATE source SET entries = CASE name"
                             " WHEN '" FEED_CWE "' THEN (SELECT count(*) FROM weakness)"
                             " WHEN '" FEED_CAPEC "' THEN (SELECT count(*) FROM pattern)"
                             " ELSE (SELECT count(*) FROM entry WHERE source = name) END; COMMIT";

/* The most trusted first. These positions are stored. */
static const char *const sources[] = {FEED_NVD,        FEED_NVD_TABLE, FEED_CNA, FEED_VULNRICHMENT,
                                      FEED_ADVISORIES, FEED_KEV,       FEED_CWE, FEED_CAPEC};

typedef struct {
    bool seen;
    char as_of[sizeof "2027-01-02"];
} source_state;

struct store_writer {
    database *base;
    source_state sources[G_N_ELEMENTS(sources)];
    bool has_mitigations, has_cves;
    size_t taken;
    GString *terms;
};

static void begin(database *base)
{
    g_autofree char *format =
        g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d; BEGIN",
                        STORE_APPLICATION, STORE_FORMAT);
    database_script(base, format);
    database_script(base, schema);
}

store_writer *store_writer_new(database *base)
{
    store_writer *writer = g_new0(store_writer, 1);
    writer->base = base;
    writer->terms = g_string_new(NULL);
    begin(base);
    return writer;
}

void store_writer_free(store_writer *writer)
{
    if (!writer)
        return;
    g_string_free(writer->terms, TRUE);
    g_free(writer);
}

static int rank_of(const char *source)
{
    int rank = 0;
    while (strcmp(sources[rank], source) != 0)
        rank++;
    return rank;
}

/* Counts an entry of this date, and returns whether it is the import's first from the source. */
static bool note(store_writer *writer, const char *source, const char *date)
{
    source_state *state = &writer->sources[rank_of(source)];
    bool first = !state->seen;
    if (g_pattern_match_simple("\?\?\?\?-\?\?-\?\?*", date) && strcmp(date, state->as_of) > 0)
        g_strlcpy(state->as_of, date, sizeof state->as_of);
    state->seen = true;
    writer->taken++;
    return first;
}

static const char *terms_of(store_writer *writer, const char *vendors, const char *subject,
                            const char *description)
{
    g_string_assign(writer->terms, *vendors ? vendors : STORE_NO_VENDOR " ");
    name_terms(subject, writer->terms);
    name_terms(description, writer->terms);
    return writer->terms->str;
}

#define DOOMED "SELECT id, vendors, subject, description FROM entry WHERE "

static void remove_entries(store_writer *writer, sqlite3_stmt *row)
{
    database *base = writer->base;
    while (database_next(base, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        database_run(
            base, "INSERT INTO mention (mention, rowid, terms) VALUES ('delete', ?, ?)", "ls", id,
            terms_of(writer, database_text(row, 1), database_text(row, 2), database_text(row, 3)));
        database_run(base, "DELETE FROM claim WHERE entry = ?", "l", id);
        database_run(base, "DELETE FROM entry WHERE id = ?", "l", id);
    }
}

static void add_claim(database *base, int64_t entry, const product_entry *product,
                      const char *vendor)
{
    g_autofree char *words = name_product(vendor, product->product);
    g_autofree char *key = name_key(words);
    g_autofree char *label = product->part ? g_strdup_printf("cpe:/%c:%s:%s", product->part,
                                                             product->vendor, product->product)
                                           : g_strdup(product->product);
    const version_range *range = &product->versions;
    if (*key)
        database_run(base, "INSERT INTO claim VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     "liiissssssssii", entry, (int)product->configuration, product->role,
                     product->part, vendor, key, words, label, range->exact, range->update,
                     range->from, range->to, range->from_excluded, range->to_included);
}

/* Also gathers the vendors' keys and the advisory's own names for products, to be searched. */
static void add_claims(database *base, int64_t id, const cve_entry *entry, GString *vendors,
                       GString *subject)
{
    const char *spelling = NULL;
    g_autofree char *vendor = NULL;
    for (size_t index = 0; index < entry->product_count; index++) {
        const product_entry *product = &entry->products[index];
        if (product->role == PRODUCT_PLATFORM && product->part != 'h')
            continue; /* a flaw in a program is not one of the system that it runs on */
        if (g_strcmp0(product->vendor, spelling) != 0) {
            spelling = product->vendor;
            g_free(vendor);
            vendor = name_vendor(product->vendor);
            if (*vendor)
                g_string_append_printf(vendors, "%s ", vendor);
        }
        if (product->role == PRODUCT_NAMED)
            g_string_append_printf(subject, "%s; ", product->product);
        add_claim(base, id, product, vendor);
    }
}

static char *numbered_cwes(const char *cwes)
{
    GString *list = g_string_new(NULL);
    cwe_reader reader = list_read_cwes(cwes);
    for (unsigned id; list_next_cwe(&reader, &id);)
        g_string_append_printf(list, "%s%u", list->len ? ";" : "", id);
    return g_string_free(list, FALSE);
}

static void add_entry(store_writer *writer, const cve_entry *entry)
{
    database *base = writer->base;
    sqlite3_stmt *last = database_query(base, "SELECT max(id) FROM entry", "");
    int64_t id = database_next(base, last) ? sqlite3_column_int64(last, 0) + 1 : 1;
    sqlite3_reset(last);
    g_autoptr(GString) vendors = g_string_new(NULL);
    g_autoptr(GString) subject = g_string_new(NULL);
    g_autofree char *cwes = numbered_cwes(entry->cwes);
    add_claims(base, id, entry, vendors, subject);
    database_run(base, "INSERT INTO entry VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 "lsssisssdsisss", id, entry->id, entry->source, entry->advisory,
                 rank_of(entry->source), entry->published, entry->modified, cwes, entry->cvss,
                 entry->required_action, entry->ransomware, vendors->str, subject->str,
                 entry->description);
    database_run(base, "INSERT INTO mention (rowid, terms) VALUES (?, ?)", "ls", id,
                 terms_of(writer, vendors->str, subject->str, entry->description));
}

static bool is_superseded(database *base, const cve_entry *entry)
{
    sqlite3_stmt *newer = database_query(
        base, "SELECT 1 FROM entry WHERE cve = ? AND source = ? AND advisory = ? AND modified > ?",
        "ssss", entry->id, entry->source, entry->advisory, entry->modified);
    bool found = database_next(base, newer);
    sqlite3_reset(newer);
    return found;
}

static void take_cve(void *context, const cve_entry *entry)
{
    store_writer *writer = context;
    database *base = writer->base;
    if (!g_str_has_prefix(entry->id, "CVE-"))
        return;
    writer->has_cves = true;
    bool first = note(writer, entry->source, *entry->modified ? entry->modified : entry->published);
    if (first && strcmp(entry->source, FEED_KEV) == 0)
        remove_entries(writer, database_query(base, DOOMED "source = ?", "s", FEED_KEV));
    if (is_superseded(base, entry))
        return;
    if (entry->rejected) { /* a rejection can be undone, so what is newer stays */
        remove_entries(writer,
                       database_query(base, DOOMED "cve = ?1 AND (?2 = '' OR modified <= ?2)", "ss",
                                      entry->id, entry->modified));
        return;
    }
    remove_entries(writer, database_query(base, DOOMED "cve = ? AND source = ? AND advisory = ?",
                                          "sss", entry->id, entry->source, entry->advisory));
    add_entry(writer, entry);
}

static void take_cwe(void *context, const cwe_entry *entry)
{
    store_writer *writer = context;
    if (note(writer, FEED_CWE, entry->date))
        database_script(writer->base, "DELETE FROM weakness");
    database_run(writer->base, "REPLACE INTO weakness VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 "isssssiii", (int)entry->id, entry->name, entry->description,
                 entry->alternate_terms, entry->parents, entry->patterns, entry->in_view,
                 entry->discouraged, entry->is_weakness);
}

static void take_mitigation(void *context, const mitigation_entry *entry)
{
    store_writer *writer = context;
    if (!writer->has_mitigations)
        database_script(writer->base, "DELETE FROM mitigation");
    writer->has_mitigations = true;
    writer->taken++;
    database_run(writer->base, "INSERT OR IGNORE INTO mitigation VALUES (?, ?, ?)", "iss",
                 (int)entry->cwe, entry->phases, entry->text);
}

static void take_capec(void *context, const capec_entry *entry)
{
    store_writer *writer = context;
    if (note(writer, FEED_CAPEC, entry->date))
        database_script(writer->base, "DELETE FROM pattern");
    database_run(writer->base, "REPLACE INTO pattern VALUES (?, ?, ?, ?, ?, ?)", "isssss",
                 (int)entry->id, entry->name, entry->likelihood, entry->severity, entry->cwes,
                 entry->mitigations);
}

static void take_bundle(void *context, bytes content)
{
    store_writer *writer = context;
    g_autoptr(database) bundle = database_open(":memory:", SQLITE_OPEN_READWRITE);
    sqlite3_deserialize(bundle->handle, "main", (unsigned char *)content.data,
                        (sqlite3_int64)content.size, (sqlite3_int64)content.size,
                        SQLITE_DESERIALIZE_READONLY);
    store_check_format(bundle);
    sqlite3_stmt *verdict = database_query(bundle, "PRAGMA quick_check(1)", "");
    if (database_next(bundle, verdict) && strcmp(database_text(verdict, 0), "ok") != 0)
        database_fail(bundle, "the bundle is damaged");
    if (writer->taken)
        database_fail(bundle, "a bundle replaces everything, so it must come before other files");
    database_script(writer->base, "COMMIT");
    database_copy(writer->base, bundle);
    begin(writer->base);
    writer->taken++;
}

feed_sink store_writer_sink(store_writer *writer)
{
    return (feed_sink){writer, take_cve, take_cwe, take_mitigation, take_capec, take_bundle, NULL};
}

size_t store_writer_taken(const store_writer *writer)
{
    return writer->taken;
}

/* The sources that are replaced whole take the new date even if it is an earlier one. */
static void record_source(database *base, const char *source, const char *as_of)
{
    database_run(base,
                 "INSERT INTO source VALUES (?1, 0, ?2, date('now')) ON CONFLICT DO UPDATE"
                 " SET imported = date('now'), as_of = iif(?3, ?2, max(as_of, ?2))",
                 "ssi", source, as_of, rank_of(source) >= rank_of(FEED_KEV));
}

void store_writer_confirm(store_writer *writer, const char *source)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *today = g_date_time_format(now, "%F");
    note(writer, source, today);
}

void store_writer_finish(store_writer *writer)
{
    for (size_t rank = 0; rank < G_N_ELEMENTS(sources); rank++)
        if (writer->sources[rank].seen)
            record_source(writer->base, sources[rank], writer->sources[rank].as_of);
    if (writer->has_cves)
        database_script(writer->base, summaries);
    database_script(writer->base, counts);
}
