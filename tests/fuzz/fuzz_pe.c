#include <math.h>

#include "services/malxd/features/strings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static string_scanner *scanner;
    if (!scanner)
        scanner = string_scanner_new();
    g_auto(pe_file) pe;
    if (pe_parse((bytes){data, size}, &pe) != PE_PARSED) {
        g_assert_nonnull(pe.damage);
        return 0;
    }
    float vector[EMBER_WIDTH];
    ember_from_file(scanner, &pe, vector);
    for (size_t index = 0; index < EMBER_WIDTH; index++)
        g_assert_true(isfinite(vector[index]));
    return 0;
}
