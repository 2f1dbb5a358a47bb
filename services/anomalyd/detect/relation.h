/* Learns whether two fields of one device move together, and notices when they stop. */
#ifndef DETECT_RELATION_H
#define DETECT_RELATION_H

#include "services/anomalyd/detect/profile.h"

enum { RELATION_MAX_FIELDS = 16 }; /* a device's first fields; pairs grow as the square */

typedef struct {
    double xx, yy, xy;
} co_moments;

typedef struct {
    double count, mean_x, mean_y;
    co_moments levels, changes;
    double miss;   /* how far y has lately been from what x implies; 1 is the limit */
    double broken; /* for how many readings */
} relation;

static inline size_t relation_index(size_t earlier_field, size_t later_field)
{
    return later_field * (later_field - 1) / 2 + earlier_field;
}

/* Takes in the judged readings of both, and says whether the relation is broken. */
bool relation_judge(relation *pair, const profile *x, const profile *y, uint32_t learn_readings,
                    bool trusted);

#endif
