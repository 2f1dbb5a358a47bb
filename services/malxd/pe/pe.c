/* The headers, the directories that hold only a record or two, and the order of the rest. */
#include "services/malxd/pe/reader.h"

enum {
    DOS_HEADER_SIZE = 64,
    COFF_HEADER_SIZE = 20,
    SHORTEST_OPTIONAL_HEADER = 69, /* Windows fills the rest with zeros */
    RICH_OFFSET = 128,
    DEBUG_ENTRY_SIZE = 28,
    BASE_STEPS = 1 << 21,
};

static pe_outcome give_up(pe_file *pe, pe_outcome outcome, const char *reason)
{
    pe->damage = reason;
    return outcome;
}

static int64_t optional_header_size(const pe_file *pe)
{
    return pe->wide ? PE_OPTIONAL_HEADER_SIZE : 96;
}

static void copy_padded(uint8_t *out, bytes content)
{
    memcpy(out, content.data, content.size);
}

static bool read_optional_header(pe_file *pe)
{
    bytes rest = pe_slice(pe->file, pe->optional_offset, INT64_MAX);
    if (rest.size < SHORTEST_OPTIONAL_HEADER)
        return false;
    uint16_t magic = pe_u16(rest.data);
    pe->wide = magic == PE_MAGIC_64;
    if (pe->wide && rest.size < SHORTEST_OPTIONAL_HEADER + 4)
        return false;
    pe_whole(pe, rest, optional_header_size(pe));
    copy_padded(pe->optional_header, pe_slice(rest, 0, optional_header_size(pe)));
    if (magic != PE_MAGIC_32 && !pe->wide)
        pe_warn(pe, PE_MAGIC);
    if (pe_entry_point(pe) < pe_u32(pe->optional_header + 60))
        pe_warn(pe, PE_ENTRY_IN_HEADERS);
    return true;
}

static void read_directory_table(pe_file *pe)
{
    uint32_t declared = pe_u32(pe->optional_header + optional_header_size(pe) - 4);
    if (declared > PE_DIRECTORY_COUNT)
        pe_warn(pe, PE_EXTRA_DIRECTORIES);
    size_t count = MIN(declared & INT32_MAX, PE_DIRECTORY_COUNT);
    int64_t offset = pe->optional_offset + optional_header_size(pe);
    for (; pe->directory_count < count && offset != (int64_t)pe->file.size; offset += 8) {
        uint8_t entry[8] = {0};
        copy_padded(entry, pe_slice(pe->file, offset, offset + 8));
        pe->directories[pe->directory_count++] = (pe_directory){pe_u32(entry), pe_u32(entry + 4)};
    }
}

static pe_outcome read_headers(pe_file *pe)
{
    bytes file = pe->file;
    if (file.size < 2 || memcmp(file.data, "MZ", 2) != 0)
        return give_up(pe, PE_OTHER, file.size ? "it does not start with MZ" : "it is empty");
    int64_t start = file.size < DOS_HEADER_SIZE ? INT32_MAX : pe_u32(file.data + 60);
    bytes header = pe_slice(file, start, start + 4 + COFF_HEADER_SIZE);
    if (header.size < 4)
        return give_up(
            pe, PE_UNREADABLE,
            "it starts with MZ but ends before a PE header: it is truncated, or for DOS");
    if (memcmp(header.data, "PE\0\0", 4) != 0)
        return give_up(pe, PE_OTHER,
                       "it has no PE signature, as DOS and 16-bit programs have none");
    pe->coff_header = header.data + 4;
    pe->optional_offset = start + 4 + COFF_HEADER_SIZE;
    if (!read_optional_header(pe))
        return give_up(pe, PE_UNREADABLE, "it is truncated within its headers");
    read_directory_table(pe);
    if (!pe_read_sections(pe, pe->optional_offset + pe_u16(pe->coff_header + 16)))
        return give_up(pe, PE_UNREADABLE, "it is truncated within its section table");
    return PE_PARSED;
}

static void check_entry_point(pe_file *pe)
{
    int64_t offset;
    if (!pe_section_at(pe, pe_entry_point(pe)))
        pe_warn(pe, PE_ENTRY_OUTSIDE_SECTIONS);
    else if (pe_offset(pe, pe_entry_point(pe), &offset) && offset > (int64_t)pe->file.size)
        pe_warn(pe, PE_ENTRY_OUTSIDE_FILE);
}

static void check_debug_data(pe_file *pe, const uint8_t *entry)
{
    enum { CODEVIEW = 2, MISCELLANEOUS = 4, EXTENDED_FLAGS = 20 };
    int64_t size = pe_u32(entry + 16), offset = pe_u32(entry + 24);
    bytes data = pe_slice(pe->file, offset, offset + size);
    uint32_t type = pe_u32(entry + 12);
    if (type == CODEVIEW && data.size >= 4 && memcmp(data.data, "RSDS", 4) == 0)
        pe_whole(pe, data, MAX(size, 24));
    else if (type == CODEVIEW && data.size >= 4 && memcmp(data.data, "NB10", 4) == 0)
        pe_whole(pe, data, MAX(size, 16));
    else if (type == MISCELLANEOUS && pe_whole(pe, data, 12) && data.data[8] <= 1)
        pe_whole(pe, data, size);
    else if (type == EXTENDED_FLAGS)
        pe_whole(pe, data, 4);
}

