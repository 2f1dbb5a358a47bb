/* Listens, and gives each request to the part that it is for. */
#ifndef EDGE_EDGE_H
#define EDGE_EDGE_H

#include "services/coap-edge/config.h"

typedef struct edge edge;

MUST_CHECK edge *edge_new(const service_context *service, const edge_config *config,
                          ferrule_error *error);
void edge_free(edge *site);

bool edge_is_ready(edge *site, ferrule_error *problem);

#endif
