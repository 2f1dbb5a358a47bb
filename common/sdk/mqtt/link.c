/* Paho's callbacks only note what happened, under the link's lock, and wake the link's thread,
 * which decides what to do next. Paho holds a lock of its own during callbacks, so the link's is
 * always released before a call into Paho. */
#include "common/sdk/mqtt/link.h"

#include "common/sdk/member/clock.h"
#include "common/sdk/mqtt/endpoint.h"

enum {
    TICK_MS = 50,
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 3000,
    KEEP_ALIVE_SECONDS = 30,
    CONNECT_SECONDS = 5,
    /* A session outlives a dropped connection by this long, so that a reconnect loses nothing. */
    RECONNECT_GRACE_SECONDS = 300,
    /* After a reconnect Paho may send what it still holds ahead of what it failed. Frames can be
     * that far out of order and still be inside a receiver's replay window. */
    MAX_IN_FLIGHT = 64,
    /* MQTT 3.1.1 cannot say how many the broker takes; this is Mosquitto's default. */
    OLD_IN_FLIGHT = 20,
};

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

static publication *publication_new(mqtt_link *link, const char *topic, bytes payload, int flags)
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

static size_t cost_of(const publication *message)
{
    return sizeof *message + message->size + strlen(message->topic);
}

static void free_all(GQueue *queue)
{
    for (GList *node; (node = g_queue_pop_head_link(queue));)
        g_free(node->data);
}

static void subscription_free(void *data)
{
    g_free(((subscription *)data)->filter);
    g_free(data);
}

static void wake_all(mqtt_link *link)
{
    g_cond_signal(&link->work);
    g_cond_broadcast(&link->progress);
}

/* Paho's callbacks. Each event has one shape for MQTT 3.1.1 and another for 5. */

static void went_online(mqtt_link *link, size_t window)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    link->state = ONLINE;
    link->has_connected = link->just_connected = true;
    link->window = window;
    link->retry_ms = FIRST_RETRY_MS;
    link->trouble.status = FERRULE_OK;
    wake_all(link);
}

static void on_connected(void *context, MQTTAsync_successData *data G_GNUC_UNUSED)
{
    went_online(context, OLD_IN_FLIGHT);
}

/* Past the broker's limit Paho holds messages back, and may take a second to notice room. */
static void on_connected5(void *context, MQTTAsync_successData5 *data)
{
    int limit =
        MQTTProperties_getNumericValue(&data->properties, MQTTPROPERTY_CODE_RECEIVE_MAXIMUM);
    went_online(context, limit > 0 && limit < MAX_IN_FLIGHT ? (size_t)limit : MAX_IN_FLIGHT);
}

static void went_offline(mqtt_link *link, int code)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (link->state == OFFLINE)
        return;
    if (link->state != LEAVING) {
        link->trouble_is_new |= link->trouble.status == FERRULE_OK;
        mqtt_endpoint_explain(&link->endpoint, code, &link->trouble);
        link->retry_at_ms = clock_steady_ms() + link->retry_ms;
        link->retry_ms = MIN(2 * link->retry_ms + g_random_int_range(0, 50), LAST_RETRY_MS);
    }
    link->state = OFFLINE;
    for (guint i = 0; i < link->subscriptions->len; i++)
        ((subscription *)link->subscriptions->pdata[i])->state = UNSENT;
    free_all(&link->urgent);
    wake_all(link);
}

static void on_failed(void *context, MQTTAsync_failureData *data)
{
    went_offline(context, data->code);
}

static void on_failed5(void *context, MQTTAsync_failureData5 *data)
{
    went_offline(context, data->code);
}

static void on_lost(void *context, char *cause G_GNUC_UNUSED)
{
    went_offline(context, MQTTASYNC_DISCONNECTED);
}

static void on_left(void *context, MQTTAsync_successData *data G_GNUC_UNUSED)
{
    went_offline(context, MQTTASYNC_SUCCESS);
}

static void on_left5(void *context, MQTTAsync_successData5 *data G_GNUC_UNUSED)
{
    went_offline(context, MQTTASYNC_SUCCESS);
}

static void subscription_answered(subscription *wanted, int code)
{
    mqtt_link *link = wanted->link;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (code < 0 || wanted->state != SENT)
        return; /* of a connection that has gone */
    wanted->state = code < MQTTREASONCODE_UNSPECIFIED_ERROR ? CONFIRMED : REFUSED;
    if (wanted->state == REFUSED) {
        error_format(&link->trouble, FERRULE_DENIED,
                     "the broker at %s refused a subscription to %s; check its access list",
                     link->endpoint.url, wanted->filter);
        link->trouble_is_new = true;
    }
    wake_all(link);
}

