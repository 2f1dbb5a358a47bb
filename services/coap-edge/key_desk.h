/* Carries key messages between CoAP clients and keyd. A reply is the response to its request, and
 * notices go on the board. Nothing is spooled: members ask again. */
#ifndef EDGE_KEY_DESK_H
#define EDGE_KEY_DESK_H

#include "common/runtime/service.h"
#include "services/coap-edge/board.h"

typedef struct key_desk key_desk;

MUST_CHECK key_desk *key_desk_new(const service_context *service, board *wall,
                                  ferrule_error *error);

/* Before the responder. */
void key_desk_free(key_desk *desk);

void key_desk_take(key_desk *desk, inquiry *asked);
void key_desk_attend(key_desk *desk, int64_t now_ms);

#endif
