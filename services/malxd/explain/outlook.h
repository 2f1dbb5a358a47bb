/* How high the margin can be within a box, and where it is worth looking. Margins are multiplied by
 * the direction, so more is always better. */
#ifndef MALXD_OUTLOOK_H
#define MALXD_OUTLOOK_H

#include "services/malxd/explain/space.h"

typedef struct outlook outlook;

/* `direction` is 1 or -1. */
outlook *outlook_new(const space *domain, int direction);
void outlook_free(outlook *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(outlook, outlook_free)

/* The sum of each tree's best leaf. */
int64_t outlook_ceiling(outlook *view, const span *box);

/* Boxes narrow in place, and a trail remembers how to widen them again. */
typedef struct {
    size_t axis;
    span cells;
} trail_entry;

static inline void trail_narrow(GArray *trail, span *box, size_t axis, span cells)
{
    g_array_append_vals(trail, &(trail_entry){axis, box[axis]}, 1);
    box[axis] = cells;
}

static inline void trail_undo(GArray *trail, span *box, guint mark)
{
    for (guint index = trail->len; index-- > mark;)
        box[g_array_index(trail, trail_entry, index).axis] =
            g_array_index(trail, trail_entry, index).cells;
    g_array_set_size(trail, mark);
}

/* False if no point of the box reaches `need`. Else trims off cells at which none does. */
bool outlook_narrow(outlook *view, span *box, int64_t need, GArray *trail);

typedef struct {
    size_t axis;
    cell cut; /* 0 if the advised point reaches the ceiling */
    bool right_first;
} branching;

/* After outlook_narrow: moves `point` to the most promising cells, and says where to divide. */
branching outlook_advise(outlook *view, cell *point);

#endif
