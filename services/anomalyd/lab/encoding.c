#include "services/anomalyd/lab/encoding.h"

#include <glib.h>
#include <math.h>

#include "services/anomalyd/lab/context.h"
#include "services/anomalyd/lab/features.h"

enum { WINDOW_CHANNELS = 2 };

const char *const input_set_names[INPUTS_COUNT + 1] = {"window", "context", NULL};

size_t encoding_span(const encoding *code)
{
    return code->inputs == INPUTS_CONTEXT ? LAB_SPAN : LAB_WINDOW;
}

size_t encoding_steps(input_form form)
{
    return form == FORM_SEQUENCE ? LAB_WINDOW : 1;
}

size_t encoding_width(const encoding *code, input_form form)
{
    if (form == FORM_SEQUENCE)
        return LAB_WINDOW * (code->inputs == INPUTS_CONTEXT ? CONTEXT_CHANNELS : WINDOW_CHANNELS);
    return encoding_feature_count(code->inputs);
}

size_t encoding_feature_count(input_set inputs)
{
    return inputs == INPUTS_CONTEXT ? CONTEXT_FEATURES : FEATURE_COUNT;
}

const char *encoding_feature_name(input_set inputs, size_t feature)
{
    static const char *const names[FEATURE_COUNT] = {"mean",     "deviation", "skewness",
                                                     "kurtosis", "median",    "mode"};
    return inputs == INPUTS_CONTEXT ? context_feature_name(feature) : names[feature];
}

static float standardise(const encoding *code, float level)
{
    return context_bound(((double)level - code->mean) / code->spread);
}

/* Each is rescaled in a way that keeps its order: a network needs that, and trees do not notice. */
static void encode_statistics(const encoding *code, const float *window, float *row)
{
    features_of_window(window, LAB_WINDOW, row);
    row[FEATURE_MEAN] = standardise(code, row[FEATURE_MEAN]);
    row[FEATURE_MEDIAN] = standardise(code, row[FEATURE_MEDIAN]);
    row[FEATURE_MODE] = standardise(code, row[FEATURE_MODE]);
    row[FEATURE_DEVIATION] = asinhf(context_bound((double)row[FEATURE_DEVIATION] / code->step));
    row[FEATURE_KURTOSIS] = asinhf(row[FEATURE_KURTOSIS]);
}

/* Each reading on two scales. On that of the whole signal, short faults are too small to learn. */
static void encode_readings(const encoding *code, const float *window, float *row)
{
    float statistics[FEATURE_COUNT];
    features_of_window(window, LAB_WINDOW, statistics);
    for (size_t index = 0; index < LAB_WINDOW; index++, row += WINDOW_CHANNELS) {
        row[0] = standardise(code, window[index]);
        row[1] = asinhf(
            context_bound(((double)window[index] - statistics[FEATURE_MEDIAN]) / code->step));
    }
}

static void encode(const encoding *code, input_form form, const float *window, float *row)
{
    if (code->inputs == INPUTS_CONTEXT) {
        (form == FORM_FEATURES ? context_features : context_sequence)(window, code->step, row);
    } else if (form == FORM_FEATURES) {
        encode_statistics(code, window, row);
    } else {
        encode_readings(code, window, row);
    }
}

float *encoding_apply(const encoding *code, input_form form, const float *windows, size_t stride,
                      size_t count)
{
    size_t width = encoding_width(code, form);
    float *rows = g_malloc_n(count, width * sizeof *rows);
    for (size_t index = 0; index < count; index++)
        encode(code, form, windows + index * stride, rows + index * width);
    return rows;
}
