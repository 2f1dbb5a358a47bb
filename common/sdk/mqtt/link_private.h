/* The inside of a link, shared by link.c, which its callers use, link_thread.c and the drivers. */
#ifndef SDK_LINK_PRIVATE_H
#define SDK_LINK_PRIVATE_H

#include <sys/eventfd.h>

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

/* What a broker says that it takes. It drops a client that sends anything else. */
typedef struct {
    size_t window; /* messages in flight */
    size_t packet_size;
    int qos;
    bool retain;
} link_limits;

#define LINK_LIMITS(in_flight) ((link_limits){(in_flight), SIZE_MAX, 2, true})

/* A protocol. The link's thread calls it without the lock, unless it says otherwise here. */
typedef struct {
    bool (*create)(mqtt_link *link, const char *client_id, ferrule_error *error);
    void (*destroy)(mqtt_link *link);
    /* A will lasts until the next is given. */
    void (*connect)(mqtt_link *link, const publication *will);
    void (*change_will)(mqtt_link *link, const publication *will);
    void (*leave)(mqtt_link *link, bool for_good);
    void (*subscribe)(mqtt_link *link, subscription *wanted);
    /* Frees an urgent message, and settles or requeues any other. False to be left alone a while.
     */
    bool (*publish)(mqtt_link *link, publication *message);
    /* With the lock: whether it can be given nothing more to do for now. */
    bool (*is_busy)(const mqtt_link *link);
    /* With the lock, which it lets go meanwhile: waits until then, or for wake_thread. */
    void (*attend)(mqtt_link *link, int64_t until_ms);
} link_driver;

extern const link_driver link_paho_driver, link_sn_driver;

struct mqtt_link {
    mqtt_link_options options; /* only its flags and handlers; the strings were the caller's */
    mqtt_endpoint endpoint;
    const link_driver *driver;
    void *transport;        /* the driver's own */
    file_descriptor bell;   /* an eventfd, if the driver waits in poll() and not for `work` */
    bool untried_addresses; /* so a failure to connect is not yet trouble */
    GThread *thread;

    GMutex lock;
    GCond work;     /* wakes the link's thread */
    GCond progress; /* wakes those who await */
    link_state state;
    int pauses;
    bool closing, has_connected, just_connected;
    int64_t retry_at_ms, retry_ms;
    ferrule_error trouble; /* why it is not connected */
    bool trouble_is_new;
    ferrule_error rejection; /* the first publication that the broker refused */
    GPtrArray *subscriptions;
    publication *will, *will_copy;
    enum { WILL_LODGED, WILL_NEW, WILL_SENT, WILL_REFUSED } will_state;
    GQueue urgent, waiting, in_flight;
    link_limits limits; /* changed only while connecting */
    size_t queued_bytes;
    uint64_t serial, settled;
};

/* The payload may grow by `room`. */
static inline publication *publication_with_room(mqtt_link *link, const char *topic, bytes payload,
                                                 int flags, size_t room)
{
    size_t topic_size = strlen(topic) + 1;
    publication *message = g_malloc(sizeof *message + payload.size + room + topic_size);
    *message =
        (publication){.node.data = message, .link = link, .flags = flags, .size = payload.size};
    if (payload.size)
        memcpy(message->payload, payload.data, payload.size);
    message->topic = memcpy(message->payload + payload.size + room, topic, topic_size);
    return message;
}

static inline publication *publication_new(mqtt_link *link, const char *topic, bytes payload,
                                           int flags)
{
    return publication_with_room(link, topic, payload, flags, 0);
}

static inline size_t cost_of(const publication *message)
{
    return sizeof *message + message->size + strlen(message->topic);
}

/* Of its PUBLISH under MQTT 5, were the payload longer by `more`. */
static inline size_t packet_size_of(const publication *message, size_t more)
{
    size_t id = message->flags & MQTT_QOS_MASK ? 2 : 0;
    size_t body = 2 + strlen(message->topic) + id + 1 + message->size + more;
    return 1 + (g_bit_storage(body) + 6) / 7 + body;
}

static inline void free_all(GQueue *queue)
{
    for (GList *node; (node = g_queue_pop_head_link(queue));)
        g_free(node->data);
}

static inline void wake_thread(mqtt_link *link)
{
    if (link->bell >= 0)
        eventfd_write(link->bell, 1);
    else
        g_cond_signal(&link->work);
}

static inline void wake_all(mqtt_link *link)
{
    wake_thread(link);
    g_cond_broadcast(&link->progress);
}

static inline bool wait_until(mqtt_link *link, GCond *condition, int64_t deadline_ms)
{
    return g_cond_wait_until(condition, &link->lock, deadline_ms * 1000);
}

/* What a driver reports, without the lock. */
void link_went_online(mqtt_link *link, link_limits limits);
void link_went_offline(mqtt_link *link, const ferrule_error *reason);
void link_subscription_answered(subscription *wanted, bool accepted);
/* A will that is not accepted is lodged by connecting again. */
void link_will_answered(mqtt_link *link, bool accepted);
/* `rejection` is NULL, or the broker's reason. */
void link_settle(publication *message, const char *rejection);
/* Back in the queue, ahead of all that was published after it. */
void link_requeue(publication *message);

#endif
