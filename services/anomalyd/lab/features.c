#include "services/anomalyd/lab/features.h"

#include <math.h>

void features_sort(const float *values, size_t size, float *sorted)
{
    for (size_t count = 0; count < size; count++) {
        size_t place = count;
        for (; place > 0 && sorted[place - 1] > values[count]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = values[count];
    }
}

static float commonest(const float *sorted, size_t size)
{
    float mode = sorted[0];
    for (size_t index = 1, run = 1, longest = 1; index < size; index++) {
        run = sorted[index] == sorted[index - 1] ? run + 1 : 1;
        if (run > longest) {
            longest = run;
            mode = sorted[index];
        }
    }
    return mode;
}

void features_of_window(const float *window, size_t size, float features[FEATURE_COUNT])
{
    double count = (double)size, mean = 0, second = 0, third = 0, fourth = 0;
    for (size_t index = 0; index < size; index++)
        mean += window[index];
    mean /= count;
    for (size_t index = 0; index < size; index++) {
        double distance = window[index] - mean, square = distance * distance;
        second += square;
        third += square * distance;
        fourth += square * square;
    }
    double variance = second / count, deviation = sqrt(variance);
    float sorted[FEATURES_MAX_WINDOW] = {0};
    features_sort(window, size, sorted);

    features[FEATURE_MEAN] = (float)mean;
    features[FEATURE_DEVIATION] = (float)deviation;
    features[FEATURE_SKEWNESS] = second > 0 ? (float)(third / (second * deviation)) : 0;
    features[FEATURE_KURTOSIS] = second > 0 ? (float)(fourth / (second * variance) - 3) : 0;
    features[FEATURE_MEDIAN] = sorted[(size - 1) / 2] / 2 + sorted[size / 2] / 2;
    features[FEATURE_MODE] = commonest(sorted, size);
}
