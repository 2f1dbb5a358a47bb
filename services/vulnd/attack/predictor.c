#include "services/vulnd/attack/predictor.h"

#include <math.h>

#include "common/ml/booster.h"
#include "common/sdk/member/buffer.h"

enum { MOST_FEATURES = 1024, MOST_ROWS = 100000, FOREST_DEPTH = 24, BOOSTING_DEPTH = 4 };

struct predictor {
    bool forest;
    GPtrArray *names;    /* of the features */
    GHashTable *columns; /* from a name to its place, plus 1 */
    booster *classifiers[ATTACK_CLASSES];
};

static predictor *predictor_new(bool forest)
{
    predictor *model = g_new(predictor, 1);
    *model = (predictor){forest,
                         g_ptr_array_new_with_free_func(g_free),
                         g_hash_table_new(g_str_hash, g_str_equal),
                         {0}};
    return model;
}

void predictor_free(predictor *model)
{
    if (!model)
        return;
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++)
        booster_free(model->classifiers[kind]);
    g_hash_table_unref(model->columns);
    g_ptr_array_unref(model->names);
    g_free(model);
}

static void add_column(predictor *model, char *name)
{
    g_ptr_array_add(model->names, name);
    g_hash_table_insert(model->columns, name, GUINT_TO_POINTER(model->names->len));
}

static bool is_weakness(const char *name)
{
    return g_str_has_prefix(name, DEVICE_WEAKNESS_PREFIX);
}

static guint count_of(GHashTable *counts, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, name));
}

/* Weaknesses first, and then the commonest. */
static int by_worth(const void *one, const void *other, void *counts)
{
    const char *first = *(char *const *)one, *second = *(char *const *)other;
    if (is_weakness(first) != is_weakness(second))
        return is_weakness(first) ? -1 : 1;
    int difference = (int)count_of(counts, second) - (int)count_of(counts, first);
    return difference ? difference : strcmp(first, second);
}

static void choose_columns(predictor *model, const GPtrArray *devices, bool device_only)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint index = 0; index < devices->len; index++) {
        const GArray *features = ((const device_row *)devices->pdata[index])->features;
        for (guint at = 0; at < features->len; at++) {
            char *name = g_array_index(features, device_feature, at).name;
            if (g_hash_table_insert(counts, name, GUINT_TO_POINTER(count_of(counts, name) + 1)))
                g_ptr_array_add(names, name);
        }
    }
    g_ptr_array_sort_with_data(names, by_worth, counts);
    for (guint index = 0; index < names->len && model->names->len < MOST_FEATURES; index++) {
        const char *name = names->pdata[index];
        if (is_weakness(name) ? !device_only : count_of(counts, name) > 1)
            add_column(model, g_strdup(name));
    }
    if (model->names->len == 0)
        add_column(model, g_strdup("")); /* trees need a column, even to learn only the prior */
}

/* What a row lacks is "missing", which XGBoost passes over quickly. */
static void encode(const predictor *model, const device_row *row, float *values)
{
    for (guint column = 0; column < model->names->len; column++)
        values[column] = NAN;
    for (guint at = 0; at < row->features->len; at++) {
        const device_feature *feature = &g_array_index(row->features, device_feature, at);
        guint place = count_of(model->columns, feature->name);
        if (place)
            values[place - 1] = feature->value;
    }
}

static booster_options options_for(const predictor_plan *plan, size_t width)
{
    if (!plan->forest)
        return (booster_options){
            .rounds = plan->trees, .depth = BOOSTING_DEPTH, .seed = plan->seed};
    return (booster_options){.forest = plan->trees,
                             .depth = FOREST_DEPTH,
                             .row_share = 1 - exp(-1), /* as many as a bootstrap sample holds */
                             .column_share = 1 / sqrt((double)width),
                             .seed = plan->seed};
}

