#include "services/malxd/features/ember.h"
#include "tests/fuzz/splice.h"

static const char sample[] =
    "{\"general\":{\"size\":9,\"entropy\":1,\"start_bytes\":[77,90]},"
    "\"histogram\":[1,2],\"byteentropy\":[3],\"strings\":{\"numstrings\":1,"
    "\"printabledist\":[2],\"string_counts\":{\"url\":1}},\"header\":{\"coff\":{\"machine\":\""
    "IMAGE_FILE_MACHINE_I386\",\"characteristics\":[\"DLL\"]},\"optional\":{\"subsystem\":\"IM"
    "AGE_SUBSYSTEM_NATIVE\"}},\"section\":{\"entry\":\".text\",\"sections\":[{\"name\":\".text"
    "\",\"size\":1,\"vsize\":2,\"props\":[\"MEM_READ\"]}],\"overlay\":{\"size\":1}},"
    "\"imports\":{\"a.dll\":[\"f\"]},\"exports\":[\"g\"],\"datadirectories\":[{\"has_relocs\":"
    "1},{\"size\":1,\"virtual_address\":2}],\"richheader\":[1,2],\"authenticode\":{\"num_certs"
    "\":1},\"pefilewarnings\":[\"w\"]}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(spliced) line = splice_sample(bytes_of_text(sample), &(bytes_reader){{data, size}});
    g_autoptr(json_t) raw = json_loadb((const char *)line.data, line.size, JSON_ALLOW_NUL, NULL);
    float vector[EMBER_WIDTH];
    if (raw) {
        ember_from_json(raw, vector);
        ember2_from_json(raw, vector);
    }
    return 0;
}
