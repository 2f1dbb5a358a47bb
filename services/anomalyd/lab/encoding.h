/* Turns a window of readings into the numbers that a model sees. */
#ifndef LAB_ENCODING_H
#define LAB_ENCODING_H

#include <stddef.h>

enum { LAB_WINDOW = 20, LAB_CONTEXT = 60, LAB_SPAN = LAB_CONTEXT + LAB_WINDOW };

/* The numbers of these two enumerations are stored. */
typedef enum {
    INPUTS_WINDOW,  /* the window alone: its six statistics, or its readings */
    INPUTS_CONTEXT, /* its steps, set against those of the LAB_CONTEXT readings before it */
    INPUTS_COUNT,
} input_set;

typedef enum {
    FORM_FEATURES, /* one vector */
    FORM_SEQUENCE, /* LAB_WINDOW steps */
    FORM_COUNT,
} input_form;

/* The measures are those of the training signal. `spread` and `step` are above 0. */
typedef struct {
    input_set inputs;
    float mean, spread, step, resolution;
} encoding;

/* "window" and "context", then NULL. */
extern const char *const input_set_names[INPUTS_COUNT + 1];

/* How many readings it needs, the window last. */
size_t encoding_span(const encoding *code);

size_t encoding_steps(input_form form);
size_t encoding_width(const encoding *code, input_form form); /* steps × channels */

/* Encodes `count` windows, which start `stride` readings apart, into rows to be freed with g_free.
 * Any context stands just before its window. Finite readings give finite rows. */
float *encoding_apply(const encoding *code, input_form form, const float *windows, size_t stride,
                      size_t count);

size_t encoding_feature_count(input_set inputs);
const char *encoding_feature_name(input_set inputs, size_t feature);

#endif