static void read_debug(pe_file *pe, pe_directory directory)
{
    for (int64_t at = 0; at + DEBUG_ENTRY_SIZE <= directory.size; at += DEBUG_ENTRY_SIZE) {
        const uint8_t *entry =
            pe_record(pe, directory.address + at, DEBUG_ENTRY_SIZE, PE_DEBUG_ADDRESS);
        if (!entry)
            return;
        check_debug_data(pe, entry);
    }
}

static void read_thread_storage(pe_file *pe, pe_directory directory)
{
    pe_record(pe, directory.address, pe->wide ? 40 : 24, PE_THREAD_STORAGE_ADDRESS);
}

static void read_directories(pe_file *pe)
{
    static const struct {
        size_t index;
        void (*read)(pe_file *pe, pe_directory directory);
    } readers[] = {
        {PE_IMPORTS, pe_read_imports},
        {PE_EXPORTS, pe_read_exports},
        {PE_RESOURCES, pe_read_resources},
        {PE_DEBUG, read_debug},
        {PE_RELOCATIONS, pe_read_relocations},
        {PE_THREAD_STORAGE, read_thread_storage},
        {PE_LOAD_CONFIGURATION, pe_read_load_configuration},
        {PE_DELAYED_IMPORTS, pe_read_delayed_imports},
        {PE_BOUND_IMPORTS, pe_read_bound_imports},
        {PE_EXCEPTIONS, pe_read_exceptions},
    };
    for (size_t next = 0; next < G_N_ELEMENTS(readers); next++) {
        if (readers[next].index >= pe->directory_count)
            return;
        if (pe->directories[readers[next].index].address)
            readers[next].read(pe, pe->directories[readers[next].index]);
    }
}

/* Microsoft's linker lists the tools that built the file, between "DanS" and "Rich". */
static void read_rich_header(pe_file *pe)
{
    bytes stub = pe_slice(pe->file, RICH_OFFSET, pe->optional_offset);
    const uint8_t *mark = memmem(stub.data, stub.size, "Rich", 4);
    if (!mark || (mark - stub.data) % 4 != 0)
        return;
    /* The optional header follows the stub, so a few words past the mark are in the file. */
    uint32_t key = pe->rich_key = pe_u32(mark + 4);
    if ((pe_u32(stub.data) ^ key) != pe_u32((const uint8_t *)"DanS") ||
        pe_u32(stub.data + 4) != key || pe_u32(stub.data + 8) != key ||
        pe_u32(stub.data + 12) != key)
        pe_warn(pe, PE_RICH_START);
    int64_t end = mark - stub.data;
    pe->rich_entries = pe_slice(pe->file, RICH_OFFSET + 16, RICH_OFFSET + end + end % 8);
}

static void cover(const pe_file *pe, int64_t *end, int64_t offset, int64_t size)
{
    if (offset + size > *end && offset + size <= (int64_t)pe->file.size)
        *end = offset + size;
}

static void find_overlay(pe_file *pe)
{
    int64_t end = 0, offset;
    cover(pe, &end, pe->optional_offset, pe_u16(pe->coff_header + 16));
    for (size_t index = 0; index < pe->section_count; index++)
        cover(pe, &end, pe->sections[index].raw_offset, pe->sections[index].raw_size);
    for (size_t index = 0; index < pe->directory_count; index++)
        if (index != PE_CERTIFICATES && pe_offset(pe, pe->directories[index].address, &offset))
            cover(pe, &end, offset, pe->directories[index].size);
    pe->overlay = pe_slice(pe->file, end, INT64_MAX);
}

/* The symbols, and the names after them, lie beyond the sections. */
static void check_symbol_table(pe_file *pe)
{
    int64_t start = pe_u32(pe->coff_header + 8), count = pe_u32(pe->coff_header + 12);
    int64_t size = (int64_t)pe->file.size, names = start + 18 * count;
    if (start == 0 || count == 0 || start >= size) /* a stripper may leave the pointer behind */
        return;
    if (names > size || (names + 4 <= size && names + pe_u32(pe->file.data + names) > size))
        pe_damage(pe, "it is truncated: the symbol table runs past its end");
}

pe_outcome pe_parse(bytes file, pe_file *pe)
{
    *pe = (pe_file){.file = file,
                    .libraries = g_array_new(FALSE, FALSE, sizeof(pe_library)),
                    .imports = g_array_new(FALSE, FALSE, sizeof(pe_symbol)),
                    .exports = g_array_new(FALSE, FALSE, sizeof(pe_symbol)),
                    .steps_left = BASE_STEPS + 2 * (int64_t)file.size};
    pe_outcome outcome = read_headers(pe);
    if (outcome != PE_PARSED)
        return outcome;
    check_entry_point(pe);
    read_directories(pe);
    read_rich_header(pe);
    find_overlay(pe);
    check_symbol_table(pe);
    pe_read_signatures(pe);
    return PE_PARSED;
}

void pe_clear(pe_file *pe)
{
    g_clear_pointer(&pe->sections, g_free);
    g_clear_pointer(&pe->libraries, g_array_unref);
    g_clear_pointer(&pe->imports, g_array_unref);
    g_clear_pointer(&pe->exports, g_array_unref);
}
