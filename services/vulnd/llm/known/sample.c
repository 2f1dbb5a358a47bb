#include "services/vulnd/llm/known/sample.h"

#include "common/sdk/member/file.h"
#include "services/vulnd/code/source.h"
#include "services/vulnd/llm/known/entries.h"
#include "services/vulnd/llm/known/listing.h"
#include "services/vulnd/llm/known/walk.h"

/* What the data sets call each field: Ferrule's own name, then those of Devign and PrimeVul,
 * BigVul, SVEN and LinuxVul. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CODE                                                                                       \
    NAMES("code", "func", "func_before", "processed_func", "source", "func_src_before",            \
          "code_before_change")
#define FIXED NAMES("fixed", "func_after", "func_src_after", "code_after_change")
#define LABEL NAMES("vulnerable", "target", "vul")
#define CWE NAMES("cwe", "CWE ID", "vul_type")
#define ADVISORY NAMES("advisory", "cve", "CVE ID", "cve_id")
#define COMMIT NAMES("commit", "commit_id", "commit_link")
#define NOTE NAMES("note", "cve_desc", "Summary", "cve_description")

typedef struct {
    GPtrArray *samples;
    GHashTable *halves; /* by what a pair shares: the sample that waits for its other half */
    size_t entries;
} collection;

void sample_free(sample *item)
{
    if (!item)
        return;
    g_free(item->note);
    g_free(item->commit);
    g_free(item->advisory);
    g_free(item->name);
    g_free(item->fixed);
    g_free(item->code);
    g_free(item);
}

GPtrArray *samples_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)sample_free);
}

unsigned sample_parse_cwe(const char *text)
{
    guint64 number = 0;
    text += g_ascii_strncasecmp(text, "CWE-", 4) == 0 ? 4 : 0;
    return g_ascii_string_to_unsigned(text, 10, 1, 99999, &number, NULL) ? (unsigned)number : 0;
}

/* Tables have "787.0", "CWE-787, CWE-125" and "['CWE-787']". */
static unsigned first_cwe(const char *text)
{
    text += strcspn(text, "0123456789");
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789"));
    return sample_parse_cwe(digits);
}

static const json_t *find_in_either_case(const json_t *entry, const char *name)
{
    json_t *object = (json_t *)entry;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (g_ascii_strcasecmp(json_object_iter_key(at), name) == 0)
            return json_object_iter_value(at);
    return NULL;
}

/* The first of the names that the entry has, as text. A list stands for its first item. */
static char *field(const json_t *entry, const char *const *names)
{
    const json_t *value = NULL;
    while (*names && (!value || json_is_null(value)))
        value = find_in_either_case(entry, *names++);
    if (json_is_array(value))
        value = json_array_get(value, 0);
    if (json_is_number(value))
        return g_strdup_printf("%.17g", json_number_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "1" : "0");
    if (!json_is_string(value) || strcmp(json_string_value(value), "None") == 0)
        return g_strdup("");
    return g_utf8_make_valid(json_string_value(value), (gssize)json_string_length(value));
}

static char *word_field(const json_t *entry, const char *const *names)
{
    char *text = field(entry, names);
    return g_strstrip(text);
}

/* The last name before the first bracket. */
static char *function_name(const char *code)
{
    g_autoptr(GArray) tokens = code_tokenise(code, strnlen(code, 1024), 1);
    for (guint i = 1; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        if (code_token_is(token, "(") && token[-1].kind == TOKEN_NAME)
            return g_utf8_make_valid(token[-1].text, token[-1].length);
    }
    return g_strdup("");
}

static bool read_label(const json_t *entry, sample *item, ferrule_error *error)
{
    g_autofree char *text = word_field(entry, LABEL), *label = g_ascii_strdown(text, -1);
    if (!*label) { /* a set of flaws alone has no labels */
        item->vulnerable = sample_is_pair(item) || json_object_get(entry, "flaw_line_indices");
        return item->vulnerable ||
               error_set(error, FERRULE_INVALID,
                         "it has no label; give \"vulnerable\" as 0 or 1, or the \"fixed\" code");
    }
    item->vulnerable = g_strv_contains(NAMES("1", "1.0", "true", "yes"), label);
    return item->vulnerable || g_strv_contains(NAMES("0", "0.0", "false", "no"), label) ||
           error_set(error, FERRULE_INVALID, "its label is \"%.20s\"; write 0 or 1", text);
}

