/* A prediction's time goes on cache misses, so a feature and its weights stand together. Most
 * features speak for two or three classes and keep just those. The commonest speak for many, and a
 * whole row adds faster than so many scattered weights. */
#include <math.h>

#include "services/vulnd/weakness/linear_private.h"

enum { DENSE_FROM = 16, CACHE_LINE = 64 };

/* After it come `count` linear_weights; or, if `is_dense`, an int16_t for each class. */
typedef struct {
    float scale;
    uint16_t count;
    bool is_dense;
    bool is_found; /* only while a text is being read */
} feature;

typedef struct {
    feature *item;
    uint32_t place; /* among the text's keys */
    float value;
} found_feature;

struct linear {
    size_t classes;
    key_table offsets; /* its numbers are replaced by offsets into `features` */
    GByteArray *features;
    GArray *keys; /* in the order of `features` */
    float *biases;
    float length_power;
    found_feature found[FEATURES_MAX]; /* in the text that was scored last */
    size_t found_count;
};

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

linear *linear_new(size_t classes, const float *biases, float length_power, size_t features)
{
    linear *model = g_new0(linear, 1);
    model->classes = classes;
    model->length_power = length_power;
    model->offsets = key_table_sized(features);
    model->features = g_byte_array_sized_new(sizeof(feature));
    model->keys = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    model->biases = g_memdup2(biases, classes * sizeof *biases);
    return model;
}

void linear_free(linear *model)
{
    if (!model)
        return;
    g_free(model->biases);
    g_array_unref(model->keys);
    g_byte_array_unref(model->features);
    key_table_clear(&model->offsets);
    g_free(model);
}

bool linear_add(linear *model, uint32_t key, float scale, const linear_weight *weights,
                uint32_t count)
{
    if (key_table_find(&model->offsets, key) != KEY_ABSENT)
        return false;
    key_table_add(&model->offsets, key);
    key_table_slot(&model->offsets, key)->number = model->features->len;
    g_array_append_val(model->keys, key);
    feature item = {scale, (uint16_t)count, count >= MAX(DENSE_FROM, model->classes / 8), false};
    g_byte_array_append(model->features, (const uint8_t *)&item, sizeof item);
    if (!item.is_dense) {
        g_byte_array_append(model->features, (const uint8_t *)weights,
                            count * (guint)sizeof *weights);
        return true;
    }
    int16_t row[LESSON_MAX_CLASSES];
    size_t size = linear_stride(model->classes) * sizeof *row;
    memset(row, 0, size);
    for (size_t index = 0; index < count; index++)
        row[weights[index].class_index] = weights[index].steps;
    g_byte_array_append(model->features, (const uint8_t *)row, (guint)size);
    return true;
}

static feature *feature_at(const linear *model, uint32_t offset)
{
    return (feature *)(model->features->data + offset);
}

static const linear_weight *weights_of(const feature *item)
{
    return (const linear_weight *)(item + 1);
}

static const int16_t *row_of(const feature *item)
{
    return (const int16_t *)(item + 1);
}

/* Each loop asks for the memory that the next one needs, so that the misses overlap. */
static void find_features(linear *model, const word_list *words)
{
    uint32_t keys[FEATURES_MAX];
    size_t count = linear_keys(words, keys), known = 0, distinct = 0;
    found_feature *found = model->found;
    for (size_t place = 0; place < count; place++)
        key_table_prefetch(&model->offsets, keys[place]);
    for (uint32_t place = 0; place < count; place++) {
        const key_slot *slot = key_table_slot(&model->offsets, keys[place]);
        found[known] = (found_feature){feature_at(model, slot->number), place, 0};
        __builtin_prefetch(found[known].item);
        known += slot->key != 0;
    }
    for (size_t index = 0; index < known; index++) {
        feature *item = found[index].item;
        __builtin_prefetch((const char *)item + CACHE_LINE * item->is_dense);
        found[distinct] = found[index];
        distinct += !item->is_found;
        item->is_found = true;
    }
    float squares = 1e-9F;
    for (size_t index = 0; index < distinct; index++) {
        found[index].item->is_found = false;
        squares += found[index].item->scale * found[index].item->scale;
    }
    float shrink = WEIGHT_STEP * linear_shrink(squares, model->length_power);
    for (size_t index = 0; index < distinct; index++)
        found[index].value = found[index].item->scale * shrink;
    model->found_count = distinct;
}