static void on_subscribed(void *context, MQTTAsync_successData *data)
{
    subscription_answered(context, data->alt.qos);
}

static void on_subscribed5(void *context, MQTTAsync_successData5 *data)
{
    subscription_answered(context, (int)data->reasonCode);
}

static void on_not_subscribed(void *context, MQTTAsync_failureData *data)
{
    subscription_answered(context, data->code);
}

static void on_not_subscribed5(void *context, MQTTAsync_failureData5 *data)
{
    subscription_answered(context, data->reasonCode ? (int)data->reasonCode : MQTTASYNC_FAILURE);
}

static void settle(publication *message, enum MQTTReasonCodes code)
{
    mqtt_link *link = message->link;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (code >= MQTTREASONCODE_UNSPECIFIED_ERROR && link->rejection.status == FERRULE_OK)
        error_format(&link->rejection, FERRULE_DENIED,
                     "the broker at %s rejected a message on %.100s: %s", link->endpoint.url,
                     message->topic, MQTTReasonCode_toString(code));
    g_queue_unlink(&link->in_flight, &message->node);
    link->queued_bytes -= cost_of(message);
    link->settled++;
    g_free(message);
    /* Waking for every acknowledgement would cost a context switch a message. */
    if (link->in_flight.length <= link->window / 2)
        wake_all(link);
}

/* Back in the queue, ahead of all that was published after it. */
static void requeue(publication *message)
{
    mqtt_link *link = message->link;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    g_queue_unlink(&link->in_flight, &message->node);
    GList *later = link->waiting.head;
    while (later && ((publication *)later->data)->serial < message->serial)
        later = later->next;
    g_queue_insert_before_link(&link->waiting, later, &message->node);
    g_cond_signal(&link->work);
}

static void on_sent(void *context, MQTTAsync_successData *data G_GNUC_UNUSED)
{
    settle(context, MQTTREASONCODE_SUCCESS);
}

static void on_sent5(void *context, MQTTAsync_successData5 *data G_GNUC_UNUSED)
{
    settle(context, MQTTREASONCODE_SUCCESS);
}

static void on_not_sent(void *context, MQTTAsync_failureData *data G_GNUC_UNUSED)
{
    requeue(context);
}

static void on_not_sent5(void *context, MQTTAsync_failureData5 *data)
{
    if (data->reasonCode >= MQTTREASONCODE_UNSPECIFIED_ERROR)
        settle(context, data->reasonCode);
    else
        requeue(context);
}

/* Paho gives a topic's size only if it holds a NUL, which no valid topic does. */
static int on_arrival(void *context, char *topic, int topic_size, MQTTAsync_message *message)
{
    const mqtt_link_options *options = &((mqtt_link *)context)->options;
    if (options->on_message && (topic_size == 0 || (size_t)topic_size == strlen(topic)))
        options->on_message(options->context, topic,
                            (bytes){message->payload, (size_t)message->payloadlen}, message->qos,
                            message->retained);
    MQTTAsync_freeMessage(&message);
    MQTTAsync_free(topic);
    return 1;
}

/* The link's thread. Each step is entered and left with the lock held. */

