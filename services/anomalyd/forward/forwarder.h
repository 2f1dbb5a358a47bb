/* Sends each opening and close of an alert to one destination, at least once. */
#ifndef FORWARD_FORWARDER_H
#define FORWARD_FORWARDER_H

#include "services/anomalyd/forward/bookmark.h"
#include "services/anomalyd/forward/destination.h"

typedef struct {
    const admin_session *session;
    const command_line *line;
    destination *target;
    bookmark *mark;
    bool skip_stored; /* start after the events that are stored now */
} forwarder_options;

/* Runs until SIGTERM or SIGINT. It fails only if NATS turns it away or it cannot keep its files. */
MUST_CHECK bool forwarder_run(const forwarder_options *options, ferrule_error *error);

#endif
