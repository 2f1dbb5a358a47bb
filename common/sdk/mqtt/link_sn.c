/* A link's driver for MQTT-SN: a UDP socket, and the client that firmware uses too. Only the link's
 * thread touches either. */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <ferrule/message.h>

#include "common/sdk/core/topic.h"
#include "common/sdk/mqtt/link_private.h"
#include "common/sdk/mqttsn/client.h"

/* A gateway that has forgotten a client does not confirm its leaving, so that wait is short. */
enum { KEEP_ALIVE_SECONDS = 30, LEAVE_TRIES = 6, READS_AT_ONCE = 64 };

typedef struct {
    mqtt_link *link;
    mqttsn_client client;
    char *client_id;
    file_descriptor socket;
    unsigned failures;   /* picks among the host's addresses */
    bool is_unreachable; /* the socket has said so */
    GHashTable *topics;  /* id -> name */
    GHashTable *ids;     /* the same name -> id */

    /* What is under way, if it is not connecting or leaving. */
    subscription *subscribing;
    publication *publishing;
    bool has_changed_will;

    uint8_t in[UINT16_MAX], out[MQTTSN_MAX_DATAGRAM];
} sn_driver;

/* MQTT-SN's QoS 2 is not spoken: a member's replay window already makes QoS 1 exactly once. */
static mqttsn_message message_of(const publication *queued)
{
    return (mqttsn_message){.topic = queued->topic,
                            .payload = {queued->payload, queued->size},
                            .qos = queued->flags & (MQTT_QOS_MASK | MQTT_URGENT) ? 1 : 0,
                            .retain = queued->flags & MQTT_RETAIN};
}

static bool fits_datagram(const publication *queued)
{
    return queued->size <= MQTTSN_MAX_DATAGRAM - MQTTSN_MAX_OVERHEAD;
}

static void go_offline(sn_driver *driver, ferrule_status status, const char *cause)
{
    ferrule_error reason;
    error_format(&reason, status, "the MQTT-SN gateway at %s %s", driver->link->endpoint.url,
                 cause);
    mqttsn_client_abandon(&driver->client);
    file_close(driver->socket);
    driver->socket = -1;
    driver->subscribing = NULL;
    driver->is_unreachable = driver->has_changed_will = false;
    publication *unsent = g_steal_pointer(&driver->publishing);
    if (unsent && unsent->flags & MQTT_URGENT)
        g_free(unsent);
    else if (unsent)
        link_requeue(unsent);
    link_went_offline(driver->link, &reason);
}

/* What the client calls. */

static void send_packet(void *context, const mqttsn_packet *packet)
{
    sn_driver *driver = context;
    bytes_writer datagram = BYTES_WRITER(driver->out);
    mqttsn_packet_write(&datagram, packet);
    if (!datagram.failed && send(driver->socket, datagram.data, datagram.size, 0) < 0)
        driver->is_unreachable |= errno == ECONNREFUSED;
}

static uint16_t find_id(void *context, const char *topic)
{
    return (uint16_t)GPOINTER_TO_UINT(g_hash_table_lookup(((sn_driver *)context)->ids, topic));
}

static const char *find_topic(void *context, uint16_t id)
{
    return g_hash_table_lookup(((sn_driver *)context)->topics, GUINT_TO_POINTER(id));
}

static bool keep_topic(void *context, uint16_t id, bytes topic)
{
    sn_driver *driver = context;
    const char *old = find_topic(driver, id);
    if (old)
        g_hash_table_remove(driver->ids, old);
    g_hash_table_remove(driver->topics, GUINT_TO_POINTER(id));
    if (topic.size == 0 || topic.size > FERRULE_MAX_TOPIC || memchr(topic.data, 0, topic.size))
        return false;
    char *name = g_strndup((const char *)topic.data, topic.size);
    g_hash_table_insert(driver->topics, GUINT_TO_POINTER(id), name);
    g_hash_table_replace(driver->ids, name, GUINT_TO_POINTER(id));
    return true;
}

