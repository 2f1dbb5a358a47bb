#include "services/malxd/pe/reader.h"

#include <stdlib.h>

enum { ENTRY_SIZE = 40, MOST_SECTIONS = 2048, SECTOR = 512, PAGE = 4096, HUGE = 256 << 20 };

static uint32_t section_alignment(const pe_file *pe)
{
    return pe_u32(pe->optional_header + 32);
}

static uint32_t file_alignment(const pe_file *pe)
{
    return pe_u32(pe->optional_header + 36);
}

static int64_t sector_of(uint32_t offset)
{
    return offset - offset % SECTOR;
}

static void check_alignments(pe_file *pe)
{
    uint32_t in_file = file_alignment(pe);
    if (in_file >= SECTOR && (in_file & (in_file - 1)) != 0)
        pe_warn(pe, PE_FILE_ALIGNMENT);
    if (section_alignment(pe) < PAGE && section_alignment(pe) != in_file)
        pe_warn(pe, PE_SECTION_ALIGNMENT);
}

static pe_section read_entry(const pe_file *pe, const uint8_t *entry)
{
    pe_section section = {.name = entry,
                          .virtual_size = pe_u32(entry + 8),
                          .virtual_address = pe_u32(entry + 12),
                          .raw_size = pe_u32(entry + 16),
                          .raw_offset = pe_u32(entry + 20),
                          .flags = pe_u32(entry + 36)};
    bool paged = section_alignment(pe) >= PAGE;
    uint32_t unit = paged ? section_alignment(pe) : file_alignment(pe);
    section.first_address = section.virtual_address - section.virtual_address % MAX(unit, 1);
    bool in_place = !paged && section.raw_offset == section.virtual_address;
    section.start = in_place ? section.raw_offset : sector_of(section.raw_offset);
    section.content = pe_slice(pe->file, section.start, section.start + section.raw_size);
    return section;
}

static unsigned fault(pe_file *pe, bool found, pe_warning warning)
{
    if (found)
        pe_warn(pe, warning);
    return found;
}

static bool is_credible(pe_file *pe, const pe_section *section)
{
    int64_t size = (int64_t)pe->file.size;
    unsigned faults =
        fault(pe, (int64_t)section->raw_offset + section->raw_size > size, PE_SECTION_END);
    faults += fault(pe, sector_of(section->raw_offset) > size, PE_SECTION_START);
    faults += fault(pe, section->virtual_size > HUGE, PE_HUGE_SECTION);
    faults += fault(pe, section->first_address > HUGE, PE_HUGE_SECTION);
    faults += fault(pe, section->raw_offset % MAX(file_alignment(pe), 1), PE_SECTION_MISALIGNED);
    return faults < 3 || pe_warn(pe, PE_SECTION_FAULTS);
}

static void check_flags(pe_file *pe, const pe_section *section)
{
    enum { NATIVE = 1 };
    uint32_t both = PE_SECTION_WRITE | PE_SECTION_EXECUTE;
    bool pages_driver =
        memcmp(section->name, "PAGE\0\0\0", 8) == 0 && pe_u16(pe->optional_header + 68) == NATIVE;
    fault(pe, (section->flags & both) == both && !pages_driver, PE_WRITABLE_CODE);
}

static int by_address(const void *first, const void *second)
{
    const pe_section *one = first, *other = second;
    if (one->virtual_address != other->virtual_address)
        return one->virtual_address < other->virtual_address ? -1 : 1;
    return (one->name > other->name) - (one->name < other->name); /* as in the table */
}

/* Each section reaches as far as the larger of its sizes, or to the next one. */
static void lay_out(pe_file *pe, int64_t table_end)
{
    qsort(pe->sections, pe->section_count, sizeof *pe->sections, by_address);
    int64_t first_content = INT64_MAX;
    for (size_t index = 0; index < pe->section_count; index++) {
        pe_section *section = &pe->sections[index];
        bool cut = section->start + section->raw_size > (int64_t)pe->file.size;
        section->end_address =
            section->first_address + MAX(section->virtual_size, cut ? 0 : section->raw_size);
        if (index + 1 < pe->section_count && section[1].virtual_address > section->virtual_address)
            section->end_address = MIN(section->end_address, section[1].virtual_address);
        if (section->raw_offset)
            first_content = MIN(first_content, sector_of(section->raw_offset));
    }
    pe->headers_end = first_content == INT64_MAX ? table_end : MAX(first_content, table_end);
}

bool pe_read_sections(pe_file *pe, int64_t table_offset)
{
    int64_t declared = pe_u16(pe->coff_header + 2);
    pe->sections = g_new(pe_section, (size_t)MIN(declared, MOST_SECTIONS) + 1);
    for (int64_t index = 0; index < declared; index++) {
        int64_t offset = table_offset + index * ENTRY_SIZE;
        bytes entry = pe_slice(pe->file, offset, offset + ENTRY_SIZE);
        if (fault(pe, index >= MOST_SECTIONS, PE_SECTION_COUNT) ||
            fault(pe, entry.size == 0, PE_SECTION_MISSING))
            break;
        if (entry.size < ENTRY_SIZE)
            return false;
        if (fault(pe, pe_is_zero(entry.data, ENTRY_SIZE), PE_SECTION_BLANK)) {
            pe_damage(pe, "it declares more sections than it has");
            break;
        }
        check_alignments(pe);
        pe_section section = read_entry(pe, entry.data);
        if (!is_credible(pe, &section))
            break;
        check_flags(pe, &section);
        pe->sections[pe->section_count++] = section;
    }
    lay_out(pe, table_offset + (pe->section_count ? declared * ENTRY_SIZE : 0));
    return true;
}
