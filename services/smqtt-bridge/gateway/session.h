/* The inside of a gateway, shared by the files that make it up:
 *
 *     gateway.c   the socket, and datagrams that belong to no session
 *     session.c   a client's life: connecting, its will, sleep, and loss
 *     uplink.c    what a client registers, publishes and subscribes to
 *     delivery.c  what the broker has for a client
 *
 * Sections are those of MQTT-SN 1.2. */
#ifndef GATEWAY_SESSION_H
#define GATEWAY_SESSION_H

#include "common/runtime/witness.h"
#include "common/sdk/member/buffer.h"
#include "common/sdk/member/file.h"
#include "common/sdk/mqttsn/reliable.h"
#include "services/smqtt-bridge/gateway/gateway.h"
#include "services/smqtt-bridge/gateway/rules.h"
#include "services/smqtt-bridge/gateway/topic_table.h"
#include "services/smqtt-bridge/gateway/upstream.h"

/* Zeros fill what the family leaves unused, so that two can be compared as bytes. */
typedef union {
    struct sockaddr any;
    struct sockaddr_in6 largest;
} peer_address;

typedef enum {
    DATAGRAM_ACCEPTED,
    DATAGRAM_MALFORMED,
    DATAGRAM_DUPLICATE,
    DATAGRAM_OVERSIZED,
    DATAGRAM_REFUSED,
    DATAGRAM_CONGESTED,
    DATAGRAM_UNEXPECTED,
    DATAGRAM_RESULTS
} datagram_result;

typedef enum {
    DELIVERY_SENT,
    DELIVERY_WITHHELD,
    DELIVERY_OVERSIZED,
    DELIVERY_OVERFLOWED,
    DELIVERY_REJECTED,
    DELIVERY_RESULTS
} delivery_result;

struct gateway {
    const gateway_config *config;
    uv_loop_t *loop;
    uv_poll_t poll;
    file_descriptor socket;
    upstream_route *route;
    GHashTable *by_address, *by_client_id;
    upstream *anonymous; /* for QoS -1; made when it is needed */
    mqttsn_recent anonymous_frames;
    witness *refusals; /* NULL in a bridge with no bus */
    int64_t next_log_ms;
    metric *datagrams[DATAGRAM_RESULTS], *deliveries[DELIVERY_RESULTS];
    metric *clients, *retries, *lost;
    uint8_t in[UINT16_MAX], out[MQTTSN_MAX_DATAGRAM];
};

typedef enum {
    SESSION_WILL_TOPIC,
    SESSION_WILL_PAYLOAD,
    SESSION_LINKING, /* to the broker */
    SESSION_ACTIVE,
    SESSION_ASLEEP,
    SESSION_AWAKE,
} session_state;

/* A request that the broker has yet to answer, and the client's answer as far as it is known. */
typedef struct {
    uint64_t fingerprint; /* 0 if unused */
    mqttsn_packet answer;
} session_request;

enum { SESSION_MAX_REQUESTS = 8 };

typedef struct {
    gateway *door;
    peer_address address;
    char *client_id;
    session_state state;
    upstream *broker;
    uv_timer_t timer;
    topic_table topics;

    uint64_t login;      /* the fingerprint of its CONNECT */
    int64_t login_ms;    /* when that came, or was accepted */
    int64_t patience_ms; /* how long it may be silent */
    int64_t heard_ms;
    bool clean, broker_has_accepted;
    struct {
        char *topic;
        GByteArray *payload;
        bool retain;
        int qos;
    } will;

    /* uplink.c. A request's packet id at the broker is its position here, from 1. */
    session_request requests[SESSION_MAX_REQUESTS], last_subscription;
    mqttsn_recent published;
    int64_t published_ms;
    uint16_t published_id;

    /* delivery.c */
    GQueue deliveries;
    size_t delivery_bytes;
    mqttsn_packet outstanding; /* for the first of them */
    mqttsn_retry retry;
    uint16_t last_id;
    bool confirms_keys;
} session;

/* gateway.c */
void gateway_send(gateway *door, const peer_address *to, const mqttsn_packet *packet);
void gateway_report(gateway *door, const char *reason);

static inline void session_send(session *client, const mqttsn_packet *packet)
{
    gateway_send(client->door, &client->address, packet);
}

/* session.c */
datagram_result session_connect(gateway *door, const peer_address *from,
                                const mqttsn_packet *login);
/* The sleeper that a PINGREQ names, which is from now on at that address; or NULL. */
session *session_find_sleeper(gateway *door, const peer_address *from, bytes client_id);
datagram_result session_receive(session *client, const mqttsn_packet *packet);
/* Without its will. A client that is not told finds out when it next sends. */
void session_end(session *client, bool tell);

/* uplink.c */
datagram_result uplink_register(session *client, const mqttsn_packet *packet);
datagram_result uplink_publish(session *client, const mqttsn_packet *packet);
datagram_result uplink_publish_anonymously(gateway *door, const mqttsn_packet *packet);
datagram_result uplink_change_subscription(session *client, const mqttsn_packet *packet);
void uplink_answered(session *client, const mqtt_packet *answer);
/* For a client that may have restarted, and so may use its ids again. */
void uplink_forget(session *client);

/* delivery.c */
void delivery_add(session *client, const mqtt_packet *message);
/* Sends as much as may be sent now. */
void delivery_continue(session *client);
datagram_result delivery_acknowledged(session *client, const mqttsn_packet *answer);
/* False if the client has failed to answer for too long. */
MUST_CHECK bool delivery_retry(session *client, int64_t now_ms);

#endif
