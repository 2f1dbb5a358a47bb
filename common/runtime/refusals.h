/* Telling anomalyd what a service has refused, so that it can report a burst. */
#ifndef RUNTIME_REFUSALS_H
#define RUNTIME_REFUSALS_H

#include <ferrule/v1/refusal.pb-c.h>

#include "common/runtime/bus.h"

MESSAGE_TYPE(Refusal, refusal)
MESSAGE_TYPE(Refusals, refusals)

/* `*pending` starts as NULL. Past a few hundred, they are only counted. The texts may be NULL. */
void refusals_note(pb_refusals **pending, bool of_joins, const char *topic, const char *sender,
                   const char *reason);

/* Publishes and frees them, if there are any. */
void refusals_send(pb_refusals **pending, bus *link);

#endif
