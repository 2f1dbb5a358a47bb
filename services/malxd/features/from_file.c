#include "services/malxd/features/census.h"
#include "services/malxd/features/fields.h"
#include "services/malxd/features/parts.h"
#include "services/malxd/features/strings.h"
#include "services/malxd/pe/ordinal.h"

static double header_value(const pe_file *pe, const header_field *field)
{
    const uint8_t *parts[] = {pe->file.data, pe->coff_header, pe->optional_header};
    uint64_t value = pe->wide && field->wide_width
                         ? pe_number(parts[field->part] + field->wide_offset, field->wide_width)
                         : pe_number(parts[field->part] + field->offset, field->width);
    if (field->flag)
        return (value & field->flag) != 0;
    if (!field->choices)
        return (double)value;
    size_t place = 0; /* of two names for one number, the later counts */
    for (size_t index = 0; field->choices[index].name; index++)
        if (field->choices[index].number == value)
            place = index;
    return (double)place;
}

/* In lower case, without the zeros around it or any bytes that are not UTF-8. */
static bytes section_name(const pe_section *section, GString *name)
{
    const char *at = (const char *)section->name, *end = at + 8;
    while (at < end && *at == 0)
        at++;
    while (at < end && end[-1] == 0)
        end--;
    g_string_truncate(name, 0);
    while (at < end) {
        gunichar letter = *at ? g_utf8_get_char_validated(at, end - at) : 0;
        bool valid = g_unichar_validate(letter);
        if (valid)
            g_string_append_unichar(name, g_unichar_tolower(letter));
        at = valid ? g_utf8_next_char(at) : at + 1;
    }
    return bytes_of_string(name);
}

/* The last section that holds the entry point; or else the first executable one with a name. */
static bytes entry_section_name(const pe_file *pe, GString *name)
{
    g_string_truncate(name, 0);
    for (size_t index = 0; index < pe->section_count; index++)
        if (pe_section_holds(&pe->sections[index], pe_entry_point(pe)))
            section_name(&pe->sections[index], name);
    for (size_t index = 0; index < pe->section_count && name->len == 0; index++)
        if (pe->sections[index].flags & PE_SECTION_EXECUTE)
            section_name(&pe->sections[index], name);
    return bytes_of_string(name);
}

static void add_content(const pe_file *pe, double *sums)
{
    size_t count = pe->section_count;
    g_autofree bytes *parts = g_new(bytes, count + 1);
    g_autofree double *entropies = g_new(double, count + 1);
    for (size_t index = 0; index < count; index++)
        parts[index] = pe->sections[index].content;
    parts[count] = pe->overlay;
    census_take(pe->file, parts, count + 1, entropies, sums);

    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t index = 0; index < count; index++) {
        const pe_section *section = &pe->sections[index];
        parts_add_section(sums, &(section_facts){section_name(section, name), section->raw_size,
                                                 section->virtual_size, entropies[index],
                                                 section->flags});
    }
    parts_hash(sums + EMBER_ENTRY_SECTION, EMBER_ENTRY_BUCKETS, entry_section_name(pe, name), 1);
    parts_add_overlay(sums, (double)pe->overlay.size, entropies[count]);
}

static bytes import_name(const char *library, const pe_symbol *symbol, GString *scratch)
{
    const char *known;
    if (symbol->name.size)
        return symbol->name;
    if (!pe_ordinal_name(library, symbol->ordinal, &known))
        g_string_printf(scratch, "%s:ordinal%" G_GUINT64_FORMAT, library, symbol->ordinal);
    else if (known)
        g_string_assign(scratch, known);
    else
        g_string_printf(scratch, "ord%" G_GUINT64_FORMAT, symbol->ordinal);
    return bytes_of_string(scratch);
}

/* Of libraries that are spelt exactly alike, EMBER keeps only the last. */
static void add_imports(const pe_file *pe, double *sums)
{
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    import_tally tally = import_tally_start(sums + EMBER_LIBRARIES, sums + EMBER_FUNCTIONS, false);
    for (guint index = pe->libraries->len; index-- > 0;) {
        const pe_library *library = &g_array_index(pe->libraries, pe_library, index);
        char *name = g_strndup((const char *)library->name.data, library->name.size);
        if (!g_hash_table_add(spellings, name))
            continue;
        import_tally_library(&tally, name);
        const pe_symbol *symbols = &g_array_index(pe->imports, pe_symbol, library->first);
        for (size_t next = 0; next < library->count; next++)
            import_tally_function(&tally, import_name(name, &symbols[next], scratch));
    }
    import_tally_finish(&tally, sums + EMBER_IMPORTS);
}

static void add_exports(const pe_file *pe, double *sums)
{
    for (guint index = 0; index < pe->exports->len; index++) {
        const pe_symbol *symbol = &g_array_index(pe->exports, pe_symbol, index);
        char number[32];
        if (symbol->name.size == 0)
            g_snprintf(number, sizeof number, "ordinal%" G_GUINT64_FORMAT, symbol->ordinal);
        parts_add_export(sums, symbol->name.size ? symbol->name : bytes_of_text(number));
    }
}

/* `sums` still has the histogram as counts. */
static void add_warnings(const pe_file *pe, double *sums)
{
    bool dominated = false;
    for (size_t value = 0; value < 256; value++)
        dominated |= sums[EMBER_HISTOGRAM + value] / sums[EMBER_SIZE] > (value ? 0.15 : 0.5);
    for (pe_warning warning = 0; warning < PE_WARNING_COUNT; warning++)
        if (pe->warnings[warning] || (warning == PE_DOMINANT_BYTE && dominated))
            parts_add_warning(sums, warning);
}

void ember_from_file(const string_scanner *scanner, const pe_file *pe, float *vector)
{
    double sums[EMBER_WIDTH] = {[EMBER_SIZE] = (double)pe->file.size, [EMBER_IS_PE] = 1};
    for (size_t index = 0; index < 4; index++)
        sums[EMBER_FIRST_BYTES + index] = pe->file.data[index];
    for (size_t index = 0; header_fields[index].name; index++)
        sums[EMBER_HEADER + index] = header_value(pe, &header_fields[index]);
    add_content(pe, sums);
    add_warnings(pe, sums);
    parts_share_out(sums + EMBER_HISTOGRAM);
    parts_share_out(sums + EMBER_BYTE_ENTROPY);
    string_scanner_run(scanner, pe->file, sums);
    add_imports(pe, sums);
    add_exports(pe, sums);
    parts_set_directories(sums, pe->directories, pe->directory_count);
    sums[EMBER_HAS_RELOCATIONS] = pe->has_relocations;
    sums[EMBER_HAS_RELOCATIONS + 1] = pe->has_dynamic_relocations;
    for (size_t at = 0; at + 8 <= pe->rich_entries.size; at += 8)
        parts_add_tool(sums, pe_u32(pe->rich_entries.data + at) ^ pe->rich_key,
                       pe_u32(pe->rich_entries.data + at + 4) ^ pe->rich_key);
    parts_set_signatures(sums, &pe->signatures);
    parts_round(sums, EMBER_WIDTH, vector);
}
