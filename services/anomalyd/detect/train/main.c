/* Run by the build: trains the shape detector's trees and writes them as a C file.
 *
 * Generated signals get faults, and pass through the very profile and screen that live readings do.
 * Each notable reading becomes an example. The seed is fixed, so a build repeats. */
#include <stdio.h>

#include "common/ml/booster.h"
#include "services/anomalyd/detect/shape.h"
#include "services/anomalyd/detect/train/signals.h"
#include "services/anomalyd/lab/faults.h"

enum { SIGNALS = 3000, FIRST_JUDGED = 150, AFTERMATH = 20 };

/* What is true of a reading: a fault_kind, or one of these. */
enum { HEALTHY = FAULT_GENERATED_KINDS, UNCLEAR };

typedef struct {
    GArray *rows, *labels;
} examples;

typedef struct {
    generated_signal signal;
    signal_scale scale;
    int truth[SIGNAL_LENGTH];
    bool missed[SIGNAL_LENGTH]; /* some faults are learnt as healthy, as happens in service */
} trial;

/* Strong enough to matter, whichever of the spread and the step is the larger. */
static double choose_intensity(fault_kind kind, const signal_scale *scale, random_source *random)
{
    double steps_per_spread = scale->spread / scale->step;
    switch (kind) {
    case FAULT_NOISE:
        return random_scale(random, 3, 12);
    case FAULT_OUTLIER:
    case FAULT_SPIKE:
        return random_scale(random, 7, random_below(random, 4) ? 40 : 1000);
    default:
        return random_scale(random, MAX(0.6, 7 / steps_per_spread), MAX(5, 50 / steps_per_spread));
    }
}

static size_t choose_length(fault_kind kind, random_source *random)
{
    double longest = kind == FAULT_DRIFT ? 120 : 50;
    return fault_length(kind, (size_t)random_scale(random, 20, longest), random);
}

/* Only the readings at which a fault can first be seen are examples of it. */
static bool shows_fault(fault_kind kind, size_t age, size_t length)
{
    if (kind == FAULT_NOISE)
        return age < 14;
    if (kind == FAULT_DRIFT)
        return age > length / 2 && age + PROFILE_LOOKAHEAD < length && age % 2 == 0;
    return age == 0;
}

static size_t add_fault(trial *run, size_t start, random_source *random)
{
    static const fault_kind kinds[] = {FAULT_STUCK,   FAULT_OFFSET, FAULT_OFFSET,
                                       FAULT_DRIFT,   FAULT_NOISE,  FAULT_OUTLIER,
                                       FAULT_OUTLIER, FAULT_SPIKE,  FAULT_SPIKE};
    fault_kind kind = kinds[random_below(random, G_N_ELEMENTS(kinds))];
    size_t length = choose_length(kind, random);
    fault_apply(kind, choose_intensity(kind, &run->scale, random), &run->scale, random,
                run->signal.readings + start, length);
    bool missed = start < FIRST_JUDGED || random_below(random, 8) == 0;
    for (size_t index = start - PROFILE_LOOKAHEAD; index < start + length + AFTERMATH; index++) {
        run->truth[index] = UNCLEAR;
        run->missed[index] = missed;
    }
    for (size_t age = 0; age < length; age++)
        if (shows_fault(kind, age, length))
            run->truth[start + age] = (int)kind;
    if (kind == FAULT_DRIFT) /* the fall back to the true value */
        run->truth[start + length] = FAULT_DRIFT;
    return start + length;
}

static void make_trial(trial *run, random_source *random)
{
    signal_generate(random, &run->signal);
    signal_scale scale = signal_scale_measure(run->signal.readings, SIGNAL_LENGTH);
    double finest = scale.step > 0 ? scale.resolution / 2 : 1; /* for one that hardly moves */
    run->scale =
        (signal_scale){MAX(scale.spread, finest), MAX(scale.step, finest), scale.resolution};
    for (size_t index = 0; index < SIGNAL_LENGTH; index++) {
        run->truth[index] = HEALTHY;
        run->missed[index] = false;
    }
    size_t spacing = (size_t)random_scale(random, 100, 1200);
    for (size_t start = 20 + random_below(random, spacing); start < SIGNAL_LENGTH - 200;
         start += 60 + random_below(random, spacing))
        start = add_fault(run, start, random);
}

