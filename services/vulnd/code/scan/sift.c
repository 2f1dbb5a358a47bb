#include "services/vulnd/code/scan/sift.h"

#define MARKER "ferrule-ignore"

enum {
    LONGEST_EXCERPT = 200,
    FINGERPRINT_DIGITS = 24,
    TELLING_BYTES = 8,
    HARD_CODED_CREDENTIAL = 798
};

/* One file's lines, and how often each fingerprint has come up in it. */
typedef struct {
    const code_file *loaded;
    char **lines;
    guint line_count;
    GHashTable *seen;
} listing;

static void listing_clear(listing *file)
{
    g_strfreev(file->lines);
    g_clear_pointer(&file->seen, g_hash_table_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(listing, listing_clear)

static void listing_load(listing *file, const code_plan *plan, const code_file *wanted)
{
    if (file->lines && file->loaded == wanted)
        return;
    listing_clear(file);
    g_autoptr(GBytes) content = wanted ? code_plan_read(plan, wanted->path, NULL) : NULL;
    gsize size = 0;
    const char *data = content ? g_bytes_get_data(content, &size) : NULL;
    g_autofree char *text = code_source_text(data, size);
    file->loaded = wanted;
    file->lines = g_strsplit_set(text, "\n", -1);
    file->line_count = g_strv_length(file->lines);
    file->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static const char *line_at(const listing *file, uint32_t number)
{
    return number >= 1 && number <= file->line_count ? file->lines[number - 1] : "";
}

static bool may_be_secret(const code_token *token)
{
    return token->kind == TOKEN_STRING || token->kind == TOKEN_CHARACTER ||
           (token->kind == TOKEN_NUMBER && !code_token_is(token + 1, "]"));
}

/* A report goes to logs and dashboards, so it does not repeat a credential. */
static char *make_excerpt(const char *line, const GArray *tokens, bool masks_strings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; masks_strings && i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        if (!may_be_secret(token))
            continue;
        g_string_append_len(text, line, token->text - line);
        g_string_append(text, token->kind == TOKEN_STRING ? "\"***\"" : "**");
        line = token->text + token->length;
    }
    g_string_append(text, line);
    g_strstrip(g_strdelimit(text->str, "\t", ' '));
    return g_utf8_substring(text->str, 0, MIN(g_utf8_strlen(text->str, -1), LONGEST_EXCERPT));
}

/* A string is known by its start, since a quotation may cut it short. */
static char *start_of_string(const char *quote)
{
    return g_strndup(quote, MIN(strcspn(quote + 1, "\"") + 2, TELLING_BYTES));
}

static void collect_secrets(GHashTable *secrets, const char *line)
{
    g_autoptr(GArray) tokens = code_tokenise(line, strlen(line), 0);
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        if (token->kind == TOKEN_STRING && token->text[0] == '"')
            g_hash_table_add(secrets, start_of_string(token->text));
    }
}

static void mask_secrets(char **text, GHashTable *secrets)
{
    GString *masked = g_string_new(NULL);
    for (const char *at = *text; *at;) {
        g_autofree char *start = *at == '"' ? start_of_string(at) : NULL;
        g_string_append_c(masked, *at++);
        if (start && g_hash_table_contains(secrets, start)) {
            g_string_append(masked, "***");
            at += strcspn(at, "\"");
        }
    }
    g_free(*text);
    *text = g_string_free(masked, FALSE);
}

/* Of the rule, the function and the line's tokens: no path, line number, layout or comment. */
static char *make_fingerprint(listing *file, const code_finding *finding, const GArray *tokens)
{
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%s %s", finding->rule, finding->function ? finding->function : "");
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        if (!may_be_secret(token) || finding->cwe != HARD_CODED_CREDENTIAL)
            g_string_append_len(g_string_append_c(key, ' '), token->text, token->length);
    }
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, (gssize)key->len);
    guint occurrence = GPOINTER_TO_UINT(g_hash_table_lookup(file->seen, digest)) + 1;
    char *fingerprint = g_strdup_printf("%.*s:%u", FINGERPRINT_DIGITS, digest, occurrence);
    g_hash_table_replace(file->seen, digest, GUINT_TO_POINTER(occurrence));
    return fingerprint;
}

static bool is_inside_token(const GArray *tokens, const char *at)
{
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        if (at >= token->text && at < token->text + token->length)
            return true;
    }
    return false;
}

static bool names_finding(const char *list, const code_finding *finding)
{
    g_autofree char *cwe = g_strdup_printf("CWE-%u", finding->cwe);
    g_auto(GStrv) names = g_strsplit_set(list, " ,\t\r()[]", -1);
    bool any = false;
    for (char **name = names; *name; name++) {
        if (g_str_equal(*name, finding->rule) || g_ascii_strcasecmp(*name, cwe) == 0)
            return true;
        any |= **name != '\0';
    }
    return !any;
}

/* The reason in a comment `ferrule-ignore [RULE...][: REASON]` that covers the finding; or NULL. */
static char *find_suppression(const char *line, bool must_stand_alone, const code_finding *finding)
{
    const char *marker = g_strrstr(line, MARKER);
    if (!marker)
        return NULL;
    g_autoptr(GArray) tokens = code_tokenise(line, strlen(line), 0);
    if (is_inside_token(tokens, marker) || (must_stand_alone && tokens->len))
        return NULL;
    const char *start = marker + strlen(MARKER), *end = strstr(start, "*/");
    g_autofree char *comment = g_strndup(start, end ? (size_t)(end - start) : strlen(start));
    char *reason = strchrnul(comment, ':');
    if (*reason)
        *reason++ = '\0';
    return names_finding(comment, finding) ? g_strdup(g_strstrip(reason)) : NULL;
}

