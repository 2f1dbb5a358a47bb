/* Made-up healthy signals, of the sorts that plants and buildings produce. They include what is
 * easily mistaken for a fault: switching, bursts, changing noise and lost messages. */
#ifndef TRAIN_SIGNALS_H
#define TRAIN_SIGNALS_H

#include "common/ml/random.h"

enum { SIGNAL_LENGTH = 3000 };

typedef struct {
    double readings[SIGNAL_LENGTH];
    double waits[SIGNAL_LENGTH]; /* the time before each reading, in sampling periods */
} generated_signal;

void signal_generate(random_source *random, generated_signal *out);

/* From `low` to `high`, with each order of magnitude as likely. */
double random_scale(random_source *random, double low, double high);

#endif
