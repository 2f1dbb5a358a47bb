#include "services/vulnd/llm/known/embedding.h"

#include <math.h>

#include "services/vulnd/llm/known/listing.h"

enum { CHUNK_BYTES = 512, CHUNKS_A_REQUEST = 32, BUILT_IN_DIMENSIONS = 512 };

typedef struct {
    GArray *sum;
    size_t unfinished;
    char *problem;
    embedding_handler handle;
    void *context;
} pooling;

typedef struct {
    pooling *pool;
    size_t chunks;
} batch;

const char *embedder_name(const embedder *source)
{
    return source->model ? source->model->label : "built-in/1";
}

/* Whole lines if any fit, and else whole characters. */
static size_t chunk_size(const char *code)
{
    size_t size = strnlen(code, CHUNK_BYTES);
    if (!code[size])
        return size;
    const char *newline = memrchr(code, '\n', size);
    return (size_t)((newline ? newline + 1 : g_utf8_prev_char(code + size + 1)) - code);
}

static void add_unit_vector(float *sum, const float *vector, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)vector[i] * vector[i];
    double scale = squares > 0 ? 1 / sqrt(squares) : 0;
    for (size_t i = 0; i < count; i++)
        sum[i] += (float)(vector[i] * scale);
}

static GArray *vector_new(size_t count)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, sizeof(float)), (guint)count);
}

static void deliver(const GArray *sum, embedding_handler handle, void *context)
{
    g_autoptr(GArray) mean = vector_new(sum->len);
    add_unit_vector((float *)mean->data, (const float *)sum->data, sum->len);
    handle(context, mean, NULL);
}

static void count_feature(float *vector, uint32_t hash, float weight)
{
    vector[hash % BUILT_IN_DIMENSIONS] += hash >> 31 ? weight : -weight;
}

/* readBlock and READ_BLOCK both hold "read" and "block". */
static void count_words(float *vector, const code_token *name)
{
    char word[32];
    size_t length = 0;
    for (size_t i = 0; i <= name->length; i++) {
        char letter = *(i < name->length ? &name->text[i] : "_");
        bool hump = i > 0 && g_ascii_isupper(letter) && g_ascii_islower(name->text[i - 1]);
        if (!g_ascii_isalpha(letter) || hump || length == sizeof word) {
            if (length > 1)
                count_feature(vector, listing_hash(word, length), 1);
            length = 0;
        }
        if (g_ascii_isalpha(letter))
            word[length++] = g_ascii_tolower(letter);
    }
}

/* Feature hashing over the words within names, whole names, and, more lightly, runs of three
 * tokens with names left blank. Counts are damped by a square root. */
static void embed_chunk(const char *chunk, size_t size, float *sum)
{
    float vector[BUILT_IN_DIMENSIONS] = {0};
    uint32_t recent[2] = {0};
    g_autoptr(GArray) tokens = code_tokenise(chunk, size, 1);
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        uint32_t hash = listing_hash(token->text, token->length);
        if (token->kind == TOKEN_NAME && !code_token_is_keyword(token)) {
            count_feature(vector, hash, 1);
            count_words(vector, token);
            hash = 0x9E3779B9U;
        }
        count_feature(vector, (recent[0] * 31 + recent[1]) * 0x01000193U + hash, 0.1F);
        recent[0] = recent[1];
        recent[1] = hash;
    }
    for (size_t i = 0; i < BUILT_IN_DIMENSIONS; i++)
        vector[i] = copysignf(sqrtf(fabsf(vector[i])), vector[i]);
    add_unit_vector(sum, vector, BUILT_IN_DIMENSIONS);
}

static bool is_vector(const json_t *values, size_t dimensions)
{
    bool any = false;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        if (!json_is_number(value) || fabs(json_number_value(value)) > 1e30)
            return false;
        any |= json_number_value(value) != 0;
    }
    return any && json_array_size(values) == dimensions && dimensions <= EMBEDDING_MOST_DIMENSIONS;
}

static bool accept_vectors(void *context, json_t *vectors, ferrule_error *error)
{
    const batch *part = context;
    GArray *sum = part->pool->sum;
    size_t dimensions = sum->len ? sum->len : json_array_size(json_array_get(vectors, 0));
    bool sound = json_array_size(vectors) == part->chunks;
    for (size_t chunk = 0; sound && chunk < part->chunks; chunk++)
        sound = is_vector(json_array_get(vectors, chunk), dimensions);
    if (!sound)
        return error_set(error, FERRULE_INVALID, "it lacks a vector of one size for each text");
    g_array_set_size(sum, (guint)dimensions);
    g_autofree float *vector = g_new(float, dimensions);
    for (size_t chunk = 0; chunk < part->chunks; chunk++) {
        for (size_t i = 0; i < dimensions; i++)
            vector[i] = (float)json_number_value(json_array_get(json_array_get(vectors, chunk), i));
        add_unit_vector((float *)sum->data, vector, dimensions);
    }
    return true;
}

static void finish_batch(void *context, llm_outcome outcome G_GNUC_UNUSED, const char *problem)
{
    g_autofree batch *part = context;
    pooling *pool = part->pool;
    if (!pool->problem)
        pool->problem = g_strdup(problem);
    if (--pool->unfinished > 0)
        return;
    if (pool->problem)
        pool->handle(pool->context, NULL, pool->problem);
    else
        deliver(pool->sum, pool->handle, pool->context);
    g_array_unref(pool->sum);
    g_free(pool->problem);
    g_free(pool);
}

static void ask_model(const embedder *source, const char *code, pooling *pool)
{
    while (*code) {
        g_autoptr(json_t) texts = json_array();
        for (size_t size; *code && json_array_size(texts) < CHUNKS_A_REQUEST; code += size) {
            size = chunk_size(code);
            json_array_append_new(texts, json_stringn(code, size));
        }
        batch part = {pool, json_array_size(texts)};
        pool->unfinished++;
        llm_client_ask(source->client, &(llm_request){.model = source->model,
                                                      .step = "embed",
                                                      .question.texts = texts,
                                                      .accept = accept_vectors,
                                                      .finish = finish_batch,
                                                      .context = g_memdup2(&part, sizeof part)});
    }
}

void embedder_embed(const embedder *source, const char *code, embedding_handler handle,
                    void *context)
{
    code = *code ? code : ";";
    if (source->model) {
        pooling pool = {.sum = vector_new(0), .handle = handle, .context = context};
        ask_model(source, code, g_memdup2(&pool, sizeof pool));
        return;
    }
    g_autoptr(GArray) sum = vector_new(BUILT_IN_DIMENSIONS);
    for (size_t size; *code; code += size) {
        size = chunk_size(code);
        embed_chunk(code, size, (float *)sum->data);
    }
    deliver(sum, handle, context);
}
