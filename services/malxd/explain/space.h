/* A model as the solvers see it: with coded intervals and whole numbers.
 *
 * The thresholds on a feature cut it into cells, within which the model cannot tell values apart.
 * A feature with two or more cells in its domain is an axis; the others are fixed, and their splits
 * are gone. A categorical split becomes a chain of ordinary ones. Margins are counted in units of
 * 2^-32, so sums are exact whatever their order. */
#ifndef MALXD_SPACE_H
#define MALXD_SPACE_H

#include "common/ml/ensemble.h"
#include "services/malxd/features/schema.h"

#define SPACE_UNIT 4294967296.0

/* A point is a cell on each axis, and a box is a span on each. */
typedef uint16_t cell;
typedef struct {
    cell low, high; /* both included */
} span;

typedef struct {
    size_t feature;
    uint32_t count; /* of cells */
    uint32_t
        first; /* where its cells start in a table of all cells, which has one spare for each */
    const float *edges; /* the least value of each cell */
    float most;
    bool whole;
} space_axis;

/* Cells from `cut` on go to the node after `left`. */
typedef struct {
    uint32_t left; /* 0 in a leaf */
    uint16_t axis;
    cell cut;
    union {
        int64_t value; /* of a leaf */
        struct {
            span open;         /* the cells of `axis` that can come here */
            float right_share; /* of the training rows */
        };
    };
} space_node;

typedef struct {
    size_t width, axis_count, cell_count, tree_count, node_count;
    space_axis *axes;
    space_node *nodes;
    uint32_t *roots; /* a tree's nodes run up to the next root */
    int64_t base;
    float *edges;
    float *fixed; /* a value for each feature; those of axes are not used */
    /* The trees that split at each cut: for the cell k of the table, from users[user_starts[k]] up
     * to the next cell's. */
    uint32_t *user_starts, *users;
} space;

/* The margins from `least` to `most`. One of them may be the extreme of its type. */
typedef struct {
    int64_t least, most;
} margin_goal;

/* A feature whose domain starts at NaN is missing, and stays so. */
MUST_CHECK space *space_new(const ensemble *model, const feature_domain *domains,
                            ferrule_error *error);
void space_free(space *domain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(space, space_free)

/* Free these with g_free. */
span *space_whole_box(const space *domain);
cell *space_locate(const space *domain, const float *row);

int64_t space_margin(const space *domain, const cell *point);

/* The greatest value in a cell. */
float space_cell_top(const space_axis *axis, cell index);

/* Writes a row that lies at `point`. Values of `near`, which may be NULL, are kept if they fit;
 * others are round numbers at the nearer end of their cell. */
void space_realise(const space *domain, const cell *point, const float *near, float *row);

static inline const space_node *space_leaf(const space *domain, size_t tree, const cell *point)
{
    const space_node *node = &domain->nodes[domain->roots[tree]];
    while (node->left)
        node = &domain->nodes[node->left + (point[node->axis] >= node->cut)];
    return node;
}

/* Whether the box has cells on both sides of the split. */
static inline bool space_is_open(const space_node *split, const span *box)
{
    return box[split->axis].low < split->cut && split->cut <= box[split->axis].high;
}

/* The first node from `node` down that the box does not decide. */
static inline const space_node *space_descend(const space *domain, const space_node *node,
                                              const span *box)
{
    while (node->left && !space_is_open(node, box))
        node = &domain->nodes[node->left + (box[node->axis].low >= node->cut)];
    return node;
}

/* The part of `cells` on one side of a cut. */
static inline span span_side(span cells, cell cut, bool right)
{
    return right ? (span){cut, cells.high} : (span){cells.low, (cell)(cut - 1)};
}

static inline bool span_equals(span one, span other)
{
    return one.low == other.low && one.high == other.high;
}

static inline void space_clamp(const space *domain, const span *box, cell *point)
{
    for (size_t axis = 0; axis < domain->axis_count; axis++)
        point[axis] = CLAMP(point[axis], box[axis].low, box[axis].high);
}

static inline bool goal_is_met(margin_goal goal, int64_t margin)
{
    return goal.least <= margin && margin <= goal.most;
}

/* The margins at or above a probability, and those below it. */
margin_goal goal_at_least(double probability);
margin_goal goal_below(double probability);

/* Trees whose walks are out of date, each listed once. */
typedef struct {
    uint32_t *trees;
    bool *listed;
    size_t count;
} stale_trees;

/* Starts with every tree. */
stale_trees stale_trees_new(const space *domain);
void stale_trees_clear(stale_trees *stale);
void stale_trees_add_all(stale_trees *stale, const space *domain);

/* Adds the trees that tell two cells of an axis apart, or any between them. */
void stale_trees_add(stale_trees *stale, const space *domain, size_t axis, cell one, cell other);

static inline uint32_t stale_trees_take(stale_trees *stale)
{
    uint32_t tree = stale->trees[--stale->count];
    stale->listed[tree] = false;
    return tree;
}

#endif