#define SET_CALLBACKS(link, target, success, failure)                                              \
    ((link)->options.mqtt_3_1_1                                                                    \
         ? (void)((target).onSuccess = (success), (target).onFailure = (failure))                  \
         : (void)((target).onSuccess5 = success##5, (target).onFailure5 = failure##5))

static void set_session_expiry(MQTTProperties *properties, unsigned seconds)
{
    MQTTProperty expiry = {.identifier = MQTTPROPERTY_CODE_SESSION_EXPIRY_INTERVAL,
                           .value.integer4 = seconds};
    MQTTProperties_add(properties, &expiry);
}

static void begin_connecting(mqtt_link *link)
{
    MQTTAsync_connectOptions options = MQTTAsync_connectOptions_initializer5;
    MQTTAsync_SSLOptions tls = MQTTAsync_SSLOptions_initializer;
    MQTTAsync_willOptions will = MQTTAsync_willOptions_initializer;
    MQTTProperties properties = MQTTProperties_initializer;
    mqtt_endpoint_apply(&link->endpoint, &options, &tls);
    options.keepAliveInterval = KEEP_ALIVE_SECONDS;
    options.connectTimeout = CONNECT_SECONDS;
    options.context = link;
    SET_CALLBACKS(link, options, on_connected, on_failed);
    if (link->options.mqtt_3_1_1) {
        options.MQTTVersion = MQTTVERSION_3_1_1;
        options.cleanstart = 0;
        options.cleansession = !link->options.persistent;
    } else {
        options.cleanstart = !link->options.persistent && !link->has_connected;
        set_session_expiry(&properties,
                           link->options.persistent ? UINT32_MAX : RECONNECT_GRACE_SECONDS);
        options.connectProperties = &properties;
    }
    const publication *wanted = link->will;
    g_autofree publication *copy = NULL;
    if (wanted) {
        copy = publication_new(link, wanted->topic, (bytes){wanted->payload, wanted->size}, 0);
        will.topicName = copy->topic;
        will.payload.data = copy->payload;
        will.payload.len = (int)copy->size;
        will.qos = wanted->flags & MQTT_QOS_MASK;
        will.retained = (wanted->flags & MQTT_RETAIN) != 0;
        options.will = &will;
    }
    link->will_is_new = false;
    link->state = CONNECTING;

    g_mutex_unlock(&link->lock);
    int code = MQTTAsync_connect(link->paho, &options);
    if (code != MQTTASYNC_SUCCESS)
        went_offline(link, code);
    MQTTProperties_free(&properties);
    g_mutex_lock(&link->lock);
}

static void begin_leaving(mqtt_link *link)
{
    MQTTAsync_disconnectOptions options = MQTTAsync_disconnectOptions_initializer5;
    options.context = link;
    SET_CALLBACKS(link, options, on_left, on_failed);
    if (link->closing && !link->options.persistent && !link->options.mqtt_3_1_1)
        set_session_expiry(&options.properties, 0);
    link->state = LEAVING;

    g_mutex_unlock(&link->lock);
    if (MQTTAsync_disconnect(link->paho, &options) != MQTTASYNC_SUCCESS)
        went_offline(link, MQTTASYNC_DISCONNECTED);
    MQTTProperties_free(&options.properties);
    g_mutex_lock(&link->lock);
}

static bool send_a_subscription(mqtt_link *link)
{
    for (guint i = 0; i < link->subscriptions->len; i++) {
        subscription *wanted = link->subscriptions->pdata[i];
        if (wanted->state != UNSENT)
            continue;
        MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
        options.context = wanted;
        options.subscribeOptions.noLocal = (wanted->flags & MQTT_NO_ECHO) != 0;
        options.subscribeOptions.retainAsPublished = (wanted->flags & MQTT_KEEP_RETAIN) != 0;
        options.subscribeOptions.retainHandling = (wanted->flags & MQTT_KEEP_RETAIN) != 0;
        SET_CALLBACKS(link, options, on_subscribed, on_not_subscribed);
        wanted->state = SENT;
        g_mutex_unlock(&link->lock);
        MQTTAsync_subscribe(link->paho, wanted->filter, wanted->flags & MQTT_QOS_MASK, &options);
        g_mutex_lock(&link->lock);
        return true;
    }
    return false;
}

static bool send_a_publication(mqtt_link *link)
{
    bool urgent = link->urgent.length > 0;
    if (!urgent && (link->waiting.length == 0 || link->in_flight.length >= link->window))
        return false;
    publication *message = g_queue_pop_head_link(urgent ? &link->urgent : &link->waiting)->data;
    MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
    if (!urgent) {
        g_queue_push_tail_link(&link->in_flight, &message->node);
        options.context = message;
        SET_CALLBACKS(link, options, on_sent, on_not_sent);
    }
    g_mutex_unlock(&link->lock);
    bool taken = MQTTAsync_send(link->paho, message->topic, (int)message->size, message->payload,
                                message->flags & MQTT_QOS_MASK, (message->flags & MQTT_RETAIN) != 0,
                                &options) == MQTTASYNC_SUCCESS;
    if (urgent)
        g_free(message);
    else if (!taken)
        requeue(message);
    g_mutex_lock(&link->lock);
    return taken;
}

static void call_unlocked(mqtt_link *link, void (*handler)(void *))
{
    g_mutex_unlock(&link->lock);
    if (handler)
        handler(link->options.context);
    g_mutex_lock(&link->lock);
}

static void report_trouble(mqtt_link *link)
{
    ferrule_error trouble = link->trouble;
    link->trouble_is_new = false;
    g_mutex_unlock(&link->lock);
    if (link->options.on_trouble && trouble.status != FERRULE_OK)
        link->options.on_trouble(link->options.context, &trouble);
    g_mutex_lock(&link->lock);
}

/* False if there was nothing to do. */
static bool take_a_step(mqtt_link *link, int64_t now_ms)
{
    if (link->trouble_is_new) {
        report_trouble(link);
    } else if (link->state == OFFLINE && !link->pauses && now_ms >= link->retry_at_ms) {
        begin_connecting(link);
    } else if (link->state != ONLINE) {
        return false;
    } else if (link->pauses || link->will_is_new) {
        begin_leaving(link);
    } else if (send_a_subscription(link)) {
        return true;
    } else if (link->just_connected) {
        link->just_connected = false;
        call_unlocked(link, link->options.on_connect);
    } else {
        return send_a_publication(link);
    }
    return true;
}

static bool wait_until(mqtt_link *link, GCond *condition, int64_t deadline_ms)
{
    return g_cond_wait_until(condition, &link->lock, deadline_ms * 1000);
}

static void *run(void *data)
{
    mqtt_link *link = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    for (int64_t tick_ms = 0; !link->closing;) {
        int64_t now_ms = clock_steady_ms();
        if (now_ms >= tick_ms) {
            tick_ms = now_ms + TICK_MS;
            call_unlocked(link, link->options.on_tick);
        } else if (!take_a_step(link, now_ms) && !link->closing) {
            wait_until(link, &link->work, tick_ms);
        }
    }
    if (link->state == ONLINE)
        begin_leaving(link);
    int64_t deadline_ms = clock_steady_ms() + 2000;
    while (link->state != OFFLINE && link->state != ONLINE &&
           wait_until(link, &link->work, deadline_ms))
        continue;
    return NULL;
}

mqtt_link *mqtt_link_new(const mqtt_link_options *options, ferrule_error *error)
{
    mqtt_link *link = g_new0(mqtt_link, 1);
    link->options = *options;
    link->retry_ms = FIRST_RETRY_MS;
    link->subscriptions = g_ptr_array_new_with_free_func(subscription_free);
    g_mutex_init(&link->lock);
    g_cond_init(&link->work);
    g_cond_init(&link->progress);
    if (!mqtt_endpoint_init(&link->endpoint, options, error)) {
        mqtt_link_free(link);
        return NULL;
    }
    uint64_t random;
    crypto_random(&random, sizeof random);
    g_autofree char *client_id = g_strdup_printf("ferrule%016" G_GINT64_MODIFIER "x", random);
    MQTTAsync_createOptions create = MQTTAsync_createOptions_initializer;
    create.MQTTVersion = options->mqtt_3_1_1 ? MQTTVERSION_3_1_1 : MQTTVERSION_5;
    create.maxBufferedMessages = INT_MAX;
    int code = MQTTAsync_createWithOptions(&link->paho, link->endpoint.paho_url,
                                           options->client_id ? options->client_id : client_id,
                                           MQTTCLIENT_PERSISTENCE_NONE, NULL, &create);
    if (code != MQTTASYNC_SUCCESS) {
        error_format(error, FERRULE_INVALID, "cannot make an MQTT client: %s",
                     MQTTAsync_strerror(code));
        mqtt_link_free(link);
        return NULL;
    }
    /* By default Paho formats a trace line for every packet, and keeps it in memory. */
    MQTTAsync_setTraceLevel(MQTTASYNC_TRACE_ERROR);
    MQTTAsync_setCallbacks(link->paho, link, on_lost, on_arrival, NULL);
    return link;
}

/* Paho stops them with its last client, so this makes one that never connects. */
void mqtt_link_leave_threads(void)
{
    MQTTAsync unused;
    MQTTAsync_create(&unused, "tcp://127.0.0.1", "", MQTTCLIENT_PERSISTENCE_NONE, NULL);
}

void mqtt_link_start(mqtt_link *link)
{
    link->thread = g_thread_new("mqtt-link", run, link);
}

void mqtt_link_close(mqtt_link *link)
{
    if (!link)
        return;
    g_mutex_lock(&link->lock);
    link->closing = true;
    wake_all(link);
    g_mutex_unlock(&link->lock);
    if (link->thread)
        g_thread_join(g_steal_pointer(&link->thread));
    if (link->paho)
        MQTTAsync_destroy(&link->paho);
}

void mqtt_link_free(mqtt_link *link)
{
    if (!link)
        return;
    mqtt_link_close(link);
    free_all(&link->urgent);
    free_all(&link->waiting);
    free_all(&link->in_flight);
    g_free(link->will);
    g_ptr_array_unref(link->subscriptions);
    mqtt_endpoint_clear(&link->endpoint);
    g_cond_clear(&link->progress);
    g_cond_clear(&link->work);
    g_mutex_clear(&link->lock);
    g_free(link);
}

void mqtt_link_subscribe(mqtt_link *link, const char *filter, int flags)
{
    subscription *wanted = g_new(subscription, 1);
    *wanted = (subscription){link, g_strdup(filter), flags, UNSENT};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    g_ptr_array_add(link->subscriptions, wanted);
    g_cond_signal(&link->work);
}

void mqtt_link_publish(mqtt_link *link, const char *topic, bytes payload, int flags)
{
    g_autofree publication *message = publication_new(link, topic, payload, flags);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (!(flags & MQTT_URGENT)) {
        message->serial = link->serial++;
        link->queued_bytes += cost_of(message);
        g_queue_push_tail_link(&link->waiting, &g_steal_pointer(&message)->node);
    } else if (link->state == ONLINE) {
        g_queue_push_tail_link(&link->urgent, &g_steal_pointer(&message)->node);
    }
    if (flags & MQTT_URGENT || link->in_flight.length < link->window)
        g_cond_signal(&link->work);
}

void mqtt_link_set_will(mqtt_link *link, const char *topic, bytes payload, int flags)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    g_free(link->will);
    link->will = publication_new(link, topic, payload, flags);
    link->will_is_new = true;
    g_cond_signal(&link->work);
}

void mqtt_link_pause(mqtt_link *link, bool paused)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    link->pauses += paused ? 1 : -1;
    g_cond_signal(&link->work);
}

