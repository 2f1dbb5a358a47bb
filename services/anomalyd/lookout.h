/* The traffic detector, live. Twin topics hash to different partitions, and so do the topics of a
 * flood, so one replica reads every partition for it. That is cheap, since it opens nothing. Each
 * relay, and so each broker, has a watch of its own.
 *
 * An incident is stored only after a checkpoint that holds it. So whoever takes over knows of every
 * incident that is open, and neither repeats it nor leaves it unclosed. */
#ifndef ANOMALYD_LOOKOUT_H
#define ANOMALYD_LOOKOUT_H

#include "common/runtime/metrics.h"
#include "services/anomalyd/tenant.h"

/* For its lease and checkpoints: one that no partition can have. */
enum { LOOKOUT_NUMBER = 256 };

extern const tenant_kind lookout_kind;

/* Sets the gauges; to 0 if `tenant` is NULL. */
void lookout_measure(const void *tenant, metrics *registry);

#endif
