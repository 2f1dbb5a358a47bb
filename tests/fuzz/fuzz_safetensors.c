/* The input is a header, so that the fuzzer need not guess its size. */
#include "common/ml/text/safetensors.h"
#include "common/sdk/member/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] = "{\"w\":{\"shape\":[2,3],\"dtype\":\"F16\",\"data_offsets\":[";
    uint64_t header_size = GUINT64_TO_LE(size + strlen(start) + 3);
    GByteArray *built = buffer_copy((bytes){(const uint8_t *)&header_size, sizeof header_size});
    buffer_append(built, bytes_of_text(start));
    buffer_append(built, (bytes){data, size});
    buffer_append(built, bytes_of_text("]}}twenty-four bytes of data"));
    GBytes *contents[] = {g_byte_array_free_to_bytes(built), g_bytes_new(data, size)};
    for (size_t index = 0; index < G_N_ELEMENTS(contents); index++) {
        g_autoptr(safetensors) file = safetensors_parse(contents[index], "in", NULL);
        const float *values = file ? safetensors_floats(file, "w", 2, 3, NULL) : NULL;
        g_free(g_memdup2(values, 6 * sizeof *values));
        g_bytes_unref(contents[index]);
    }
    return 0;
}