static bool on_message(void *context, const mqttsn_message *message)
{
    const mqtt_link_options *options = &((sn_driver *)context)->link->options;
    if (options->on_message)
        options->on_message(options->context, message->topic, message->payload, message->qos,
                            message->retain);
    return true;
}

static void on_lost(void *context)
{
    sn_driver *driver = context;
    driver->failures++;
    go_offline(driver, FERRULE_UNREACHABLE,
               "is not answering; check that it is running: ferrule status");
}

static void finish_publishing(sn_driver *driver, const char *rejection)
{
    publication *sent = g_steal_pointer(&driver->publishing);
    if (sent->flags & MQTT_URGENT)
        g_free(sent);
    else
        link_settle(sent, rejection);
}

static void on_done(void *context, mqttsn_code code)
{
    sn_driver *driver = context;
    bool accepted = code == MQTTSN_ACCEPTED;
    if (driver->client.state == MQTTSN_OFFLINE) {
        go_offline(driver, code == MQTTSN_CONGESTION ? FERRULE_UNREACHABLE : FERRULE_DENIED,
                   "refused the connection: it is full, or its broker is away or turned it down; "
                   "see its log");
    } else if (driver->subscribing) {
        link_subscription_answered(g_steal_pointer(&driver->subscribing), accepted);
    } else if (driver->publishing) {
        finish_publishing(driver,
                          accepted ? NULL : "the gateway does not carry that topic or size");
    } else if (driver->has_changed_will) {
        driver->has_changed_will = false;
        link_will_answered(driver->link, accepted);
    } else {
        link_went_online(driver->link, LINK_LIMITS(1));
    }
}

/* What the link's thread calls. */

/* Each connection has a port of its own, where no late datagram of the last one can reach it. */
static bool open_socket(sn_driver *driver)
{
    const mqtt_endpoint *endpoint = &driver->link->endpoint;
    struct addrinfo *found, *address;
    if (getaddrinfo(endpoint->host, endpoint->port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM},
                    &found) != 0)
        return false;
    unsigned count = 1;
    for (address = found; address->ai_next; address = address->ai_next)
        count++;
    address = found;
    for (unsigned i = driver->failures % count; i > 0 && address->ai_next; i--)
        address = address->ai_next;
    driver->link->untried_addresses = driver->failures + 1 < count;
    driver->socket = socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool open =
        driver->socket >= 0 && connect(driver->socket, address->ai_addr, address->ai_addrlen) == 0;
    freeaddrinfo(found);
    return open;
}

static void begin_connecting(mqtt_link *link, const publication *will)
{
    sn_driver *driver = link->transport;
    if (will && !fits_datagram(will)) {
        go_offline(driver, FERRULE_INVALID,
                   "cannot take a will that is over one datagram; shorten it");
        return;
    }
    if (!open_socket(driver)) {
        driver->failures++;
        go_offline(driver, FERRULE_UNREACHABLE, "cannot be found; check the host's name");
        return;
    }
    g_hash_table_remove_all(driver->ids);
    g_hash_table_remove_all(driver->topics);
    const mqttsn_message last_words = will ? message_of(will) : (mqttsn_message){0};
    mqttsn_client_connect(&driver->client, clock_steady_ms(),
                          &(mqttsn_login){driver->client_id, KEEP_ALIVE_SECONDS,
                                          !link->options.persistent, will ? &last_words : NULL});
}

static void begin_leaving(mqtt_link *link, bool for_good G_GNUC_UNUSED)
{
    mqttsn_client_leave(&((sn_driver *)link->transport)->client, clock_steady_ms(), 0);
}

static void change_will(mqtt_link *link, const publication *will)
{
    sn_driver *driver = link->transport;
    const mqttsn_message last_words = message_of(will);
    driver->has_changed_will = fits_datagram(will);
    if (driver->has_changed_will)
        mqttsn_client_change_will(&driver->client, clock_steady_ms(), &last_words);
    else
        link_will_answered(link, false);
}

