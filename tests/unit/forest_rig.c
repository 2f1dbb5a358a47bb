#include "tests/unit/forest_rig.h"

enum { FEATURES, THRESHOLDS, DECISIONS, LEFTS, RIGHTS, VALUES, COUNTS, STARTS, WORDS, COLUMNS };

static void add_split(random_source *random, forest_shape shape, GString **columns, size_t *sets)
{
    bool categorical = random_below(random, 6) == 0;
    g_string_append_printf(columns[FEATURES], " %zu", random_below(random, shape.width));
    g_string_append_printf(columns[DECISIONS], " %d", categorical ? 9 : 2);
    if (!categorical) {
        g_string_append_printf(columns[THRESHOLDS], " %zu.5",
                               random_below(random, shape.values - 1));
        return;
    }
    g_string_append_printf(columns[THRESHOLDS], " %zu", (*sets)++);
    g_string_append_printf(columns[STARTS], " %zu", *sets);
    g_string_append_printf(columns[WORDS], " %zu",
                           1 + random_below(random, (1U << shape.values) - 1));
}

/* Each split takes the place of a random leaf, as in LightGBM. */
static void add_tree(GString *text, random_source *random, forest_shape shape)
{
    static const char *const keys[COLUMNS] = {
        "split_feature=", "threshold=",  "decision_type=",   "left_child=",   "right_child=",
        "leaf_value=",    "leaf_count=", "cat_boundaries=0", "cat_threshold="};
    GString *columns[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++)
        columns[column] = g_string_new(keys[column]);
    g_autofree int *children = g_new(int, 2 * shape.leaves);
    size_t sets = 0;
    for (int split = 0; split + 1 < (int)shape.leaves; split++) {
        int leaf = ~(int)random_below(random, (size_t)split + 1);
        for (int slot = 0; slot < 2 * split; slot++)
            if (children[slot] == leaf)
                children[slot] = split;
        children[2 * split] = leaf;
        children[2 * split + 1] = ~(split + 1);
        add_split(random, shape, columns, &sets);
    }
    for (size_t slot = 0; slot + 2 < 2 * shape.leaves; slot++)
        g_string_append_printf(columns[LEFTS + slot % 2], " %d", children[slot]);
    for (size_t leaf = 0; leaf < shape.leaves; leaf++) {
        double value = random_uniform(random, -0.6, 0.6);
        g_string_append_printf(columns[VALUES], " %.9g",
                               shape.coarse ? round(value * 8) / 8 : value);
        g_string_append_printf(columns[COUNTS], " %zu", 1 + random_below(random, 100));
    }
    g_string_append(text, "Tree=0\n");
    for (size_t column = 0; column < COLUMNS; column++) {
        g_string_append_printf(text, "%s\n", columns[column]->str);
        g_string_free(columns[column], TRUE);
    }
}

char *forest_text(random_source *random, forest_shape shape)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "tree\nmax_feature_idx=%zu\nobjective=binary sigmoid:1\n",
                    shape.width - 1);
    for (size_t tree = 0; tree < shape.trees; tree++)
        add_tree(text, random, shape);
    return g_string_free(g_string_append(text, "end of trees\n"), FALSE);
}

ensemble *forest_parse(const char *text)
{
    return ensemble_parse(bytes_of_text(text), NULL);
}
