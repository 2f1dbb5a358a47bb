/* The least MQTT 5 that a benchmark needs, on a bare socket with large reads and writes, so that
 * the broker is the limit and not its client. It trusts the broker, and exits on any error. */
#ifndef BENCH_WIRE_H
#define BENCH_WIRE_H

#include "common/sdk/member/buffer.h"

typedef struct {
    int socket;
    GByteArray *out, *in;
    uint16_t last_id;
    size_t unacknowledged;
    void (*on_message)(void *context, bytes topic, bytes payload);
    void *context;
} wire;

void wire_connect(wire *link, int port, const char *password);
void wire_subscribe(wire *link, const char *filter, int qos);

/* Only queues it. */
void wire_publish(wire *link, const char *topic, bytes payload, int qos);

/* Sends what is queued, and handles what has come, waiting up to that long for something. */
void wire_exchange(wire *link, int timeout_ms);

G_GNUC_NORETURN void wire_fail(const char *why);

#endif
