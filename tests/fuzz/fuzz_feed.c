/* The first byte chooses the start of a real file, so that short runs get past the sniffing. */
#include "services/vulnd/data/catalogue.h"
#include "services/vulnd/data/names.h"

static const char *const starts[] = {
    "",
    "{\"vulnerabilities\":[{\"cve\":{\"configurations\":[{\"nodes\":[{\"cpeMatch\":[{",
    "<Weakness_Catalog><Weaknesses><Weakness ID=\"",
    "cve\tcpe_vulnerable\tcpe_platform\tvendor\tproduct\tdescription\n",
    "id,in_1003,parents_1000,name\n",
};

static void take_cve(G_GNUC_UNUSED void *context, const cve_entry *entry)
{
    g_assert_true(g_utf8_validate(entry->description, -1, NULL));
    for (size_t index = 0; index < entry->product_count; index++) {
        g_autofree char *vendor = name_vendor(entry->products[index].vendor);
        g_autofree char *product = name_product(vendor, entry->products[index].product);
        name_find(entry->description, product, NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    g_autoptr(GString) content = g_string_new(starts[data[0] % G_N_ELEMENTS(starts)]);
    g_string_append_len(content, (const char *)data + 1, (gssize)size - 1);
    g_autoptr(catalogue) weaknesses = catalogue_new();
    feed_sink sink = catalogue_sink(weaknesses);
    sink.cve = take_cve;
    ferrule_error error;
    if (feed_parse(content, "in", &sink, &error) == FEED_READ)
        for (unsigned id = 0; id < 10; id++)
            catalogue_simplify(weaknesses, id);
    return 0;
}
