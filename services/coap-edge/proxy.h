/* Passes sealed requests to the device servers in the configuration, and to nothing else. */
#ifndef EDGE_PROXY_H
#define EDGE_PROXY_H

#include "services/coap-edge/config.h"
#include "services/coap-edge/owner.h"

typedef struct proxy proxy;

MUST_CHECK proxy *proxy_new(station *post, const edge_config *config, metrics *registry,
                            ferrule_error *error);

/* Finish it before the responder is freed, and free it after. */
void proxy_finish(proxy *gateway);
void proxy_free(proxy *gateway);

void proxy_take(proxy *gateway, inquiry *asked);
void proxy_attend(proxy *gateway, int64_t now_ms);

#endif
