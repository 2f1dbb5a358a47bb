/* Version 2, and version 1, whose missing data directories read as zeros. */
#include "services/malxd/features/raw.h"

enum { NAME_BUCKETS = 10, DIRECTORIES = 15 };

const char *const ember2_string_keys[] = {"paths", "urls", "registry", "MZ", NULL};
const char *const ember2_general_keys[] = {
    "size",          "vsize",         "has_debug", "exports", "imports", "has_relocations",
    "has_resources", "has_signature", "has_tls",   "symbols", NULL};
const char *const ember2_header_keys[] = {"major_image_version",
                                          "minor_image_version",
                                          "major_linker_version",
                                          "minor_linker_version",
                                          "major_operating_system_version",
                                          "minor_operating_system_version",
                                          "major_subsystem_version",
                                          "minor_subsystem_version",
                                          "sizeof_code",
                                          "sizeof_headers",
                                          "sizeof_heap_commit",
                                          NULL};

static void add_numbers(const json_t *object, const char *const *keys, double *out)
{
    while (*keys)
        *out++ = raw_number(object, *keys++);
}

/* Hashes a text, or each text of a list. */
static void add_names(const json_t *names, double *buckets, size_t count)
{
    if (json_is_string(names))
        parts_hash(buckets, count, raw_text(names), 1);
    for (size_t index = 0; index < json_array_size(names); index++)
        parts_hash(buckets, count, raw_text(json_array_get(names, index)), 1);
}

static void add_header(const json_t *header, double *sums)
{
    static const char *const hashed[][2] = {{"coff", "machine"},
                                            {"coff", "characteristics"},
                                            {"optional", "subsystem"},
                                            {"optional", "dll_characteristics"},
                                            {"optional", "magic"}};
    sums[EMBER2_HEADER] = raw_number(json_object_get(header, "coff"), "timestamp");
    for (size_t index = 0; index < G_N_ELEMENTS(hashed); index++)
        add_names(json_object_get(json_object_get(header, hashed[index][0]), hashed[index][1]),
                  sums + EMBER2_HEADER + 1 + index * NAME_BUCKETS, NAME_BUCKETS);
    add_numbers(json_object_get(header, "optional"), ember2_header_keys,
                sums + EMBER2_HEADER_NUMBERS);
}

static void add_sections(const json_t *part, double *summary)
{
    static const char *const hashed[] = {"size", "entropy", "vsize"};
    const json_t *sections = json_object_get(part, "sections");
    const json_t *entry = json_object_get(part, "entry");
    size_t buckets = EMBER_SECTION_BUCKETS;
    double *groups = summary + 5;
    for (size_t index = 0; index < json_array_size(sections); index++) {
        const json_t *section = json_array_get(sections, index);
        const json_t *name = json_object_get(section, "name");
        const json_t *flags = json_object_get(section, "props");
        summary[0]++;
        summary[1] += raw_number(section, "size") == 0;
        summary[2] += json_string_length(name) == 0;
        summary[3] += raw_list_has(flags, "MEM_READ") && raw_list_has(flags, "MEM_EXECUTE");
        summary[4] += raw_list_has(flags, "MEM_WRITE");
        for (size_t group = 0; group < G_N_ELEMENTS(hashed); group++)
            parts_hash(groups + group * buckets, buckets, raw_text(name),
                       raw_number(section, hashed[group]));
        if (json_equal(name, entry))
            add_names(flags, groups + 4 * buckets, buckets);
    }
    /* EMBER hashes the entry section's name letter by letter. */
    for (const uint8_t *at = raw_text(entry).data; *at; at += g_utf8_skip[*at])
        parts_hash(groups + 3 * buckets, buckets, (bytes){at, (size_t)g_utf8_skip[*at]}, 1);
}

const char *ember2_from_json(const json_t *raw, float *vector)
{
    static const char *const parts[] = {"general", "strings", "header", "section",
                                        "imports", "exports", NULL};
    double sums[EMBER2_WIDTH] = {0};
    raw_add_content(raw, sums + EMBER2_HISTOGRAM);
    add_numbers(json_object_get(raw, "strings"), ember2_string_keys, sums + EMBER2_STRING_PATTERNS);
    add_numbers(json_object_get(raw, "general"), ember2_general_keys, sums + EMBER2_GENERAL);
    add_header(json_object_get(raw, "header"), sums);
    add_sections(json_object_get(raw, "section"), sums + EMBER2_SECTIONS);
    raw_add_imports(raw, import_tally_start(sums + EMBER2_LIBRARIES, sums + EMBER2_FUNCTIONS, true),
                    NULL);
    add_names(json_object_get(raw, "exports"), sums + EMBER2_EXPORTS, EMBER_EXPORT_BUCKETS);
    for (size_t index = 0; index < DIRECTORIES; index++)
        add_numbers(json_array_get(json_object_get(raw, "datadirectories"), index),
                    (const char *const[]){"size", "virtual_address", NULL},
                    sums + EMBER2_DIRECTORIES + 2 * index);
    parts_round(sums, EMBER2_WIDTH, vector);
    return raw_missing(raw, parts);
}