predictor *predictor_train(const GPtrArray *devices, const predictor_plan *plan,
                           ferrule_error *error)
{
    if (devices->len > MOST_ROWS) {
        error_format(error, FERRULE_INVALID, "there are over %d rows to train on; give a sample",
                     MOST_ROWS);
        return NULL;
    }
    g_autoptr(predictor) model = predictor_new(plan->forest);
    choose_columns(model, devices, plan->device_only);
    size_t count = devices->len, width = model->names->len;
    g_autofree float *values = g_new(float, (count * width));
    g_autofree uint32_t *labels = g_new(uint32_t, count);
    for (size_t row = 0; row < count; row++)
        encode(model, devices->pdata[row], values + row * width);

    booster_options options = options_for(plan, width);
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        double members = 0;
        for (size_t row = 0; row < count; row++)
            members += labels[row] =
                attack_set_has(((const device_row *)devices->pdata[row])->labels, kind);
        options.positive_weight =
            plan->unweighted ? 1 : ((double)count - members + 1) / (members + 1);
        model->classifiers[kind] =
            booster_train(&(example_set){values, labels, count, width, 2}, &options, error);
        if (!model->classifiers[kind])
            return NULL;
    }
    return g_steal_pointer(&model);
}

bool predictor_knows_weakness(const predictor *model, const device_row *row)
{
    for (guint at = 0; at < row->features->len; at++) {
        const char *name = g_array_index(row->features, device_feature, at).name;
        if (is_weakness(name) && count_of(model->columns, name))
            return true;
    }
    return false;
}

static void raise_scores(const predictor *model, const float *values, float scores[ATTACK_CLASSES])
{
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        float chances[2];
        booster_predict(model->classifiers[kind], values, 1, chances);
        /* A forest's log-odds are one Newton step from even: four times its vote less a half. */
        float score = model->forest ? 0.5F + logf(chances[1] / chances[0]) / 4 : chances[1];
        scores[kind] = fminf(fmaxf(scores[kind], score), 1);
    }
}

/* A second weakness can only add attacks, but trees that have seen few pairs do not know that. So
 * each weakness is put to them alone, and a class keeps its highest score. */
attack_set predictor_predict(const predictor *model, const device_row *row,
                             float scores[ATTACK_CLASSES])
{
    float values[MOST_FEATURES];
    encode(model, row, values);
    size_t held[MOST_FEATURES], count = 0;
    for (size_t column = 0; column < model->names->len; column++)
        if (!isnan(values[column]) && is_weakness(model->names->pdata[column])) {
            held[count++] = column;
            values[column] = NAN;
        }
    memset(scores, 0, ATTACK_CLASSES * sizeof *scores);
    if (count == 0)
        raise_scores(model, values, scores);
    for (size_t index = 0; index < count; index++) {
        values[held[index]] = 1;
        raise_scores(model, values, scores);
        values[held[index]] = NAN;
    }
    attack_set classes = 0;
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++)
        classes |= (unsigned)(scores[kind] > 0.5F) << kind;
    return classes;
}

void predictor_save(const predictor *model, GByteArray *out)
{
    stored_put(out, model->forest);
    stored_put(out, model->names->len);
    for (guint column = 0; column < model->names->len; column++) {
        bytes name = bytes_of_text(model->names->pdata[column]);
        stored_put(out, name.size);
        buffer_append(out, name);
    }
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++)
        booster_save(model->classifiers[kind], out);
}

static char *load_name(stored_reader *reader)
{
    size_t size = stored_get_count(reader, 1);
    reader->damaged |= size > reader->left;
    if (reader->damaged)
        return g_strdup("");
    reader->at += size;
    reader->left -= size;
    return g_strndup((const char *)reader->at - size, size);
}

predictor *predictor_load(stored_reader *reader)
{
    g_autoptr(predictor) model = predictor_new(stored_get(reader, 0, 1));
    for (size_t left = stored_get(reader, 1, MOST_FEATURES); left > 0; left--)
        add_column(model, load_name(reader));
    for (attack_class kind = 0; kind < ATTACK_CLASSES; kind++) {
        const booster *loaded = model->classifiers[kind] = booster_load(reader);
        if (!loaded || booster_width(loaded) != model->names->len || booster_classes(loaded) != 2)
            reader->damaged = true;
    }
    return reader->damaged ? NULL : g_steal_pointer(&model);
}
