#include "services/malxd/features/raw.h"

#include "common/io/cell.h"

static double number_of(const json_t *value)
{
    if (!json_is_string(value))
        return json_is_true(value) ? 1 : json_number_value(value);
    double number;
    return cell_number(json_string_value(value), '.', &number) ? number : 0;
}

double raw_number(const json_t *object, const char *key)
{
    return number_of(json_object_get(object, key));
}

bytes raw_text(const json_t *value)
{
    if (!json_is_string(value))
        return bytes_of_text("");
    return (bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

bool raw_list_has(const json_t *list, const char *text)
{
    for (size_t index = 0; index < json_array_size(list); index++)
        if (g_strcmp0(json_string_value(json_array_get(list, index)), text) == 0)
            return true;
    return false;
}

void raw_numbers(const json_t *list, double *out, size_t count)
{
    for (size_t index = 0; index < count; index++)
        out[index] = number_of(json_array_get(list, index));
}

const char *raw_missing(const json_t *raw, const char *const *keys)
{
    static const char *const histograms[] = {"histogram", "byteentropy"};
    for (size_t index = 0; index < G_N_ELEMENTS(histograms); index++)
        if (json_array_size(json_object_get(raw, histograms[index])) != 256)
            return histograms[index];
    for (; *keys; keys++) {
        const json_t *part = json_object_get(raw, *keys);
        if (!json_is_object(part) && !json_is_array(part))
            return *keys;
    }
    return NULL;
}

void raw_add_content(const json_t *raw, double *sums)
{
    raw_numbers(json_object_get(raw, "histogram"), sums, 256);
    raw_numbers(json_object_get(raw, "byteentropy"), sums + 256, 256);
    parts_share_out(sums);
    parts_share_out(sums + 256);
    const json_t *strings = json_object_get(raw, "strings");
    double *statistics = sums + 512;
    statistics[0] = raw_number(strings, "numstrings");
    raw_numbers(json_object_get(strings, "printabledist"), statistics + 3, EMBER_PRINTABLES);
    parts_finish_strings(statistics);
    statistics[3 + EMBER_PRINTABLES] = raw_number(strings, "entropy");
}

void raw_add_imports(const json_t *raw, import_tally tally, double *counts)
{
    const char *library;
    json_t *functions;
    json_object_foreach (json_object_get(raw, "imports"), library, functions) {
        import_tally_library(&tally, library);
        for (size_t index = 0; index < json_array_size(functions); index++)
            import_tally_function(&tally, raw_text(json_array_get(functions, index)));
    }
    import_tally_finish(&tally, counts);
}
