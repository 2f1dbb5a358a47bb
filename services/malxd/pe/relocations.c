/* Base relocations, and the dynamic ones that the load configuration points to. */
#include "services/malxd/pe/reader.h"

enum { BLOCK_HEADER_SIZE = 8 };

/* The width of a block's entries, and the bits that no two of them should share. */
typedef struct {
    size_t width;
    uint16_t mask;
} entry_kind;

static const entry_kind ordinary = {2, 0xffff};

static void check_entries(pe_file *pe, int64_t address, int64_t size, entry_kind kind)
{
    bytes entries;
    if (!pe_read(pe, address, size, &entries)) {
        pe_warn(pe, PE_RELOCATION_ADDRESS);
        return;
    }
    if (entries.size < 2 * kind.width)
        return;
    uint8_t seen[(UINT16_MAX + 1) / 8] = {0};
    pe_spend(pe, 16);
    for (size_t at = 0; at + kind.width <= entries.size && pe_spend(pe, 1); at += kind.width) {
        unsigned entry = pe_u16(entries.data + at) & kind.mask;
        if (seen[entry / 8] >> entry % 8 & 1) {
            pe_warn(pe, PE_RELOCATIONS_OVERLAP);
            return;
        }
        seen[entry / 8] |= (uint8_t)(1 << entry % 8);
    }
}

static bool fits_image(pe_file *pe, const uint8_t *block)
{
    if (pe_u32(block) > pe_image_size(pe))
        return pe_warn(pe, PE_RELOCATION_TARGET);
    return pe_u32(block + 4) <= pe_image_size(pe) || pe_warn(pe, PE_RELOCATION_BLOCK_SIZE);
}

/* Whether there was a block. */
static bool read_blocks(pe_file *pe, int64_t address, int64_t size, entry_kind kind)
{
    bool found = false;
    for (int64_t end = address + size, block_size = 1; address < end && block_size;
         address += block_size) {
        const uint8_t *block =
            pe_record(pe, address, BLOCK_HEADER_SIZE, PE_RELOCATION_BLOCK_ADDRESS);
        if (!block || !fits_image(pe, block))
            break;
        block_size = pe_u32(block + 4);
        check_entries(pe, address + BLOCK_HEADER_SIZE, block_size - BLOCK_HEADER_SIZE, kind);
        found = true;
    }
    return found;
}

void pe_read_relocations(pe_file *pe, pe_directory directory)
{
    pe->has_relocations = read_blocks(pe, directory.address, directory.size, ordinary);
}

/* The next record of a function override, or NULL with `cut_short` raised. */
static const uint8_t *take(pe_file *pe, int64_t *address, int64_t size, pe_warning cut_short)
{
    bytes content;
    bool mapped = pe_read(pe, *address, size, &content);
    *address += size;
    if (mapped && pe_whole(pe, content, size))
        return content.data;
    pe_warn(pe, mapped ? cut_short : PE_DIRECTORY_FAILED);
    return NULL;
}

static void read_overrides(pe_file *pe, int64_t address)
{
    const uint8_t *header = take(pe, &address, 4, PE_OVERRIDE_HEADER);
    if (!header)
        return;
    for (int64_t end = address + pe_u32(header); address < end;) {
        const uint8_t *entry = take(pe, &address, 16, PE_OVERRIDE_ENTRY);
        if (!entry)
            return;
        address += pe_u32(entry + 8) & ~3u;
        read_blocks(pe, address, pe_u32(entry + 12), ordinary);
        address += pe_u32(entry + 12);
    }
    const uint8_t *decisions = take(pe, &address, 8, PE_DECISION_HEADER);
    uint32_t left = decisions ? pe_u32(decisions + 4) / 8 : 0;
    while (left > 0 && take(pe, &address, 8, PE_DECISION_NODE))
        left--;
}

static void read_dynamic_entries(pe_file *pe, int64_t address, int64_t end)
{
    enum { IMPORT_TRANSFER = 3, SWITCH_BRANCH = 5, FUNCTION_OVERRIDE = 7 };
    size_t width = pe->wide ? 8 : 4;
    while (address < end) {
        const uint8_t *entry =
            pe_record(pe, address, (int64_t)width + 4, PE_RELOCATION_BLOCK_ADDRESS);
        if (!entry)
            return;
        uint64_t symbol = pe_number(entry, width);
        int64_t size = pe_u32(entry + width);
        address += (int64_t)width + 4;
        if (symbol == FUNCTION_OVERRIDE)
            read_overrides(pe, address);
        else if (symbol > SWITCH_BRANCH)
            read_blocks(pe, address, size, ordinary);
        else if (symbol >= IMPORT_TRANSFER)
            read_blocks(pe, address, size, (entry_kind){symbol == IMPORT_TRANSFER ? 4 : 2, 0xfff});
        pe->has_dynamic_relocations |= symbol >= IMPORT_TRANSFER;
        address += size;
    }
}

static void read_dynamic_table(pe_file *pe, uint32_t offset, size_t section_number)
{
    if (offset == 0 || section_number == 0 || section_number > pe->section_count)
        return;
    int64_t address = (int64_t)pe->sections[section_number - 1].virtual_address + offset;
    const uint8_t *table = pe_record(pe, address, 8, PE_DYNAMIC_TABLE_ADDRESS);
    if (table && pe_u32(table) != 1)
        pe_warn(pe, PE_DYNAMIC_TABLE_VERSION);
    else if (table)
        read_dynamic_entries(pe, address + 8, address + 8 + pe_u32(table + 4));
}

/* The record has grown with Windows. It is believed about its size if that ends on a field. */
static int64_t configuration_size(pe_file *pe, int64_t address)
{
    const char *widths = pe->wide ? "4422444888888422888888884224488888888422844888888888"
                                  : "4422444444444422444444444224444444444422444444444444";
    bytes first;
    int64_t declared = pe_read(pe, address, 4, &first) && first.size == 4 ? pe_u32(first.data) : 0;
    int64_t size = 0;
    do
        size += *widths++ - '0';
    while (*widths && size != declared);
    return size;
}

void pe_read_load_configuration(pe_file *pe, pe_directory directory)
{
    if (pe->warnings[PE_MAGIC]) {
        pe_warn(pe, PE_CONFIGURATION_KIND);
        return;
    }
    int64_t size = configuration_size(pe, directory.address), table = pe->wide ? 224 : 136;
    const uint8_t *record = pe_record(pe, directory.address, size, PE_CONFIGURATION_ADDRESS);
    if (record && size >= table + 6)
        read_dynamic_table(pe, pe_u32(record + table), pe_u16(record + table + 4));
}
