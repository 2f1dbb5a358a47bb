/* The first byte chooses the start and end of a real file, and the rest goes between them. */
#include "services/vulnd/assess/devices.h"
#include "services/vulnd/assess/version.h"

static const char *const frames[][2] = {
    {"", ""},
    {"vendor,model,firmware,cpe\n", ""},
    {"{\"bomFormat\":\"CycloneDX\",\"components\":[{\"name\":\"a\",\"cpe\":\"cpe:/a:", "\"}]}"},
    {"<nmaprun><host><os><osmatch accuracy=\"99\"><osclass><cpe>cpe:/o:",
     "</cpe></osclass></osmatch></os></host></nmaprun>"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const char *const *frame = frames[data[0] % G_N_ELEMENTS(frames)];
    g_autoptr(GString) content = g_string_new(frame[0]);
    g_string_append(g_string_append_len(content, (const char *)data + 1, (gssize)size - 1),
                    frame[1]);
    g_autoptr(device_list) devices = device_list_new();
    ferrule_error error;
    if (!device_list_parse(devices, (bytes){(uint8_t *)content->str, content->len}, "in", &error))
        return 0;
    for (guint index = 0; index < devices->items->len; index++) {
        const device *item = &g_array_index(devices->items, device, index);
        g_assert_true(g_utf8_validate(item->model, -1, NULL));
        g_assert_true(version_compare(item->firmware, item->firmware) == VERSION_SAME);
        version_fit_range(item->firmware, &(version_range){item->model, item->vendor, "", ""});
    }
    return 0;
}
