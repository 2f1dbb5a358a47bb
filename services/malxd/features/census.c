/* The counts only ever grow. Those of any stretch of the file are the difference between the totals
 * at its two ends, so one pass serves the windows, the sections and the whole. */
#include "services/malxd/features/census.h"

#include <math.h>
#include <stdlib.h>

#include "services/malxd/features/parts.h"

enum { STEP = 1024, WINDOW = 2 * STEP, BINS = 16, TABLES = 4 };

/* Neighbouring bytes go to different tables, so that a run of one value does not wait on itself. */
typedef struct {
    uint32_t tables[TABLES][256];
    size_t position;
} running_count;

typedef struct {
    size_t position, part;
    bool is_end;
} boundary;

static void count_up_to(running_count *count, bytes file, size_t end)
{
    size_t at = count->position;
    for (; at + 16 <= end; at += 16) {
        const uint8_t *block = file.data + at;
        if ((pe_number(block, 8) | pe_number(block + 8, 8)) == 0) {
            count->tables[0][0] += 16;
            continue;
        }
#pragma GCC unroll 16
        for (size_t lane = 0; lane < 16; lane++)
            count->tables[lane % TABLES][block[lane]]++;
    }
    for (; at < end; at++)
        count->tables[0][file.data[at]]++;
    count->position = end;
}

static uint32_t total_of(const running_count *count, size_t value)
{
    return count->tables[0][value] + count->tables[1][value] + count->tables[2][value] +
           count->tables[3][value];
}

static double entropy_of(const uint32_t *counts, size_t size)
{
    double entropy = 0;
    for (size_t value = 0; value < 256; value++) {
        if (counts[value]) {
            double share = counts[value] / (double)size;
            entropy -= share * log2(share);
        }
    }
    return entropy;
}

/* Adds a window's bytes, by their high four bits, to the row for its entropy. */
static void add_window(const uint32_t *end, const uint32_t *start, double *rows)
{
    float terms[BINS];
    size_t count = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        float share = (float)(end[bin] - start[bin]) / WINDOW;
        if (share > 0)
            terms[count++] = -share * log2f(share);
    }
    size_t row = (size_t)(parts_sum(terms, count) * 4);
    for (size_t bin = 0; bin < BINS; bin++)
        rows[MIN(row, BINS - 1) * BINS + bin] += end[bin] - start[bin];
}

static void total_by_bin(const running_count *count, uint32_t *bins)
{
    for (size_t bin = 0; bin < BINS; bin++) {
        uint32_t total = 0;
        for (size_t low = 0; low < 16; low++)
            total += total_of(count, bin * 16 + low);
        bins[bin] = total;
    }
}

static int by_position(const void *first, const void *second)
{
    const boundary *one = first, *other = second;
    return (one->position > other->position) - (one->position < other->position);
}

static boundary *list_boundaries(bytes file, const bytes *parts, size_t count)
{
    boundary *boundaries = g_new(boundary, 2 * count + 1);
    for (size_t part = 0; part < count; part++) {
        size_t start = (size_t)(parts[part].data - file.data);
        boundaries[2 * part] = (boundary){start, part, false};
        boundaries[2 * part + 1] = (boundary){start + parts[part].size, part, true};
    }
    qsort(boundaries, 2 * count, sizeof *boundaries, by_position);
    boundaries[2 * count].position = SIZE_MAX;
    return boundaries;
}

void census_take(bytes file, const bytes *parts, size_t count, double *entropies, double *sums)
{
    g_autofree boundary *boundaries = list_boundaries(file, parts, count);
    g_autofree uint32_t *part_counts = g_new0(uint32_t, 256 * count);
    running_count running = {0};
    uint32_t bins[3][BINS] = {{0}}; /* at the last three steps */
    const boundary *next = boundaries;
    for (size_t step = 1; running.position < file.size; step++) {
        size_t end = MIN(step * STEP, file.size);
        for (; next->position <= end; next++) {
            count_up_to(&running, file, next->position);
            for (size_t value = 0; value < 256; value++)
                part_counts[256 * next->part + value] +=
                    next->is_end ? total_of(&running, value) : -total_of(&running, value);
        }
        count_up_to(&running, file, end);
        total_by_bin(&running, bins[step % 3]);
        if (step >= 2 && end == step * STEP)
            add_window(bins[step % 3], bins[(step - 2) % 3], sums + EMBER_BYTE_ENTROPY);
        else if (end == file.size && end < WINDOW)
            add_window(bins[step % 3], bins[0], sums + EMBER_BYTE_ENTROPY);
    }
    for (size_t part = 0; part < count; part++)
        entropies[part] = entropy_of(part_counts + 256 * part, parts[part].size);
    uint32_t totals[256];
    for (size_t value = 0; value < 256; value++)
        sums[EMBER_HISTOGRAM + value] = totals[value] = total_of(&running, value);
    sums[EMBER_ENTROPY] = entropy_of(totals, file.size);
}
