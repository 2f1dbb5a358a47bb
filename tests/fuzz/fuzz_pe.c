/* The input edits an inert file that has a table of each kind, and no code. */
#include <math.h>

#include "services/malxd/features/strings.h"
#include "tests/fuzz/splice.h"

/* Its one section lies at the same place in the file as in memory. */
/* clang-format off */
enum {
    COFF = 0xc4, OPTIONAL = 0xd8, DIRECTORIES = 0x138, SECTION = 0x1b8, CONTENT = 0x200,
    EXPORTS = 0x200, IMPORTS = 0x240, RESOURCES = 0x280, VERSION = 0x2e0, RELOCATIONS = 0x3c0,
    OTHERS = 0x3e0, LISTS = 0x440, NAME = 0x460, CERTIFICATES = 0x600,
};

static const uint32_t words[][2] = {
    {0, 0x5a4d}, {60, COFF - 4}, {COFF - 4, 0x4550}, {COFF, 0x1014c}, {COFF + 16, 0x210200e0},
    {0x80, 0x536e6144}, {0x90, 0x10002}, {0x94, 3}, {0x98, 0x68636952}, /* the Rich header */
    {OPTIONAL, 0x10b}, {OPTIONAL + 16, CONTENT}, {OPTIONAL + 28, 0x400000}, {OPTIONAL + 32, 512},
    {OPTIONAL + 36, 512}, {OPTIONAL + 56, CERTIFICATES}, {OPTIONAL + 60, CONTENT},
    {OPTIONAL + 92, 16},
    {DIRECTORIES, EXPORTS}, {DIRECTORIES + 4, 40}, {DIRECTORIES + 8, IMPORTS},
    {DIRECTORIES + 12, 40}, {DIRECTORIES + 16, RESOURCES}, {DIRECTORIES + 20, 320},
    {DIRECTORIES + 24, OTHERS}, {DIRECTORIES + 28, 12}, {DIRECTORIES + 32, CERTIFICATES},
    {DIRECTORIES + 36, 584}, {DIRECTORIES + 40, RELOCATIONS}, {DIRECTORIES + 44, 12},
    {DIRECTORIES + 80, OTHERS}, {DIRECTORIES + 84, 64},
    {SECTION, 0x7461642e}, {SECTION + 8, 1024}, {SECTION + 12, CONTENT}, {SECTION + 16, 1024},
    {SECTION + 20, CONTENT}, {SECTION + 36, 0x40000040},
    {EXPORTS + 20, 1}, {EXPORTS + 24, 1}, {EXPORTS + 28, LISTS}, {EXPORTS + 32, LISTS},
    {EXPORTS + 36, LISTS + 8},
    {IMPORTS, LISTS}, {IMPORTS + 12, NAME}, {IMPORTS + 16, LISTS},
    {RESOURCES + 12, 0x10000}, {RESOURCES + 16, 16}, {RESOURCES + 20, 0x80000018},
    {RESOURCES + 36, 0x10000}, {RESOURCES + 40, 1}, {RESOURCES + 44, 0x80000030},
    {RESOURCES + 60, 0x10000}, {RESOURCES + 68, 72}, {RESOURCES + 72, VERSION},
    {RESOURCES + 76, 224}, {VERSION, 0x3400e0}, {VERSION + 92, 100},
    {RELOCATIONS, CONTENT}, {RELOCATIONS + 4, 12}, {RELOCATIONS + 8, 0x30043000}, {OTHERS, 64},
    {LISTS, NAME}, {LISTS + 4, 0x80000001}, {NAME, 0x5f327377}, {NAME + 4, 0x642e3233},
    {NAME + 8, 0x6c6c}, {CERTIFICATES, 584}, {CERTIFICATES + 4, 0x20200},
};
/* clang-format on */

/* From tests/rig/pe.py: countersigned, with a nested signature that has a time stamp. */
static const char signature[] =
    "MIICOQYJKoZIhvcNAQcCoIICKjCCAiYCAQExAjAAMB4GCisGAQQBgjcCAQSgEDAOMAwGCisGAQQBgjcCAQ+gFzAVM"
    "BMCAQEwADAEcm9vdDAAMARyb290MYIB4jCCAd4CAQEwADAAoCkwFgYJKoZIhvcNAQkDMQkGByqGSIb3DQEwDwYJKo"
    "ZIhvcNAQkEMQIEADAABAChggGkMGUGCSqGSIb3DQEJBjFYMFYCAQEwADAAoEcwFgYJKoZIhvcNAQkDMQkGByqGSIb"
    "3DQEwDwYJKoZIhvcNAQkEMQIEADAcBgkqhkiG9w0BCQUxDxcNNzAwMTAxMDAwMTQwWjAABAChADCCATkGCisGAQQB"
    "gjcCBAExggEpMIIBJQYJKoZIhvcNAQcCoIIBFjCCARICAQExAjAAMB4GCisGAQQBgjcCAQSgEDAOMAwGCisGAQQBg"
    "jcCAQ+gADGCAOUwggDhAgEBMAAwAKApMBYGCSqGSIb3DQEJAzEJBgcqhkiG9w0BMA8GCSqGSIb3DQEJBDECBAAwAA"
    "QAoYIApzCCAKMGCisGAQQBgjcDAwExggCTMIIAjwYJKoZIhvcNAQcCoIIAgDB+AgEBMQIwADA3BgsqhkiG9w0BCRA"
    "BBKAoBCYwJAIBAQYHKoZIhvcNATAAAgEBGBExOTcwMDEwMTAwMDMyMC41WqAAMTowOAIBATAAMACgKTAWBgkqhkiG"
    "9w0BCQMxCQYHKoZIhvcNATAPBgkqhkiG9w0BCQQxAgQAMAAEAKEA";

static GByteArray *sample_file(void)
{
    uint8_t image[CERTIFICATES + 584] = {0};
    for (size_t index = 0; index < G_N_ELEMENTS(words); index++)
        memcpy(image + words[index][0], &(uint32_t){GUINT32_TO_LE(words[index][1])}, 4);
    memcpy(image + VERSION + 6, u"VS_VERSION_INFO", sizeof u"VS_VERSION_INFO");
    memcpy(image + VERSION + 98, u"StringFileInfo", sizeof u"StringFileInfo");
    g_base64_decode_step(signature, strlen(signature), image + CERTIFICATES + 8, &(int){0},
                         &(unsigned){0});
    g_auto(pe_file) pe;
    g_assert_true(pe_parse((bytes){image, sizeof image}, &pe) == PE_PARSED);
    g_assert_true(pe.imports->len && pe.exports->len && pe.signatures.count == 2);
    return buffer_copy((bytes){image, sizeof image});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static string_scanner *scanner;
    static GByteArray *sample;
    scanner = scanner ? scanner : string_scanner_new();
    sample = sample ? sample : sample_file();
    g_auto(spliced) file = splice_sample(bytes_of_array(sample), &(bytes_reader){{data, size}});
    g_auto(pe_file) pe;
    if (pe_parse(bytes_of_spliced(file), &pe) != PE_PARSED) {
        g_assert_nonnull(pe.damage);
        return 0;
    }
    float vector[EMBER_WIDTH];
    ember_from_file(scanner, &pe, vector);
    for (size_t index = 0; index < EMBER_WIDTH; index++)
        g_assert_true(isfinite(vector[index]));
    return 0;
}
