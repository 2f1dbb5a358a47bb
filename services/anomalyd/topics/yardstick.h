/* The four measures of the paper in docs/topics.md, with thresholds at a percentile of what one
 * broker's own names measure. A yardstick never changes, but it is not thread-safe. */
#ifndef TOPICS_YARDSTICK_H
#define TOPICS_YARDSTICK_H

#include <glib.h>
#include <stdbool.h>

typedef enum {
    MEASURE_COSINE,          /* with the nearest known name; suspect when low, unlike the rest */
    MEASURE_LEVENSHTEIN,     /* edits of a byte to that name */
    MEASURE_ENTROPY,         /* bits a byte */
    MEASURE_COMPRESSIBILITY, /* deflated size over size, so high for what does not compress */
    MEASURES,
} topic_measure;

/* "cosine" */
const char *topic_measure_name(topic_measure measure);

#define YARDSTICK_PERCENTILE 10.0 /* the paper's best */

/* Whose cosines and distances the percentile is taken of. */
typedef enum {
    AMONG_PAIRS,      /* any two known names, as in the paper */
    AMONG_NEIGHBOURS, /* each known name and its nearest, which is stricter */
} yardstick_population;

typedef struct {
    double values[MEASURES];
    const char *nearest; /* the yardstick's own copy; NULL if no name has anything in common */
} topic_measures;

typedef struct yardstick yardstick;

/* Copies the names. Thresholds come from a fixed sample, when there are many. */
yardstick *yardstick_new(const GPtrArray *names);
void yardstick_free(yardstick *stick);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(yardstick, yardstick_free)

topic_measures yardstick_measure(yardstick *stick, const char *topic);

/* As if the name `excluded` were not known. The thresholds still count it. */
topic_measures yardstick_measure_without(yardstick *stick, const char *topic, const char *excluded);

/* `percentile` is from 0 to 100. The measures that are suspect when high use its complement.
 * NaN with fewer than two names. */
double yardstick_threshold(const yardstick *stick, topic_measure measure,
                           yardstick_population population, double percentile);

static inline bool yardstick_is_beyond(topic_measure measure, double value, double threshold)
{
    return measure == MEASURE_COSINE ? value < threshold : value > threshold;
}

#endif
