/* Coordinate ascent on the dual, as in LIBLINEAR, but for all classes in one pass over the texts.
 *
 * With one label the loss is the sparsemax loss (Martins and Astudillo, 2016) with a small margin.
 * A text's dual variables are then its label less a point on the simplex, so the best step is one
 * projection, and only the few classes that the text is confused with ever move. With several
 * labels each class has a squared hinge loss of its own.
 *
 * A feature's scale is how far it shifts the classes' distribution, so that "traversal" outweighs a
 * product's name, which inverse document frequency would favour. */
#include <math.h>
#include <sys/mman.h>

#include "services/vulnd/weakness/linear_private.h"

enum { MAX_WEIGHTS = 100 << 20, HUGE_PAGE = 2 << 20, FLOATS_A_LINE = 16 };

typedef struct {
    unsigned epochs;
    float cost;
    float length_power; /* see linear_shrink */
} tuning;

static const tuning for_many = {4, 1, 0.5F}, for_few = {10, 1.4F, 0.35F};

#define MARGIN 0.3F
#define CHILD_LEEWAY 0.8F /* a vague label is weak evidence against its own children */
#define BIAS_VALUE 0.1F
#define PAIR_SCALE 0.7F
#define PRIOR_TEXTS 5.0F /* that a feature's distribution is smoothed with */
#define LEAST_DIVERGENCE 0.3F
#define RARITY_POWER 0.3F
#define LEAST_STEP 0.002F /* of a dual variable, as a share of its range */
#define LEAST_WEIGHT 0.01F

typedef struct {
    uint32_t key, texts;
    uint32_t mark; /* the last text that it was in, from 1; then its row */
    float scale;
} candidate;

/* Row 0 is the bias. */
typedef struct {
    const lesson_set *lessons;
    tuning tuned;
    size_t classes, stride, row_count;
    GArray *rows;   /* of each text's features, one text after another */
    size_t *starts; /* of each text in `rows`, and the end */
    candidate *features;
    float *weights; /* rows × stride */
    float *duals;   /* texts × classes */
} solver;

static void solver_clear(solver *job)
{
    g_free(job->duals);
    g_aligned_free(job->weights);
    g_free(job->features);
    g_free(job->starts);
    g_array_unref(job->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(solver, solver_clear)

/* Fills `rows` with the numbers of candidates, for now. */
static GArray *gather(solver *job)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(candidate));
    g_auto(key_table) numbers = key_table_sized(1 << 12);
    word_list words;
    uint32_t keys[FEATURES_MAX];
    for (uint32_t text = 0; text < job->lessons->count; text++) {
        words_split(job->lessons->items[text].text, &words);
        size_t count = linear_keys(&words, keys);
        guint distinct = 0;
        for (size_t place = 0; place < count; place++)
            key_table_prefetch(&numbers, keys[place]);
        for (size_t place = 0; place < count; place++) {
            uint32_t number = key_table_add(&numbers, keys[place]);
            float scale = place % FEATURE_KINDS == FEATURE_PAIR ? PAIR_SCALE : 1;
            if (number == candidates->len)
                g_array_append_vals(candidates, &(candidate){keys[place], 0, 0, scale}, 1);
            candidate *feature = &g_array_index(candidates, candidate, number);
            if (feature->mark != text + 1) {
                feature->mark = text + 1;
                feature->texts++;
                keys[distinct++] = number;
            }
        }
        g_array_append_vals(job->rows, keys, distinct);
        job->starts[text + 1] = job->rows->len;
    }
    return candidates;
}

static size_t count_frequent(const GArray *candidates, uint32_t least)
{
    size_t count = 0;
    for (guint number = 0; number < candidates->len; number++)
        count += g_array_index(candidates, candidate, number).texts >= least;
    return count;
}

/* Keeps the features of two texts or more; fewer, if their weights would not fit. */
static void select_features(solver *job, GArray *candidates)
{
    uint32_t least = 2;
    while (count_frequent(candidates, least) * job->classes > MAX_WEIGHTS)
        least += 1 + least / 4;
    job->features = g_new0(candidate, 1 + count_frequent(candidates, least));
    job->row_count = 1;
    for (guint number = 0; number < candidates->len; number++) {
        candidate *feature = &g_array_index(candidates, candidate, number);
        feature->mark = feature->texts >= least ? (uint32_t)job->row_count++ : 0;
        if (feature->mark)
            job->features[feature->mark] = *feature;
    }
    uint32_t *rows = (uint32_t *)job->rows->data;
    for (size_t text = 0, in = 0, out = 0; text < job->lessons->count; text++) {
        for (; in < job->starts[text + 1]; in++) {
            rows[out] = g_array_index(candidates, candidate, rows[in]).mark;
            out += rows[out] != 0;
        }
        job->starts[text + 1] = out;
    }
}

