#include "services/malxd/features/parts.h"

#include <math.h>

#include "services/malxd/features/fields.h"

enum { COUNT, EMPTY, NAMELESS, CODE, WRITABLE, MOST_ENTROPY, MOST_SHARE = 7, MOST_FILLED = 9 };

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t scramble(uint32_t word)
{
    return rotate(word * 0xcc9e2d51, 15) * 0x1b873593;
}

/* MurmurHash3, 32 bits, seed 0. */
static int64_t hash_of(bytes key)
{
    uint32_t hash = 0;
    size_t at = 0;
    for (; at + 4 <= key.size; at += 4)
        hash = rotate(hash ^ scramble(pe_u32(key.data + at)), 13) * 5 + 0xe6546b64;
    if (at < key.size)
        hash ^= scramble((uint32_t)pe_number(key.data + at, key.size - at));
    hash ^= (uint32_t)key.size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return (int32_t)(hash ^ hash >> 16);
}

void parts_hash(double *buckets, size_t count, bytes key, double value)
{
    int64_t hash = hash_of(key);
    buckets[(size_t)ABS(hash) % count] += hash < 0 ? -value : value;
}

void parts_count(double *buckets, size_t count, bytes key)
{
    int64_t hash = hash_of(key);
    buckets[(size_t)ABS(hash) % count]++;
}

float parts_sum(const float *values, size_t count)
{
    enum { LANES = 8, BLOCK = 128 };
    if (count > BLOCK) {
        size_t half = count / 2 - count / 2 % LANES;
        return parts_sum(values, half) + parts_sum(values + half, count - half);
    }
    float lanes[LANES] = {0};
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += values[at + lane];
    float sum = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) +
                ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
    for (; at < count; at++)
        sum += values[at];
    return sum;
}

void parts_round(const double *sums, size_t count, float *vector)
{
    for (size_t index = 0; index < count; index++)
        vector[index] = (float)sums[index];
}

void parts_share_out(double *counts)
{
    float rounded[256];
    parts_round(counts, 256, rounded);
    float total = parts_sum(rounded, 256);
    for (size_t index = 0; index < 256; index++)
        counts[index] = rounded[index] / total;
}

void parts_finish_strings(double *sums)
{
    double *characters = sums + 3, total = 0, entropy = 0;
    for (size_t index = 0; index < EMBER_PRINTABLES; index++)
        total += characters[index];
    for (size_t index = 0; index < EMBER_PRINTABLES; index++) {
        if (characters[index] > 0) {
            characters[index] /= total;
            entropy -= characters[index] * log2(characters[index]);
        }
    }
    sums[1] = sums[0] > 0 ? total / sums[0] : 0;
    sums[2] = total;
    characters[EMBER_PRINTABLES] = entropy;
}

/* EMBER's minima over the sections all include 0, so only the maxima say anything. */
static void note_extent(double *sums, double size, double entropy)
{
    double *summary = sums + EMBER_SECTIONS;
    summary[MOST_ENTROPY] = fmax(summary[MOST_ENTROPY], entropy);
    summary[MOST_SHARE] = fmax(summary[MOST_SHARE], size / sums[EMBER_SIZE]);
}

void parts_add_section(double *sums, const section_facts *section)
{
    double *summary = sums + EMBER_SECTIONS;
    summary[COUNT]++;
    summary[EMPTY] += section->size == 0;
    summary[NAMELESS] += section->name.size == 0;
    summary[CODE] += section->flags & PE_SECTION_READ && section->flags & PE_SECTION_EXECUTE;
    summary[WRITABLE] += (section->flags & PE_SECTION_WRITE) != 0;
    summary[MOST_FILLED] =
        fmax(summary[MOST_FILLED], section->size / fmax(section->virtual_size, 1));
    note_extent(sums, section->size, section->entropy);

    size_t buckets = EMBER_SECTION_BUCKETS;
    parts_hash(sums + EMBER_SECTION_SIZES, buckets, section->name, section->size);
    parts_hash(sums + EMBER_SECTION_VIRTUAL_SIZES, buckets, section->name, section->virtual_size);
    parts_hash(sums + EMBER_SECTION_ENTROPIES, buckets, section->name, section->entropy);
    g_autoptr(GString) key = g_string_new_len((const char *)section->name.data, //
                                              (gssize)section->name.size);
    g_string_append_c(key, ':');
    for (const named_number *flag = section_flags; flag->name; flag++) {
        if (section->flags & flag->number) {
            g_string_append(g_string_truncate(key, section->name.size + 1), flag->name);
            parts_hash(sums + EMBER_SECTION_FLAGS, buckets, bytes_of_string(key), 1);
        }
    }
}

