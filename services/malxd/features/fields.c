#include "services/malxd/features/fields.h"

#include <string.h>

/* A name applies if any of its bits is set, so one alignment brings in several others. */
const named_number section_flags[] = {
    {"TYPE_DSECT", 0x1},
    {"TYPE_NOLOAD", 0x2},
    {"TYPE_GROUP", 0x4},
    {"TYPE_NO_PAD", 0x8},
    {"TYPE_COPY", 0x10},
    {"CNT_CODE", 0x20},
    {"CNT_INITIALIZED_DATA", 0x40},
    {"CNT_UNINITIALIZED_DATA", 0x80},
    {"LNK_OTHER", 0x100},
    {"LNK_INFO", 0x200},
    {"LNK_OVER", 0x400},
    {"LNK_REMOVE", 0x800},
    {"LNK_COMDAT", 0x1000},
    {"MEM_PROTECTED", 0x4000},
    {"NO_DEFER_SPEC_EXC", 0x4000},
    {"GPREL", 0x8000},
    {"MEM_FARDATA", 0x8000},
    {"MEM_SYSHEAP", 0x10000},
    {"MEM_PURGEABLE", 0x20000},
    {"MEM_16BIT", 0x20000},
    {"MEM_LOCKED", 0x40000},
    {"MEM_PRELOAD", 0x80000},
    {"ALIGN_1BYTES", 0x100000},
    {"ALIGN_2BYTES", 0x200000},
    {"ALIGN_4BYTES", 0x300000},
    {"ALIGN_8BYTES", 0x400000},
    {"ALIGN_16BYTES", 0x500000},
    {"ALIGN_32BYTES", 0x600000},
    {"ALIGN_64BYTES", 0x700000},
    {"ALIGN_128BYTES", 0x800000},
    {"ALIGN_256BYTES", 0x900000},
    {"ALIGN_512BYTES", 0xa00000},
    {"ALIGN_1024BYTES", 0xb00000},
    {"ALIGN_2048BYTES", 0xc00000},
    {"ALIGN_4096BYTES", 0xd00000},
    {"ALIGN_8192BYTES", 0xe00000},
    {"ALIGN_MASK", 0xf00000},
    {"LNK_NRELOC_OVFL", 0x1000000},
    {"MEM_DISCARDABLE", 0x2000000},
    {"MEM_NOT_CACHED", 0x4000000},
    {"MEM_NOT_PAGED", 0x8000000},
    {"MEM_SHARED", 0x10000000},
    {"MEM_EXECUTE", 0x20000000},
    {"MEM_READ", 0x40000000},
    {"MEM_WRITE", 0x80000000},
    {0},
};

static const named_number machines[] = {
    {"UNKNOWN", 0x0},
    {"I386", 0x14c},
    {"R3000", 0x162},
    {"R4000", 0x166},
    {"R10000", 0x168},
    {"WCEMIPSV2", 0x169},
    {"ALPHA", 0x184},
    {"SH3", 0x1a2},
    {"SH3DSP", 0x1a3},
    {"SH3E", 0x1a4},
    {"SH4", 0x1a6},
    {"SH5", 0x1a8},
    {"ARM", 0x1c0},
    {"THUMB", 0x1c2},
    {"ARMNT", 0x1c4},
    {"AM33", 0x1d3},
    {"POWERPC", 0x1f0},
    {"POWERPCFP", 0x1f1},
    {"IA64", 0x200},
    {"MIPS16", 0x266},
    {"ALPHA64", 0x284},
    {"AXP64", 0x284},
    {"MIPSFPU", 0x366},
    {"MIPSFPU16", 0x466},
    {"TRICORE", 0x520},
    {"CEF", 0xcef},
    {"EBC", 0xebc},
    {"RISCV32", 0x5032},
    {"RISCV64", 0x5064},
    {"RISCV128", 0x5128},
    {"LOONGARCH32", 0x6232},
    {"LOONGARCH64", 0x6264},
    {"AMD64", 0x8664},
    {"M32R", 0x9041},
    {"ARM64", 0xaa64},
    {"CEE", 0xc0ee},
    {0},
};

