/* The input as the rows of a table of devices, and as a stored predictor for them. */
#include "common/sdk/member/buffer.h"
#include "services/vulnd/attack/predictor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ferrule_error error;
    g_autoptr(catalogue) weaknesses = catalogue_new();
    g_autoptr(GByteArray) text = buffer_copy(bytes_of_text("brand,price,cwe\nacme,5,284\n"));
    buffer_append(text, (bytes){data, size});
    g_autoptr(GPtrArray) devices =
        devices_parse(bytes_of_array(text), "in", false, weaknesses, &error);
    g_autoptr(predictor) model = predictor_load(&(stored_reader){.at = data, .left = size});
    g_autoptr(device_row) bare = device_row_new();
    float scores[ATTACK_CLASSES];
    if (model)
        predictor_predict(model, devices ? devices->pdata[0] : bare, scores);
    return 0;
}