static void add_rows(const linear *model, const found_feature *dense, size_t count, float *scores)
{
    for (size_t first = 0; first < model->classes; first += CLASS_BLOCK) {
        float sums[CLASS_BLOCK] = {0};
        for (const found_feature *found = dense; found < dense + count; found++)
            for (size_t index = 0; index < CLASS_BLOCK; index++)
                sums[index] += found->value * (float)row_of(found->item)[first + index];
        for (size_t index = 0; index < MIN(CLASS_BLOCK, model->classes - first); index++)
            scores[first + index] += sums[index];
    }
}

void linear_score(linear *model, const word_list *words, float *scores)
{
    find_features(model, words);
    found_feature *found = model->found;
    size_t dense = 0;
    for (size_t index = 0; index < model->found_count; index++) { /* the dense ones first */
        found_feature moved = found[index];
        found[index] = found[dense];
        found[dense] = moved;
        dense += moved.item->is_dense;
    }
    memcpy(scores, model->biases, model->classes * sizeof *scores);
    add_rows(model, found, dense, scores);
    for (size_t at = dense; at < model->found_count; at++) {
        const linear_weight *weights = weights_of(found[at].item);
        for (size_t index = 0; index < found[at].item->count; index++)
            scores[weights[index].class_index] += found[at].value * (float)weights[index].steps;
    }
}

static int steps_for(const feature *item, size_t class_index)
{
    if (item->is_dense)
        return row_of(item)[class_index];
    for (size_t index = 0; index < item->count; index++)
        if (weights_of(item)[index].class_index == class_index)
            return weights_of(item)[index].steps;
    return 0;
}

void linear_explain(const linear *model, const word_list *words, size_t class_index, float *shares)
{
    memset(shares, 0, words->count * sizeof *shares);
    for (const found_feature *found = model->found; found < model->found + model->found_count;
         found++) {
        size_t last = found->place / FEATURE_KINDS;
        float half = (float)steps_for(found->item, class_index) * found->value / 2;
        shares[last] += half;
        shares[last - (last > 0 && found->place % FEATURE_KINDS == FEATURE_PAIR)] += half;
    }
}

static void put_weight(GByteArray *out, size_t class_index, int16_t steps)
{
    stored_put(out, class_index << 16 | (uint16_t)steps);
}

void linear_save(const linear *model, GByteArray *out)
{
    stored_put(out, model->keys->len);
    stored_put_floats(out, model->biases, model->classes);
    stored_put_floats(out, &model->length_power, 1);
    for (guint number = 0; number < model->keys->len; number++) {
        uint32_t key = g_array_index(model->keys, uint32_t, number);
        const feature *item = feature_at(model, key_table_find(&model->offsets, key));
        stored_put(out, key);
        stored_put_floats(out, &item->scale, 1);
        stored_put(out, item->count);
        for (size_t index = 0; !item->is_dense && index < item->count; index++)
            put_weight(out, weights_of(item)[index].class_index, weights_of(item)[index].steps);
        for (size_t index = 0; item->is_dense && index < model->classes; index++)
            if (row_of(item)[index])
                put_weight(out, index, row_of(item)[index]);
    }
}

linear *linear_load(stored_reader *reader, size_t classes)
{
    size_t features = stored_get_count(reader, 3 * sizeof(uint32_t));
    float biases[LESSON_MAX_CLASSES], length_power;
    stored_get_floats(reader, biases, classes);
    stored_get_floats(reader, &length_power, 1);
    g_autoptr(linear) model = linear_new(classes, biases, length_power, features);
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
