/* Reads the structure of a Portable Executable from memory. Nothing is run, mapped or written.
 *
 * EMBER's models learnt from what pefile 2024.8.26 makes of a file, so this parser rounds
 * addresses, gives up and complains where pefile does, even where Windows would not. Its time is
 * bounded by the file's size. */
#ifndef MALXD_PE_H
#define MALXD_PE_H

#include <glib.h>

#include "common/sdk/core/bytes.h"
#include "services/malxd/pe/warning.h"

enum { PE_DIRECTORY_COUNT = 16, PE_OPTIONAL_HEADER_SIZE = 112 };

#define PE_SECTION_EXECUTE 0x20000000u
#define PE_SECTION_READ 0x40000000u
#define PE_SECTION_WRITE 0x80000000u

typedef enum {
    PE_PARSED,     /* though `damage` may be set */
    PE_UNREADABLE, /* it starts as a PE file does, but its headers are not all there */
    PE_OTHER,      /* some other kind of file */
} pe_outcome;

typedef struct {
    const uint8_t *name; /* eight bytes */
    uint32_t virtual_size, virtual_address, raw_size, raw_offset, flags;
    int64_t start, first_address, end_address; /* in the file and in memory, once aligned */
    bytes content;
} pe_section;

typedef struct {
    uint32_t address, size;
} pe_directory;

typedef struct {
    bytes name; /* empty if only the ordinal is known */
    uint64_t ordinal;
} pe_symbol;

typedef struct {
    bytes name;
    size_t first, count; /* in `imports` */
} pe_library;

/* What the Authenticode signatures say of themselves. None is verified. */
typedef struct {
    unsigned count;
    size_t most_certificates;
    bool self_signed, lacks_program_name, lacks_countersigner, unreadable;
    double latest_time;  /* of a countersignature, in seconds since 1970 */
    double time_to_sign; /* from linking to the last countersignature */
} pe_signatures;

/* Its views point into the file's bytes, which must outlive it. */
typedef struct {
    bytes file;
    const char *damage; /* why the file is malformed or not PE; NULL if it is sound */
    bool warnings[PE_WARNING_COUNT];

    const uint8_t *coff_header;
    uint8_t optional_header[PE_OPTIONAL_HEADER_SIZE];
    bool wide; /* PE32+ */
    pe_directory directories[PE_DIRECTORY_COUNT];
    size_t directory_count;
    pe_section *sections; /* by address */
    size_t section_count;
    bytes overlay; /* what follows everything that the headers describe */

    GArray *libraries;         /* of pe_library */
    GArray *imports, *exports; /* of pe_symbol */
    bytes rich_entries;        /* pairs of words, each masked with `rich_key` */
    uint32_t rich_key;
    bool has_relocations, has_dynamic_relocations;
    pe_signatures signatures;

    /* The parser's own. */
    int64_t optional_offset, headers_end, steps_left;
    const pe_section *last_section;
    unsigned thunks_read;
} pe_file;

/* Clear `pe` whatever the outcome. */
pe_outcome pe_parse(bytes file, pe_file *pe);
void pe_clear(pe_file *pe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pe_file, pe_clear)

/* A little-endian number of up to eight bytes. */
static inline uint64_t pe_number(const uint8_t *at, size_t width)
{
    uint64_t value = 0;
    memcpy(&value, at, width);
    return GUINT64_FROM_LE(value);
}

static inline uint16_t pe_u16(const uint8_t *at)
{
    return (uint16_t)pe_number(at, 2);
}

static inline uint32_t pe_u32(const uint8_t *at)
{
    return (uint32_t)pe_number(at, 4);
}

static inline uint32_t pe_entry_point(const pe_file *pe)
{
    return pe_u32(pe->optional_header + 16);
}

static inline bool pe_section_holds(const pe_section *section, int64_t address)
{
    return section->first_address <= address && address < section->end_address;
}

#endif
