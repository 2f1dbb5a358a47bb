#include "services/malxd/features/fields.h"
#include "services/malxd/features/raw.h"
#include "services/malxd/features/strings.h"

static uint32_t word_of(double number)
{
    return number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

static double header_value(const json_t *header, const header_field *field)
{
    static const char *const parts[] = {"dos", "coff", "optional"};
    const json_t *part = json_object_get(header, parts[field->part]);
    bool in_coff = field->part == HEADER_COFF;
    if (field->flag)
        return raw_list_has(
            json_object_get(part, in_coff ? "characteristics" : "dll_characteristics"),
            field->name);
    if (!field->choices)
        return raw_number(part, field->name);
    bytes text = raw_text(json_object_get(part, field->name));
    size_t prefix = strlen(in_coff ? "IMAGE_FILE_MACHINE_" : "IMAGE_SUBSYSTEM_");
    const named_number *choice =
        fields_find(field->choices, (const char *)text.data + MIN(prefix, text.size));
    return choice->name ? (double)(choice - field->choices) : 0;
}

/* An alignment brings in every name that shares a bit with it, so only single bits are read. */
static uint32_t flags_of(const json_t *names)
{
    uint32_t flags = 0;
    for (size_t index = 0; index < json_array_size(names); index++) {
        const char *name = (const char *)raw_text(json_array_get(names, index)).data;
        uint32_t bits = fields_find(section_flags, name)->number;
        flags |= bits & (bits - 1) ? 0 : bits;
    }
    return flags;
}

static void add_sections(const json_t *part, double *sums)
{
    if (json_object_size(part) == 0)
        return;
    const json_t *sections = json_object_get(part, "sections");
    for (size_t index = 0; index < json_array_size(sections); index++) {
        const json_t *section = json_array_get(sections, index);
        parts_add_section(sums, &(section_facts){raw_text(json_object_get(section, "name")),
                                                 raw_number(section, "size"),
                                                 raw_number(section, "vsize"),
                                                 raw_number(section, "entropy"),
                                                 flags_of(json_object_get(section, "props"))});
    }
    parts_hash(sums + EMBER_ENTRY_SECTION, EMBER_ENTRY_BUCKETS,
               raw_text(json_object_get(part, "entry")), 1);
    const json_t *overlay = json_object_get(part, "overlay");
    parts_add_overlay(sums, raw_number(overlay, "size"), raw_number(overlay, "entropy"));
}

/* The first entry tells of relocations, and the directories follow. */
static void add_directories(const json_t *entries, double *sums)
{
    pe_directory directories[PE_DIRECTORY_COUNT];
    size_t count = 0;
    for (; count < PE_DIRECTORY_COUNT && count + 1 < json_array_size(entries); count++) {
        const json_t *entry = json_array_get(entries, count + 1);
        directories[count] = (pe_directory){word_of(raw_number(entry, "virtual_address")),
                                            word_of(raw_number(entry, "size"))};
    }
    parts_set_directories(sums, directories, count);
    sums[EMBER_HAS_RELOCATIONS] = raw_number(json_array_get(entries, 0), "has_relocs");
    sums[EMBER_HAS_RELOCATIONS + 1] = raw_number(json_array_get(entries, 0), "has_dynamic_relocs");
}

static void add_lists(const json_t *raw, double *sums)
{
    const json_t *exports = json_object_get(raw, "exports");
    for (size_t index = 0; index < json_array_size(exports); index++)
        parts_add_export(sums, raw_text(json_array_get(exports, index)));
    const json_t *rich = json_object_get(raw, "richheader");
    for (size_t index = 0; index + 1 < json_array_size(rich); index += 2)
        parts_add_tool(sums, word_of(json_number_value(json_array_get(rich, index))),
                       word_of(json_number_value(json_array_get(rich, index + 1))));
    const json_t *warnings = json_object_get(raw, "pefilewarnings");
    for (pe_warning warning = 0; warning < PE_WARNING_COUNT; warning++)
        if (raw_list_has(warnings, pe_warning_kinds[warning].ember_key))
            parts_add_warning(sums, warning);
}

const char *ember_from_json(const json_t *raw, float *vector)
{
    static const char *const parts[] = {
        "general",         "strings",    "header",       "section",        "imports", "exports",
        "datadirectories", "richheader", "authenticode", "pefilewarnings", NULL};
    static const char *const signature_keys[] = {
        "num_certs",   "self_signed",     "empty_program_name",  "no_countersigner",
        "parse_error", "chain_max_depth", "latest_signing_time", "signing_time_diff"};
    const json_t *general = json_object_get(raw, "general");
    double sums[EMBER_WIDTH] = {raw_number(general, "size"), raw_number(general, "entropy"),
                                raw_number(general, "is_pe")};
    raw_numbers(json_object_get(general, "start_bytes"), sums + EMBER_FIRST_BYTES, 4);
    raw_add_content(raw, sums + EMBER_HISTOGRAM);
    const json_t *matches = json_object_get(json_object_get(raw, "strings"), "string_counts");
    for (size_t index = 0; index < STRING_PATTERN_COUNT; index++)
        sums[EMBER_STRING_PATTERNS + index] = raw_number(matches, string_patterns[index].ember_key);
    for (size_t index = 0; header_fields[index].name; index++)
        sums[EMBER_HEADER + index] =
            header_value(json_object_get(raw, "header"), &header_fields[index]);
    add_sections(json_object_get(raw, "section"), sums);
    raw_add_imports(raw, import_tally_start(sums + EMBER_LIBRARIES, sums + EMBER_FUNCTIONS, false),
                    sums + EMBER_IMPORTS);
    add_directories(json_object_get(raw, "datadirectories"), sums);
    add_lists(raw, sums);
    for (size_t index = 0; index < G_N_ELEMENTS(signature_keys); index++)
        sums[EMBER_SIGNATURES + index] =
            raw_number(json_object_get(raw, "authenticode"), signature_keys[index]);
    parts_round(sums, EMBER_WIDTH, vector);
    return raw_missing(raw, parts);
}
