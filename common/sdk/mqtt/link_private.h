/* The inside of a link, shared by link.c, which its callers use, and link_paho.c. */
#ifndef SDK_LINK_PRIVATE_H
#define SDK_LINK_PRIVATE_H

#include "common/sdk/member/clock.h"
#include "common/sdk/mqtt/endpoint.h"

typedef enum { OFFLINE, CONNECTING, ONLINE, LEAVING } link_state;

typedef struct {
    GList node;
    mqtt_link *link;
    uint64_t serial;
    int flags;
    char *topic;
    size_t size;
    uint8_t payload[];
} publication;

typedef struct {
    mqtt_link *link;
    char *filter;
    int flags;
    enum { UNSENT, SENT, CONFIRMED, REFUSED } state;
} subscription;

struct mqtt_link {
    mqtt_link_options options; /* only its flags and handlers; the strings were the caller's */
    mqtt_endpoint endpoint;
    MQTTAsync paho;
    GThread *thread;

    GMutex lock;
    GCond work;     /* wakes the link's thread */
    GCond progress; /* wakes those who await */
    link_state state;
    int pauses;
    bool closing, has_connected, just_connected, will_is_new;
    int64_t retry_at_ms, retry_ms;
    ferrule_error trouble; /* why it is not connected */
    bool trouble_is_new;
    ferrule_error rejection; /* the first publication that the broker refused */
    GPtrArray *subscriptions;
    publication *will;
    GQueue urgent, waiting, in_flight;
    size_t window, queued_bytes;
    uint64_t serial, settled;
};

static inline publication *publication_new(mqtt_link *link, const char *topic, bytes payload,
                                           int flags)
{
    size_t topic_size = strlen(topic) + 1;
    publication *message = g_malloc(sizeof *message + payload.size + topic_size);
    *message =
        (publication){.node.data = message, .link = link, .flags = flags, .size = payload.size};
    if (payload.size)
        memcpy(message->payload, payload.data, payload.size);
    message->topic = memcpy(message->payload + payload.size, topic, topic_size);
    return message;
}

static inline size_t cost_of(const publication *message)
{
    return sizeof *message + message->size + strlen(message->topic);
}

static inline void free_all(GQueue *queue)
{
    for (GList *node; (node = g_queue_pop_head_link(queue));)
        g_free(node->data);
}

static inline void wake_all(mqtt_link *link)
{
    g_cond_signal(&link->work);
    g_cond_broadcast(&link->progress);
}

static inline bool wait_until(mqtt_link *link, GCond *condition, int64_t deadline_ms)
{
    return g_cond_wait_until(condition, &link->lock, deadline_ms * 1000);
}

/* link_paho.c. A NULL `client_id` is drawn at random. */
MUST_CHECK bool link_paho_create(mqtt_link *link, const char *client_id, ferrule_error *error);
void *link_paho_run(void *data);

#endif
