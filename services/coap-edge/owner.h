/* The board and the proxy both own watches, and a client may turn one kind into the other. */
#ifndef EDGE_OWNER_H
#define EDGE_OWNER_H

#include "common/sdk/coap/responder.h"

/* The first member of whatever owns a watch. */
typedef struct owner {
    void (*release)(struct owner *self);
} owner;

static inline void owner_take(watch *observed, owner *next)
{
    owner *former = watch_get_owner(observed);
    if (former)
        former->release(former);
    watch_set_owner(observed, next);
}

#endif
