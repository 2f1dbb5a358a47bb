/* The name, meaning and range of each of EMBER's features, in the order of the vector. */
#include "services/malxd/features/schema.h"

#include <float.h>
#include <math.h>

#include "services/malxd/features/fields.h"
#include "services/malxd/features/raw.h"
#include "services/malxd/features/strings.h"

#define WHOLE(low, high) ((feature_domain){.least = (low), .most = (high), .whole = true})
#define REAL(low, high) ((feature_domain){.least = (low), .most = (high)})
#define ALWAYS(value) ((feature_domain){(value), (value), true, FEATURE_CONSTANT})
#define SHARE ((feature_domain){0, 1, false, FEATURE_TIED})
#define TIED(high) ((feature_domain){0, (high), true, FEATURE_TIED})
#define FLAG WHOLE(0, 1)
#define COUNT WHOLE(0, UINT32_MAX)
#define SIGNED WHOLE(-FLT_MAX, FLT_MAX)
#define ENTROPY REAL(0, 8)

/* Names a feature "GROUP.MEMBER", in lower case. */
static G_GNUC_PRINTF(5, 6) void add(schema *columns, feature_domain domain, const char *group,
                                    const char *member, const char *words_format, ...)
{
    char name[96], words[160];
    g_snprintf(name, sizeof name, "%s%s.%s", columns->family == SCHEMA_EMBER2 ? "v2." : "", group,
               member);
    for (char *letter = name; *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    va_list arguments;
    va_start(arguments, words_format);
    g_vsnprintf(words, sizeof words, words_format, arguments);
    va_end(arguments);
    schema_add(columns, name, words, domain);
}

static void add_buckets(schema *columns, feature_domain domain, const char *group, size_t count,
                        const char *words)
{
    for (size_t bucket = 0; bucket < count; bucket++) {
        char number[24];
        g_snprintf(number, sizeof number, "%zu", bucket);
        add(columns, domain, group, number, "%s (hash bucket %s)", words, number);
    }
}

static void add_content(schema *columns)
{
    char member[24];
    for (unsigned value = 0; value < 256; value++) {
        g_snprintf(member, sizeof member, "%02x", value);
        add(columns, SHARE, "histogram", member, "share of bytes that are 0x%s", member);
    }
    for (unsigned row = 0; row < 16; row++) {
        for (unsigned high = 0; high < 16; high++) {
            g_snprintf(member, sizeof member, "%u.%x", row, high);
            add(columns, SHARE, "byte_entropy", member,
                "share of bytes 0x%x0 to 0x%xf where the entropy is near %u.%u bits", high, high,
                row / 2, row % 2 * 5);
        }
    }
    add(columns, COUNT, "strings", "count", "readable strings");
    add(columns, REAL(0, UINT32_MAX), "strings", "mean_length", "mean length of the strings");
    add(columns, COUNT, "strings", "characters", "characters in the strings");
    for (unsigned letter = ' '; letter < ' ' + EMBER_PRINTABLES; letter++) {
        g_snprintf(member, sizeof member, "%02x", letter);
        add(columns, SHARE, "strings.share", member, "share of '%s' in the strings",
            letter == 0x7f ? "DEL" : (char[]){(char)letter, 0});
    }
    add(columns, REAL(0, log2(EMBER_PRINTABLES)), "strings", "entropy", "entropy of the strings");
}

static void add_header_field(schema *columns, const header_field *field)
{
    size_t choices = 0;
    while (field->choices && field->choices[choices].name)
        choices++;
    feature_domain domain = WHOLE(0, ldexp(1, 8 * MAX(field->width, field->wide_width)) - 1);
    if (field->flag || choices)
        domain = choices ? TIED((double)choices - 1) : FLAG;
    if (field->part == HEADER_DOS && field->offset == 0)
        domain = ALWAYS('M' + 256 * 'Z');
    add(columns, domain, "header", field->name, "%s", field->words);
}

static void add_section_counts(schema *columns)
{
    add(columns, WHOLE(0, 2048), "sections", "count", "sections");
    add(columns, WHOLE(0, 2048), "sections", "empty", "empty sections");
    add(columns, WHOLE(0, 2048), "sections", "nameless", "sections with no name");
    add(columns, WHOLE(0, 2048), "sections", "executable", "executable sections");
    add(columns, WHOLE(0, 2048), "sections", "writable", "writable sections");
}

static void add_sections(schema *columns)
{
    size_t buckets = EMBER_SECTION_BUCKETS;
    add_section_counts(columns);
    add(columns, ENTROPY, "sections", "most_entropy",
        "highest entropy of a section or the overlay");
    add(columns, ALWAYS(0), "sections", "least_entropy", "lowest entropy of a section");
    add(columns, REAL(0, FLT_MAX), "sections", "most_share", "largest section's share of the file");
    add(columns, ALWAYS(0), "sections", "least_share", "smallest section's share of the file");
    add(columns, REAL(0, FLT_MAX), "sections", "most_filled",
        "highest ratio of a section's size on disk to its size in memory");
    add(columns, ALWAYS(0), "sections", "least_filled", "lowest ratio of size on disk to memory");
    add_buckets(columns, SIGNED, "sections.size", buckets, "section sizes on disk, by name");
    add_buckets(columns, SIGNED, "sections.memory", buckets, "section sizes in memory, by name");
    add_buckets(columns, REAL(-FLT_MAX, FLT_MAX), "sections.entropy", buckets,
                "section entropies, by name");
    add_buckets(columns, SIGNED, "sections.flags", buckets, "section permissions, by name");
    add_buckets(columns, WHOLE(-1, 1), "sections.entry", EMBER_ENTRY_BUCKETS,
                "name of the entry point's section");
    add(columns, COUNT, "overlay", "size", "bytes appended after the sections");
    add(columns, REAL(0, 1), "overlay", "share", "appended data's share of the file");
    add(columns, ENTROPY, "overlay", "entropy", "entropy of the appended data");
}

static void add_imports(schema *columns, feature_domain domain)
{
    add_buckets(columns, domain, "imports.library", EMBER_LIBRARY_BUCKETS, "imported libraries");
    add_buckets(columns, domain, "imports.function", EMBER_FUNCTION_BUCKETS, "imported functions");
}

static void add_directories(schema *columns, size_t count)
{
    static const char *const names[PE_DIRECTORY_COUNT] = {
        "export", "import",       "resource",       "exception", "signature",   "relocation",
        "debug",  "copyright",    "global_pointer", "tls",       "load_config", "bound_import",
        "iat",    "delay_import", "dotnet",         "reserved"};
    for (size_t index = 0; index < count; index++) {
        g_autofree char *group = g_strconcat("directories.", names[index], NULL);
        g_autofree char *words = g_strdelimit(g_strdup(names[index]), "_", ' ');
        feature_domain domain = index + 1 < PE_DIRECTORY_COUNT ? COUNT : ALWAYS(0);
        add(columns, domain, group, "size", "size of the %s directory", words);
        add(columns, domain, group, "address", "address of the %s directory", words);
    }
}

static void add_signatures(schema *columns)
{
    const char *group = "signature";
    add(columns, COUNT, group, "count", "signatures");
    add(columns, FLAG, group, "self_signed", "has a self-signed certificate");
    add(columns, FLAG, group, "no_program_name", "a signature names no program");
    add(columns, FLAG, group, "no_time_stamp", "a signature has no time stamp");
    add(columns, FLAG, group, "unreadable", "a signature is unreadable");
    add(columns, COUNT, group, "certificates", "certificates in a signature");
    add(columns, REAL(0, FLT_MAX), group, "time", "time of signing, in seconds since 1970");
    add(columns, REAL(-FLT_MAX, FLT_MAX), group, "delay", "seconds from linking to signing");
}

void catalogue_ember3(schema *columns)
{
    add(columns, WHOLE(97, UINT32_MAX), "general", "size", "size of the file");
    add(columns, ENTROPY, "general", "entropy", "entropy of the file, in bits a byte");
    add(columns, ALWAYS(1), "general", "is_pe", "is a PE file");
    add(columns, ALWAYS('M'), "general", "byte0", "first byte");
    add(columns, ALWAYS('Z'), "general", "byte1", "second byte");
    add(columns, TIED(255), "general", "byte2", "third byte");
    add(columns, TIED(255), "general", "byte3", "fourth byte");
    add_content(columns);
    for (size_t index = 0; index < STRING_PATTERN_COUNT; index++) {
        const string_pattern *pattern = &string_patterns[index];
        const char *quote = pattern->match < MATCH_URL ? "\"" : "";
        add(columns, COUNT, "strings.with", pattern->name, "strings with %s%s%s", quote,
            pattern->text, quote);
    }
    for (const header_field *field = header_fields; field->name; field++)
        add_header_field(columns, field);
    add_sections(columns);
    add(columns, COUNT, "imports", "functions", "imported functions");
    add(columns, COUNT, "imports", "libraries", "imported libraries");
    add_imports(columns, COUNT);
    add(columns, WHOLE(0, EMBER_EXPORT_BUCKETS), "exports", "any", "has exports (128 if so)");
    add_buckets(columns, SIGNED, "exports.name", EMBER_EXPORT_BUCKETS, "exported names");
    add_directories(columns, PE_DIRECTORY_COUNT);
    add(columns, FLAG, "directories", "has_relocations", "has relocations");
    add(columns, FLAG, "directories", "has_dynamic_relocations", "has dynamic relocations");
    add(columns, COUNT, "rich", "tools", "build tools listed in the Rich header");
    add_buckets(columns, SIGNED, "rich.tool", EMBER_RICH_BUCKETS, "uses of build tools");
    add_signatures(columns);
    for (size_t index = 0; index < PE_WARNING_COUNT; index++)
        add(columns, FLAG, "warnings", pe_warning_kinds[index].name, "%s",
            pe_warning_kinds[index].words);
    add(columns, TIED(PE_WARNING_COUNT), "warnings", "count", "oddities of structure");
}

static void add_keys(schema *columns, const char *group, const char *const *keys)
{
    for (; *keys; keys++)
        add(columns, g_str_has_prefix(*keys, "has_") ? FLAG : COUNT, group, *keys, "%s: %s", group,
            *keys);
}

void catalogue_ember2(schema *columns)
{
    size_t buckets = EMBER_SECTION_BUCKETS;
    add_content(columns);
    add_keys(columns, "strings", ember2_string_keys);
    add_keys(columns, "general", ember2_general_keys);
    add_header_field(columns, &header_fields[0]);
    add_buckets(columns, WHOLE(-1, 1), "header.machine", 10, "processor type");
    add_buckets(columns, SIGNED, "header.file_flags", 10, "file flags");
    add_buckets(columns, WHOLE(-1, 1), "header.subsystem", 10, "subsystem");
    add_buckets(columns, SIGNED, "header.load_flags", 10, "loader flags");
    add_buckets(columns, WHOLE(-1, 1), "header.magic", 10, "PE32 or PE32+");
    add_keys(columns, "header", ember2_header_keys);
    add_section_counts(columns);
    add_buckets(columns, SIGNED, "sections.size", buckets, "section sizes on disk, by name");
    add_buckets(columns, REAL(-FLT_MAX, FLT_MAX), "sections.entropy", buckets,
                "section entropies, by name");
    add_buckets(columns, SIGNED, "sections.memory", buckets, "section sizes in memory, by name");
    add_buckets(columns, SIGNED, "sections.entry", buckets, "name of the entry point's section");
    add_buckets(columns, SIGNED, "sections.flags", buckets, "permissions of that section");
    add_imports(columns, SIGNED);
    add_buckets(columns, SIGNED, "exports.name", EMBER_EXPORT_BUCKETS, "exported names");
    add_directories(columns, PE_DIRECTORY_COUNT - 1);
}
