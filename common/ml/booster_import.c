/* Rewrites XGBoost's model in the stored form, which booster_load then checks. */
#include "common/ml/booster.h"

#include "common/ml/booster_format.h"
#include "common/ml/ensemble.h"

/* Adds the gain of the tree's splits to `gains`. */
static bool put_tree(GByteArray *out, const ensemble *trees, const ensemble_tree *tree,
                     float *gains)
{
    stored_put(out, trees->classes ? tree->class_index : 1);
    stored_put(out, tree->size);
    const ensemble_node *nodes = ensemble_nodes(trees) + tree->root;
    for (const ensemble_node *node = nodes; node < nodes + tree->size; node++) {
        if (node->categorical)
            return false;
        if (node->left) {
            booster_put_split(out, node->feature, node->missing_goes_right, node->threshold);
            gains[node->feature] += node->gain;
        } else {
            booster_put_leaf(out, (float)node->value);
        }
    }
    return true;
}

static void put_shares(GByteArray *out, float *gains, size_t width)
{
    float total = 0;
    for (size_t feature = 0; feature < width; feature++)
        total += gains[feature];
    for (size_t feature = 0; total > 0 && feature < width; feature++)
        gains[feature] /= total;
    stored_put_floats(out, gains, width);
}

static bool put_model(GByteArray *out, const ensemble *trees)
{
    booster_put_header(out, trees->width, trees->classes ? trees->classes : 2, (float)trees->base,
                       trees->trees->len);
    g_autofree float *gains = g_new0(float, trees->width);
    for (size_t index = 0; index < trees->trees->len; index++)
        if (!put_tree(out, trees, ensemble_tree_at(trees, index), gains))
            return false;
    put_shares(out, gains, trees->width);
    return true;
}

booster *booster_import(const char *json, size_t size, ferrule_error *error)
{
    g_autoptr(ensemble) trees = ensemble_parse((bytes){(const uint8_t *)json, size}, NULL);
    g_autoptr(GByteArray) stored = g_byte_array_new();
    booster *model = NULL;
    if (trees && put_model(stored, trees))
        model = booster_load(&(stored_reader){.at = stored->data, .left = stored->len});
    if (!model)
        error_format(error, FERRULE_INVALID,
                     "this is not an XGBoost classifier with numeric splits; save one as JSON, "
                     "with the objective binary:logistic or multi:softprob");
    return model;
}
