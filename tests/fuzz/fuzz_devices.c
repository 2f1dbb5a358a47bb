/* The first byte chooses a file of each kind, and the rest edits it. */
#include "services/vulnd/assess/devices.h"
#include "services/vulnd/assess/version.h"
#include "tests/fuzz/splice.h"

static const char *const samples[] = {
    "vendor,model,firmware,cpe\n"
    "v,1.0rc1,V1.0b2,\n"
    ",,,cpe:2.3:o:v:p:1:sp1\n",

    "{\"bomFormat\":\"CycloneDX\",\"components\":[{\"name\":\"a\",\"version\":\"1:2\","
    "\"components\":[{\"name\":\"b\",\"cpe\":\"cpe:/a:v:p%2b:1\"}]}]}",

    "<bom><components><component><name>a</name><version>1</version><supplier>"
    "<name>v</name></supplier><components/></component></components></bom>",

    "<nmaprun><host><address addr=\"a\" addrtype=\"mac\"/><ports><port>"
    "<state state=\"open\"/><service product=\"p\"><cpe>cpe:/a:v:p:1</cpe>"
    "</service><script id=\"s7-info\"><elem key=\"Version\">3</elem></script>"
    "</port></ports><os><osmatch accuracy=\"99\"><osclass><cpe>cpe:/o:v:p:2</cpe>"
    "</osclass></osmatch></os></host></nmaprun>",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes_reader edits = {{data, size}};
    const char *sample = samples[bytes_read_u8(&edits) % G_N_ELEMENTS(samples)];
    g_auto(spliced) file = splice_sample(bytes_of_text(sample), &edits);
    g_autoptr(device_list) devices = device_list_new();
    ferrule_error error;
    if (!device_list_parse(devices, bytes_of_spliced(file), "in", &error))
        return 0;
    for (guint index = 0; index < devices->items->len; index++) {
        const device *item = &g_array_index(devices->items, device, index);
        g_assert_true(g_utf8_validate(item->model, -1, NULL));
        g_assert_true(version_compare(item->firmware, item->firmware) == VERSION_SAME);
        version_fit_range(item->firmware, &(version_range){item->model, item->vendor, "", ""});
    }
    return 0;
}