static const named_number subsystems[] = {
    {"UNKNOWN", 0x0},
    {"NATIVE", 0x1},
    {"WINDOWS_GUI", 0x2},
    {"WINDOWS_CUI", 0x3},
    {"OS2_CUI", 0x5},
    {"POSIX_CUI", 0x7},
    {"NATIVE_WINDOWS", 0x8},
    {"WINDOWS_CE_GUI", 0x9},
    {"EFI_APPLICATION", 0xa},
    {"EFI_BOOT_SERVICE_DRIVER", 0xb},
    {"EFI_RUNTIME_DRIVER", 0xc},
    {"EFI_ROM", 0xd},
    {"XBOX", 0xe},
    {"WINDOWS_BOOT_APPLICATION", 0x10},
    {0},
};

#define DOS(offset, name, words)                                                                   \
    {                                                                                              \
        name, words, HEADER_DOS, offset, .width = 2                                                \
    }
#define COFF(offset, size, name, words)                                                            \
    {                                                                                              \
        name, words, HEADER_COFF, offset, .width = (size)                                          \
    }
#define OPTIONAL(offset, size, name, words)                                                        \
    {                                                                                              \
        name, words, HEADER_OPTIONAL, offset, .width = (size)                                      \
    }
#define WIDENED(offset, wide, name, words)                                                         \
    {                                                                                              \
        name, words, HEADER_OPTIONAL, offset, 4, wide, .wide_width = 8                             \
    }
#define FILE_FLAG(bit, name, words)                                                                \
    {                                                                                              \
        name, words, HEADER_COFF, 18, 2, .flag = 1 << (bit)                                        \
    }
#define LOAD_FLAG(bit, name, words)                                                                \
    {                                                                                              \
        name, words, HEADER_OPTIONAL, 70, 2, .flag = 1 << (bit)                                    \
    }

