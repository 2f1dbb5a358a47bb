#include "common/ml/layer.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

void dense_forward(dense_map map, size_t rows, const float *input, float *output)
{
    int inputs = (int)map.inputs, outputs = (int)map.outputs;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)rows, outputs, inputs, 1, input,
                inputs, map.weights, outputs, 1, output, outputs);
}

void dense_backward(dense_map map, size_t rows, const float *input,
                    const layer_gradients *gradients)
{
    int inputs = (int)map.inputs, outputs = (int)map.outputs;
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, inputs, outputs, (int)rows, 1, input,
                inputs, gradients->output, outputs, 1, gradients->weights, outputs);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)rows, inputs, outputs, 1,
                gradients->output, outputs, map.weights, outputs, 1, gradients->input, inputs);
}

void bias_forward(const float *bias, size_t width, size_t rows, float *output)
{
    for (size_t row = 0; row < rows; row++)
        memcpy(output + row * width, bias, width * sizeof *bias);
}

void bias_backward(float *bias_gradient, size_t width, size_t rows, const float *output_gradient)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t channel = 0; channel < width; channel++)
            bias_gradient[channel] += output_gradient[row * width + channel];
}

void weights_randomise(float *weights, size_t count, double variance, random_source *random)
{
    for (size_t index = 0; index < count; index++)
        weights[index] = (float)(sqrt(variance) * random_normal(random));
}
