/* The process's one connection to NATS, which reconnects for ever. Thread-safe. Calls that wait for
 * the server give up after a few seconds with FERRULE_UNREACHABLE. */
#ifndef RUNTIME_BUS_H
#define RUNTIME_BUS_H

#include <nats/nats.h>

#include "common/runtime/config.h"
#include "common/runtime/mailbox.h"
#include "common/runtime/message.h"
#include "common/runtime/subjects.h"

typedef struct {
    char **url; /* one for each server */
    char *username;
    char *password;
    char *ca_file;
    uint32_t replicas; /* of each stream that this process creates */
} bus_config;

extern const config_field bus_config_fields[];

typedef struct bus bus;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(natsMsg, natsMsg_Destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(natsSubscription, natsSubscription_Destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(jsMsgMetaData, jsMsgMetaData_Destroy)

typedef enum {
    BUS_NOW,        /* for a command: fail if the server is not there */
    BUS_EVENTUALLY, /* for a service: keep trying, and log losses */
} bus_patience;

MUST_CHECK bus *bus_connect(const bus_config *config, bus_patience patience, ferrule_error *error);
void bus_free(bus *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(bus, bus_free)

MUST_CHECK bool bus_is_connected(bus *link, ferrule_error *error);

/* Rises at each reconnection. */
uint64_t bus_epoch(bus *link);

/* A subject for replies that only this user may read. Free it with g_free. */
char *bus_new_inbox(bus *link);

/* At most once. `reply` may be NULL. */
bool bus_publish_bytes(bus *link, const char *subject, const char *reply, bytes data);
bool bus_publish(bus *link, const char *subject, const char *reply, const void *message);

MUST_CHECK natsMsg *bus_request(bus *link, const char *subject, bytes data, int64_t timeout_ms,
                                ferrule_error *error);

static inline bytes bus_data(const natsMsg *message)
{
    return (bytes){(const uint8_t *)natsMsg_GetData(message),
                   (size_t)natsMsg_GetDataLength(message)};
}

/* For a thread that waits with natsSubscription_NextMsg. */
MUST_CHECK natsSubscription *bus_subscribe(bus *link, const char *subject, ferrule_error *error);

/* Runs on the loop, and owns the message. */
typedef void (*bus_handler)(void *context, natsMsg *message);
typedef struct bus_listener bus_listener;

/* With a `queue`, each message goes to one of its listeners. What the loop cannot keep up with is
 * dropped, past a few megabytes. */
MUST_CHECK bus_listener *bus_listen(bus *link, uv_loop_t *loop, const char *subject,
                                    const char *queue, bus_handler handle, void *context,
                                    ferrule_error *error);
void bus_listener_free(bus_listener *listener);

/* For stream.c, and for what has no wrapper. */
natsConnection *bus_connection(bus *link);
jsCtx *bus_jetstream(bus *link);
uint32_t bus_replicas(const bus *link);
void bus_explain(natsStatus status, const char *doing, const char *subject, ferrule_error *error);

#endif