static void annotate(listing *file, code_finding *finding, bool has_credential)
{
    const char *line = line_at(file, finding->line);
    g_autoptr(GArray) tokens = code_tokenise(line, strlen(line), 0);
    g_free(finding->excerpt);
    g_free(finding->fingerprint);
    g_free(finding->suppression);
    finding->excerpt = make_excerpt(line, tokens, has_credential);
    finding->fingerprint = make_fingerprint(file, finding, tokens);
    finding->suppression = find_suppression(line, false, finding);
    if (!finding->suppression)
        finding->suppression = find_suppression(line_at(file, finding->line - 1), true, finding);
}

/* Results spell a path as valid UTF-8, which the disk may not. */
static GHashTable *index_files(const code_plan *plan)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plan->files->len; i++) {
        code_file *file = plan->files->pdata[i];
        g_hash_table_insert(files, g_utf8_make_valid(file->path, -1), file);
    }
    return files;
}

static bool is_reported(GHashTable *files, const char *path)
{
    const code_file *file = g_hash_table_lookup(files, path);
    return file && !file->is_context && !file->is_unchanged;
}

/* A new call can make a flaw of an old line. */
static bool is_wanted(GHashTable *files, const code_finding *finding)
{
    const code_file *file = g_hash_table_lookup(files, finding->path);
    for (guint i = 0; file && file->is_unchanged && i < finding->steps->len; i++) {
        if (is_reported(files, g_array_index(finding->steps, code_step, i).path))
            return true;
    }
    return is_reported(files, finding->path);
}

/* A header that could not be read at all is listed, since its includers went without it. */
static void sift_omissions(GArray **omissions, GHashTable *files)
{
    g_autoptr(GArray) all = *omissions;
    *omissions = code_omissions_new();
    for (guint i = 0; i < all->len; i++) {
        const code_omission *one = &g_array_index(all, code_omission, i);
        const code_file *file = g_hash_table_lookup(files, one->path);
        bool repeats = i && code_omission_compare(one, one - 1) == 0;
        if (!repeats && file && !file->is_unchanged && (!file->is_context || !one->first_line))
            code_omit(*omissions, one->path, one->function, one->first_line, one->last_line,
                      one->reason);
    }
}

/* Other findings may quote a line that has a credential, or the macro that it defines. */
static void hide_credentials(code_finding *finding, GHashTable *secrets)
{
    mask_secrets(&finding->message, secrets);
    mask_secrets(&finding->excerpt, secrets);
    if (finding->review)
        mask_secrets(&finding->review, secrets);
    for (guint i = 0; i < finding->steps->len; i++)
        mask_secrets(&g_array_index(finding->steps, code_step, i).note, secrets);
}

static bool share_line(const code_finding *a, const code_finding *b)
{
    return a->line == b->line && g_str_equal(a->path, b->path);
}

/* Annotates the first finding and those that follow it on its line, and returns how many. */
static guint annotate_line(listing *source, code_finding **first, guint most, GHashTable *secrets)
{
    guint count = 0;
    bool has_credential = false;
    for (; count < most && share_line(*first, first[count]); count++)
        has_credential |= first[count]->cwe == HARD_CODED_CREDENTIAL;
    for (guint i = 0; i < count; i++)
        annotate(source, first[i], has_credential);
    if (has_credential)
        collect_secrets(secrets, line_at(source, (*first)->line));
    return count;
}

void code_sift(code_results *results, const code_plan *plan, code_confidence least)
{
    g_autoptr(GHashTable) files = index_files(plan);
    g_autoptr(GHashTable) secrets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(listing) source = {0};
    code_results_settle(results);
    gsize count;
    g_autofree code_finding **all = (code_finding **)g_ptr_array_steal(results->findings, &count);
    for (gsize i = 0; i < count;) {
        listing_load(&source, plan, g_hash_table_lookup(files, all[i]->path));
        i += annotate_line(&source, all + i, (guint)(count - i), secrets);
    }
    for (gsize i = 0; i < count; i++) {
        g_ptr_array_add(results->findings, all[i]);
        if (all[i]->confidence < least || !is_wanted(files, all[i]))
            g_ptr_array_set_size(results->findings, (gint)results->findings->len - 1);
    }
    for (guint i = 0; g_hash_table_size(secrets) && i < results->findings->len; i++)
        hide_credentials(results->findings->pdata[i], secrets);
    sift_omissions(&results->undetermined, files);
    sift_omissions(&results->skipped, files);
    for (guint i = 0; i < plan->unread->len; i++) {
        const code_omission *folder = &g_array_index(plan->unread, code_omission, i);
        code_omit(results->undetermined, folder->path, NULL, 0, 0, folder->reason);
    }
}

size_t code_count_open(const code_results *results, code_confidence least)
{
    size_t count = 0;
    for (guint i = 0; i < results->findings->len; i++) {
        const code_finding *finding = results->findings->pdata[i];
        count += code_finding_is_open(finding) && finding->confidence >= least;
    }
    return count;
}
