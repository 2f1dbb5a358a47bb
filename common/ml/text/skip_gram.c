#include "common/ml/text/skip_gram.h"

#include "common/ml/random.h"
#include "common/ml/text/vector.h"

enum { NOISE_SLOTS_A_WORD = 16, LONGEST_TEXT = 1024 };

typedef struct {
    skip_gram_options options;
    random_source random;
    float *inputs, *outputs; /* a row for each word */
    float *keep;             /* the chance that a word survives thinning */
    GArray *noise;           /* words, each in proportion to its count to the power 3/4 */
    uint32_t *targets;       /* a word, and then its negatives */
    float *change;
    float rate;
} trainer;

static void count_words(trainer *job, const skip_gram_corpus *corpus)
{
    g_autofree double *counts = g_new0(double, corpus->word_count);
    double total = 0, total_weight = 0;
    for (size_t index = 0; index < corpus->token_count; index++)
        if (corpus->tokens[index] != SKIP_GRAM_BREAK) {
            counts[corpus->tokens[index]]++;
            total++;
        }
    for (size_t word = 0; word < corpus->word_count; word++)
        total_weight += pow(counts[word], 0.75);
    for (uint32_t word = 0; word < corpus->word_count; word++) {
        if (counts[word] == 0)
            continue;
        double rarity = job->options.thinning * total / counts[word];
        job->keep[word] = (float)(sqrt(rarity) + rarity);
        double share = pow(counts[word], 0.75) / total_weight;
        size_t slots = (size_t)ceil(share * NOISE_SLOTS_A_WORD * (double)corpus->word_count);
        while (slots--)
            g_array_append_val(job->noise, word);
    }
}

/* One step of logistic regression: `neighbour` should predict the first target and no other. */
static void learn_pair(trainer *job, uint32_t neighbour)
{
    size_t width = job->options.width;
    float *input = job->inputs + neighbour * width;
    memset(job->change, 0, width * sizeof *job->change);
    for (size_t index = 0; index <= job->options.negatives; index++) {
        if (index > 0 && job->targets[index] == job->targets[0])
            continue;
        float *output = job->outputs + job->targets[index] * width;
        float predicted = 1 / (1 + expf(-vector_dot(input, output, width)));
        float step = job->rate * ((float)(index == 0) - predicted);
        vector_add(job->change, step, output, width);
        vector_add(output, step, input, width);
    }
    vector_add(input, 1, job->change, width);
}

/* A window shares one draw of negatives, whose rows then stay in the cache. */
static void learn_text(trainer *job, const uint32_t *text, size_t length)
{
    for (size_t centre = 0; centre < length; centre++) {
        job->targets[0] = text[centre];
        for (size_t index = 1; index <= job->options.negatives; index++)
            job->targets[index] =
                g_array_index(job->noise, uint32_t, random_below(&job->random, job->noise->len));
        size_t reach = 1 + random_below(&job->random, job->options.window);
        for (size_t at = centre - MIN(centre, reach); at < MIN(length, centre + reach + 1); at++)
            if (at != centre)
                learn_pair(job, text[at]);
    }
}

static bool learn_epoch(trainer *job, const skip_gram_corpus *corpus, unsigned epoch)
{
    uint32_t text[LONGEST_TEXT];
    for (size_t next = 0; next < corpus->token_count;) {
        size_t length = 0;
        while (next < corpus->token_count && length < LONGEST_TEXT) {
            uint32_t word = corpus->tokens[next++];
            if (word == SKIP_GRAM_BREAK)
                break;
            if (random_uniform(&job->random, 0, 1) < job->keep[word])
                text[length++] = word;
        }
        double done = (epoch + (double)next / (double)corpus->token_count) / job->options.epochs;
        job->rate = (float)(job->options.learning_rate * MAX(1 - done, 1e-4));
        learn_text(job, text, length);
        if (!training_goes_on(&job->options.watcher, done))
            return false;
    }
    return true;
}

static skip_gram_options with_defaults(skip_gram_options options)
{
    options.width = options.width ? options.width : 100;
    options.window = options.window ? options.window : 5;
    options.negatives = options.negatives ? options.negatives : 5;
    options.epochs = options.epochs ? options.epochs : 5;
    options.learning_rate = options.learning_rate > 0 ? options.learning_rate : 0.025;
    options.thinning = options.thinning > 0 ? options.thinning : 0.001;
    return options;
}

word_vectors *skip_gram_train(const skip_gram_corpus *corpus, const skip_gram_options *options)
{
    skip_gram_options chosen = with_defaults(*options);
    size_t width = chosen.width, cells = corpus->word_count * width;
    g_autofree float *inputs = g_new(float, cells), *outputs = g_new0(float, cells),
                     *keep = g_new0(float, corpus->word_count), *change = g_new(float, width);
    g_autofree uint32_t *targets = g_new(uint32_t, chosen.negatives + 1);
    g_autoptr(GArray) noise = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    trainer job = {chosen, {chosen.seed}, inputs, outputs, keep, noise, targets, change, 0};

    for (size_t cell = 0; cell < cells; cell++)
        inputs[cell] = (float)(random_uniform(&job.random, -1, 1) / chosen.width);
    count_words(&job, corpus);
    for (unsigned epoch = 0; epoch < chosen.epochs; epoch++)
        if (!learn_epoch(&job, corpus, epoch))
            break;

    word_vectors *vectors = word_vectors_new(width);
    for (size_t word = 0; word < corpus->word_count; word++)
        word_vectors_add(vectors, corpus->words[word], inputs + word * width);
    return vectors;
}
