/* What became of one attempt to send something. */
#ifndef FORWARD_DELIVERY_H
#define FORWARD_DELIVERY_H

typedef enum {
    DELIVERY_ACCEPTED,
    DELIVERY_AWAY,     /* no answer, or "not now": nothing else would fare better */
    DELIVERY_REFUSED,  /* an error that may lie with this message, or with the destination */
    DELIVERY_REJECTED, /* the destination says that it will never take this message */
} delivery;

enum { DELIVERY_TIMEOUT_MS = 10 * 1000 };

#endif
