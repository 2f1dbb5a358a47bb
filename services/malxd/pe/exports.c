#include "services/malxd/pe/reader.h"

enum { DIRECTORY_SIZE = 40, MOST_EXPORTS = 8192, MOST_SAME_NAMES = 10, MOST_SAME_ADDRESSES = 120 };
enum { MOST_FAULTS = 10 };

typedef struct {
    pe_file *pe;
    uint32_t base, function_count, name_count, functions_address, names_address;
    bytes functions, names, ordinals;
    uint8_t named[(UINT16_MAX + 1) / 8]; /* a bit for each function that has a name */
} export_tables;

static bool read_table(pe_file *pe, uint32_t address, uint32_t count, bytes *table)
{
    return pe_read(pe, address, 4 * (int64_t)count, table);
}

/* How many of the declared entries there is room for in the table's section. */
static int64_t entries_within(pe_file *pe, uint32_t address, uint32_t declared)
{
    const pe_section *section = pe_section_at(pe, address);
    int64_t room = section ? section->virtual_address + (int64_t)section->content.size - address
                           : (int64_t)pe->file.size;
    if (declared > room / 4 && declared > 0)
        pe_damage(pe, "it declares more exports than it has room for");
    return MIN(declared, room / 4);
}

/* Returns how often `key` has now been seen. */
static unsigned tally(GHashTable *counts, uint64_t key)
{
    gpointer packed = GSIZE_TO_POINTER(key);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, packed)) + 1;
    g_hash_table_insert(counts, packed, GUINT_TO_POINTER(count));
    return count;
}

static uint64_t fingerprint(bytes name, uint32_t address)
{
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t index = 0; index < name.size; index++)
        hash = (hash ^ name.data[index]) * UINT64_C(0x100000001b3);
    return hash;
}

static bool admits_name(pe_file *pe, GHashTable *counts, bytes name, uint32_t function)
{
    if (tally(counts, fingerprint(name, function)) > MOST_SAME_NAMES)
        return pe_warn(pe, PE_EXPORTS_CORRUPT);
    return g_hash_table_size(counts) <= MOST_EXPORTS || pe_warn(pe, PE_EXPORT_NAME_COUNT);
}

/* False if the whole directory is to be disbelieved. */
static bool read_named(export_tables *tables)
{
    pe_file *pe = tables->pe;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    int64_t count = entries_within(pe, tables->names_address, tables->name_count), offset;
    unsigned faults = 0;
    for (size_t index = 0; (int64_t)index < count && pe_spend(pe, 1); index++) {
        if (2 * index + 2 > tables->ordinals.size)
            return false;
        size_t slot = pe_u16(tables->ordinals.data + 2 * index);
        if (4 * slot + 4 > tables->functions.size)
            return false;
        uint32_t function = pe_u32(tables->functions.data + 4 * slot);
        if (function == 0)
            continue;
        if (4 * index + 4 > tables->names.size)
            return !pe_warn(pe, PE_EXPORT_NAMES);
        uint32_t address = pe_u32(tables->names.data + 4 * index);
        pe_symbol symbol = {pe_name(pe, address), (uint64_t)tables->base + slot};
        bool mapped = pe_offset(pe, address, &offset);
        faults += mapped ? 0 : 2;
        if (faults >= MOST_FAULTS ||
            !pe_name_is_of(symbol.name, "_!\"#$%&'()*+,-./:<>?[\\]^`{|}~@"))
            return !pe_warn(pe, PE_EXPORT_NAMES);
        if (!mapped)
            continue;
        if (!admits_name(pe, counts, symbol.name, function))
            break;
        g_array_append_val(pe->exports, symbol);
        tables->named[slot / 8] |= (uint8_t)(1 << slot % 8);
    }
    return true;
}

static bool read_unnamed(export_tables *tables)
{
    pe_file *pe = tables->pe;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    int64_t count = entries_within(pe, tables->functions_address, tables->function_count);
    unsigned faults = 0;
    for (size_t slot = 0; (int64_t)slot < count; slot++) {
        if (slot <= UINT16_MAX && tables->named[slot / 8] >> slot % 8 & 1)
            continue;
        bool present = 4 * slot + 4 <= tables->functions.size;
        if (!present && ++faults >= MOST_FAULTS)
            return pe_warn(pe, PE_EXPORT_FUNCTIONS);
        uint64_t function = present ? pe_u32(tables->functions.data + 4 * slot) : UINT64_MAX;
        if (function == 0)
            continue;
        if (tally(counts, function) > MOST_SAME_ADDRESSES)
            return !pe_warn(pe, PE_EXPORTS_CORRUPT);
        if (g_hash_table_size(counts) > MOST_EXPORTS)
            return !pe_warn(pe, PE_EXPORT_ORDINAL_COUNT);
        pe_symbol symbol = {.ordinal = (uint64_t)tables->base + slot};
        g_array_append_val(pe->exports, symbol);
    }
    return true;
}

void pe_read_exports(pe_file *pe, pe_directory directory)
{
    const uint8_t *header = pe_record(pe, directory.address, DIRECTORY_SIZE, PE_EXPORT_ADDRESS);
    if (!header)
        return;
    export_tables tables = {.pe = pe,
                            .base = pe_u32(header + 16),
                            .function_count = pe_u32(header + 20),
                            .name_count = pe_u32(header + 24),
                            .functions_address = pe_u32(header + 28),
                            .names_address = pe_u32(header + 32)};
    if (!read_table(pe, tables.names_address, tables.name_count, &tables.names) ||
        !read_table(pe, pe_u32(header + 36), tables.name_count, &tables.ordinals) ||
        !read_table(pe, tables.functions_address, tables.function_count, &tables.functions)) {
        pe_warn(pe, PE_EXPORT_ADDRESS);
    } else if (!read_named(&tables) || !read_unnamed(&tables)) {
        pe_damage(pe, "its export tables contradict each other");
        g_array_set_size(pe->exports, 0);
    }
}
