/* Paho's callbacks only note what happened, under the link's lock, and wake the link's thread,
 * which decides what to do next. Paho holds a lock of its own during callbacks, so the link's is
 * always released before a call into Paho. */
#include "common/sdk/mqtt/link_private.h"

enum {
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

static void on_connected(void *context, MQTTAsync_successData *data G_GNUC_UNUSED)
{
    link_went_online(context, LINK_LIMITS(OLD_IN_FLIGHT));
}

/* MQTT 5.0, section 3.2.2.3. Past the broker's window Paho holds messages back, and may take a
 * second to notice room. It does not heed the other limits. A property that is absent is negative.
 */
static void on_connected5(void *context, MQTTAsync_successData5 *data)
{
    MQTTProperties *said = &data->properties;
    int window = MQTTProperties_getNumericValue(said, MQTTPROPERTY_CODE_RECEIVE_MAXIMUM);
    int size = MQTTProperties_getNumericValue(said, MQTTPROPERTY_CODE_MAXIMUM_PACKET_SIZE);
    int qos = MQTTProperties_getNumericValue(said, MQTTPROPERTY_CODE_MAXIMUM_QOS);
    const link_limits limits = {
        .window = window > 0 && window < MAX_IN_FLIGHT ? (size_t)window : MAX_IN_FLIGHT,
        .packet_size = size > 0 ? (size_t)size : SIZE_MAX,
        .qos = qos >= 0 ? qos : 2,
        .retain = MQTTProperties_getNumericValue(said, MQTTPROPERTY_CODE_RETAIN_AVAILABLE) != 0,
    };
    link_went_online(context, limits);
}

static void went_offline(mqtt_link *link, int code)
{
    ferrule_error reason;
    mqtt_endpoint_explain(&link->endpoint, code, &reason);
    link_went_offline(link, &reason);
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
    if (code >= 0) /* or it is of a connection that has gone */
        link_subscription_answered(wanted, code < MQTTREASONCODE_UNSPECIFIED_ERROR);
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

static void on_sent(void *context, MQTTAsync_successData *data G_GNUC_UNUSED)
{
    link_settle(context, NULL);
}

static void on_sent5(void *context, MQTTAsync_successData5 *data G_GNUC_UNUSED)
{
    link_settle(context, NULL);
}

static void on_not_sent(void *context, MQTTAsync_failureData *data G_GNUC_UNUSED)
{
    link_requeue(context);
}

static void on_not_sent5(void *context, MQTTAsync_failureData5 *data)
{
    if (data->reasonCode >= MQTTREASONCODE_UNSPECIFIED_ERROR)
        link_settle(context, MQTTReasonCode_toString(data->reasonCode));
    else
        link_requeue(context);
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

/* What the link's thread calls. */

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

static void begin_connecting(mqtt_link *link, const publication *wanted)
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
    if (wanted) {
        will.topicName = wanted->topic;
        will.payload.data = wanted->payload;
        will.payload.len = (int)wanted->size;
        will.qos = wanted->flags & MQTT_QOS_MASK;
        will.retained = (wanted->flags & MQTT_RETAIN) != 0;
        options.will = &will;
    }
    int code = MQTTAsync_connect(link->transport, &options);
    if (code != MQTTASYNC_SUCCESS)
        went_offline(link, code);
    MQTTProperties_free(&properties);
}

static void begin_leaving(mqtt_link *link, bool for_good)
{
    MQTTAsync_disconnectOptions options = MQTTAsync_disconnectOptions_initializer5;
    options.context = link;
    SET_CALLBACKS(link, options, on_left, on_failed);
    if (for_good && !link->options.persistent && !link->options.mqtt_3_1_1)
        set_session_expiry(&options.properties, 0);
    if (MQTTAsync_disconnect(link->transport, &options) != MQTTASYNC_SUCCESS)
        went_offline(link, MQTTASYNC_DISCONNECTED);
    MQTTProperties_free(&options.properties);
}

/* MQTT takes a will only with a new connection. */
static void change_will(mqtt_link *link, const publication *will G_GNUC_UNUSED)
{
    link_will_answered(link, false);
}

static void subscribe(mqtt_link *link, subscription *wanted)
{
    MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
    options.context = wanted;
    options.subscribeOptions.noLocal = (wanted->flags & MQTT_NO_ECHO) != 0;
    options.subscribeOptions.retainAsPublished = (wanted->flags & MQTT_KEEP_RETAIN) != 0;
    options.subscribeOptions.retainHandling = (wanted->flags & MQTT_KEEP_RETAIN) != 0;
    SET_CALLBACKS(link, options, on_subscribed, on_not_subscribed);
    MQTTAsync_subscribe(link->transport, wanted->filter, wanted->flags & MQTT_QOS_MASK, &options);
}

/* Such a message would be sent again after each reconnect, and hold up all the rest for ever. */
static const char *why_unwelcome(const link_limits *limits, const publication *message)
{
    if (packet_size_of(message, 0) > limits->packet_size)
        return "it is over the broker's maximum packet size; split it";
    if (message->flags & MQTT_QOS_MASK && limits->qos == 0)
        return "the broker offers only QoS 0";
    if (message->flags & MQTT_RETAIN && !limits->retain)
        return "the broker does not retain messages";
    return NULL;
}

static bool publish(mqtt_link *link, publication *message)
{
    bool urgent = message->flags & MQTT_URGENT;
    const char *objection = urgent ? NULL : why_unwelcome(&link->limits, message);
    if (objection) {
        link_settle(message, objection);
        return true;
    }
    MQTTAsync_responseOptions options = MQTTAsync_responseOptions_initializer;
    if (!urgent) {
        options.context = message;
        SET_CALLBACKS(link, options, on_sent, on_not_sent);
    }
    /* A member's replay window already makes QoS 1 exactly once. */
    int qos = MIN(message->flags & MQTT_QOS_MASK, link->limits.qos);
    bool taken =
        MQTTAsync_send(link->transport, message->topic, (int)message->size, message->payload, qos,
                       (message->flags & MQTT_RETAIN) != 0, &options) == MQTTASYNC_SUCCESS;
    if (urgent)
        g_free(message);
    else if (!taken)
        link_requeue(message);
    return taken;
}

static bool is_busy(const mqtt_link *link G_GNUC_UNUSED)
{
    return false;
}

static void attend(mqtt_link *link, int64_t until_ms)
{
    wait_until(link, &link->work, until_ms);
}

static bool create_client(mqtt_link *link, const char *client_id, ferrule_error *error)
{
    MQTTAsync_createOptions create = MQTTAsync_createOptions_initializer;
    create.MQTTVersion = link->options.mqtt_3_1_1 ? MQTTVERSION_3_1_1 : MQTTVERSION_5;
    create.maxBufferedMessages = INT_MAX;
    int code = MQTTAsync_createWithOptions(&link->transport, link->endpoint.paho_url, client_id,
                                           MQTTCLIENT_PERSISTENCE_NONE, NULL, &create);
    if (code != MQTTASYNC_SUCCESS)
        return error_set(error, FERRULE_INVALID, "cannot make an MQTT client: %s",
                         MQTTAsync_strerror(code));
    /* By default Paho formats a trace line for every packet, and keeps it in memory. */
    MQTTAsync_setTraceLevel(MQTTASYNC_TRACE_ERROR);
    MQTTAsync_setCallbacks(link->transport, link, on_lost, on_arrival, NULL);
    return true;
}

static void destroy_client(mqtt_link *link)
{
    MQTTAsync_destroy(&link->transport);
}

const link_driver link_paho_driver = {
    .create = create_client,
    .destroy = destroy_client,
    .connect = begin_connecting,
    .leave = begin_leaving,
    .change_will = change_will,
    .subscribe = subscribe,
    .publish = publish,
    .is_busy = is_busy,
    .attend = attend,
};

/* Paho stops them with its last client, so this makes one that never connects. */
void mqtt_link_leave_threads(void)
{
    MQTTAsync unused;
    MQTTAsync_create(&unused, "tcp://127.0.0.1", "", MQTTCLIENT_PERSISTENCE_NONE, NULL);
}
