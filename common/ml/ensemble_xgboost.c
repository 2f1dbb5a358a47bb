/* XGBoost's JSON and UBJSON, from version 1.0 on. */
#include "common/ml/ensemble_private.h"

#include <float.h>

#include "common/ml/ubjson.h"

static double number_at(const json_t *tree, const char *column, size_t index)
{
    const json_t *value = json_array_get(json_object_get(tree, column), index);
    return json_is_number(value)    ? json_number_value(value)
           : json_is_boolean(value) ? json_is_true(value)
                                    : NAN;
}

/* UINT32_MAX if it is absent, negative or too large. */
static uint32_t index_at(const json_t *tree, const char *column, size_t index)
{
    double number = number_at(tree, column, index);
    return number >= 0 && number < UINT32_MAX ? (uint32_t)number : UINT32_MAX;
}

static float float_at(const json_t *tree, const char *column, size_t index)
{
    double number = number_at(tree, column, index);
    return (float)CLAMP(number, -FLT_MAX, FLT_MAX);
}

static bool read_categories(ensemble *model, const json_t *tree, size_t set, ensemble_node *split)
{
    size_t start = index_at(tree, "categories_segments", set);
    size_t end = start + index_at(tree, "categories_sizes", set);
    uint32_t highest = 0;
    for (size_t index = start; index < end && highest < ENSEMBLE_MAX_CATEGORY; index++)
        highest = MAX(highest, index_at(tree, "categories", index));

    uint32_t *words = ensemble_add_categories(model, split, highest / 32 + 1);
    if (!words)
        return false;
    for (size_t index = start; index < end; index++) {
        uint32_t category = index_at(tree, "categories", index);
        words[category / 32] |= 1U << category % 32;
    }
    split->threshold = 0;
    return true;
}

static bool read_tree(ensemble *model, const json_t *tree, uint32_t class_index)
{
    size_t count = json_array_size(json_object_get(tree, "left_children"));
    g_autofree loose_node *nodes = g_new0(loose_node, count);
    for (size_t index = 0; index < count; index++) {
        float number = float_at(tree, "split_conditions", index);
        uint32_t feature = index_at(tree, "split_indices", index);
        nodes[index] =
            (loose_node){.node = {.feature = (uint16_t)MIN(feature, ENSEMBLE_MAX_WIDTH),
                                  .missing_goes_right = number_at(tree, "default_left", index) == 0,
                                  .threshold = number,
                                  .value = number,
                                  .cover = float_at(tree, "sum_hessian", index),
                                  .gain = float_at(tree, "loss_changes", index)},
                         .is_split = number_at(tree, "left_children", index) != -1,
                         .left = index_at(tree, "left_children", index),
                         .right = index_at(tree, "right_children", index)};
    }
    for (size_t set = 0; set < json_array_size(json_object_get(tree, "categories_nodes")); set++) {
        size_t index = index_at(tree, "categories_nodes", set);
        if (index >= count || !read_categories(model, tree, set, &nodes[index].node))
            return false;
    }
    return ensemble_add_tree(model, nodes, count, class_index);
}

static bool read_trees(ensemble *model, const json_t *body)
{
    const json_t *trees = json_object_get(body, "trees");
    for (size_t index = 0; index < json_array_size(trees); index++) {
        uint32_t class_index = index_at(body, "tree_info", index);
        if (class_index >= MAX(model->classes, 1) ||
            !read_tree(model, json_array_get(trees, index), class_index))
            return false;
    }
    return true;
}

static char **read_names(const json_t *list)
{
    size_t count = json_array_size(list);
    char **names = count ? g_new0(char *, count + 1) : NULL;
    for (size_t index = 0; index < count; index++) {
        const char *name = json_string_value(json_array_get(list, index));
        names[index] = g_strdup(name ? name : "");
    }
    return names;
}

/* XGBoost writes a bare NaN as the threshold of a categorical split, which JSON does not allow. */
static json_t *parse_json(bytes content)
{
    if (!memmem(content.data, content.size, "NaN", 3))
        return json_loadb((const char *)content.data, content.size, 0, NULL);
    g_autoptr(GRegex) bare = g_regex_new("(?<=[[,\\s])NaN(?=[],\\s])", G_REGEX_RAW, 0, NULL);
    g_autofree char *text = g_regex_replace_literal(bare, (const char *)content.data,
                                                    (gssize)content.size, 0, "null", 0, NULL);
    return json_loads(text, 0, NULL);
}

bool ensemble_read_xgboost(ensemble *model, bytes content, ferrule_error *error)
{
    bool binary_form = content.size > 1 && g_ascii_isalpha(content.data[1]);
    g_autoptr(json_t) root = binary_form ? ubjson_parse(content) : parse_json(content);
    const char *base, *classes, *width, *objective, *kind;
    json_t *learner = json_object_get(root, "learner"), *body = NULL;
    if (json_unpack(learner, "{s:{s:s, s:s, s:s}, s:{s:s}, s:{s:s, s?o}}", "learner_model_param",
                    "base_score", &base, "num_class", &classes, "num_feature", &width, "objective",
                    "name", &objective, "gradient_booster", "name", &kind, "model", &body) != 0)
        return error_set(error, FERRULE_INVALID,
                         "it is not a whole XGBoost model; write one with save_model, not "
                         "dump_model, or copy it again");
    bool binary =
        strcmp(objective, "binary:logistic") == 0 || strcmp(objective, "reg:logistic") == 0;
    if (strcmp(kind, "gbtree") != 0 || (!binary && strcmp(objective, "multi:softprob") != 0))
        return error_set(error, FERRULE_INVALID,
                         "it is a %.20s model with the objective %.40s; train a gbtree with "
                         "binary:logistic",
                         kind, objective);
    const char *targets = json_string_value(
        json_object_get(json_object_get(learner, "learner_model_param"), "num_target"));
    if (targets && strcmp(targets, "1") != 0)
        return error_set(error, FERRULE_INVALID, "it predicts several labels; train it on one");
    model->width = g_ascii_strtoull(width, NULL, 10);
    model->classes = binary ? 0 : MAX(g_ascii_strtoull(classes, NULL, 10), 1);
    /* From version 3.1 the base is a list. */
    model->base = binary ? ensemble_log_odds(g_ascii_strtod(base + (*base == '['), NULL)) : 0;
    model->names = read_names(json_object_get(learner, "feature_names"));
    model->attributes = json_incref(json_object_get(learner, "attributes"));
    return read_trees(model, body) || error_set(error, FERRULE_INVALID, ENSEMBLE_BAD_TREE);
}
