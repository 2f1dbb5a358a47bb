/* Reads the safetensors format: a header's size, the header in JSON, and then the tensors. Unlike
 * PyTorch's own files it holds no code. */
#ifndef TEXT_SAFETENSORS_H
#define TEXT_SAFETENSORS_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct safetensors safetensors;

/* Keeps a reference to `content`. `name` stands for it in messages. */
MUST_CHECK safetensors *safetensors_parse(GBytes *content, const char *name, ferrule_error *error);
MUST_CHECK safetensors *safetensors_open(const char *path, ferrule_error *error);
void safetensors_free(safetensors *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(safetensors, safetensors_free)

bool safetensors_has(const safetensors *file, const char *tensor);

/* A matrix of this shape or, if `columns` is 0, a vector, stored as F32, F16 or BF16. It lasts as
 * long as the file. */
MUST_CHECK const float *safetensors_floats(safetensors *file, const char *tensor, size_t rows,
                                           size_t columns, ferrule_error *error);

#endif
