/* Sends a syslog message, on a socket of its own. */
#ifndef FORWARD_SYSLOG_H
#define FORWARD_SYSLOG_H

#include "common/sdk/member/error.h"
#include "services/anomalyd/forward/delivery.h"

/* `type` is SOCK_STREAM or SOCK_DGRAM. */
MUST_CHECK delivery syslog_send(const char *host, int port, int type, bytes message,
                                ferrule_error *error);

#endif
