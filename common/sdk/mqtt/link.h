/* One connection that stays up, by MQTT on Paho or by MQTT-SN: it reconnects, subscribes again, and
 * sends again whatever the broker has not acknowledged, in order. It knows nothing of keys.
 *
 * Thread-safe. Only the link's own thread calls Paho, so a caller may hold locks of its own.
 * Under MQTT, on_message runs on Paho's thread, which all links in a process share, and the message
 * is acknowledged when it returns; the other handlers run on the link's thread. */
#ifndef SDK_LINK_H
#define SDK_LINK_H

#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct {
    const char *url; /* mqtt://, mqtts:// or mqtt-sn://, and HOST[:PORT] */
    const char *username;
    const char *password;
    const char *ca_file; /* else ca_pem; else the system's authorities */
    const char *ca_pem;
    const char *certificate_file;
    const char *key_file;
    const char *client_id; /* NULL for a random one */
    bool mqtt_3_1_1;
    bool persistent; /* the broker keeps the session when the link is closed */

    void (*on_message)(void *context, const char *topic, bytes payload, int qos, bool retained);
    void (*on_connect)(void *context); /* subscriptions have been sent, ahead of anything else */
    void (*on_trouble)(void *context, const ferrule_error *trouble);
    void (*on_tick)(void *context); /* about twenty times a second */
    /* A draft's turn has come. It is first here, with those that are waiting behind it. */
    void (*finish_drafts)(void *context, bytes_writer *drafts, size_t count);
    void *context;
} mqtt_link_options;

typedef struct mqtt_link mqtt_link;

/* Subscribe, then start. */
MUST_CHECK mqtt_link *mqtt_link_new(const mqtt_link_options *options, ferrule_error *error);
void mqtt_link_start(mqtt_link *link);

/* Disconnects for good. After it no handler runs, and the other calls do nothing. */
void mqtt_link_close(mqtt_link *link);
void mqtt_link_free(mqtt_link *link);

enum {
    MQTT_QOS_MASK = 3,
    MQTT_RETAIN = 4,
    MQTT_URGENT = 8,   /* publish: ahead of the queue, and only if connected now */
    MQTT_NO_ECHO = 16, /* subscribe: not this link's own messages (MQTT 5) */
    MQTT_KEEP_RETAIN =
        32,          /* subscribe: the retain flag as published; old ones only once (MQTT 5) */
    MQTT_DRAFT = 64, /* publish: finish_drafts has the last word on the payload */
};

/* How many drafts are finished at once, and by how much each may grow. */
enum { MQTT_LINK_DRAFTS = 64, MQTT_LINK_DRAFT_ROOM = 256 };

void mqtt_link_subscribe(mqtt_link *link, const char *filter, int flags);

/* Queues a copy. It never waits or fails: call mqtt_link_await_room to keep the queue bounded. */
void mqtt_link_publish(mqtt_link *link, const char *topic, bytes payload, int flags);

/* Lodges this will, without the old one firing. MQTT must reconnect for that. */
void mqtt_link_set_will(mqtt_link *link, const char *topic, bytes payload, int flags);

/* While paused the link is disconnected, and the broker queues for a persistent session. Pauses add
 * up: each is undone by one call with false. */
void mqtt_link_pause(mqtt_link *link, bool paused);
bool mqtt_link_is_paused(mqtt_link *link);

bool mqtt_link_uses_datagrams(const mqtt_link *link);

/* Connected, with every subscription confirmed. */
bool mqtt_link_is_ready(mqtt_link *link);
size_t mqtt_link_queued_bytes(mqtt_link *link);

/* These wait, so no handler may call them. */
MUST_CHECK bool mqtt_link_await_ready(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error);
MUST_CHECK bool mqtt_link_await_room(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error);
/* The timeout starts again at each acknowledgement. */
MUST_CHECK bool mqtt_link_await_sent(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error);

/* For a process that is about to end: leaves Paho's threads running once the last link is freed,
 * since stopping them takes a tenth of a second. */
void mqtt_link_leave_threads(void);

enum { MQTT_LINK_QUEUE_BYTES = 8 << 20 };

#endif
