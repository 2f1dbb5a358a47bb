/* The input as the rows of a table of devices, and as edits to a stored predictor for them. */
#include "services/vulnd/attack/predictor.h"
#include "tests/fuzz/splice.h"

static GPtrArray *parse_rows(bytes rows)
{
    ferrule_error error;
    g_autoptr(catalogue) weaknesses = catalogue_new();
    g_autoptr(GByteArray) text = buffer_copy(bytes_of_text("brand,price,cwe\nacme,5,284\n"));
    buffer_append(text, rows);
    return devices_parse(bytes_of_array(text), "in", false, weaknesses, &error);
}

static GByteArray *sample_file(void)
{
    g_autoptr(GPtrArray) devices = parse_rows(bytes_of_text("acme,6,707\n"));
    ((device_row *)devices->pdata[0])->labels = 1;
    g_autoptr(predictor) model = predictor_train(devices, &(predictor_plan){.trees = 2}, NULL);
    GByteArray *out = g_byte_array_new();
    predictor_save(model, out);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static GByteArray *sample;
    sample = sample ? sample : sample_file();
    g_autoptr(GPtrArray) devices = parse_rows((bytes){data, size});
    g_auto(spliced) file = splice_sample(bytes_of_array(sample), &(bytes_reader){{data, size}});
    g_autoptr(predictor) model =
        predictor_load(&(stored_reader){.at = file.data, .left = file.size});
    g_autoptr(device_row) bare = device_row_new();
    float scores[ATTACK_CLASSES];
    if (model)
        predictor_predict(model, devices ? devices->pdata[0] : bare, scores);
    return 0;
}
