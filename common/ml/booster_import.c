/* Rewrites XGBoost's JSON model in the stored form, which booster_load then checks. */
#include "common/ml/booster.h"

#include <math.h>
#include <string.h>

#include "common/ml/booster_format.h"
#include "common/sdk/member/json.h"

static double column_at(const json_t *tree, const char *column, size_t node)
{
    return json_number_value(json_array_get(json_object_get(tree, column), node));
}

static size_t index_at(const json_t *tree, const char *column, size_t node)
{
    return (size_t)json_integer_value(json_array_get(json_object_get(tree, column), node));
}

/* Writes one tree breadth first, and adds the gain of its splits to `gains`. */
static bool put_tree(GByteArray *out, const json_t *tree, size_t width, float *gains)
{
    size_t limit = json_array_size(json_object_get(tree, "left_children")), count = 1;
    g_autofree size_t *queue = g_new0(size_t, limit + 1);
    g_autoptr(GByteArray) nodes = g_byte_array_new();
    for (size_t next = 0; next < count; next++) {
        size_t node = queue[next], feature = index_at(tree, "split_indices", node);
        float number = (float)column_at(tree, "split_conditions", node);
        if (column_at(tree, "left_children", node) < 0) {
            booster_put_leaf(nodes, number);
            continue;
        }
        if (count + 2 > limit || feature >= width || index_at(tree, "split_type", node) != 0)
            return false;
        booster_put_split(nodes, feature, index_at(tree, "default_left", node) == 0, number);
        gains[feature] += (float)column_at(tree, "loss_changes", node);
        queue[count++] = index_at(tree, "left_children", node);
        queue[count++] = index_at(tree, "right_children", node);
    }
    stored_put(out, count);
    g_byte_array_append(out, nodes->data, nodes->len);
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

static bool put_model(GByteArray *out, json_t *root)
{
    const char *base_text, *classes_text, *width_text, *objective;
    json_t *model, *trees;
    if (json_unpack(root, "{s:{s:{s:s, s:s, s:s}, s:{s:s}, s:{s:o}}}", "learner",
                    "learner_model_param", "base_score", &base_text, "num_class", &classes_text,
                    "num_feature", &width_text, "objective", "name", &objective, "gradient_booster",
                    "model", &model) != 0 ||
        json_unpack(model, "{s:o}", "trees", &trees) != 0)
        return false;
    bool binary = strcmp(objective, "binary:logistic") == 0;
    size_t width = g_ascii_strtoull(width_text, NULL, 10);
    if ((!binary && strcmp(objective, "multi:softprob") != 0) || width > BOOSTER_MAX_WIDTH)
        return false;

    double prior = g_ascii_strtod(base_text, NULL);
    booster_put_header(out, width, binary ? 2 : g_ascii_strtoull(classes_text, NULL, 10),
                       binary ? (float)log(prior / (1 - prior)) : 0, json_array_size(trees));
    g_autofree float *gains = g_new0(float, width);
    for (size_t index = 0; index < json_array_size(trees); index++) {
        stored_put(out, binary ? 1 : index_at(model, "tree_info", index));
        if (!put_tree(out, json_array_get(trees, index), width, gains))
            return false;
    }
    put_shares(out, gains, width);
    return true;
}

booster *booster_import(const char *json, size_t size, ferrule_error *error)
{
    g_autoptr(json_t) root = json_loadb(json, size, 0, NULL);
    g_autoptr(GByteArray) stored = g_byte_array_new();
    booster *model = NULL;
    if (root && put_model(stored, root))
        model = booster_load(&(stored_reader){.at = stored->data, .left = stored->len});
    if (!model)
        error_format(error, FERRULE_INVALID,
                     "this is not an XGBoost classifier with numeric splits; save one as JSON, "
                     "with the objective binary:logistic or multi:softprob");
    return model;
}
