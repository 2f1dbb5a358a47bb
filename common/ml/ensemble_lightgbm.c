/* LightGBM's text: a header and then trees, each a paragraph of lines "key=number number …". */
#include "common/ml/ensemble_private.h"

#include <float.h>

enum { CATEGORICAL = 1, DEFAULT_LEFT = 2, MISSING_KIND = 12, MISSING_ZERO = 4, MISSING_NAN = 8 };

enum {
    FEATURES,
    THRESHOLDS,
    DECISIONS,
    LEFTS,
    RIGHTS,
    VALUES,
    COUNTS,
    CATEGORY_STARTS,
    CATEGORY_WORDS,
    LINEAR,
    COLUMN_COUNT,
};

static const char *const column_keys[COLUMN_COUNT] = {
    "split_feature", "threshold",  "decision_type",  "left_child",    "right_child",
    "leaf_value",    "leaf_count", "cat_boundaries", "cat_threshold", "is_linear"};

typedef struct {
    ensemble *model;
    GArray *columns[COLUMN_COUNT]; /* of doubles, for the tree being read */
    double scale;                  /* of the log-odds; 0 until the objective is known */
    bool in_tree;
    const char *fault;
} model_reader;

static bool refuse(model_reader *reader, const char *fault)
{
    reader->fault = fault;
    return false;
}

static double cell(const model_reader *reader, size_t column, size_t index)
{
    const GArray *cells = reader->columns[column];
    return index < cells->len ? g_array_index(cells, double, index) : NAN;
}

/* UINT32_MAX if it is no whole number that fits. */
static uint32_t index_of(double number)
{
    return number >= 0 && number < UINT32_MAX ? (uint32_t)number : UINT32_MAX;
}

/* Splits come first, and then the leaves, which the file counts from -1 downwards. */
static size_t child_of(double number, size_t splits)
{
    return number < 0 ? splits + index_of(-number - 1) : index_of(number);
}

/* LightGBM sends its categories to the left, so the children change places. */
static bool read_categories(model_reader *reader, size_t set, loose_node *loose)
{
    size_t start = index_of(cell(reader, CATEGORY_STARTS, set));
    size_t end = index_of(cell(reader, CATEGORY_STARTS, set + 1));
    if (start > end || end > reader->columns[CATEGORY_WORDS]->len)
        return false;
    uint32_t *words = ensemble_add_categories(reader->model, &loose->node, (uint32_t)(end - start));
    if (!words)
        return false;
    for (size_t word = start; word < end; word++)
        *words++ = index_of(cell(reader, CATEGORY_WORDS, word));
    *loose = (loose_node){loose->node, true, loose->right, loose->left};
    return true;
}

/* "x <= t", for a double t, is "x < the first float above t". */
static float first_float_above(double threshold)
{
    float nearest = (float)CLAMP(threshold, -FLT_MAX, FLT_MAX);
    return nearest > threshold ? nearest : nextafterf(nearest, INFINITY);
}

static bool read_split(model_reader *reader, size_t index, size_t splits, loose_node *loose)
{
    uint32_t feature = index_of(cell(reader, FEATURES, index));
    uint32_t decision = index_of(cell(reader, DECISIONS, index));
    double threshold = cell(reader, THRESHOLDS, index);
    *loose = (loose_node){.node.feature = (uint16_t)MIN(feature, ENSEMBLE_MAX_WIDTH),
                          .is_split = true,
                          .left = child_of(cell(reader, LEFTS, index), splits),
                          .right = child_of(cell(reader, RIGHTS, index), splits)};
    if (decision == UINT32_MAX)
        return false;
    if (decision & CATEGORICAL)
        return read_categories(reader, index_of(threshold), loose);
    loose->node.threshold = first_float_above(threshold);
    bool zero_goes_right = threshold < 0, default_right = !(decision & DEFAULT_LEFT);
    loose->node.missing_goes_right = decision & MISSING_NAN ? default_right : zero_goes_right;
    return (decision & MISSING_KIND) != MISSING_ZERO || default_right == zero_goes_right ||
           refuse(reader, "it takes zero for missing; train it without zero_as_missing");
}