/* The pieces of keyd's replies must all come, and in order. */
static void subscribe(mqtt_link *link, subscription *wanted)
{
    sn_driver *driver = link->transport;
    bool confirmed =
        wanted->flags & MQTT_QOS_MASK || g_str_has_prefix(wanted->filter, TOPIC_KEY_REPLY);
    driver->subscribing = wanted;
    mqttsn_client_subscribe(&driver->client, clock_steady_ms(), wanted->filter, confirmed);
}

static bool publish(mqtt_link *link, publication *queued)
{
    sn_driver *driver = link->transport;
    const mqttsn_message message = message_of(queued);
    driver->publishing = queued;
    if (fits_datagram(queued))
        mqttsn_client_publish(&driver->client, clock_steady_ms(), &message);
    else
        finish_publishing(driver, "it is over the 65,498 bytes that one datagram holds; split it");
    return true;
}

static bool is_busy(const mqtt_link *link)
{
    return !mqttsn_client_is_idle(&((const sn_driver *)link->transport)->client);
}

static void read_datagrams(sn_driver *driver)
{
    bool was_busy = is_busy(driver->link);
    for (int i = 0; i < READS_AT_ONCE && driver->socket >= 0; i++) {
        ssize_t size = recv(driver->socket, driver->in, sizeof driver->in, MSG_DONTWAIT);
        if (size < 0) {
            driver->is_unreachable |= errno == ECONNREFUSED;
            return;
        }
        mqttsn_client_receive(&driver->client, clock_steady_ms(),
                              (bytes){driver->in, (size_t)size});
        if (was_busy && !is_busy(driver->link))
            return;
    }
}

static void attend(mqtt_link *link, int64_t until_ms)
{
    sn_driver *driver = link->transport;
    mqttsn_client *client = &driver->client;
    struct pollfd sources[] = {{driver->socket, POLLIN, 0}, {link->bell, POLLIN, 0}};
    int64_t wait_ms = MIN(until_ms, mqttsn_client_due_ms(client)) - clock_steady_ms();
    g_mutex_unlock(&link->lock);
    poll(sources, G_N_ELEMENTS(sources), driver->is_unreachable ? 0 : (int)MAX(wait_ms, 0));
    if (sources[1].revents)
        eventfd_read(link->bell, &(eventfd_t){0});
    if (sources[0].revents)
        read_datagrams(driver);
    mqttsn_client_tick(client, clock_steady_ms());
    if (driver->is_unreachable ||
        (client->request.type == MQTTSN_DISCONNECT && client->retry.tries > LEAVE_TRIES))
        on_lost(driver);
    g_mutex_lock(&link->lock);
}

static bool create(mqtt_link *link, const char *client_id, ferrule_error *error)
{
    static const mqttsn_handlers handlers = {send_packet, find_id, find_topic, keep_topic,
                                             on_message,  on_done, on_lost};
    if (!*client_id || strlen(client_id) > MQTTSN_MAX_CLIENT_ID)
        return error_set(error, FERRULE_INVALID,
                         "an MQTT-SN client id is 1 to %d bytes; choose another",
                         MQTTSN_MAX_CLIENT_ID);
    if ((link->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return file_fail(error, "make", "an event descriptor");
    sn_driver *driver = link->transport = g_new0(sn_driver, 1);
    driver->link = link;
    driver->client.handlers = &handlers;
    driver->client.context = driver;
    driver->client_id = g_strdup(client_id);
    driver->socket = -1;
    driver->topics = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    driver->ids = g_hash_table_new(g_str_hash, g_str_equal);
    return true;
}

static void destroy(mqtt_link *link)
{
    sn_driver *driver = link->transport;
    go_offline(driver, FERRULE_UNREACHABLE, "has been left");
    g_hash_table_unref(driver->ids);
    g_hash_table_unref(driver->topics);
    g_free(driver->client_id);
    g_free(driver);
}

const link_driver link_sn_driver = {
    .create = create,
    .destroy = destroy,
    .connect = begin_connecting,
    .leave = begin_leaving,
    .change_will = change_will,
    .subscribe = subscribe,
    .publish = publish,
    .is_busy = is_busy,
    .attend = attend,
};
