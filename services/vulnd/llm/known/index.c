#include "services/vulnd/llm/known/index.h"

#include "services/vulnd/llm/known/listing.h"

typedef struct {
    known_index *index;
    guint place;
    ferrule_error *failure;
} slot;

static void vector_free(void *vector)
{
    if (vector)
        g_array_unref(vector);
}

known_index *known_index_new(const char *embedder_name)
{
    known_index *index = g_new(known_index, 1);
    *index = (known_index){samples_new(), g_ptr_array_new_with_free_func(vector_free),
                           g_strdup(embedder_name)};
    return index;
}

void known_index_free(known_index *index)
{
    if (!index)
        return;
    g_free(index->embedder_name);
    g_ptr_array_unref(index->vectors);
    g_ptr_array_unref(index->samples);
    g_free(index);
}

bool known_index_check(const known_index *index, const embedder *source, ferrule_error *error)
{
    return strcmp(index->embedder_name, embedder_name(source)) == 0 ||
           error_set(error, FERRULE_INVALID,
                     "the index was embedded by %s, and this run uses %s; give the same "
                     "--embedder to both",
                     index->embedder_name, embedder_name(source));
}

/* Names code by its tokens, whatever their layout. */
static char *code_digest(const char *code)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    g_autoptr(GArray) tokens = listing_tokenise(code);
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        g_checksum_update(sum, (const guchar *)token->text, token->length);
    }
    return g_strdup(g_checksum_get_string(sum));
}

static char *identity(const sample *item)
{
    g_autofree char *whole =
        g_strdup_printf("%d %s\n%s\n%s", item->vulnerable, item->advisory, item->code, item->fixed);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
}

static void normalise(char **code)
{
    g_autofree char *raw = *code;
    *code = listing_normalise(raw);
}

static void keep_vector(void *context, GArray *vector, const char *problem)
{
    g_autofree slot *target = context;
    if (vector)
        target->index->vectors->pdata[target->place] = g_array_ref(vector);
    else if (!target->failure->status)
        error_format(target->failure, FERRULE_UNREACHABLE, "%s", problem);
}

static bool embed_from(known_index *index, guint first, const embedder *source, progress *bar,
                       ferrule_error *error)
{
    ferrule_error failure = {0};
    guint count = index->samples->len;
    g_ptr_array_set_size(index->vectors, (gint)count);
    for (guint i = first; i < count && !failure.status; i++) {
        progress_show(bar, (double)(i - first) / (count - first), "embedding");
        embedder_embed(source, ((const sample *)index->samples->pdata[i])->code, keep_vector,
                       g_memdup2(&(slot){index, i, &failure}, sizeof(slot)));
        if (source->model)
            llm_client_make_room(source->client);
    }
    if (source->model && !llm_client_wait(source->client, error))
        return false;
    if (failure.status)
        return error_set(error, failure.status, "%s", failure.message);
    GArray **vectors = (GArray **)index->vectors->pdata;
    for (guint i = 1; i < count; i++)
        if (vectors[i]->len != vectors[0]->len)
            return error_set(error, FERRULE_INVALID,
                             "%s gave vectors of two sizes; make the index anew, with --no-cache",
                             index->embedder_name);
    return true;
}

bool known_index_add(known_index *index, GPtrArray *samples, const embedder *source, progress *bar,
                     ferrule_error *error)
{
    if (!known_index_check(index, source, error))
        return false;
    guint had = index->samples->len;
    g_autoptr(GHashTable) held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < had; i++)
        g_hash_table_add(held, identity(index->samples->pdata[i]));
    for (guint i = 0; i < samples->len; i++) {
        sample *item = samples->pdata[i];
        normalise(&item->code);
        normalise(&item->fixed);
        if (*item->code && g_hash_table_add(held, identity(item)))
            g_ptr_array_add(index->samples, g_steal_pointer(&samples->pdata[i]));
    }
    g_ptr_array_set_size(samples, 0);
    return embed_from(index, had, source, bar, error);
}

/* Everything by which a sample could be recognised. */
static GStrv marks_of(const sample *item)
{
    g_autofree char *code = code_digest(item->code);
    g_autofree char *fixed = sample_is_pair(item) ? code_digest(item->fixed) : g_strdup("");
    return g_strdupv((char *[]){code, fixed, item->commit, item->advisory, NULL});
}

size_t known_index_exclude(known_index *index, const GPtrArray *tested)
{
    g_autoptr(GHashTable) secret = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tested->len; i++) {
        g_auto(GStrv) marks = marks_of(tested->pdata[i]);
        for (char **mark = marks; *mark; mark++)
            if (**mark)
                g_hash_table_add(secret, g_strdup(*mark));
    }
    guint had = index->samples->len;
    for (guint i = had; i-- > 0;) {
        g_auto(GStrv) marks = marks_of(index->samples->pdata[i]);
        char **mark = marks;
        while (*mark && !g_hash_table_contains(secret, *mark))
            mark++;
        if (*mark) {
            g_ptr_array_remove_index_fast(index->samples, i);
            g_ptr_array_remove_index_fast(index->vectors, i);
        }
    }
    return had - index->samples->len;
}
