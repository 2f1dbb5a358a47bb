#include "services/anomalyd/topics/yardstick.h"

#include <math.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/ml/random.h"
#include "common/sdk/core/bytes.h"
#include "services/anomalyd/topics/cosine.h"

enum { MOST_NAMES_SAMPLED = 256, MOST_PAIRS_SAMPLED = 1024, POPULATIONS = 2 };
enum { WINDOW_BITS = 11, MEMORY_LEVEL = 3 }; /* small, since zlib clears its tables for each name */

struct yardstick {
    GPtrArray *names;
    cosine_index *index;
    z_stream deflater;
    GArray *samples[POPULATIONS][MEASURES]; /* sorted doubles */
};

const char *topic_measure_name(topic_measure measure)
{
    static const char *const names[] = {"cosine", "levenshtein", "entropy", "compressibility"};
    return names[measure];
}

static bytes head_of(const char *name)
{
    return (bytes){(const uint8_t *)name, strnlen(name, COSINE_LONGEST)};
}

/* Wagner and Fischer's table, a row at a time, after the start that both share. */
static double levenshtein(bytes one, bytes other)
{
    size_t start = 0;
    while (start < one.size && start < other.size && one.data[start] == other.data[start])
        start++;
    unsigned row[COSINE_LONGEST + 1];
    for (size_t column = start; column <= other.size; column++)
        row[column] = (unsigned)(column - start);
    for (size_t line = start; line < one.size; line++) {
        unsigned diagonal = row[start]++;
        for (size_t column = start; column < other.size; column++) {
            unsigned changed = diagonal + (one.data[line] != other.data[column]);
            diagonal = row[column + 1];
            row[column + 1] = MIN(changed, MIN(diagonal, row[column]) + 1);
        }
    }
    return row[other.size];
}

static double entropy(bytes text)
{
    uint16_t counts[256] = {0};
    for (size_t index = 0; index < text.size; index++)
        counts[text.data[index]]++;
    double bits = 0;
    for (size_t byte = 0; byte < G_N_ELEMENTS(counts); byte++)
        if (counts[byte])
            bits += counts[byte] * log2((double)text.size / counts[byte]);
    return bits / (double)MAX(text.size, 1);
}

static double compressibility(z_stream *deflater, bytes text)
{
    uint8_t out[2 * COSINE_LONGEST];
    deflateReset(deflater);
    deflater->next_in = text.data;
    deflater->avail_in = (uInt)text.size;
    deflater->next_out = out;
    deflater->avail_out = sizeof out;
    deflate(deflater, Z_FINISH);
    deflater->next_out = NULL;
    return (double)deflater->total_out / (double)MAX(text.size, 1);
}

topic_measures yardstick_measure_without(yardstick *stick, const char *topic, const char *excluded)
{
    cosine_match match = cosine_index_nearest(stick->index, topic, excluded);
    bytes text = head_of(topic);
    return (topic_measures){{match.cosine, levenshtein(text, head_of(match.name ? match.name : "")),
                             entropy(text), compressibility(&stick->deflater, text)},
                            match.name};
}

topic_measures yardstick_measure(yardstick *stick, const char *topic)
{
    return yardstick_measure_without(stick, topic, NULL);
}

static void sample_names(yardstick *stick)
{
    size_t count = stick->names->len, taken = MIN(count, MOST_NAMES_SAMPLED);
    for (size_t turn = 0; turn < taken; turn++) {
        const char *name = stick->names->pdata[turn * count / taken];
        topic_measures found = yardstick_measure_without(stick, name, name);
        for (topic_measure measure = 0; measure < MEASURES; measure++) {
            g_array_append_val(stick->samples[AMONG_NEIGHBOURS][measure], found.values[measure]);
            if (measure >= MEASURE_ENTROPY)
                g_array_append_val(stick->samples[AMONG_PAIRS][measure], found.values[measure]);
        }
    }
}

static void sample_pair(yardstick *stick, size_t first, size_t second)
{
    const char *one = stick->names->pdata[first], *other = stick->names->pdata[second];
    double cosine = cosine_between(one, other), edits = levenshtein(head_of(one), head_of(other));
    g_array_append_val(stick->samples[AMONG_PAIRS][MEASURE_COSINE], cosine);
    g_array_append_val(stick->samples[AMONG_PAIRS][MEASURE_LEVENSHTEIN], edits);
}

static void sample_pairs(yardstick *stick)
{
    size_t count = stick->names->len;
    bool few = count * (count - 1) / 2 <= MOST_PAIRS_SAMPLED;
    for (size_t first = 0; few && first < count; first++)
        for (size_t second = 0; second < first; second++)
            sample_pair(stick, first, second);
    random_source random = {0};
    for (size_t turn = 0; !few && turn < MOST_PAIRS_SAMPLED; turn++) {
        size_t first = random_below(&random, count);
        sample_pair(stick, first, (first + 1 + random_below(&random, count - 1)) % count);
    }
}

static int by_value(const void *one, const void *other)
{
    double first = *(const double *)one, second = *(const double *)other;
    return (first > second) - (first < second);
}

yardstick *yardstick_new(const GPtrArray *names)
{
    yardstick *stick = g_new0(yardstick, 1);
    stick->names = g_ptr_array_new_full(names->len, g_free);
    for (guint index = 0; index < names->len; index++)
        g_ptr_array_add(stick->names, g_strdup(names->pdata[index]));
    stick->index = cosine_index_new((const char *const *)stick->names->pdata, names->len);
    if (deflateInit2(&stick->deflater, Z_BEST_COMPRESSION, Z_DEFLATED, -WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    for (size_t at = 0; at < POPULATIONS * MEASURES; at++)
        stick->samples[at / MEASURES][at % MEASURES] = g_array_new(FALSE, FALSE, sizeof(double));
    if (names->len >= 2) {
        sample_names(stick);
        sample_pairs(stick);
    }
    for (size_t at = 0; at < POPULATIONS * MEASURES; at++)
        g_array_sort(stick->samples[at / MEASURES][at % MEASURES], by_value);
    return stick;
}

void yardstick_free(yardstick *stick)
{
    if (!stick)
        return;
    for (size_t at = 0; at < POPULATIONS * MEASURES; at++)
        g_array_unref(stick->samples[at / MEASURES][at % MEASURES]);
    deflateEnd(&stick->deflater);
    cosine_index_free(stick->index);
    g_ptr_array_unref(stick->names);
    g_free(stick);
}

/* Interpolates between the two nearest ranks. */
double yardstick_threshold(const yardstick *stick, topic_measure measure,
                           yardstick_population population, double percentile)
{
    const GArray *sample = stick->samples[population][measure];
    if (sample->len == 0)
        return NAN;
    double share = (measure == MEASURE_COSINE ? percentile : 100 - percentile) / 100;
    double rank = share * (sample->len - 1);
    double below = g_array_index(sample, double, (size_t)floor(rank));
    return below +
           (rank - floor(rank)) * (g_array_index(sample, double, (size_t)ceil(rank)) - below);
}
