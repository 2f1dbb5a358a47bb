/* Follows an offset or a drift from its start to its end, so that the end is no second fault. */
#ifndef DETECT_DISPLACEMENT_H
#define DETECT_DISPLACEMENT_H

#include "services/anomalyd/detect/level.h"

typedef struct {
    double origin;     /* the level that was left */
    double size;       /* the furthest from it so far, signed; 0 if nothing is displaced */
    double first_size; /* the size when it was noticed */
    double sudden;     /* 1 if it came in one step */
    double age;
    double standing; /* the size of the last change that was accepted and may yet be taken back */
} displacement;

static inline bool displacement_is_active(const displacement *shift)
{
    return shift->size != 0;
}

/* Starts one at the judged reading, if `cause` is of that sort and none is under way. */
void displacement_start(displacement *shift, level *track, const profile *signal,
                        fault_cause cause);

/* Whether it ends with the judged reading, and how. */
bool displacement_ends(displacement *shift, const level *track, const profile *signal,
                       fault_ending *ending);

/* Whether the change that `cause` reports merely takes back the standing one. True once. */
bool displacement_is_undone(displacement *shift, const level *track, const profile *signal,
                            fault_cause cause);

#endif