static void add_example(examples *set, const float *features, uint32_t label)
{
    g_array_append_vals(set->rows, features, SHAPE_FEATURES);
    g_array_append_val(set->labels, label);
}

/* In service a healthy but startling step may raise an incident, and is then not learnt. */
static bool startles(const profile *signal)
{
    double step = fabs(profile_step(signal, 0));
    return step > signal->usual.largest_change[SPAN_STEP] &&
           square(step) > 64 * profile_change_squared(signal, SPAN_STEP);
}

static void collect(const trial *run, examples *detection, examples *naming)
{
    profile signal = {0};
    size_t distrusted_until = 0;
    for (size_t index = 0; index < SIGNAL_LENGTH; index++) {
        if (!profile_push(&signal, run->signal.readings[index]))
            continue;
        size_t judged = index - PROFILE_LOOKAHEAD;
        int truth = run->truth[judged];
        if (judged >= FIRST_JUDGED && truth != UNCLEAR && shape_is_notable(&signal)) {
            float features[SHAPE_FEATURES];
            shape_describe(&signal, run->signal.waits[judged], features);
            add_example(detection, features, truth != HEALTHY);
            if (truth != HEALTHY)
                add_example(naming, features, (uint32_t)truth);
        }
        if (judged >= FIRST_JUDGED && startles(&signal))
            distrusted_until = judged + AFTERMATH;
        profile_learn(&signal,
                      run->missed[judged] || (truth == HEALTHY && judged >= distrusted_until));
    }
}

static examples examples_new(void)
{
    return (examples){g_array_new(FALSE, FALSE, sizeof(float)),
                      g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

static void examples_clear(examples *set)
{
    g_array_unref(set->rows);
    g_array_unref(set->labels);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(examples, examples_clear)

static bool train(const examples *set, size_t classes, unsigned rounds, unsigned depth,
                  GByteArray *out, ferrule_error *error)
{
    example_set view = {(const float *)set->rows->data, (const uint32_t *)set->labels->data,
                        set->labels->len, SHAPE_FEATURES, classes};
    booster_options options = {.rounds = rounds, .depth = depth, .bins = 64, .column_share = 0.6};
    g_autoptr(booster) trees = booster_train(&view, &options, error);
    if (trees)
        booster_save(trees, out);
    return trees != NULL;
}

static bool write_source(const char *path, const GByteArray *stored, ferrule_error *error)
{
    g_autoptr(GString) text = g_string_new("#include \"services/anomalyd/detect/engine.h\"\n"
                                           "const uint8_t engine_trees[] = {");
    for (guint index = 0; index < stored->len; index++)
        g_string_append_printf(text, "%s%u,", index % 32 ? "" : "\n", stored->data[index]);
    g_string_append(text, "};\nconst size_t engine_trees_size = sizeof engine_trees;\n");
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents(path, text->str, (gssize)text->len, &failure) ||
           error_set(error, FERRULE_SYSTEM, "%s", failure->message);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: %s OUTPUT.c\n", argv[0]);
        return 2;
    }
    random_source random = {1};
    g_auto(examples) detection = examples_new();
    g_auto(examples) naming = examples_new();
    g_autofree trial *run = g_new(trial, 1);
    for (int count = 0; count < SIGNALS; count++) {
        make_trial(run, &random);
        collect(run, &detection, &naming);
    }
    ferrule_error error;
    g_autoptr(GByteArray) stored = g_byte_array_new();
    if (train(&detection, 2, 100, 6, stored, &error) &&
        train(&naming, FAULT_GENERATED_KINDS, 20, 5, stored, &error) &&
        write_source(argv[1], stored, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
