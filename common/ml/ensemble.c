#include "common/ml/ensemble_private.h"

#include "common/sdk/member/buffer.h"

#define LARGEST_LEAF 1e4

void ensemble_free(ensemble *model)
{
    if (!model)
        return;
    g_array_unref(model->trees);
    g_array_unref(model->nodes);
    g_array_unref(model->category_words);
    g_strfreev(model->names);
    json_decref(model->attributes);
    g_free(model);
}

static bool read_any(ensemble *model, bytes content, ferrule_error *error)
{
    while (content.size && g_ascii_isspace(content.data[0]))
        content = (bytes){content.data + 1, content.size - 1};
    if (content.size && content.data[0] == '{')
        return ensemble_read_xgboost(model, content, error);
    if (content.size > 4 && memcmp(content.data, "tree", 4) == 0)
        return ensemble_read_lightgbm(model, content, error);
    return error_set(error, FERRULE_INVALID,
                     "it is not a tree model; give LightGBM's text, or XGBoost's JSON or UBJSON "
                     "(XGBoost's older binary form and Python's pickles must be saved again)");
}

ensemble *ensemble_parse(bytes content, ferrule_error *error)
{
    g_autoptr(ensemble) model = g_new(ensemble, 1);
    *model = (ensemble){.trees = g_array_new(FALSE, FALSE, sizeof(ensemble_tree)),
                        .nodes = g_array_new(FALSE, FALSE, sizeof(ensemble_node)),
                        .category_words = g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    if (!read_any(model, bytes_unmarked(content), error))
        return NULL;
    if (model->width == 0 || model->width > ENSEMBLE_MAX_WIDTH || model->trees->len == 0 ||
        !(fabs(model->base) <= LARGEST_LEAF) ||
        (model->names && g_strv_length(model->names) != model->width)) {
        error_format(error, FERRULE_INVALID,
                     "it has no trees, over %d features, or names or a base score that make no "
                     "sense; save it again",
                     ENSEMBLE_MAX_WIDTH);
        return NULL;
    }
    return g_steal_pointer(&model);
}

uint32_t *ensemble_add_categories(ensemble *model, ensemble_node *split, uint32_t count)
{
    enum { MOST_WORDS = 1 << 24 };
    if (count > ENSEMBLE_MAX_CATEGORY / 32 || model->category_words->len > MOST_WORDS)
        return NULL;
    split->categorical = true;
    split->categories = model->category_words->len;
    g_array_set_size(model->category_words, split->categories + 1 + count);
    uint32_t *words = &g_array_index(model->category_words, uint32_t, split->categories);
    *words = count;
    return words + 1;
}

/* Children come after their parent, so a backward pass meets them first. */
static void work_out_means(ensemble_node *nodes, const ensemble_tree *tree)
{
    for (uint32_t index = tree->root + tree->size; index-- > tree->root;) {
        ensemble_node *node = &nodes[index];
        if (!node->left) {
            node->cover = fminf(fmaxf(node->cover, 1e-6F), 1e18F);
            continue;
        }
        const ensemble_node *left = &nodes[node->left], *right = left + 1;
        double cover = (double)left->cover + right->cover;
        node->cover = (float)cover;
        node->value = (left->value * left->cover + right->value * right->cover) / cover;
    }
}

static bool is_sound(const ensemble *model, const loose_node *loose, size_t count)
{
    if (!loose->is_split)
        return fabs(loose->node.value) <= LARGEST_LEAF;
    return loose->left < count && loose->right < count && loose->node.feature < model->width &&
           !isnan(loose->node.threshold);
}

bool ensemble_add_tree(ensemble *model, const loose_node *nodes, size_t count, uint32_t class_index)
{
    ensemble_tree tree = {.root = model->nodes->len, .size = 1, .class_index = class_index};
    g_autofree size_t *queue = g_new0(size_t, count + 1);
    for (size_t next = 0, level_end = 1, depth = 0; next < tree.size; next++) {
        if (next == level_end) {
            level_end = tree.size;
            depth++;
        }
        if (count == 0 || depth > ENSEMBLE_MAX_DEPTH ||
            !is_sound(model, &nodes[queue[next]], count))
            return false;
        const loose_node *loose = &nodes[queue[next]];
        ensemble_node node = loose->node;
        if (loose->is_split) {
            if (tree.size + 2 > count)
                return false;
            node.left = tree.root + tree.size;
            queue[tree.size++] = loose->left;
            queue[tree.size++] = loose->right;
        }
        g_array_append_val(model->nodes, node);
    }
    work_out_means(&g_array_index(model->nodes, ensemble_node, 0), &tree);
    g_array_append_val(model->trees, tree);
    return true;
}

/* Several trees descend side by side, so that the processor overlaps their loads. */
static inline double descend(const ensemble *model, const float *row, double *shares)
{
    enum { LANES = 8 };
    const ensemble_node *nodes = ensemble_nodes(model), *at[LANES];
    size_t busy = 0, next = 0;
    double margin = model->base;
    for (; busy < LANES && next < model->trees->len; next++)
        at[busy++] = &nodes[ensemble_tree_at(model, next)->root];
    while (busy) {
        for (size_t lane = 0; lane < busy; lane++) {
            const ensemble_node *node = at[lane];
            if (node->left) {
                at[lane] =
                    &nodes[node->left + ensemble_goes_right(model, node, row[node->feature])];
                if (shares)
                    shares[node->feature] += at[lane]->value - node->value;
                continue;
            }
            margin += node->value;
            at[lane] = next < model->trees->len ? &nodes[ensemble_tree_at(model, next++)->root]
                                                : at[--busy];
        }
    }
    return margin;
}

double ensemble_margin(const ensemble *model, const float *row)
{
    return descend(model, row, NULL);
}

double ensemble_mean_margin(const ensemble *model)
{
    double mean = model->base;
    for (size_t index = 0; index < model->trees->len; index++)
        mean += ensemble_nodes(model)[ensemble_tree_at(model, index)->root].value;
    return mean;
}

double ensemble_path_contributions(const ensemble *model, const float *row, double *shares)
{
    memset(shares, 0, model->width * sizeof *shares);
    descend(model, row, shares);
    return ensemble_mean_margin(model);
}
