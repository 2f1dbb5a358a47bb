/* A signal and a model for the lab's tests. */
#ifndef TESTS_LAB_RIG_H
#define TESTS_LAB_RIG_H

#include "services/anomalyd/lab/model_parts.h"

/* A slow wave with a little noise, read to two decimals. Free it with g_free. */
double *rig_signal(size_t count, uint64_t seed);

/* The file of a tiny, untrained ensemble by kind that has every sort of part. */
GByteArray *rig_model_file(void);

/* Gives an altered model file the checksum that fits it. */
void rig_reseal(GByteArray *file);

#endif