/* PrimeVul gives a pair as two entries, which share a number, or else a commit and a name. */
static char *pair_key(const json_t *entry, const sample *item)
{
    g_autofree char *number = word_field(entry, NAMES("pair"));
    if (*number)
        return g_steal_pointer(&number);
    bool pairs = json_object_get(entry, "commit_url") || json_object_get(entry, "func_hash");
    return pairs && *item->commit ? g_strconcat(item->commit, " ", item->name, NULL) : NULL;
}

static void add_or_join(collection *set, sample *item, char *key)
{
    sample *half = key ? g_hash_table_lookup(set->halves, key) : NULL;
    if (!half || half->vulnerable == item->vulnerable) {
        g_ptr_array_add(set->samples, item);
        if (key)
            g_hash_table_insert(set->halves, g_strdup(key), item);
        return;
    }
    if (item->vulnerable) {
        sample fixed = *half;
        *half = *item;
        *item = fixed;
    }
    g_free(half->fixed);
    half->fixed = g_steal_pointer(&item->code);
    g_hash_table_remove(set->halves, key);
    sample_free(item);
}

static bool take_entry(const json_t *entry, void *context, ferrule_error *error)
{
    collection *set = context;
    g_autofree char *file = word_field(entry, NAMES("file_name")), *cwe = field(entry, CWE);
    set->entries++;
    if (code_path_ends_among(file, "py js ts java go rb rs"))
        return true;
    g_autoptr(sample) item = g_new(sample, 1);
    *item = (sample){.code = field(entry, CODE),
                     .fixed = field(entry, FIXED),
                     .advisory = word_field(entry, ADVISORY),
                     .commit = word_field(entry, COMMIT),
                     .note = word_field(entry, NOTE),
                     .cwe = first_cwe(cwe)};
    if (!*item->code)
        return error_set(error, FERRULE_INVALID,
                         "it has no \"code\", \"func\" or \"func_before\"; give one, and start a "
                         "table with its header");
    if (!read_label(entry, item, error))
        return false;
    if (!item->vulnerable || strcmp(item->code, item->fixed) == 0)
        *item->fixed = '\0';
    const char *bare_commit = strrchr(item->commit, '/'); /* SVEN gives a link */
    if (bare_commit)
        memmove(item->commit, bare_commit + 1, strlen(bare_commit));
    item->name = function_name(item->code);
    g_autofree char *key = sample_is_pair(item) ? NULL : pair_key(entry, item);
    add_or_join(set, g_steal_pointer(&item), key);
    return true;
}

bool samples_read_stream(FILE *stream, const char *name, GPtrArray *samples, ferrule_error *error)
{
    g_autoptr(GHashTable) halves = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    collection set = {samples, halves, 0};
    return entries_read(stream, name, take_entry, &set, error) &&
           (set.entries > 0 ||
            error_set(error, FERRULE_INVALID,
                      "%s holds no functions; give JSON, JSON lines or CSV with a header", name));
}

static bool read_file(const char *path, GPtrArray *samples, ferrule_error *error)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return file_fail(error, "read", path);
    bool done = samples_read_stream(stream, path, samples, error);
    fclose(stream);
    return done;
}

static bool is_data(const char *name)
{
    return code_path_ends_among(name, "json jsonl csv tsv");
}

bool samples_read(const char *path, GPtrArray *samples, ferrule_error *error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return read_file(path, samples, error);
    g_autoptr(GPtrArray) files = walk_files(path, is_data, error);
    for (guint i = 0; files && i < files->len; i++) {
        g_autofree char *file = g_build_filename(path, files->pdata[i], NULL);
        if (!read_file(file, samples, error))
            return false;
    }
    return files &&
           (files->len > 0 || error_set(error, FERRULE_INVALID,
                                        "%s holds no .json, .jsonl, .csv or .tsv file", path));
}
