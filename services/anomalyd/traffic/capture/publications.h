/* The messages that were published in a capture, each once. A message is seen on its way to the
 * broker and again on its way to each subscriber; but a capture taken beside a subscriber has only
 * the deliveries. So on a topic that no client in it publishes, one subscriber's deliveries count,
 * and another's once that one has had none for ten seconds. */
#ifndef CAPTURE_PUBLICATIONS_H
#define CAPTURE_PUBLICATIONS_H

#include "services/anomalyd/traffic/capture/capture.h"

typedef struct publications publications;

publications *publications_new(void);
void publications_free(publications *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(publications, publications_free)

/* Give it every packet. It leaves out key messages and the broker's own topics. */
bool publications_admit(publications *sources, const capture_event *event);

#endif
