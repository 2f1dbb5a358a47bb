/* Most features speak for two or three classes and keep just those weights. The commonest speak for
 * many, and a whole row of floats adds faster than so many scattered ones. */
#include <math.h>

#include "services/vulnd/weakness/linear_private.h"

enum { DENSE_FROM = 16 };

size_t linear_keys(const word_list *words, uint32_t keys[FEATURES_MAX])
{
    uint32_t previous = 0; /* so the first word's pair says that the text starts with it */
    for (size_t index = 0; index < words->count; index++, keys += FEATURE_KINDS) {
        const word *current = &words->items[index];
        keys[FEATURE_WORD] = current->key;
        keys[FEATURE_STEM] = current->stem;
        keys[FEATURE_PAIR] = words_pair(previous, current->stem);
        previous = current->stem;
    }
    return FEATURE_KINDS * words->count;
}

linear *linear_new(size_t classes, size_t features)
{
    linear *model = g_new0(linear, 1);
    model->classes = classes;
    model->keys = key_table_sized(features);
    model->features = g_array_sized_new(FALSE, FALSE, sizeof(linear_feature), (guint)features);
    model->weights = g_array_new(FALSE, FALSE, sizeof(linear_weight));
    model->dense = g_array_new(FALSE, TRUE, sizeof(float));
    model->biases = g_new0(float, classes);
    model->present = g_new0(uint8_t, features + 1);
    return model;
}

void linear_free(linear *model)
{
    if (!model)
        return;
    g_free(model->present);
    g_free(model->biases);
    g_array_unref(model->dense);
    g_array_unref(model->weights);
    g_array_unref(model->features);
    key_table_clear(&model->keys);
    g_free(model);
}

static bool is_dense(const linear *model, const linear_feature *feature)
{
    return feature->count >= MAX(DENSE_FROM, model->classes / 8);
}

bool linear_add(linear *model, uint32_t key, float scale, const linear_weight *weights,
                uint32_t count)
{
    if (key_table_add(&model->keys, key) != model->features->len)
        return false;
    linear_feature feature = {scale, model->weights->len, count, model->dense->len};
    g_array_append_val(model->features, feature);
    g_array_append_vals(model->weights, weights, count);
    if (is_dense(model, &feature)) {
        g_array_set_size(model->dense, feature.dense + (guint)model->classes);
        for (size_t index = 0; index < count; index++)
            g_array_index(model->dense, float, feature.dense + weights[index].class_index) =
                weights[index].steps;
    }
    return true;
}

static const linear_feature *feature_at(const linear *model, size_t number)
{
    return &g_array_index(model->features, linear_feature, number);
}

static const linear_weight *weight_at(const linear *model, size_t number)
{
    return &g_array_index(model->weights, linear_weight, number);
}

/* Each loop asks for the memory that the next one needs, so that the misses overlap. */
static void find_features(linear *model, const word_list *words)
{
    uint32_t keys[FEATURES_MAX];
    size_t count = linear_keys(words, keys), found = 0;
    for (size_t place = 0; place < count; place++)
        key_table_prefetch(&model->keys, keys[place]);
    for (uint32_t place = 0; place < count; place++) {
        uint32_t number = key_table_find(&model->keys, keys[place]);
        if (number == KEY_ABSENT)
            continue;
        __builtin_prefetch(feature_at(model, number));
        model->found[found].feature = number;
        model->found[found].place = place;
        found += !model->present[number];
        model->present[number] = true;
    }
    float squares = 1e-9F;
    for (size_t index = 0; index < found; index++) {
        const linear_feature *feature = feature_at(model, model->found[index].feature);
        __builtin_prefetch(model->weights->data + (size_t)feature->first * sizeof(linear_weight));
        model->present[model->found[index].feature] = false;
        squares += feature->scale * feature->scale;
    }
    model->found_count = found;
    model->shrink = WEIGHT_STEP / sqrtf(squares);
}

void linear_score(linear *model, const word_list *words, float *restrict scores)
{
    find_features(model, words);
    memcpy(scores, model->biases, model->classes * sizeof *scores);
    for (size_t found = 0; found < model->found_count; found++) {
        const linear_feature *feature = feature_at(model, model->found[found].feature);
        float value = feature->scale * model->shrink;
        if (is_dense(model, feature)) {
            const float *restrict row = &g_array_index(model->dense, float, feature->dense);
            for (size_t index = 0; index < model->classes; index++)
                scores[index] += value * row[index];
        } else {
            for (size_t index = feature->first; index < feature->first + feature->count; index++)
                scores[weight_at(model, index)->class_index] +=
                    value * (float)weight_at(model, index)->steps;
        }
    }
}

static float steps_for(const linear *model, const linear_feature *feature, size_t class_index)
{
    if (is_dense(model, feature))
        return g_array_index(model->dense, float, feature->dense + class_index);
    int steps = 0;
    for (size_t index = feature->first; index < feature->first + feature->count; index++)
        steps +=
            weight_at(model, index)->steps * (weight_at(model, index)->class_index == class_index);
    return (float)steps;
}

void linear_explain(const linear *model, const word_list *words, size_t class_index, float *shares)
{
    memset(shares, 0, words->count * sizeof *shares);
    for (size_t found = 0; found < model->found_count; found++) {
        const linear_feature *feature = feature_at(model, model->found[found].feature);
        size_t place = model->found[found].place, last = place / FEATURE_KINDS;
        float half = steps_for(model, feature, class_index) * feature->scale * model->shrink / 2;
        shares[last] += half;
        shares[last - (last > 0 && place % FEATURE_KINDS == FEATURE_PAIR)] += half;
    }
}

void linear_save(const linear *model, GByteArray *out)
{
    g_autofree uint32_t *keys = key_table_list(&model->keys);
    stored_put(out, model->features->len);
    stored_put_floats(out, model->biases, model->classes);
    for (size_t number = 0; number < model->features->len; number++) {
        const linear_feature *feature = feature_at(model, number);
        stored_put(out, keys[number]);
        stored_put_floats(out, &feature->scale, 1);
        stored_put(out, feature->count);
        for (size_t index = feature->first; index < feature->first + feature->count; index++)
            stored_put(out, (uint32_t)weight_at(model, index)->class_index << 16 |
                                (uint16_t)weight_at(model, index)->steps);
    }
}

linear *linear_load(stored_reader *reader, size_t classes)
{
    size_t features = stored_get_count(reader, 3 * sizeof(uint32_t));
    g_autoptr(linear) model = linear_new(classes, features);
    stored_get_floats(reader, model->biases, classes);
    linear_weight weights[LESSON_MAX_CLASSES];
    for (size_t number = 0; number < features && !reader->damaged; number++) {
        uint32_t key = stored_get(reader, 1, UINT32_MAX);
        float scale;
        stored_get_floats(reader, &scale, 1);
        uint32_t count = stored_get(reader, 0, classes);
        for (size_t index = 0; index < count; index++) {
            uint32_t both = stored_get(reader, 0, (classes << 16) - 1);
            weights[index] = (linear_weight){(uint16_t)(both >> 16), (int16_t)(uint16_t)both};
        }
        reader->damaged |= !linear_add(model, key, scale, weights, count);
    }
    return reader->damaged ? NULL : g_steal_pointer(&model);
}
