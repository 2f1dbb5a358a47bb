/* The table of functions and their unwind data, which 64-bit images have. */
#include "services/malxd/pe/reader.h"

enum { FUNCTION_SIZE = 12, UNWIND_HEADER_SIZE = 4, CHAINED = 4 };

/* One function's unwind data continues with another's. */
typedef struct {
    uint32_t unwind_address, target;
} chain_link;

/* How many two-byte slots the code takes; 0 if it is unknown. */
static size_t slots_of(uint8_t code, bool *seen_epilogue)
{
    enum { ALLOCATE_LARGE = 1, EPILOGUE = 6 };
    static const uint8_t slots[16] = {1, 2, 1, 1, 2, 3, 1, 0, 2, 3, 1};
    unsigned operation = code & 15, detail = code >> 4;
    if (operation == ALLOCATE_LARGE && detail != 0)
        return 3;
    if (operation == EPILOGUE && !*seen_epilogue) {
        *seen_epilogue = true;
        return detail & 1 ? 1 : 2;
    }
    return slots[operation];
}

static bool check_codes(pe_file *pe, bytes unwind)
{
    bool seen_epilogue = false;
    size_t end = UNWIND_HEADER_SIZE + 2 * (size_t)unwind.data[2];
    for (size_t at = UNWIND_HEADER_SIZE; at < end;) {
        size_t slots = slots_of(unwind.data[at + 1], &seen_epilogue);
        if (slots == 0)
            return pe_warn(pe, PE_UNWIND_CODE);
        at += 2 * slots;
        if (at > unwind.size)
            return pe_warn(pe, PE_DIRECTORY_FAILED);
    }
    return pe_spend(pe, unwind.data[2] / 4);
}

static bool read_unwind(pe_file *pe, uint32_t address, GArray *links)
{
    bytes unwind;
    if (!pe_read(pe, address, UNWIND_HEADER_SIZE, &unwind) || unwind.size < UNWIND_HEADER_SIZE)
        return pe_warn(pe, PE_DIRECTORY_FAILED);
    unsigned version = unwind.data[0] & 7, flags = unwind.data[0] >> 3;
    int64_t codes_end = UNWIND_HEADER_SIZE + 2 * ((unwind.data[2] + 1) & ~1);
    int64_t size = codes_end + (flags ? 4 : 0);
    if (!pe_read(pe, address, size, &unwind) || (int64_t)unwind.size < size)
        return true;
    if (version != 1 && version != 2)
        return pe_warn(pe, PE_UNWIND_VERSION);
    if (!check_codes(pe, unwind))
        return false;
    if (flags & CHAINED) {
        chain_link link = {address, pe_u32(unwind.data + codes_end)};
        g_array_append_val(links, link);
    }
    return true;
}

static void check_links(pe_file *pe, const GArray *starts, const GArray *links)
{
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) chained = g_hash_table_new(NULL, NULL);
    for (guint index = 0; index < starts->len; index++)
        g_hash_table_add(functions, GUINT_TO_POINTER(g_array_index(starts, uint32_t, index)));
    for (guint index = 0; index < links->len; index++) {
        chain_link link = g_array_index(links, chain_link, index);
        if (!g_hash_table_contains(functions, GUINT_TO_POINTER(link.target)))
            pe_warn(pe, PE_UNWIND_CHAIN_BROKEN);
        else if (!g_hash_table_add(chained, GUINT_TO_POINTER(link.unwind_address)))
            pe_warn(pe, PE_UNWIND_CHAIN_SHARED);
    }
}

void pe_read_exceptions(pe_file *pe, pe_directory directory)
{
    if (pe_machine(pe) != PE_MACHINE_AMD64 && pe_machine(pe) != PE_MACHINE_IA64)
        return;
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(chain_link));
    for (int64_t at = 0; at + FUNCTION_SIZE <= directory.size; at += FUNCTION_SIZE) {
        const uint8_t *function =
            pe_record(pe, directory.address + at, FUNCTION_SIZE, PE_DIRECTORY_FAILED);
        if (!function)
            break;
        uint32_t start = pe_u32(function), unwind = pe_u32(function + 8);
        if (unwind % 2 == 0 && !read_unwind(pe, unwind, links))
            break;
        g_array_append_val(starts, start);
    }
    if (links->len && !pe->warnings[PE_DIRECTORY_FAILED])
        check_links(pe, starts, links);
}
