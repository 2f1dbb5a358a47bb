/* Paho's callbacks only note what happened, under the link's lock, and wake the link's thread,
 * which decides what to do next. Paho holds a lock of its own during callbacks, so the link's is
 * always released before a call into Paho. */
#include "common/sdk/mqtt/link_private.h"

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

void *link_paho_run(void *data)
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

bool link_paho_create(mqtt_link *link, const char *client_id, ferrule_error *error)
{
    uint64_t random;
    crypto_random(&random, sizeof random);
    g_autofree char *drawn_id = g_strdup_printf("ferrule%016" G_GINT64_MODIFIER "x", random);
    MQTTAsync_createOptions create = MQTTAsync_createOptions_initializer;
    create.MQTTVersion = link->options.mqtt_3_1_1 ? MQTTVERSION_3_1_1 : MQTTVERSION_5;
    create.maxBufferedMessages = INT_MAX;
    int code = MQTTAsync_createWithOptions(&link->paho, link->endpoint.paho_url,
                                           client_id ? client_id : drawn_id,
                                           MQTTCLIENT_PERSISTENCE_NONE, NULL, &create);
    if (code != MQTTASYNC_SUCCESS)
        return error_set(error, FERRULE_INVALID, "cannot make an MQTT client: %s",
                         MQTTAsync_strerror(code));
    /* By default Paho formats a trace line for every packet, and keeps it in memory. */
    MQTTAsync_setTraceLevel(MQTTASYNC_TRACE_ERROR);
    MQTTAsync_setCallbacks(link->paho, link, on_lost, on_arrival, NULL);
    link->retry_ms = FIRST_RETRY_MS;
    return true;
}

/* Paho stops them with its last client, so this makes one that never connects. */
void mqtt_link_leave_threads(void)
{
    MQTTAsync unused;
    MQTTAsync_create(&unused, "tcp://127.0.0.1", "", MQTTCLIENT_PERSISTENCE_NONE, NULL);
}
