/* The version resource: nested blocks, each a header of three words, a UTF-16 key and a value. */
#include "services/malxd/pe/reader.h"

enum { HEADER_SIZE = 6, FIXED_INFO_SIZE = 52, LONGEST_KEY = 1 << 17 };

typedef struct {
    pe_file *pe;
    int64_t address;
    bytes content;
} version_resource;

/* Offsets count from the start of the resource. */
typedef struct {
    int64_t length, body, next;
    bool holds_blocks;
    bytes key;
} version_block;

static int64_t aligned(const version_resource *resource, int64_t offset)
{
    return ((offset + resource->address + 3) & ~3) - (resource->address & ~3);
}

static bool has_header(const version_resource *resource, int64_t offset)
{
    return pe_whole(resource->pe, pe_slice(resource->content, offset, INT64_MAX), HEADER_SIZE);
}

static bool read_block(const version_resource *resource, int64_t offset, pe_warning bad_key,
                       version_block *block)
{
    bytes text;
    if (!has_header(resource, offset))
        return false;
    if (!pe_read(resource->pe, resource->address + offset + HEADER_SIZE, LONGEST_KEY, &text))
        return pe_warn(resource->pe, bad_key);
    size_t size = 0;
    while (size + 2 <= text.size && pe_u16(text.data + size) != 0)
        size += 2;
    const uint8_t *header = resource->content.data + offset;
    *block = (version_block){.length = pe_u16(header),
                             .body = aligned(resource, offset + HEADER_SIZE + (int64_t)size + 2),
                             .next = aligned(resource, offset + pe_u16(header)),
                             .holds_blocks = pe_u16(header + 2) == 0 && pe_u16(header + 4) <= 1,
                             .key = {text.data, size}};
    return pe_spend(resource->pe, (int64_t)size / 8);
}

static bool key_starts_with(const version_block *block, const char *prefix)
{
    for (size_t index = 0; prefix[index]; index++)
        if (2 * index >= block->key.size || pe_u16(block->key.data + 2 * index) != prefix[index])
            return false;
    return true;
}

static void read_strings(const version_resource *resource, int64_t offset, int64_t end)
{
    version_block string;
    while (offset < end && read_block(resource, offset, PE_VERSION_STRING_KEY, &string) &&
           string.length)
        offset = string.next;
}

static void read_string_tables(const version_resource *resource, const version_block *parent)
{
    version_block table;
    int64_t offset = parent->body;
    while (read_block(resource, offset, PE_VERSION_TABLE, &table)) {
        read_strings(resource, table.body, offset + table.length);
        if (table.next == offset || table.next >= parent->length)
            return;
        offset = table.next;
    }
}

static void read_children(const version_resource *resource, int64_t offset, int64_t end)
{
    version_block child, variable;
    do {
        if (!has_header(resource, offset))
            pe_warn(resource->pe, PE_VERSION_CHILD);
        if (!read_block(resource, offset, PE_VERSION_CHILD_KEY, &child))
            return;
        if (child.holds_blocks && key_starts_with(&child, "StringFileInfo"))
            read_string_tables(resource, &child);
        else if (child.holds_blocks && key_starts_with(&child, "VarFileInfo"))
            read_block(resource, child.body, PE_VERSION_VARIABLE, &variable);
        offset = child.next;
    } while (child.length && offset < end);
}

void pe_read_version(pe_file *pe, int64_t address, int64_t size)
{
    static const char key[] = "VS_VERSION_INFO";
    int64_t offset;
    if (!pe_offset(pe, address, &offset)) {
        pe_warn(pe, PE_VERSION_ADDRESS);
        return;
    }
    version_resource resource = {pe, address, pe_slice(pe->file, offset, offset + size)};
    version_block root = {0};
    if (!has_header(&resource, 0))
        return;
    if (!read_block(&resource, 0, PE_VERSION_KEY, &root) || root.key.size != 2 * strlen(key) ||
        !key_starts_with(&root, key))
        pe_warn(pe, PE_VERSION_BLOCK);
    else if (pe_whole(pe, pe_slice(resource.content, root.body, INT64_MAX), FIXED_INFO_SIZE))
        read_children(&resource, aligned(&resource, root.body + FIXED_INFO_SIZE), root.length);
}
