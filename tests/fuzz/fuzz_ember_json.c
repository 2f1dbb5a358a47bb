#include "services/malxd/features/ember.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) raw = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
    float vector[EMBER_WIDTH];
    if (raw) {
        ember_from_json(raw, vector);
        ember2_from_json(raw, vector);
    }
    return 0;
}