const header_field header_fields[] = {
    COFF(4, 4, "timestamp", "link time, in seconds since 1970"),
    COFF(2, 2, "number_of_sections", "sections declared"),
    COFF(12, 4, "number_of_symbols", "debugging symbols"),
    COFF(16, 2, "sizeof_optional_header", "size of the optional header"),
    COFF(8, 4, "pointer_to_symbol_table", "position of the symbol table"),
    {"machine", "processor type (1 is x86, 32 is x64)", HEADER_COFF, 0, 2, .choices = machines},
    {"subsystem", "subsystem (1 is driver, 2 windowed, 3 console)", HEADER_OPTIONAL, 68, 2,
     .choices = subsystems},
    OPTIONAL(44, 2, "major_image_version", "program version, major"),
    OPTIONAL(46, 2, "minor_image_version", "program version, minor"),
    OPTIONAL(2, 1, "major_linker_version", "linker version, major"),
    OPTIONAL(3, 1, "minor_linker_version", "linker version, minor"),
    OPTIONAL(40, 2, "major_operating_system_version", "required Windows version, major"),
    OPTIONAL(42, 2, "minor_operating_system_version", "required Windows version, minor"),
    OPTIONAL(48, 2, "major_subsystem_version", "required subsystem version, major"),
    OPTIONAL(50, 2, "minor_subsystem_version", "required subsystem version, minor"),
    OPTIONAL(4, 4, "sizeof_code", "size of the code"),
    OPTIONAL(60, 4, "sizeof_headers", "size of the headers"),
    OPTIONAL(56, 4, "sizeof_image", "size in memory"),
    OPTIONAL(8, 4, "sizeof_initialized_data", "size of the initialised data"),
    OPTIONAL(12, 4, "sizeof_uninitialized_data", "size of the uninitialised data"),
    WIDENED(72, 72, "sizeof_stack_reserve", "stack reserved"),
    WIDENED(76, 80, "sizeof_stack_commit", "stack committed"),
    WIDENED(80, 88, "sizeof_heap_reserve", "heap reserved"),
    WIDENED(84, 96, "sizeof_heap_commit", "heap committed"),
    OPTIONAL(16, 4, "address_of_entrypoint", "address of the entry point"),
    OPTIONAL(20, 4, "base_of_code", "address of the code"),
    WIDENED(28, 24, "image_base", "preferred load address"),
    OPTIONAL(32, 4, "section_alignment", "alignment of sections"),
    OPTIONAL(64, 4, "checksum", "header checksum"),
    {"number_of_rvas_and_sizes", "data directories declared", HEADER_OPTIONAL, 92, 4, 108,
     .wide_width = 4},
    FILE_FLAG(0, "RELOCS_STRIPPED", "relocations are stripped"),
    FILE_FLAG(1, "EXECUTABLE_IMAGE", "is marked as runnable"),
    FILE_FLAG(2, "LINE_NUMS_STRIPPED", "line numbers are stripped"),
    FILE_FLAG(3, "LOCAL_SYMS_STRIPPED", "local symbols are stripped"),
    FILE_FLAG(4, "AGGRESIVE_WS_TRIM", "asks for its memory to be trimmed"),
    FILE_FLAG(5, "LARGE_ADDRESS_AWARE", "can use over 2 GB"),
    FILE_FLAG(6, "16BIT_MACHINE", "is for a 16-bit machine"),
    FILE_FLAG(7, "BYTES_REVERSED_LO", "is marked little-endian"),
    FILE_FLAG(8, "32BIT_MACHINE", "is for a 32-bit machine"),
    FILE_FLAG(9, "DEBUG_STRIPPED", "debugging data is stripped"),
    FILE_FLAG(10, "REMOVABLE_RUN_FROM_SWAP", "is copied from removable media to run"),
    FILE_FLAG(11, "NET_RUN_FROM_SWAP", "is copied from the network to run"),
    FILE_FLAG(12, "SYSTEM", "is a system file"),
    FILE_FLAG(13, "DLL", "is a DLL"),
    FILE_FLAG(14, "UP_SYSTEM_ONLY", "needs a single processor"),
    FILE_FLAG(15, "BYTES_REVERSED_HI", "is marked big-endian"),
    LOAD_FLAG(5, "HIGH_ENTROPY_VA", "supports 64-bit address randomisation"),
    LOAD_FLAG(6, "DYNAMIC_BASE", "supports address randomisation"),
    LOAD_FLAG(7, "FORCE_INTEGRITY", "demands a signature check"),
    LOAD_FLAG(8, "NX_COMPAT", "supports non-executable data"),
    LOAD_FLAG(9, "NO_ISOLATION", "declines isolation"),
    LOAD_FLAG(10, "NO_SEH", "has no exception handlers"),
    LOAD_FLAG(11, "NO_BIND", "must not be bound"),
    LOAD_FLAG(12, "APPCONTAINER", "runs in an app container"),
    LOAD_FLAG(13, "WDM_DRIVER", "is a WDM driver"),
    LOAD_FLAG(14, "GUARD_CF", "supports control flow guard"),
    LOAD_FLAG(15, "TERMINAL_SERVER_AWARE", "is aware of terminal servers"),
    DOS(0, "e_magic", "DOS header: signature"),
    DOS(2, "e_cblp", "DOS header: bytes in the last page"),
    DOS(4, "e_cp", "DOS header: pages"),
    DOS(6, "e_crlc", "DOS header: relocations"),
    DOS(8, "e_cparhdr", "DOS header: size"),
    DOS(10, "e_minalloc", "DOS header: least memory"),
    DOS(12, "e_maxalloc", "DOS header: most memory"),
    DOS(14, "e_ss", "DOS header: stack segment"),
    DOS(16, "e_sp", "DOS header: stack pointer"),
    DOS(18, "e_csum", "DOS header: checksum"),
    DOS(20, "e_ip", "DOS header: instruction pointer"),
    DOS(22, "e_cs", "DOS header: code segment"),
    DOS(24, "e_lfarlc", "DOS header: position of relocations"),
    DOS(26, "e_ovno", "DOS header: overlay number"),
    DOS(36, "e_oemid", "DOS header: maker"),
    DOS(38, "e_oeminfo", "DOS header: maker's data"),
    {"e_lfanew", "position of the PE header", HEADER_DOS, 60, .width = 4},
    {0},
};

const named_number *fields_find(const named_number *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table;
}
