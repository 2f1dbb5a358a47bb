#include "common/ml/booster.h"

#include <math.h>

#include "common/ml/booster_format.h"
#include "common/ml/softmax.h"

enum { LANES = 8, STORED_NODE_SIZE = 8 };

/* A row goes to `left`, or to the node after it if its feature reaches the threshold. A leaf leads
 * to itself: nothing reaches its threshold, which is NaN. */
typedef struct {
    float threshold;
    float value;
    uint32_t left;
    uint16_t feature;
    bool missing_goes_right;
} tree_node;

typedef struct {
    tree_node *nodes;
    uint32_t size;
    uint32_t depth;
    uint32_t class_index; /* whose log-odds it adds to */
} tree;

struct booster {
    size_t width, classes, tree_count;
    float base; /* the log-odds of class 1 before any tree */
    float *importance;
    tree *trees;
};

void booster_free(booster *model)
{
    if (!model)
        return;
    for (size_t index = 0; index < model->tree_count; index++)
        g_free(model->trees[index].nodes);
    g_free(model->trees);
    g_free(model->importance);
    g_free(model);
}

size_t booster_width(const booster *model)
{
    return model->width;
}

size_t booster_classes(const booster *model)
{
    return model->classes;
}

const float *booster_importance(const booster *model)
{
    return model->importance;
}

/* Several rows descend side by side, for the tree's full depth and with no branch on the data, so
 * the processor overlaps their loads and never mispredicts. */
static inline void add_tree(const tree *walked, const booster *model, const float *rows,
                            size_t lanes, float *scores)
{
    uint32_t at[LANES] = {0};
    for (uint32_t level = 0; level < walked->depth; level++) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < lanes; lane++) {
            const tree_node *node = &walked->nodes[at[lane]];
            float value = rows[lane * model->width + node->feature];
            at[lane] = node->left + (uint32_t)((value >= node->threshold) |
                                               ((isnan(value) != 0) & node->missing_goes_right));
        }
    }
    for (size_t lane = 0; lane < lanes; lane++)
        scores[lane * model->classes + walked->class_index] += walked->nodes[at[lane]].value;
}

void booster_predict(const booster *model, const float *rows, size_t count, float *probabilities)
{
    for (size_t index = 0; index < count * model->classes; index++)
        probabilities[index] = index % model->classes == 1 ? model->base : 0;
    for (size_t first = 0; first < count; first += LANES) {
        const float *batch = rows + first * model->width;
        float *scores = probabilities + first * model->classes;
        for (size_t index = 0; index < model->tree_count; index++) {
            if (count - first >= LANES) /* a constant, so that the loop over lanes unrolls */
                add_tree(&model->trees[index], model, batch, LANES, scores);
            else
                add_tree(&model->trees[index], model, batch, count - first, scores);
        }
    }
    softmax_rows(probabilities, count, model->classes);
}

void booster_save(const booster *model, GByteArray *out)
{
    booster_put_header(out, model->width, model->classes, model->base, model->tree_count);
    for (const tree *saved = model->trees; saved < model->trees + model->tree_count; saved++) {
        stored_put(out, saved->class_index);
        stored_put(out, saved->size);
        for (const tree_node *node = saved->nodes; node < saved->nodes + saved->size; node++) {
            if (isnan(node->threshold))
                booster_put_leaf(out, node->value);
            else
                booster_put_split(out, node->feature, node->missing_goes_right, node->threshold);
        }
    }
    stored_put_floats(out, model->importance, model->width);
}

/* Nodes are stored level by level, so the children of each split are the next two unclaimed nodes.
 * No index is stored, and none can point astray. */
static void load_tree(stored_reader *reader, const booster *model, tree *loaded)
{
    loaded->class_index = stored_get(reader, 0, model->classes - 1);
    loaded->size = stored_get_count(reader, STORED_NODE_SIZE);
    loaded->nodes = g_new(tree_node, loaded->size);
    uint32_t claimed = 1, level_end = 1, index = 0;
    for (; index < loaded->size && index < claimed; index++) {
        if (index == level_end) {
            loaded->depth++;
            level_end = claimed;
        }
        uint32_t code = stored_get(reader, 0, 2 * model->width);
        float number;
        stored_get_floats(reader, &number, 1);
        if (code == 0) {
            loaded->nodes[index] = (tree_node){.threshold = NAN, .value = number, .left = index};
            continue;
        }
        loaded->nodes[index] = (tree_node){.threshold = number,
                                           .left = claimed,
                                           .feature = (uint16_t)((code - 1) / 2),
                                           .missing_goes_right = (code - 1) % 2};
        claimed += 2;
    }
    if (index != loaded->size || claimed != loaded->size || loaded->depth > BOOSTER_MAX_DEPTH)
        reader->damaged = true;
}

booster *booster_load(stored_reader *reader)
{
    g_autoptr(booster) model = g_new0(booster, 1);
    stored_get(reader, BOOSTER_FORMAT, BOOSTER_FORMAT);
    model->width = stored_get(reader, 1, BOOSTER_MAX_WIDTH);
    model->classes = stored_get(reader, 2, BOOSTER_MAX_CLASSES);
    stored_get_floats(reader, &model->base, 1);
    model->tree_count = stored_get_count(reader, 2 * STORED_NODE_SIZE);
    model->trees = g_new0(tree, model->tree_count);
    for (size_t index = 0; index < model->tree_count; index++)
        load_tree(reader, model, &model->trees[index]);
    model->importance = g_new(float, model->width);
    stored_get_floats(reader, model->importance, model->width);
    return reader->damaged ? NULL : g_steal_pointer(&model);
}
