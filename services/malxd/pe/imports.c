/* Ordinary, delayed and bound imports. Only the ordinary ones are kept; the rest are checked. */
#include "services/malxd/pe/reader.h"

enum {
    MOST_THUNKS = 8192,
    MOST_REPEATS = 15,
    WIDEST_SPREAD = 128 << 20,
    MOST_FAULTS = 5,
    MOST_BAD_NAMES = 1000,
};

/* How the two kinds of directory differ. Fields are offsets in a descriptor. */
typedef struct {
    int64_t size;
    size_t lookup_field, address_field, name_field;
    pe_warning unmapped, unreadable, many_faults;
    bool delayed;
} descriptor_kind;

typedef struct {
    int64_t address, limit;
    bool absolute; /* its entries include the image's base, as old delayed imports do */
} thunk_table;

static uint64_t without_base(const pe_file *pe, uint64_t address)
{
    uint64_t base = pe->wide ? pe_number(pe->optional_header + 24, 8) //
                             : pe_u32(pe->optional_header + 28);
    return address >= base && address - base < pe_image_size(pe) ? address - base : address;
}

static bool is_ordinal(const pe_file *pe, uint64_t thunk)
{
    return thunk >> (pe->wide ? 63 : 31) & 1;
}

/* Names that repeat or lie far apart show that a table is really something else. */
typedef struct {
    uint64_t lowest[2], highest[2]; /* of addresses below 4 GiB, and above */
    unsigned repeats;
} name_spread;

static void note_name(name_spread *spread, const GArray *thunks, uint64_t address)
{
    size_t half = address > UINT32_MAX;
    if (address >= spread->lowest[half] && address <= spread->highest[half]) {
        guint index = 0;
        while (index < thunks->len && g_array_index(thunks, uint64_t, index) != address)
            index++;
        spread->repeats += index < thunks->len;
    }
    spread->lowest[half] = MIN(spread->lowest[half], address);
    spread->highest[half] = MAX(spread->highest[half], address);
}

static bool is_credible(const name_spread *spread)
{
    for (size_t half = 0; half < 2; half++)
        if (spread->highest[half] && spread->highest[half] - spread->lowest[half] > WIDEST_SPREAD)
            return false;
    return spread->repeats < MOST_REPEATS;
}

static bool may_read_thunk(pe_file *pe, thunk_table table, int64_t address)
{
    if (address >= table.address + table.limit)
        return pe_warn(pe, PE_THUNKS_OVERRUN);
    if (pe->thunks_read > MOST_THUNKS)
        return pe_warn(pe, PE_IMPORT_COUNT);
    pe->thunks_read++;
    return true;
}

/* False if what was read is to be thrown away. */
static bool fill_thunks(pe_file *pe, thunk_table table, GArray *thunks)
{
    name_spread spread = {.lowest = {UINT64_MAX, UINT64_MAX}};
    int64_t width = pe->wide ? 8 : 4;
    for (int64_t at = table.address; at && may_read_thunk(pe, table, at); at += width) {
        bytes entry;
        if (!is_credible(&spread))
            return false;
        if (!pe_read(pe, at, width, &entry) || (int64_t)entry.size != width)
            return pe_warn(pe, PE_THUNK_ADDRESS);
        uint64_t stored = pe_number(entry.data, entry.size);
        uint64_t thunk = table.absolute ? without_base(pe, stored) : stored;
        if (thunk >= (uint64_t)table.address && thunk <= (uint64_t)at)
            return !pe_warn(pe, PE_THUNK_OVERLAP);
        if (stored == 0)
            break;
        if (!is_ordinal(pe, thunk))
            note_name(&spread, thunks, thunk);
        else if ((thunk & INT32_MAX) > UINT16_MAX)
            return false;
        g_array_append_val(thunks, thunk);
    }
    return true;
}

static GArray *read_thunks(pe_file *pe, thunk_table table)
{
    GArray *thunks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return fill_thunks(pe, table, thunks) ? thunks : g_array_set_size(thunks, 0);
}

static bool add_symbols(pe_file *pe, const GArray *thunks, GArray *symbols)
{
    for (guint index = 0, bad_names = 0; index < thunks->len; index++) {
        uint64_t thunk = g_array_index(thunks, uint64_t, index);
        pe_symbol symbol = {0};
        bytes hint;
        if (is_ordinal(pe, thunk))
            symbol.ordinal = thunk & UINT16_MAX;
        else if (thunk && thunk <= UINT32_MAX && pe_read(pe, (int64_t)thunk, 2, &hint))
            symbol.name = pe_name(pe, (int64_t)thunk + 2);
        else
            return false;
        if (!pe_name_is_of(symbol.name, "._?@$()<>")) {
            if (bad_names > MOST_BAD_NAMES && bad_names == index)
                return false;
            bad_names++;
        } else if (symbol.ordinal || symbol.name.size) {
            g_array_append_val(symbols, symbol);
        }
    }
    return true;
}

static int64_t field_of(const pe_file *pe, const uint8_t *descriptor, size_t field, bool absolute)
{
    uint32_t value = pe_u32(descriptor + field);
    return absolute ? (int64_t)without_base(pe, value) : value;
}

