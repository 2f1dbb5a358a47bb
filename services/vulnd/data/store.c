#include "services/vulnd/data/store_private.h"

char *store_folder(const char *deployment)
{
    return g_build_filename(deployment, "vulnerabilities", NULL);
}

bool store_exists(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static int pragma(database *base, const char *sql)
{
    sqlite3_stmt *query = database_query(base, sql, "");
    int value = database_next(base, query) ? sqlite3_column_int(query, 0) : 0;
    sqlite3_reset(query);
    return value;
}

void store_check_format(database *base)
{
    if (pragma(base, "PRAGMA application_id") != STORE_APPLICATION)
        database_fail(base, "it is not Ferrule's vulnerability data");
    if (pragma(base, "PRAGMA user_version") != STORE_FORMAT)
        database_fail(base, "it is in another release's format");
}

store *store_open(const char *folder, ferrule_error *error)
{
    if (!store_exists(folder)) {
        error_format(error, FERRULE_INVALID,
                     "%s holds no vulnerability data; run: ferrule data sync (or, with no "
                     "internet: ferrule data import FILE...)",
                     folder);
        return NULL;
    }
    g_autoptr(store) data = g_new0(store, 1);
    data->path = g_build_filename(folder, STORE_FILE, NULL);
    data->products =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    data->strings = g_string_chunk_new(1 << 16);
    data->base = database_open(data->path, SQLITE_OPEN_READONLY);
    /* One transaction for as long as it is open saves a lock for each query. */
    database_script(data->base, "PRAGMA mmap_size = 2000000000; PRAGMA temp_store = MEMORY; BEGIN");
    store_check_format(data->base);
    return store_check(data, error) ? g_steal_pointer(&data) : NULL;
}

void store_close(store *data)
{
    if (!data)
        return;
    database_close(data->base);
    g_hash_table_unref(data->products);
    g_string_chunk_free(data->strings);
    g_free(data->path);
    g_free(data);
}

bool store_check(const store *data, ferrule_error *error)
{
    return !data->base->failure ||
           error_set(error, FERRULE_INVALID,
                     "cannot read %s: %s; remove it, then run: ferrule data sync", data->path,
                     data->base->failure);
}

bool store_has(store *data, const char *source)
{
    return database_next(
        data->base,
        database_query(data->base, "SELECT 1 FROM source WHERE name = ? AND entries", "s", source));
}

json_t *store_sources(store *data)
{
    sqlite3_stmt *row = database_query(
        data->base,
        "SELECT name, entries, as_of, CAST(julianday('now') - julianday(as_of) AS INTEGER),"
        " imported FROM source WHERE entries ORDER BY name",
        "");
    json_t *sources = json_array();
    while (database_next(data->base, row)) {
        bool dated = sqlite3_column_type(row, 3) != SQLITE_NULL;
        json_array_append_new(sources,
                              json_pack("{ss si ss? so? ss}", "source", database_text(row, 0),
                                        "entries", sqlite3_column_int(row, 1), "as_of",
                                        dated ? database_text(row, 2) : NULL, "age_days",
                                        dated ? json_integer(sqlite3_column_int(row, 3)) : NULL,
                                        "imported", database_text(row, 4)));
    }
    return sources;
}

static unsigned number(sqlite3_stmt *row, int column)
{
    return (unsigned)sqlite3_column_int(row, column);
}

#define CVE_COLUMNS                                                                                \
    "cve, source, advisory, published, modified, cwes, cvss, description, action, ransomware"

static void visit_cves(store *data, sqlite3_stmt *row, cve_visit *visit, void *context)
{
    while (database_next(data->base, row))
        visit(context, &(cve_entry){
                           .id = database_text(row, 0),
                           .source = database_text(row, 1),
                           .advisory = database_text(row, 2),
                           .published = database_text(row, 3),
                           .modified = database_text(row, 4),
                           .cwes = database_text(row, 5),
                           .cvss = sqlite3_column_double(row, 6),
                           .description = database_text(row, 7),
                           .required_action = database_text(row, 8),
                           .ransomware = number(row, 9),
                       });
}

void store_cve(store *data, const char *cve, cve_visit *visit, void *context)
{
    const char *sql = "SELECT " CVE_COLUMNS " FROM entry WHERE cve = ? ORDER BY rank, advisory";
    visit_cves(data, database_query(data->base, sql, "s", cve), visit, context);
}

static void replay_weaknesses(database *base, const feed_sink *sink)
{
    sqlite3_stmt *row = database_query(base,
                                       "SELECT id, name, description, terms, parents, patterns,"
                                       " in_view, discouraged, is_weakness FROM weakness",
                                       "");
    while (database_next(base, row))
        sink->cwe(sink->context,
                  &(cwe_entry){number(row, 0), database_text(row, 1), database_text(row, 2),
                               database_text(row, 3), database_text(row, 4), database_text(row, 5),
                               number(row, 6), number(row, 7), number(row, 8), ""});
}

static void replay_mitigations(database *base, const feed_sink *sink)
{
    sqlite3_stmt *row = database_query(base, "SELECT cwe, phases, text FROM mitigation", "");
    while (database_next(base, row))
        sink->mitigation(sink->context, &(mitigation_entry){number(row, 0), database_text(row, 1),
                                                            database_text(row, 2)});
}

static void replay_patterns(database *base, const feed_sink *sink)
{
    sqlite3_stmt *row = database_query(
        base, "SELECT id, name, likelihood, severity, cwes, mitigations FROM pattern", "");
    while (database_next(base, row))
        sink->capec(sink->context,
                    &(capec_entry){number(row, 0), database_text(row, 1), database_text(row, 2),
                                   database_text(row, 3), database_text(row, 4),
                                   database_text(row, 5), ""});
}

void store_replay(store *data, const feed_sink *sink)
{
    const char *best_entries = "SELECT " CVE_COLUMNS ", min(rank) FROM entry"
                               " WHERE cwes != '' GROUP BY cve";
    if (sink->cwe)
        replay_weaknesses(data->base, sink);
    if (sink->mitigation)
        replay_mitigations(data->base, sink);
    if (sink->capec)
        replay_patterns(data->base, sink);
    if (sink->cve)
        visit_cves(data, database_query(data->base, best_entries, ""), sink->cve, sink->context);
}

/* An inventory asks about the same few vendors again and again. */
static const GArray *products_of(store *data, const char *vendor)
{
    GArray *products = g_hash_table_lookup(data->products, vendor);
    if (products)
        return products;
    char *kept = g_string_chunk_insert(data->strings, vendor);
    products = g_array_new(FALSE, FALSE, sizeof(product_row));
    g_hash_table_insert(data->products, kept, products);
    sqlite3_stmt *row = database_query(
        data->base, "SELECT key, words, cves FROM product WHERE vendor = ?", "s", kept);
    while (database_next(data->base, row)) {
        product_row product = {kept, g_string_chunk_insert(data->strings, database_text(row, 0)),
                               g_string_chunk_insert(data->strings, database_text(row, 1)),
                               number(row, 2)};
        g_array_append_val(products, product);
    }
    return products;
}

void store_products(store *data, const char *vendor, const char *part, product_visit *visit,
                    void *context)
{
    const GArray *products = products_of(data, vendor);
    for (guint index = 0; index < products->len; index++)
        if (strstr(g_array_index(products, product_row, index).key, part))
            visit(context, &g_array_index(products, product_row, index));
}

void store_makers(store *data, const char *key, product_visit *visit, void *context)
{
    const char *sql = "SELECT vendor, key, words, cves FROM product WHERE key = ? AND vendor != ''";
    sqlite3_stmt *row = database_query(data->base, sql, "s", key);
    while (database_next(data->base, row))
        visit(context, &(product_row){database_text(row, 0), database_text(row, 1),
                                      database_text(row, 2), number(row, 3)});
}

#define CLAIMS                                                                                     \
    "SELECT cve, source, advisory, entry, vendor, label, role, part, configuration, exact, patch," \
    " first, last, first_excluded, last_included FROM claim JOIN entry ON entry.id = claim.entry "

static void visit_claims(store *data, sqlite3_stmt *row, claim_visit *visit, void *context)
{
    while (database_next(data->base, row))
        visit(context, &(claim_row){
                           .cve = database_text(row, 0),
                           .source = database_text(row, 1),
                           .advisory = database_text(row, 2),
                           .entry = sqlite3_column_int64(row, 3),
                           .vendor = database_text(row, 4),
                           .label = database_text(row, 5),
                           .role = number(row, 6),
                           .part = (char)number(row, 7),
                           .configuration = number(row, 8),
                           .versions = {database_text(row, 9), database_text(row, 10),
                                        database_text(row, 11), database_text(row, 12),
                                        number(row, 13), number(row, 14)},
                       });
}

void store_claims_on(store *data, const char *vendor, const char *key, claim_visit *visit,
                     void *context)
{
    const char *sql = CLAIMS "WHERE vendor = ? AND key = ? ORDER BY role, rank";
    visit_claims(data, database_query(data->base, sql, "ss", vendor, key), visit, context);
}

void store_claims_of(store *data, const char *cve, claim_visit *visit, void *context)
{
    visit_claims(data, database_query(data->base, CLAIMS "WHERE cve = ?", "s", cve), visit,
                 context);
}

void store_claims_beside(store *data, const claim_row *platform, claim_visit *visit, void *context)
{
    const char *sql = CLAIMS "WHERE claim.entry = ? AND configuration = ? AND role = ?";
    visit_claims(data,
                 database_query(data->base, sql, "lii", platform->entry,
                                (int)platform->configuration, PRODUCT_VULNERABLE),
                 visit, context);
}

void store_mentions(store *data, const char *vendor, const char *terms, mention_visit *visit,
                    void *context)
{
    /* Terms and keys are letters and digits, and in lower case none is one of FTS5's operators. */
    g_autofree char *wanted =
        g_strdup_printf("(\"%s\" OR " STORE_NO_VENDOR ") AND (%s)", vendor, terms);
    sqlite3_stmt *row =
        database_query(data->base,
                       "SELECT cve, source, subject || description FROM mention"
                       " JOIN entry ON entry.id = mention.rowid WHERE mention MATCH ?",
                       "s", wanted);
    while (database_next(data->base, row))
        visit(context,
              &(mention_row){database_text(row, 0), database_text(row, 1), database_text(row, 2)});
}

void store_profile(store *data, const char *vendor, profile_visit *visit, void *context)
{
    sqlite3_stmt *row =
        database_query(data->base, "SELECT cwes, cves FROM profile WHERE vendor = ?", "s", vendor);
    while (database_next(data->base, row))
        visit(context, database_text(row, 0), number(row, 1));
}