static bool finish_tree(model_reader *reader)
{
    if (cell(reader, LINEAR, 0) == 1)
        return refuse(reader, "its leaves are linear models; train it without linear_tree");
    size_t leaves = reader->columns[VALUES]->len, splits = reader->columns[FEATURES]->len;
    if (leaves != splits + 1)
        return false;
    g_autofree loose_node *nodes = g_new0(loose_node, splits + leaves);
    for (size_t index = 0; index < splits; index++)
        if (!read_split(reader, index, splits, &nodes[index]))
            return false;
    for (size_t index = 0; index < leaves; index++)
        nodes[splits + index].node =
            (ensemble_node){.value = cell(reader, VALUES, index) * reader->scale,
                            .cover = (float)index_of(cell(reader, COUNTS, index))};
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        g_array_set_size(reader->columns[column], 0);
    return ensemble_add_tree(reader->model, nodes, splits + leaves, 0);
}

static bool read_numbers(char *text, bool whole, GArray *numbers)
{
    for (char *end; *text; text = end) {
        double number =
            whole ? (double)g_ascii_strtoll(text, &end, 10) : g_ascii_strtod(text, &end);
        if (end == text)
            return false;
        g_array_append_val(numbers, number);
    }
    return true;
}

static bool read_header_line(model_reader *reader, const char *key, const char *value)
{
    static const char binary[] = "binary sigmoid:";
    if (strcmp(key, "max_feature_idx") == 0)
        reader->model->width = g_ascii_strtoull(value, NULL, 10) + 1;
    if (strcmp(key, "feature_names") == 0 && !g_str_has_prefix(value, "Column_0") &&
        !reader->model->names)
        reader->model->names = g_strsplit(value, " ", -1);
    if (strcmp(key, "objective") == 0 && g_str_has_prefix(value, binary))
        reader->scale = g_ascii_strtod(value + strlen(binary), NULL);
    if (strcmp(key, "objective") == 0 && strcmp(value, "cross_entropy") == 0)
        reader->scale = 1;
    return strcmp(key, "average_output") != 0 ||
           refuse(reader, "it is a random forest; train it with boosting=gbdt");
}

static bool read_line(model_reader *reader, char *key)
{
    char *value = key + strcspn(key, "=");
    if (*value)
        *value++ = '\0';
    if (strcmp(key, "Tree") == 0) {
        if (reader->scale == 0)
            return refuse(reader, "it is not a binary classifier; train it with objective=binary");
        bool finished = !reader->in_tree || finish_tree(reader);
        reader->in_tree = true;
        return finished;
    }
    if (!reader->in_tree)
        return read_header_line(reader, key, value);
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        if (strcmp(key, column_keys[column]) == 0)
            return read_numbers(value, column != THRESHOLDS && column != VALUES,
                                reader->columns[column]);
    return true;
}

static bool read_lines(model_reader *reader, bytes text)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (bytes_reader rest = {.rest = text}; rest.rest.size;) {
        const uint8_t *end = memchr(rest.rest.data, '\n', rest.rest.size);
        bytes taken = bytes_read(&rest, end ? (size_t)(end - rest.rest.data) + 1 : rest.rest.size);
        g_string_append_len(g_string_truncate(line, 0), (const char *)taken.data,
                            (gssize)taken.size);
        if (strcmp(g_strchomp(line->str), "end of trees") == 0)
            return finish_tree(reader);
        if (!read_line(reader, line->str))
            return false;
    }
    return refuse(reader, "it is cut short; copy it again");
}

bool ensemble_read_lightgbm(ensemble *model, bytes text, ferrule_error *error)
{
    model_reader reader = {.model = model, .fault = ENSEMBLE_BAD_TREE};
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        reader.columns[column] = g_array_new(FALSE, FALSE, sizeof(double));
    bool read = read_lines(&reader, text);
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        g_array_unref(reader.columns[column]);
    return read || error_set(error, FERRULE_INVALID, "as a LightGBM model, %s", reader.fault);
}
