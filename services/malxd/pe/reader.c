#include "services/malxd/pe/reader.h"

enum { LONGEST_NAME = 512 };

void pe_damage(pe_file *pe, const char *reason)
{
    if (!pe->damage)
        pe->damage = reason;
}

bool pe_warn(pe_file *pe, pe_warning warning)
{
    pe->warnings[warning] = true;
    if (pe_warning_kinds[warning].is_damage)
        pe_damage(pe, pe_warning_kinds[warning].words);
    return false;
}

bool pe_spend(pe_file *pe, int64_t steps)
{
    pe->steps_left -= steps;
    if (pe->steps_left < 0)
        pe_damage(pe, "its tables loop or overlap, and were not read to the end");
    return pe->steps_left >= 0;
}

bytes pe_slice(bytes whole, int64_t start, int64_t end)
{
    end = MIN(end, (int64_t)whole.size);
    if (start < 0 || start >= end)
        return (bytes){whole.data, 0};
    return (bytes){whole.data + start, (size_t)(end - start)};
}

/* Where sections overlap, the one used last wins. */
const pe_section *pe_section_at(pe_file *pe, int64_t address)
{
    if (pe->last_section && pe_section_holds(pe->last_section, address))
        return pe->last_section;
    if (!pe_spend(pe, (int64_t)pe->section_count / 8))
        return NULL;
    for (size_t index = 0; index < pe->section_count; index++)
        if (pe_section_holds(&pe->sections[index], address))
            return pe->last_section = &pe->sections[index];
    return NULL;
}

bool pe_offset(pe_file *pe, int64_t address, int64_t *offset)
{
    const pe_section *section = pe_section_at(pe, address);
    *offset = section ? address - section->first_address + section->start : address;
    return section || address < (int64_t)pe->file.size;
}

static bytes from_section(const pe_file *pe, const pe_section *section, int64_t address,
                          int64_t size)
{
    int64_t start = address - section->first_address + section->start;
    return pe_slice(pe->file, start,
                    MIN(start + size, (int64_t)section->raw_offset + section->raw_size));
}

bool pe_read(pe_file *pe, int64_t address, int64_t size, bytes *content)
{
    const pe_section *section = pe_section_at(pe, address);
    if (!pe_spend(pe, 1) || (!section && address >= (int64_t)pe->file.size))
        return false;
    if (section)
        *content = from_section(pe, section, address, size);
    else if (address < pe->headers_end)
        *content = pe_slice(pe->file, address, MIN(address + size, pe->headers_end));
    else
        *content = pe_slice(pe->file, address, address + size);
    return true;
}

const uint8_t *pe_whole(pe_file *pe, bytes content, int64_t size)
{
    if ((int64_t)content.size >= size)
        return content.data;
    pe_warn(pe, PE_SHORT_RECORD);
    return NULL;
}

const uint8_t *pe_record(pe_file *pe, int64_t address, int64_t size, pe_warning unmapped)
{
    bytes content;
    if (pe_read(pe, address, size, &content))
        return pe_whole(pe, content, size);
    pe_warn(pe, unmapped);
    return NULL;
}

bytes pe_name(pe_file *pe, int64_t address)
{
    const pe_section *section = pe_section_at(pe, address);
    bytes name = section ? from_section(pe, section, address, LONGEST_NAME)
                         : pe_slice(pe->file, address, address + LONGEST_NAME);
    name.size = strnlen((const char *)name.data, name.size);
    pe_spend(pe, (int64_t)name.size / 4);
    return name;
}

bool pe_name_is_of(bytes name, const char *punctuation)
{
    for (size_t index = 0; index < name.size; index++)
        if (!g_ascii_isalnum(name.data[index]) && !strchr(punctuation, name.data[index]))
            return false;
    return true;
}

bool pe_is_zero(const uint8_t *record, size_t size)
{
    return record[0] == 0 && memcmp(record, record + 1, size - 1) == 0;
}
