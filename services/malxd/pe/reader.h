/* What the parts of the parser share. Every byte of the file is reached through these calls.
 * Addresses are relative to the image, and signed 64-bit so that sums of fields cannot wrap. */
#ifndef MALXD_PE_READER_H
#define MALXD_PE_READER_H

#include "services/malxd/pe/pe.h"

enum {
    PE_EXPORTS,
    PE_IMPORTS,
    PE_RESOURCES,
    PE_EXCEPTIONS,
    PE_CERTIFICATES,
    PE_RELOCATIONS,
    PE_DEBUG,
    PE_THREAD_STORAGE = 9,
    PE_LOAD_CONFIGURATION,
    PE_BOUND_IMPORTS,
    PE_DELAYED_IMPORTS = 13,
};

enum { PE_MAGIC_32 = 0x10b, PE_MAGIC_64 = 0x20b };
enum { PE_MACHINE_I386 = 0x14c, PE_MACHINE_IA64 = 0x200, PE_MACHINE_AMD64 = 0x8664 };

static inline uint16_t pe_machine(const pe_file *pe)
{
    return pe_u16(pe->coff_header);
}

static inline uint32_t pe_image_size(const pe_file *pe)
{
    return pe_u32(pe->optional_header + 56);
}

/* Records a warning, and the damage that it implies. Always false. */
bool pe_warn(pe_file *pe, pe_warning warning);

/* Marks the file as malformed. The first reason stands. */
void pe_damage(pe_file *pe, const char *reason);

/* Charges work to the file's allowance. Once that is spent this is false and every read fails. */
bool pe_spend(pe_file *pe, int64_t steps);

/* The part of [start, end) that lies within `whole`. */
bytes pe_slice(bytes whole, int64_t start, int64_t end);

const pe_section *pe_section_at(pe_file *pe, int64_t address);

/* These two are false if the address is in no section, and past the file's end too. A read may
 * succeed with fewer bytes than were asked for. */
bool pe_offset(pe_file *pe, int64_t address, int64_t *offset);
bool pe_read(pe_file *pe, int64_t address, int64_t size, bytes *content);

/* The start of `content` if it holds `size` bytes; else NULL, with a warning. */
const uint8_t *pe_whole(pe_file *pe, bytes content, int64_t size);

/* pe_read and then pe_whole. `unmapped` is the warning for a read that fails. */
const uint8_t *pe_record(pe_file *pe, int64_t address, int64_t size, pe_warning unmapped);

/* The text up to a zero byte, cut at 512 bytes. */
bytes pe_name(pe_file *pe, int64_t address);

/* Whether `name` has only letters, digits and `punctuation`. */
bool pe_name_is_of(bytes name, const char *punctuation);

bool pe_is_zero(const uint8_t *record, size_t size);

/* False if the table is cut short in the middle of an entry. */
bool pe_read_sections(pe_file *pe, int64_t table_offset);

void pe_read_imports(pe_file *pe, pe_directory directory);
void pe_read_delayed_imports(pe_file *pe, pe_directory directory);
void pe_read_bound_imports(pe_file *pe, pe_directory directory);
void pe_read_exports(pe_file *pe, pe_directory directory);
void pe_read_resources(pe_file *pe, pe_directory directory);
void pe_read_relocations(pe_file *pe, pe_directory directory);
void pe_read_load_configuration(pe_file *pe, pe_directory directory);
void pe_read_exceptions(pe_file *pe, pe_directory directory);
void pe_read_version(pe_file *pe, int64_t address, int64_t size);
void pe_read_signatures(pe_file *pe);

#endif
