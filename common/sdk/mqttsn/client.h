/* An MQTT-SN client with no I/O, heap or clock of its own, for libferrule and for firmware alike.
 * It does one thing at a time: begin the next only when it is idle. What is passed in must last
 * until on_done or on_lost. Handlers may not call back in. */
#ifndef MQTTSN_CLIENT_H
#define MQTTSN_CLIENT_H

#include "common/sdk/mqttsn/reliable.h"

typedef struct {
    const char *topic;
    uint16_t predefined_id; /* 0 unless the gateway knows the topic by one */
    bytes payload;
    int qos; /* 0 or 1; -1 needs no connection, but a predefined id or a name of two bytes */
    bool retain;
} mqttsn_message;

typedef struct {
    void (*send)(void *context, const mqttsn_packet *packet);

    /* The owner keeps the connection's topic ids. 0 and NULL stand for one that it does not have;
     * an empty name is to be forgotten. */
    uint16_t (*find_id)(void *context, const char *topic);
    const char *(*find_topic)(void *context, uint16_t id);
    bool (*keep_topic)(void *context, uint16_t id, bytes topic);

    /* It is acknowledged when this returns true. Otherwise the gateway is told to try again. */
    bool (*on_message)(void *context, const mqttsn_message *message);
    /* Of whatever was begun last. */
    void (*on_done)(void *context, mqttsn_code code);
    /* The gateway has stopped answering, or has ended the connection. */
    void (*on_lost)(void *context);
} mqttsn_handlers;

typedef enum { MQTTSN_OFFLINE, MQTTSN_CONNECTING, MQTTSN_ONLINE } mqttsn_state;

/* Set the first two, and leave the rest zero. */
typedef struct {
    const mqttsn_handlers *handlers;
    void *context;

    mqttsn_state state;
    mqttsn_packet request;
    mqttsn_message message; /* being published, or lodged as the will */
    mqttsn_retry retry;
    mqttsn_recent received;
    int64_t ping_due_ms;
    int32_t ping_period_ms;
    size_t unconfirmed_bytes;
    uint16_t last_id;
    bool has_registered; /* the topic of `message` */
} mqttsn_client;

typedef struct {
    const char *client_id;
    uint16_t keep_alive_seconds;
    bool clean;
    const mqttsn_message *will; /* or NULL */
} mqttsn_login;

/* Forget the topic ids first. This and mqttsn_client_leave abandon whatever was under way. */
void mqttsn_client_connect(mqttsn_client *client, int64_t now_ms, const mqttsn_login *login);

/* With `sleep_seconds`, the gateway holds messages that long for a connection that is not clean. */
void mqttsn_client_leave(mqttsn_client *client, int64_t now_ms, uint16_t sleep_seconds);

/* Goes offline without a word, to the gateway or to a handler. */
void mqttsn_client_abandon(mqttsn_client *client);

static inline bool mqttsn_client_is_idle(const mqttsn_client *client)
{
    return client->state == MQTTSN_ONLINE && client->retry.tries == 0;
}

void mqttsn_client_subscribe(mqttsn_client *client, int64_t now_ms, const char *filter, int qos);
void mqttsn_client_publish(mqttsn_client *client, int64_t now_ms, const mqttsn_message *message);
void mqttsn_client_change_will(mqttsn_client *client, int64_t now_ms, const mqttsn_message *will);

void mqttsn_client_receive(mqttsn_client *client, int64_t now_ms, bytes datagram);

/* Repeats a request, or keeps the connection alive, if that is due. */
void mqttsn_client_tick(mqttsn_client *client, int64_t now_ms);
int64_t mqttsn_client_due_ms(const mqttsn_client *client);

#endif
