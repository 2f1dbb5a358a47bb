/* The publish and subscribe point. It holds no key: frames pass through it as they came. */
#ifndef EDGE_BOARD_H
#define EDGE_BOARD_H

#include "services/coap-edge/owner.h"

typedef struct board board;

board *board_new(size_t history_bytes);

/* After the responder, which ends its observers. */
void board_free(board *wall);

/* Records a frame or a notice, and tells the observers. `stored_us` is when NATS stored it, or 0.
 */
void board_post(board *wall, const char *topic, bytes frame, bool retained, uint64_t stored_us);

/* Answers a GET. */
void board_read(board *wall, inquiry *asked);

#endif
