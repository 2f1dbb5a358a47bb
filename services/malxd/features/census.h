/* Counts a file's bytes once, for every feature that depends on them. */
#ifndef MALXD_CENSUS_H
#define MALXD_CENSUS_H

#include "services/malxd/features/ember.h"

/* Fills the file's entropy, histogram and byte-entropy histogram in a vector's sums, and writes the
 * entropy of each of `count` parts of the file. The parts may overlap at no further cost. */
void census_take(bytes file, const bytes *parts, size_t count, double *entropies, double *sums);

#endif