static float *row_at(const solver *job, size_t row)
{
    return job->weights + row * job->stride;
}

static float sum(const float *values, size_t count)
{
    float total = 0;
    for (size_t index = 0; index < count; index++)
        total += values[index];
    return total;
}

/* From all texts' distribution over the classes to that of the texts with a feature. */
static float divergence(const float *counts, const float *priors, size_t classes)
{
    float total = sum(counts, classes) + PRIOR_TEXTS, found = 0;
    for (size_t index = 0; index < classes; index++)
        if (counts[index] > 0)
            found +=
                counts[index] / total * logf((counts[index] / priors[index] + PRIOR_TEXTS) / total);
    return fmaxf(found, 0);
}

/* Counts in `weights`, and leaves them zero again. */
static void scale_features(solver *job)
{
    const uint32_t *rows = (const uint32_t *)job->rows->data;
    float *priors = row_at(job, 0);
    for (size_t text = 0; text < job->lessons->count; text++) {
        const lesson *taught = &job->lessons->items[text];
        float share = taught->weight / (float)taught->label_count;
        for (size_t label = 0; label < taught->label_count; label++) {
            priors[taught->labels[label]] += share;
            for (size_t at = job->starts[text]; at < job->starts[text + 1]; at++)
                row_at(job, rows[at])[taught->labels[label]] += share;
        }
    }
    float total = sum(priors, job->classes);
    for (size_t index = 0; index < job->classes; index++)
        priors[index] /= total;
    for (size_t row = 1; row < job->row_count; row++) {
        candidate *feature = &job->features[row];
        float rarity = 1 + logf((float)(1 + job->lessons->count) / (float)(1 + feature->texts));
        feature->scale *= powf(rarity, RARITY_POWER) *
                          (LEAST_DIVERGENCE + divergence(row_at(job, row), priors, job->classes));
        memset(row_at(job, row), 0, job->classes * sizeof(float));
    }
    memset(priors, 0, job->classes * sizeof(float));
}

/* The amount to take from each value so that those left above zero sum to 1 (Michelot's method). */
static float simplex_level(const float *values, size_t count)
{
    float level = -INFINITY, near[LESSON_MAX_CLASSES];
    for (size_t index = 0; index < count; index++)
        level = MAX(level, values[index] - 1);
    for (size_t above = 0;; count = above, above = 0, values = near) {
        for (size_t index = 0; index < count; index++) {
            near[above] = values[index];
            above += near[above] > level;
        }
        level = (sum(near, above) - 1) / (float)above;
        if (above == count)
            return level;
    }
}

/* These two turn a text's scores into its best dual variables. */
static void solve_exclusive(const solver *job, const lesson *taught, float squared_length,
                            const float *duals, float *scores)
{
    float cost = job->tuned.cost * taught->weight, share = 1 / (float)taught->label_count;
    for (size_t label = 0; label < taught->label_count; label++)
        scores[taught->labels[label]] += squared_length * cost * share - MARGIN;
    for (size_t index = 0; index < job->classes; index++) {
        bool is_child = job->lessons->vague_parents[index] == taught->labels[0];
        scores[index] =
            (scores[index] - squared_length * duals[index] - CHILD_LEEWAY * (float)is_child) /
            (1 + squared_length * cost);
    }
    float level = simplex_level(scores, job->classes);
    for (size_t index = 0; index < job->classes; index++)
        scores[index] = cost * MIN(level - scores[index], 0);
    for (size_t label = 0; label < taught->label_count; label++)
        scores[taught->labels[label]] += cost * share;
}

static void solve_independent(const solver *job, const lesson *taught, float squared_length,
                              const float *duals, float *scores)
{
    float softness = 1 / (job->tuned.cost * taught->weight);
    for (size_t index = 0; index < job->classes; index++) {
        float sign = lesson_has(taught, index) ? 1 : -1;
        float best =
            (sign - scores[index] + squared_length * duals[index]) / (squared_length + softness);
        scores[index] = sign * best > 0 ? best : 0;
    }
}

