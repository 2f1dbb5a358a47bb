/* The first byte chooses a file of each kind, and the rest edits it. */
#include "services/vulnd/data/catalogue.h"
#include "services/vulnd/data/names.h"
#include "tests/fuzz/splice.h"

static const char *const samples[] = {
    "{\"vulnerabilities\":[{\"cve\":{\"id\":\"CVE-1-2\",\"published\":\"2020-01-02\","
    "\"descriptions\":[{\"lang\":\"en\",\"value\":\"v p\"}],\"metrics\":{\"cvssMetricV31\":[{\""
    "cvssData\":{\"baseScore\":5}}]},\"weaknesses\":[{\"type\":\"Primary\","
    "\"description\":[{\"value\":\"CWE-7\"}]}],\"affected\":[{\"affectedData\":[{\"vendor\":\""
    "v\",\"product\":\"p\",\"defaultStatus\":\"unaffected\",\"versions\":[{\"status\":\"affect"
    "ed\"}]}]}],\"configurations\":[{\"nodes\":[{\"cpeMatch\":[{\"vulnerable\":true,"
    "\"criteria\":\"cpe:2.3:o:v:p\\\\:1:*\",\"versionEndExcluding\":\"2\"}]}]}]}},"
    "{\"cveID\":\"CVE-1-3\",\"product\":\"p\",\"cwes\":[\"CWE-7\"]}]}",

    "{\"vulnerabilities\":[{\"cve\":\"CVE-1-2\",\"notes\":[{\"category\":\"summary\","
    "\"text\":\"t\"}],\"product_status\":{\"known_affected\":[\"1\",\"3\"]}}],"
    "\"product_tree\":{\"branches\":[{\"category\":\"vendor\",\"name\":\"v\","
    "\"branches\":[{\"category\":\"product_name\",\"name\":\"firmware\","
    "\"product\":{\"product_id\":\"1\"}}]}],\"full_product_names\":[{\"product_id\":\"2\","
    "\"name\":\"q\"}],\"relationships\":[{\"product_reference\":\"1\","
    "\"relates_to_product_reference\":\"2\",\"full_product_name\":{\"product_id\":\"3\"}}]}}",

    "{\"cveMetadata\":{\"cveId\":\"CVE-1-2\"},\"containers\":{\"cna\":{\"affected\":[{\"vendor"
    "\":\"v\",\"product\":\"p\",\"defaultStatus\":\"unaffected\",\"versions\":[{\"status\":\"a"
    "ffected\"}]}],\"metrics\":[{\"cvssV4_0\":{\"baseScore\":5}}]}}}",

    "<Weakness_Catalog><Weaknesses><Weakness ID=\"1\" Name=\"n (m)\">"
    "<Description>d</Description><Related_Weaknesses><Related_Weakness Nature=\"ChildOf\" CWE_"
    "ID=\"2\" View_ID=\"1000\"/></Related_Weaknesses></Weakness></Weaknesses>"
    "<Views><View ID=\"1003\"><Members><Has_Member CWE_ID=\"1\"/></Members>"
    "</View></Views><Attack_Patterns><Attack_Pattern ID=\"1\"><Mitigations>"
    "<Mitigation>m</Mitigation></Mitigations></Attack_Pattern></Attack_Patterns>"
    "</Weakness_Catalog>",

    "cve\tcpe\tcpe_platform\tvendor\tproduct\tpublished\tcvss\tdescription\n"
    "CVE-1-2\to:v:p\tcpe:/h:v:p%2b\tV AG;w\tp (x);q\t14.03.2021\t7,5\t\"v p\"\n",

    "id,in_1003,parents_1000,name\n"
    "1,0,2;3,a\n"
    "2,1,1,b\n",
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

static void take_pattern(G_GNUC_UNUSED void *context, const capec_entry *entry)
{
    g_assert_true(g_utf8_validate(entry->mitigations, -1, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes_reader edits = {{data, size}};
    const char *sample = samples[bytes_read_u8(&edits) % G_N_ELEMENTS(samples)];
    g_auto(spliced) file = splice_sample(bytes_of_text(sample), &edits);
    g_autoptr(GString) content = g_string_new_len((const char *)file.data, (gssize)file.size);
    g_autoptr(catalogue) weaknesses = catalogue_new();
    feed_sink sink = catalogue_sink(weaknesses);
    sink.cve = take_cve;
    sink.capec = take_pattern;
    ferrule_error error;
    if (feed_parse(content, "in", &sink, &error) == FEED_READ)
        for (unsigned id = 0; id < 10; id++)
            catalogue_simplify(weaknesses, id);
    return 0;
}
