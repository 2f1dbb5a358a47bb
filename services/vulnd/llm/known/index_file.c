/* FRLKNOWN, the version, a CRC-32 of the rest; the embedder's name, its dimensions, the number of
 * samples; and for each its label, CWE, texts and vector. A text follows its length. */
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "common/ml/stored.h"
#include "common/sdk/member/file.h"
#include "services/vulnd/code/source.h"
#include "services/vulnd/llm/known/index.h"

#define MAGIC "FRLKNOWN"
enum { MAGIC_SIZE = 8, VERSION = 1, LEAST_SAMPLE_BYTES = 32, LARGEST_FILE = 2047 << 20 };

#define TEXTS_OF(item)                                                                             \
    {                                                                                              \
        &(item)->code, &(item)->fixed, &(item)->name, &(item)->advisory, &(item)->commit,          \
            &(item)->note                                                                          \
    }

static void put_text(GByteArray *out, const char *text)
{
    stored_put(out, strlen(text));
    buffer_append(out, bytes_of_text(text));
}

static char *get_text(stored_reader *input)
{
    uint32_t length = stored_get_count(input, 1);
    char *text = g_utf8_make_valid((const char *)input->at, length);
    input->at += length;
    input->left -= length;
    return text;
}

GByteArray *known_index_encode(const known_index *index)
{
    GArray **vectors = (GArray **)index->vectors->pdata;
    g_autoptr(GByteArray) body = g_byte_array_new();
    put_text(body, index->embedder_name);
    stored_put(body, index->vectors->len ? vectors[0]->len : 1);
    stored_put(body, index->samples->len);
    for (guint i = 0; i < index->samples->len; i++) {
        sample *item = index->samples->pdata[i];
        char **texts[] = TEXTS_OF(item);
        stored_put(body, item->vulnerable);
        stored_put(body, item->cwe);
        for (size_t which = 0; which < G_N_ELEMENTS(texts); which++)
            put_text(body, *texts[which]);
        stored_put_floats(body, (const float *)vectors[i]->data, vectors[i]->len);
    }
    GByteArray *file = buffer_copy(bytes_of_text(MAGIC));
    stored_put(file, VERSION);
    stored_put(file, crc32(0, body->data, body->len));
    buffer_append(file, bytes_of_array(body));
    return file;
}

static void get_sample(stored_reader *input, uint32_t dimensions, known_index *index)
{
    sample *item = g_new(sample, 1);
    char **texts[] = TEXTS_OF(item);
    item->vulnerable = stored_get(input, 0, 1);
    item->cwe = stored_get(input, 0, UINT32_MAX);
    for (size_t which = 0; which < G_N_ELEMENTS(texts); which++)
        *texts[which] = get_text(input);
    GArray *vector = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(float)), dimensions);
    stored_get_floats(input, (float *)vector->data, dimensions);
    g_ptr_array_add(index->samples, item);
    g_ptr_array_add(index->vectors, vector);
}

static known_index *refuse(const char *origin, const char *problem, ferrule_error *error)
{
    error_format(error, FERRULE_INVALID, "%s %s; make one with: ferrule code index", origin,
                 problem);
    return NULL;
}

known_index *known_index_decode(bytes content, const char *origin, ferrule_error *error)
{
    if (content.size < MAGIC_SIZE || memcmp(content.data, MAGIC, MAGIC_SIZE) != 0)
        return refuse(origin, "is not an index of known functions", error);
    stored_reader input = {content.data + MAGIC_SIZE, content.size - MAGIC_SIZE, false};
    if (stored_get(&input, 0, UINT32_MAX) > VERSION)
        return refuse(origin, "is an index of a later release", error);
    uint32_t checksum = stored_get(&input, 0, UINT32_MAX);
    input.damaged |= checksum != crc32_z(0, input.at, input.left);
    g_autofree char *name = get_text(&input);
    g_autoptr(known_index) index = known_index_new(name);
    uint32_t dimensions = stored_get(&input, 1, EMBEDDING_MOST_DIMENSIONS);
    uint32_t count = stored_get_count(&input, LEAST_SAMPLE_BYTES + dimensions * sizeof(float));
    while (count-- > 0 && !input.damaged)
        get_sample(&input, dimensions, index);
    if (input.damaged || input.left > 0)
        return refuse(origin, "is a damaged index", error);
    return g_steal_pointer(&index);
}

known_index *known_index_load(const char *path, ferrule_error *error)
{
    g_autoptr(GBytes) content = code_read_bytes(path, LARGEST_FILE, error);
    if (!content)
        return NULL;
    return known_index_decode((bytes){g_bytes_get_data(content, NULL), g_bytes_get_size(content)},
                              path, error);
}

static size_t stored_size(const known_index *index)
{
    size_t size = MAGIC_SIZE + 5 * sizeof(uint32_t) + strlen(index->embedder_name);
    for (guint i = 0; i < index->samples->len; i++) {
        sample *item = index->samples->pdata[i];
        char **texts[] = TEXTS_OF(item);
        size += LEAST_SAMPLE_BYTES + ((GArray *)index->vectors->pdata[i])->len * sizeof(float);
        for (size_t which = 0; which < G_N_ELEMENTS(texts); which++)
            size += strlen(*texts[which]);
    }
    return size;
}

bool known_index_save(const known_index *index, const char *path, ferrule_error *error)
{
    if (stored_size(index) > LARGEST_FILE)
        return error_set(error, FERRULE_INVALID, "%s would be over %d MiB; index fewer functions",
                         path, LARGEST_FILE >> 20);
    g_autoptr(GByteArray) content = known_index_encode(index);
    return file_write(path, bytes_of_array(content), error);
}

bool known_index_is_at(const char *path)
{
    char head[MAGIC_SIZE];
    g_auto(file_descriptor) file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return file >= 0 && read(file, head, sizeof head) == sizeof head &&
           memcmp(head, MAGIC, sizeof head) == 0;
}
