/* The resource tree, whose levels are type, name and language. It is checked, and not kept. */
#include "services/malxd/pe/reader.h"

enum { FOLDER_SIZE = 16, ENTRY_SIZE = 8, DATA_ENTRY_SIZE = 16 };
enum { DEEPEST = 32, MOST_IN_FOLDER = 4096, MOST_IN_FILE = 32768 };
enum { TYPE_STRING = 6, TYPE_VERSION = 16, LANGUAGE_LEVEL = 2 };

#define HIGH_BIT 0x80000000u

typedef struct {
    pe_file *pe;
    int64_t path[DEEPEST + 2]; /* the addresses of the open folders, from the root */
    uint32_t type;
    bool in_first_name;
    int64_t entries, total_size;
} resource_walk;

typedef struct {
    int64_t start, end;
} name_span;

static bool read_folder(resource_walk *walk, size_t level);

static bool read_name(resource_walk *walk, int64_t address, name_span *previous)
{
    bytes field;
    int64_t length =
        pe_read(walk->pe, address, 2, &field) && field.size == 2 ? pe_u16(field.data) : 0;
    walk->total_size += length;
    if (previous->start < address && address <= previous->end)
        return pe_warn(walk->pe, PE_RESOURCE_NAMES_OVERLAP);
    *previous = (name_span){address, address + length};
    if (length && !pe_read(walk->pe, address + 2, 2, &field))
        pe_warn(walk->pe, PE_RESOURCE_NAME_ADDRESS);
    return true;
}

static bool read_data(resource_walk *walk, int64_t address, size_t level)
{
    const uint8_t *entry = pe_record(walk->pe, address, DATA_ENTRY_SIZE, PE_RESOURCE_DATA_ADDRESS);
    if (!entry)
        return false;
    int64_t start = pe_u32(entry), size = pe_u32(entry + 4), offset;
    walk->total_size += size;
    if (level != LANGUAGE_LEVEL)
        return true;
    if (walk->type == TYPE_STRING && !pe_offset(walk->pe, start, &offset))
        pe_warn(walk->pe, PE_STRING_RESOURCE_ADDRESS);
    if ((walk->type & UINT16_MAX) == TYPE_VERSION && walk->in_first_name)
        pe_read_version(walk->pe, start, size);
    return true;
}

static bool follow(resource_walk *walk, uint32_t target, size_t level)
{
    int64_t address = walk->path[0] + (target & ~HIGH_BIT);
    if (!(target & HIGH_BIT))
        return read_data(walk, address, level);
    for (size_t above = 0; above <= level; above++)
        if (walk->path[above] == address)
            return false;
    walk->path[level + 1] = address;
    return read_folder(walk, level + 1);
}

static void read_entries(resource_walk *walk, size_t level, int64_t count)
{
    pe_file *pe = walk->pe;
    name_span previous = {0};
    for (int64_t index = 0; index < count; index++) {
        if (walk->total_size > (int64_t)pe->file.size)
            pe_warn(pe, PE_RESOURCE_SIZE);
        bytes entry;
        if (!pe_read(pe, walk->path[level] + FOLDER_SIZE + index * ENTRY_SIZE, ENTRY_SIZE,
                     &entry) ||
            !pe_whole(pe, entry, ENTRY_SIZE))
            return;
        uint32_t name = pe_u32(entry.data);
        if (level == 0)
            walk->type = name;
        else if (level == 1)
            walk->in_first_name = index == 0;
        if (name & HIGH_BIT && !read_name(walk, walk->path[0] + (name & ~HIGH_BIT), &previous))
            return;
        if (!follow(walk, pe_u32(entry.data + 4), level))
            return;
    }
}

static bool read_folder(resource_walk *walk, size_t level)
{
    pe_file *pe = walk->pe;
    bytes folder;
    if (level > DEEPEST)
        return pe_warn(pe, PE_RESOURCE_DEPTH);
    if (!pe_read(pe, walk->path[level], FOLDER_SIZE, &folder))
        return pe_warn(pe, PE_RESOURCE_ADDRESS);
    if (!pe_whole(pe, folder, FOLDER_SIZE))
        return pe_warn(pe, PE_RESOURCE_FOLDER);
    int64_t count = pe_u16(folder.data + 12) + pe_u16(folder.data + 14);
    if (count > MOST_IN_FOLDER)
        return pe_warn(pe, PE_RESOURCE_WIDTH);
    walk->entries += count;
    if (walk->entries > MOST_IN_FILE)
        return pe_warn(pe, PE_RESOURCE_COUNT);
    read_entries(walk, level, count);
    return true;
}

void pe_read_resources(pe_file *pe, pe_directory directory)
{
    read_folder(&(resource_walk){.pe = pe, .path = {directory.address}}, 0);
}
