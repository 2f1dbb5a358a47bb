/* Pairs from a library's release before a fix and its release after it. */
#include "services/vulnd/code/source.h"
#include "services/vulnd/llm/known/listing.h"
#include "services/vulnd/llm/known/sample.h"
#include "services/vulnd/llm/known/walk.h"
#include "services/vulnd/llm/known/written.h"

/* Adds each function's normalised code, under its name and its place among namesakes: "open 0". */
static void add_functions(json_t *functions, const code_unit *unit, GHashTable *seen)
{
    g_autoptr(GArray) source = listing_tokenise(unit->source);
    for (guint i = 0; i < unit->functions->len; i++) {
        const char *name = ((const code_function *)unit->functions->pdata[i])->name;
        size_t namesakes = GPOINTER_TO_SIZE(g_hash_table_lookup(seen, name));
        g_hash_table_insert(seen, (char *)name, GSIZE_TO_POINTER(namesakes + 1));
        g_autoptr(GArray) tokens = written_tokens(unit, i, source);
        g_autoptr(GArray) rows = listing_new(tokens);
        g_autofree char *key = g_strdup_printf("%s %zu", name, namesakes);
        g_autofree char *code = listing_text(rows);
        json_object_set_new(functions, key, json_string(code));
    }
}

/* Libraries for firmware keep whole files under #if, so both configurations are read, as in a
 * scan. */
static json_t *read_functions(const char *path, const char *text)
{
    g_autoptr(code_unit) plain = code_unit_parse(path, text, strlen(text), NULL);
    g_autoptr(code_unit) rest =
        code_unit_parse(path, text, strlen(text), &(code_parse_options){.assume_features = true});
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *functions = json_object();
    code_unit_subtract(rest, plain);
    add_functions(functions, plain, seen);
    add_functions(functions, rest, seen);
    return functions;
}

static bool compare_files(const char *before, const char *after, const sample *fix,
                          GPtrArray *samples, ferrule_error *error)
{
    g_autofree char *old = code_read_text(before, CODE_LARGEST_FILE, error);
    g_autofree char *new = old ? code_read_text(after, CODE_LARGEST_FILE, error) : NULL;
    if (!new || g_str_equal(old, new))
        return new != NULL;
    g_autoptr(json_t) flawed = read_functions(before, old), mended = read_functions(after, new);
    for (void *at = json_object_iter(flawed); at; at = json_object_iter_next(flawed, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *code = json_object_iter_value(at), *fixed = json_object_get(mended, key);
        if (!fixed || json_equal(code, fixed))
            continue;
        sample pair = {.code = g_strdup(json_string_value(code)),
                       .fixed = g_strdup(json_string_value(fixed)),
                       .name = g_strndup(key, (size_t)(strrchr(key, ' ') - key)),
                       .advisory = g_strdup(fix->advisory ? fix->advisory : ""),
                       .commit = g_strdup(""),
                       .note = g_strdup(fix->note ? fix->note : ""),
                       .cwe = fix->cwe,
                       .vulnerable = true};
        g_ptr_array_add(samples, g_memdup2(&pair, sizeof pair));
    }
    return true;
}

static bool compare_trees(const char *before, const char *after, const sample *fix,
                          GPtrArray *samples, ferrule_error *error)
{
    g_autoptr(GPtrArray) files = walk_files(after, code_path_is_source, error);
    for (guint i = 0; files && i < files->len; i++) {
        g_autofree char *old = g_build_filename(before, files->pdata[i], NULL);
        g_autofree char *new = g_build_filename(after, files->pdata[i], NULL);
        if (g_file_test(old, G_FILE_TEST_IS_REGULAR) &&
            !compare_files(old, new, fix, samples, error))
            return false;
    }
    return files != NULL;
}

bool samples_from_change(const char *before, const char *after, const sample *fix,
                         GPtrArray *samples, ferrule_error *error)
{
    guint had = samples->len;
    bool trees = g_file_test(before, G_FILE_TEST_IS_DIR);
    return (trees ? compare_trees : compare_files)(before, after, fix, samples, error) &&
           (samples->len > had ||
            error_set(error, FERRULE_INVALID,
                      "no function differs between %s and %s; give the same file or folder before "
                      "and after the fix",
                      before, after));
}