bool mqtt_link_is_paused(mqtt_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return link->pauses > 0;
}

static bool is_ready(const mqtt_link *link)
{
    for (guint i = 0; i < link->subscriptions->len; i++)
        if (((subscription *)link->subscriptions->pdata[i])->state != CONFIRMED)
            return false;
    return link->state == ONLINE && !link->will_is_new;
}

bool mqtt_link_is_ready(mqtt_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return is_ready(link);
}

size_t mqtt_link_queued_bytes(mqtt_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return link->queued_bytes;
}

static ferrule_error why_not_ready(const mqtt_link *link)
{
    ferrule_error reason = link->trouble;
    if (reason.status == FERRULE_OK)
        error_format(&reason, FERRULE_UNREACHABLE, "the broker at %s is not answering",
                     link->endpoint.url);
    return reason;
}

/* A first connection that fails is reported at once; later ones may be a broker restarting. */
bool mqtt_link_await_ready(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    while (!is_ready(link)) {
        ferrule_status status = link->trouble.status;
        bool hopeless =
            status != FERRULE_OK && (status != FERRULE_UNREACHABLE || !link->has_connected);
        if (hopeless || !wait_until(link, &link->progress, deadline_ms))
            return error_set(error, why_not_ready(link).status, "%s", why_not_ready(link).message);
    }
    return true;
}

static bool await_queue_within(mqtt_link *link, size_t limit, uint32_t timeout_ms,
                               ferrule_error *error)
{
    while (link->queued_bytes > limit) {
        uint64_t settled = link->settled;
        int64_t deadline_ms = clock_steady_ms() + timeout_ms;
        while (link->settled == settled && wait_until(link, &link->progress, deadline_ms))
            continue;
        if (link->settled == settled)
            return error_set(error, FERRULE_UNREACHABLE, "%s", why_not_ready(link).message);
    }
    return true;
}

bool mqtt_link_await_room(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return await_queue_within(link, MQTT_LINK_QUEUE_BYTES, timeout_ms, error);
}

bool mqtt_link_await_sent(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (!await_queue_within(link, 0, timeout_ms, error))
        return false;
    ferrule_status status = link->rejection.status;
    link->rejection.status = FERRULE_OK;
    return status == FERRULE_OK || error_set(error, status, "%s", link->rejection.message);
}
