/* Frames between the board and NATS. What devices publish goes through a spool to the telemetry
 * stream and to the brokers. What others put in that stream comes to the board, and goes no
 * further, so nothing can loop. */
#ifndef EDGE_BACKHAUL_H
#define EDGE_BACKHAUL_H

#include "services/coap-edge/board.h"
#include "services/coap-edge/config.h"

typedef struct backhaul backhaul;

MUST_CHECK backhaul *backhaul_new(const service_context *service, const edge_config *config,
                                  board *wall, ferrule_error *error);
void backhaul_free(backhaul *path);

/* False if the spool has no room. After true, the frame outlasts this process. */
MUST_CHECK bool backhaul_accept(backhaul *path, const char *topic, bytes frame, bool retained);

bool backhaul_is_ready(backhaul *path, ferrule_error *problem);

#endif