void parts_add_overlay(double *sums, double size, double entropy)
{
    sums[EMBER_OVERLAY] = size;
    sums[EMBER_OVERLAY + 1] = size / sums[EMBER_SIZE];
    sums[EMBER_OVERLAY + 2] = entropy;
    note_extent(sums, size, entropy);
}

void parts_add_export(double *sums, bytes name)
{
    sums[EMBER_EXPORTS] = EMBER_EXPORT_BUCKETS; /* EMBER counts the buckets, not the exports */
    parts_hash(sums + EMBER_EXPORTS + 1, EMBER_EXPORT_BUCKETS, name, 1);
}

void parts_add_tool(double *sums, uint32_t identifier, uint32_t uses)
{
    char key[16];
    g_snprintf(key, sizeof key, "%u", identifier);
    sums[EMBER_RICH]++;
    parts_hash(sums + EMBER_RICH + 1, EMBER_RICH_BUCKETS, bytes_of_text(key), uses);
}

void parts_set_directories(double *sums, const pe_directory *directories, size_t count)
{
    for (size_t index = 0; index + 1 < count; index++) { /* EMBER leaves out the last */
        sums[EMBER_DIRECTORIES + 2 * index] = directories[index].size;
        sums[EMBER_DIRECTORIES + 2 * index + 1] = directories[index].address;
    }
}

void parts_set_signatures(double *sums, const pe_signatures *signatures)
{
    double values[] = {signatures->count,
                       signatures->self_signed,
                       signatures->lacks_program_name,
                       signatures->lacks_countersigner,
                       signatures->unreadable,
                       (double)signatures->most_certificates,
                       signatures->latest_time,
                       signatures->time_to_sign};
    memcpy(sums + EMBER_SIGNATURES, values, sizeof values);
}

void parts_add_warning(double *sums, pe_warning warning)
{
    sums[EMBER_WARNINGS + warning] = 1;
    sums[EMBER_WARNINGS + PE_WARNING_COUNT]++;
}

import_tally import_tally_start(double *libraries, double *functions, bool keeps_sign)
{
    return (import_tally){.libraries = libraries,
                          .functions = functions,
                          .keeps_sign = keeps_sign,
                          .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .key = g_string_new(NULL)};
}

static void add_key(const import_tally *tally, double *buckets, size_t count)
{
    if (tally->keeps_sign)
        parts_hash(buckets, count, bytes_of_string(tally->key), 1);
    else
        parts_count(buckets, count, bytes_of_string(tally->key));
}

void import_tally_library(import_tally *tally, const char *name)
{
    g_string_ascii_down(g_string_assign(tally->key, name));
    if (g_hash_table_add(tally->seen, g_strdup(tally->key->str)))
        add_key(tally, tally->libraries, EMBER_LIBRARY_BUCKETS);
    tally->prefix_length = g_string_append(tally->key, ":")->len;
}

void import_tally_function(import_tally *tally, bytes name)
{
    g_string_truncate(tally->key, tally->prefix_length);
    g_string_append_len(tally->key, (const char *)name.data, (gssize)name.size);
    add_key(tally, tally->functions, EMBER_FUNCTION_BUCKETS);
    tally->function_count++;
}

void import_tally_finish(import_tally *tally, double *counts)
{
    if (counts) {
        counts[0] = (double)tally->function_count;
        counts[1] = g_hash_table_size(tally->seen);
    }
    g_hash_table_unref(tally->seen);
    g_string_free(tally->key, TRUE);
}
