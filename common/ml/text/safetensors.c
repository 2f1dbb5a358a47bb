#include "common/ml/text/safetensors.h"

#include <math.h>

#include "common/sdk/member/json.h"

enum { LARGEST_HEADER = 1 << 20 };

struct safetensors {
    char *name;
    GBytes *content;
    bytes data; /* what follows the header */
    json_t *header;
    GPtrArray *converted;
};

void safetensors_free(safetensors *file)
{
    if (!file)
        return;
    g_ptr_array_unref(file->converted);
    json_decref(file->header);
    g_bytes_unref(file->content);
    g_free(file->name);
    g_free(file);
}

safetensors *safetensors_parse(GBytes *content, const char *name, ferrule_error *error)
{
    bytes_reader reader = {{g_bytes_get_data(content, NULL), g_bytes_get_size(content)}, false};
    uint64_t size = GUINT64_SWAP_LE_BE(bytes_read_number(&reader, 8));
    bytes text = bytes_read(&reader, size <= LARGEST_HEADER ? (size_t)size : 0);
    g_autoptr(json_t) header = json_loadb((const char *)text.data, text.size, 0, NULL);
    if (!json_is_object(header)) {
        error_format(error, FERRULE_INVALID,
                     "%s is not a safetensors file with a header of up to 1 MiB, or is cut short; "
                     "get it again",
                     name);
        return NULL;
    }
    safetensors *file = g_new(safetensors, 1);
    *file = (safetensors){g_strdup(name), g_bytes_ref(content), reader.rest,
                          g_steal_pointer(&header), g_ptr_array_new_with_free_func(g_free)};
    return file;
}

safetensors *safetensors_open(const char *path, ferrule_error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, &failure);
    if (!mapped) {
        error_format(error, FERRULE_INVALID, "cannot read %s: %s", path, failure->message);
        return NULL;
    }
    g_autoptr(GBytes) content = g_mapped_file_get_bytes(mapped);
    return safetensors_parse(content, path, error);
}

bool safetensors_has(const safetensors *file, const char *tensor)
{
    return json_object_get(file->header, tensor) != NULL;
}

static float from_single(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_brain(uint32_t bits)
{
    return from_single(bits << 16);
}

static float from_half(uint32_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    float fraction = (float)(bits & 1023);
    float size = exponent == 31 ? INFINITY
                 : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

typedef struct {
    const char *name;
    size_t size;
    float (*convert)(uint32_t bits);
} element_type;

static const element_type *find_type(const char *name)
{
    static const element_type types[] = {
        {"F32", 4, from_single}, {"F16", 2, from_half}, {"BF16", 2, from_brain}};
    for (size_t index = 0; index < G_N_ELEMENTS(types); index++)
        if (strcmp(types[index].name, name) == 0)
            return &types[index];
    return NULL;
}

/* Floats that the processor can use as they lie are not copied. */
static const float *as_floats(safetensors *file, const element_type *type, bytes stored)
{
    if (type->size == sizeof(float) && G_BYTE_ORDER == G_LITTLE_ENDIAN &&
        (uintptr_t)stored.data % sizeof(float) == 0)
        return (const float *)(const void *)stored.data;
    size_t count = stored.size / type->size;
    float *values = g_new(float, count);
    for (size_t index = 0; index < count; index++) {
        uint32_t bits = 0;
        memcpy(&bits, stored.data + index * type->size, type->size);
        values[index] = type->convert(GUINT32_FROM_LE(bits));
    }
    g_ptr_array_add(file->converted, values);
    return values;
}

const float *safetensors_floats(safetensors *file, const char *tensor, size_t rows, size_t columns,
                                ferrule_error *error)
{
    const char *type_name = "", *problem = NULL;
    json_t *shape = NULL;
    json_int_t start = 0, end = 0;
    bool listed = json_unpack(json_object_get(file->header, tensor), "{ss so s[II]}", "dtype",
                              &type_name, "shape", &shape, "data_offsets", &start, &end) == 0;
    const element_type *type = find_type(type_name);
    g_autoptr(json_t) wanted =
        json_pack(columns ? "[II]" : "[I]", (json_int_t)rows, (json_int_t)columns);
    if (!listed)
        problem = "is missing";
    else if (!type)
        problem = "is not F32, F16 or BF16";
    else if (!json_equal(shape, wanted))
        problem = "has not the shape that config.json gives";
    else if (start < 0 || end < start || (uint64_t)end > file->data.size ||
             (size_t)(end - start) != rows * MAX(columns, 1) * type->size)
        problem = "is cut short";
    else
        return as_floats(file, type, (bytes){file->data.data + start, (size_t)(end - start)});
    error_format(error, FERRULE_INVALID, "%s: the tensor %s %s; give a whole BERT model",
                 file->name, tensor, problem);
    return NULL;
}