static void score(const solver *job, const uint32_t *rows, const float *values, size_t count,
                  float *scores)
{
    for (size_t first = 0; first < job->classes; first += CLASS_BLOCK) {
        float sums[CLASS_BLOCK];
        for (size_t index = 0; index < CLASS_BLOCK; index++)
            sums[index] = BIAS_VALUE * row_at(job, 0)[first + index];
        for (size_t at = 0; at < count; at++)
            for (size_t index = 0; index < CLASS_BLOCK; index++)
                sums[index] += values[at] * row_at(job, rows[at])[first + index];
        memcpy(scores + first, sums, sizeof sums);
    }
}

static void visit(solver *job, size_t text)
{
    const uint32_t *rows = (const uint32_t *)job->rows->data + job->starts[text];
    size_t count = job->starts[text + 1] - job->starts[text];
    float *duals = job->duals + text * job->classes;
    float values[FEATURES_MAX], next[LESSON_MAX_CLASSES], squares = 1e-9F;
    for (size_t index = 0; index < job->classes; index += FLOATS_A_LINE)
        __builtin_prefetch(duals + index);
    for (size_t at = 0; at < count; at++) {
        for (size_t index = 0; index < job->classes; index += FLOATS_A_LINE)
            __builtin_prefetch(row_at(job, rows[at]) + index, 0, 2);
        values[at] = job->features[rows[at]].scale;
        squares += values[at] * values[at];
    }
    float shrink = linear_shrink(squares, job->tuned.length_power);
    float squared_length = squares * shrink * shrink + BIAS_VALUE * BIAS_VALUE;
    for (size_t at = 0; at < count; at++)
        values[at] *= shrink;
    score(job, rows, values, count, next);
    (job->lessons->multi_label ? solve_independent : solve_exclusive)(
        job, &job->lessons->items[text], squared_length, duals, next);
    float least_change = LEAST_STEP * job->lessons->items[text].weight;
    for (size_t index = 0; index < job->classes; index++) {
        float change = next[index] - duals[index];
        if (fabsf(change) < least_change)
            continue;
        duals[index] = next[index];
        job->weights[index] += change * BIAS_VALUE;
        for (size_t at = 0; at < count; at++)
            row_at(job, rows[at])[index] += change * values[at];
    }
}

static linear *compact(const solver *job)
{
    float biases[LESSON_MAX_CLASSES];
    for (size_t index = 0; index < job->classes; index++)
        biases[index] = BIAS_VALUE * row_at(job, 0)[index];
    linear *model = linear_new(job->classes, biases, job->tuned.length_power, job->row_count);
    linear_weight weights[LESSON_MAX_CLASSES];
    for (size_t row = 1; row < job->row_count; row++) {
        uint32_t count = 0;
        for (size_t index = 0; index < job->classes; index++) {
            float weight = row_at(job, row)[index];
            if (fabsf(weight) >= LEAST_WEIGHT)
                weights[count++] = (linear_weight){
                    (uint16_t)index, (int16_t)lrintf(CLAMP(weight, -31, 31) / WEIGHT_STEP)};
        }
        linear_add(model, job->features[row].key, job->features[row].scale, weights, count);
    }
    return model;
}

/* Rows are read in no order, so with small pages nearly each one would miss the TLB. */
static float *allocate_weights(size_t size)
{
    float *weights = g_aligned_alloc(size / HUGE_PAGE + 1, HUGE_PAGE, HUGE_PAGE);
    madvise(weights, size, MADV_HUGEPAGE);
    return memset(weights, 0, size);
}

linear *linear_train(const lesson_set *lessons, random_source *random)
{
    g_auto(solver) job = {.lessons = lessons,
                          .tuned = lessons->are_few ? for_few : for_many,
                          .classes = lessons->classes,
                          .stride = linear_stride(lessons->classes),
                          .rows = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1),
                          .starts = g_new0(size_t, lessons->count + 1)};
    GArray *candidates = gather(&job);
    select_features(&job, candidates);
    g_array_unref(candidates);
    job.weights = allocate_weights(job.row_count * job.stride * sizeof(float));
    job.duals = g_malloc0_n(lessons->count, job.classes * sizeof(float));
    scale_features(&job);

    g_autofree size_t *order = g_new(size_t, lessons->count);
    for (unsigned epoch = 0; epoch < job.tuned.epochs; epoch++) {
        random_permutation(random, order, lessons->count);
        for (size_t index = 0; index < lessons->count; index++)
            visit(&job, order[index]);
    }
    return compact(&job);
}