/* Appends the symbols of the descriptor at `address`, and returns their library. */
static pe_library read_library(pe_file *pe, const descriptor_kind *kind, const uint8_t *descriptor,
                               int64_t address, GArray *symbols)
{
    bool absolute = kind->delayed && pe_u32(descriptor) == 0 && pe_machine(pe) == PE_MACHINE_I386;
    int64_t lookup = field_of(pe, descriptor, kind->lookup_field, absolute);
    int64_t bound = field_of(pe, descriptor, kind->address_field, absolute);
    int64_t offset, next = address + kind->size, earlier = MIN(lookup, bound);
    pe_offset(pe, address, &offset);
    int64_t limit = next > earlier ? next - earlier : (int64_t)pe->file.size - offset;
    g_autoptr(GArray) names = read_thunks(pe, (thunk_table){lookup, limit, absolute});
    g_autoptr(GArray) addresses = read_thunks(pe, (thunk_table){bound, limit, absolute});

    pe_library library = {.first = symbols->len};
    if (names->len == 0 && addresses->len == 0)
        pe_warn(pe, PE_IMPORT_TABLES_EMPTY);
    if (add_symbols(pe, names->len ? names : addresses, symbols))
        library.count = symbols->len - library.first;
    else
        pe_warn(pe, kind->unreadable);
    library.name = pe_name(pe, field_of(pe, descriptor, kind->name_field, absolute));
    if (!pe_name_is_of(library.name, "!#$%&'()-@^_`{}~+,.;=[]:\\/"))
        library.name = bytes_of_text("*invalid*");
    return library;
}

static void read_descriptors(pe_file *pe, const descriptor_kind *kind, int64_t address,
                             GArray *symbols)
{
    for (unsigned faults = 0;; address += kind->size) {
        const uint8_t *descriptor = pe_record(pe, address, kind->size, kind->unmapped);
        if (!descriptor || pe_is_zero(descriptor, (size_t)kind->size))
            return;
        pe_library library = read_library(pe, kind, descriptor, address, symbols);
        if (faults > MOST_FAULTS) {
            pe_warn(pe, kind->many_faults);
            return;
        }
        if (library.count == 0) {
            faults++;
        } else if (kind->delayed && pe->thunks_read > MOST_THUNKS) {
            pe_warn(pe, PE_DELAYED_IMPORT_COUNT);
            return;
        } else if (!kind->delayed && library.name.size) {
            g_array_append_val(pe->libraries, library);
        }
    }
}

static bool starts_with(bytes name, const char *prefix)
{
    return name.size >= strlen(prefix) && memcmp(name.data, prefix, strlen(prefix)) == 0;
}

/* A packer's stub imports little more than the means to import the rest. */
static bool imports_like_a_packer(const pe_file *pe)
{
    size_t total = 0, loaders = 0;
    for (guint index = 0; index < pe->libraries->len; index++) {
        const pe_library *library = &g_array_index(pe->libraries, pe_library, index);
        total += library->count;
        for (size_t next = library->first; next < library->first + library->count; next++) {
            bytes name = g_array_index(pe->imports, pe_symbol, next).name;
            loaders += starts_with(name, "LoadLibrary") || starts_with(name, "GetProcAddress");
        }
    }
    return loaders == 2 && total < 20;
}

void pe_read_imports(pe_file *pe, pe_directory directory)
{
    static const descriptor_kind ordinary = {.size = 20,
                                             .lookup_field = 0,
                                             .name_field = 12,
                                             .address_field = 16,
                                             .unmapped = PE_IMPORT_ADDRESS,
                                             .unreadable = PE_IMPORT_DATA,
                                             .many_faults = PE_IMPORT_FAULTS};
    read_descriptors(pe, &ordinary, directory.address, pe->imports);
    if (imports_like_a_packer(pe))
        pe_warn(pe, PE_PACKER_IMPORTS);
}

void pe_read_delayed_imports(pe_file *pe, pe_directory directory)
{
    static const descriptor_kind delayed = {.size = 32,
                                            .name_field = 4,
                                            .address_field = 12,
                                            .lookup_field = 16,
                                            .unmapped = PE_DELAYED_IMPORT_ADDRESS,
                                            .unreadable = PE_DELAYED_IMPORT_DATA,
                                            .many_faults = PE_DELAYED_IMPORT_FAULTS,
                                            .delayed = true};
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(pe_symbol));
    read_descriptors(pe, &delayed, directory.address, symbols);
}

static bool has_content_from(const pe_file *pe, int64_t offset)
{
    for (size_t index = 0; index < pe->section_count; index++)
        if (pe->sections[index].raw_size &&
            offset < pe->sections[index].start + pe->sections[index].raw_size)
            return true;
    return false;
}

static bool is_module_name(bytes text)
{
    size_t length = 0;
    while (length < text.size &&
           (g_ascii_isprint(text.data[length]) || g_ascii_isspace(text.data[length])))
        length++;
    return length > 0 && length <= 256 && (length == text.size || text.data[length] == 0);
}

/* This directory alone is found by its offset in the file. */
void pe_read_bound_imports(pe_file *pe, pe_directory directory)
{
    for (int64_t at = directory.address; pe_spend(pe, 64 + (int64_t)pe->section_count);) {
        const uint8_t *entry = pe_whole(pe, pe_slice(pe->file, at, at + 8), 8);
        if (!entry)
            pe_warn(pe, PE_BOUND_IMPORTS_SHORT);
        if (!entry || pe_is_zero(entry, 8))
            return;
        if (!has_content_from(pe, at + 8)) {
            pe_warn(pe, PE_BOUND_IMPORT_ADDRESS);
            return;
        }
        int64_t name = (int64_t)directory.address + pe_u16(entry + 4);
        if (!is_module_name(pe_slice(pe->file, name, name + 257)))
            return;
        at += 8 + 8 * pe_u16(entry + 6); /* past its forwarders */
    }
}
