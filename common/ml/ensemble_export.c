#include "common/ml/ensemble.h"

#include "common/ml/ubjson.h"

enum {
    LEFTS,
    RIGHTS,
    PARENTS,
    FEATURES,
    CONDITIONS,
    DEFAULTS,
    KINDS,
    WEIGHTS,
    GAINS,
    COVERS,
    COLUMNS
};

static void put_count(GByteArray *out, const char *key, size_t count)
{
    char text[24];
    g_snprintf(text, sizeof text, "%zu", count);
    ubjson_put_text(out, key, text);
}

static void put_numbers(GByteArray *out, const char *key, char type, const double *numbers,
                        size_t count)
{
    ubjson_put_list(out, key, type, count);
    for (size_t index = 0; index < count; index++)
        ubjson_put_number(out, type, numbers[index]);
}

static void put_nodes(GByteArray *out, const ensemble_node *nodes, const ensemble_tree *tree)
{
    static const char *const keys[COLUMNS] = {
        "left_children", "right_children", "parents",      "split_indices", "split_conditions",
        "default_left",  "split_type",     "base_weights", "loss_changes",  "sum_hessian"};
    size_t size = tree->size;
    g_autofree double *cells = g_new0(double, COLUMNS *size);
    cells[PARENTS * size] = INT32_MAX;
    for (size_t index = 0; index < size; index++) {
        const ensemble_node *node = &nodes[index];
        size_t left = node->left - tree->root;
        double *cell = cells + index;
        cell[LEFTS * size] = node->left ? (double)left : -1;
        cell[RIGHTS * size] = node->left ? (double)left + 1 : -1;
        cell[FEATURES * size] = node->left ? node->feature : 0;
        cell[CONDITIONS * size] = node->left ? node->threshold : node->value;
        cell[DEFAULTS * size] = !node->missing_goes_right;
        cell[KINDS * size] = node->left && node->categorical;
        cell[WEIGHTS * size] = node->value;
        cell[COVERS * size] = node->cover;
        if (node->left)
            cells[PARENTS * size + left] = cells[PARENTS * size + left + 1] = (double)index;
    }
    for (size_t column = 0; column < COLUMNS; column++)
        put_numbers(out, keys[column], "lllldUUddd"[column], cells + column * size, size);
}

static void put_categories(GByteArray *out, const ensemble *model, const ensemble_node *nodes,
                           size_t size)
{
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(double));
    g_autofree double *owners = g_new(double, 3 * size);
    double *starts = owners + size, *sizes = starts + size;
    size_t sets = 0;
    for (size_t index = 0; index < size; index++) {
        if (!nodes[index].left || !nodes[index].categorical)
            continue;
        owners[sets] = (double)index;
        starts[sets] = members->len;
        for (uint32_t value = 0; value < ensemble_category_limit(model, &nodes[index]); value++)
            if (ensemble_goes_right(model, &nodes[index], (float)value))
                g_array_append_vals(members, &(double){value}, 1);
        sizes[sets] = members->len - starts[sets];
        sets++;
    }
    put_numbers(out, "categories_nodes", 'l', owners, sets);
    put_numbers(out, "categories_segments", 'L', starts, sets);
    put_numbers(out, "categories_sizes", 'L', sizes, sets);
    put_numbers(out, "categories", 'l', (const double *)(void *)members->data, members->len);
}

static void put_tree(GByteArray *out, const ensemble *model, size_t index)
{
    const ensemble_tree *tree = ensemble_tree_at(model, index);
    ubjson_put_marks(out, NULL, "{");
    ubjson_put_marks(out, "id", "l");
    ubjson_put_number(out, 'l', (double)index);
    ubjson_put_marks(out, "tree_param", "{");
    put_count(out, "num_nodes", tree->size);
    put_count(out, "num_feature", model->width);
    put_count(out, "size_leaf_vector", 0);
    ubjson_put_marks(out, NULL, "}");
    put_nodes(out, ensemble_nodes(model) + tree->root, tree);
    put_categories(out, model, ensemble_nodes(model) + tree->root, tree->size);
    ubjson_put_marks(out, NULL, "}");
}

static void put_booster(GByteArray *out, const ensemble *model)
{
    ubjson_put_marks(out, "gradient_booster", "{");
    ubjson_put_text(out, "name", "gbtree");
    ubjson_put_marks(out, "model", "{");
    ubjson_put_marks(out, "gbtree_model_param", "{");
    put_count(out, "num_trees", model->trees->len);
    ubjson_put_marks(out, NULL, "}");
    ubjson_put_marks(out, "tree_info", "[");
    for (size_t index = 0; index < model->trees->len; index++) {
        ubjson_put_marks(out, NULL, "i");
        ubjson_put_number(out, 'i', 0);
    }
    ubjson_put_marks(out, NULL, "]");
    ubjson_put_marks(out, "trees", "[");
    for (size_t index = 0; index < model->trees->len; index++)
        put_tree(out, model, index);
    ubjson_put_marks(out, NULL, "]}}");
}

GByteArray *ensemble_to_xgboost(const ensemble *model)
{
    GByteArray *out = g_byte_array_new();
    ubjson_put_marks(out, NULL, "{");
    ubjson_put_marks(out, "version", "[i\1i\7i\4]");
    ubjson_put_marks(out, "learner", "{");
    ubjson_put_marks(out, "attributes", "{}");
    ubjson_put_marks(out, "learner_model_param", "{");
    ubjson_put_text(out, "base_score", "0.5");
    put_count(out, "num_class", 0);
    put_count(out, "num_feature", model->width);
    ubjson_put_marks(out, NULL, "}");
    ubjson_put_marks(out, "objective", "{");
    ubjson_put_text(out, "name", "binary:logistic");
    ubjson_put_marks(out, "reg_loss_param", "{}}");
    put_booster(out, model);
    ubjson_put_marks(out, NULL, "}}");
    return out;
}
