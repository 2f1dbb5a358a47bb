/* Reads labelled feature vectors row by row, from EMBER's JSON lines of either version, plain or
 * gzipped, or from a table. Memory does not grow with the file. */
#ifndef MALXD_DATASET_H
#define MALXD_DATASET_H

#include "common/io/table.h"
#include "services/malxd/features/schema.h"

enum { LABEL_NONE = -1, LABEL_CLEAN, LABEL_MALWARE };

typedef struct dataset dataset;

/* A table's labels are in `label_column`; or if that is NULL, in "label", "class" or "malware". */
MUST_CHECK dataset *dataset_open(const char *path, const char *label_column, ferrule_error *error);
void dataset_close(dataset *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dataset, dataset_close)

const schema *dataset_schema(const dataset *input);

/* From here on, rows have the features of `wanted`, in its order. It must outlive the data set. */
MUST_CHECK bool dataset_choose(dataset *input, const schema *wanted, ferrule_error *error);

/* A missing value is NaN. */
MUST_CHECK table_step dataset_next(dataset *input, float *row, int *label, ferrule_error *error);

/* Reads the labelled rows of several files, whose paths end with NULL, and hands each to `take`. */
typedef bool (*dataset_taker)(void *context, const float *row, bool is_malware,
                              ferrule_error *error);
MUST_CHECK bool dataset_each(const char *const *paths, const char *label_column,
                             const schema *wanted, dataset_taker take, void *context,
                             ferrule_error *error);

#endif
