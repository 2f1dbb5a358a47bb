#include "common/sdk/device/device.h"

enum { FIRST_BACKOFF_MS = 500, LAST_BACKOFF_MS = 16 * 1000 };

static void write_decimal(bytes_writer *out, uint32_t number)
{
    uint32_t power = 1;
    while (number / power >= 10)
        power *= 10;
    for (; power; power /= 10)
        bytes_write_number(out, '0' + number / power % 10, 1);
}

/* The client id is the same at each start, so that a restart replaces the last connection. It comes
 * from the secret, so that no other device has it. */
void device_link_start(device *self)
{
    device_link *link = &self->link;
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    crypto_digest(
        digest,
        (bytes[]){bytes_of_text("ferrule v1 client id"), {self->who.secret, CRYPTO_SECRET_SIZE}},
        2);
    bytes_writer id = {.data = (uint8_t *)link->client_id, .capacity = sizeof link->client_id};
    bytes_writer topic = {.data = (uint8_t *)link->reply_topic,
                          .capacity = sizeof link->reply_topic};
    bytes_write_label(&id, "ferrule");
    for (size_t i = 0; id.size < MQTTSN_MAX_CLIENT_ID; i++)
        bytes_write_number(&id, 'a' + digest[i] % 16u, 1);
    bytes_write_number(&id, 0, 1);
    bytes_write_label(&topic, TOPIC_KEY_REPLY);
    write_decimal(&topic, self->options->identity.member);
    bytes_write_number(&topic, 0, 1);
    link->backoff_ms = FIRST_BACKOFF_MS;
}

void device_link_fail(device *self)
{
    self->link.has_failed = true;
}

void device_link_send(device *self, const bytes_writer *packet)
{
    const ferrule_device_options *options = self->options;
    if (packet->failed || !options->port->send(options->context, packet->data, packet->size))
        device_link_fail(self);
}

size_t device_link_receive(device *self, uint8_t *room, size_t capacity)
{
    int size = self->options->port->receive(self->options->context, room, capacity);
    if (size >= 0 && (size_t)size <= capacity)
        return (size_t)size;
    device_link_fail(self);
    return 0;
}

static bool is_subscribed_to(const device *self, size_t topic)
{
    if (topic == DEVICE_REQUEST_TOPIC || topic == DEVICE_NO_TOPIC ||
        self->who.kind == DEVICE_SEND_ONLY)
        return false;
    return topic < DEVICE_OWN_TOPICS || self->options->topics[topic - DEVICE_OWN_TOPICS].subscribe;
}

void device_link_take(device *self, bytes topic, bytes payload, bool retained)
{
    size_t number = device_find_topic(self, topic);
    if (!is_subscribed_to(self, number))
        return;
    if (number < DEVICE_OWN_TOPICS)
        device_exchange_take(self, payload);
    else
        device_inbox_add(self, number, payload, retained);
}

void device_link_done(device *self, bool accepted)
{
    device_link *link = &self->link;
    if (!accepted)
        device_report(self, FERRULE_DEVICE_REJECTED);
    if (link->activity == DEVICE_LEAVING || (link->activity == DEVICE_CONNECTING && !accepted)) {
        device_link_fail(self);
    } else if (link->activity == DEVICE_CONNECTING) {
        link->activity = DEVICE_SUBSCRIBING;
        link->subscribed = 0;
        link->has_slept = false;
    } else if (link->activity != DEVICE_SUBSCRIBING) {
        if (link->activity == DEVICE_PUBLISHING)
            self->outgoing.topic = NULL;
        link->activity = DEVICE_IDLE;
    }
}

static void begin_connecting(device *self)
{
    self->link.activity = DEVICE_CONNECTING;
    if (self->options->port->open(self->options->context))
        self->options->protocol->connect(self);
    else
        device_link_fail(self);
}

/* Devices that lost a gateway together come back at different times. */
static void disconnect(device *self)
{
    device_link *link = &self->link;
    self->options->port->close(self->options->context);
    link->has_failed = false;
    link->has_slept |= link->activity == DEVICE_LEAVING;
    if (link->activity != DEVICE_LEAVING) {
        uint16_t jitter;
        device_random(self, &jitter, sizeof jitter);
        link->retry_at_ms = self->now_ms + link->backoff_ms / 2 + jitter % link->backoff_ms;
        link->backoff_ms = (int32_t)device_earlier(2 * link->backoff_ms, LAST_BACKOFF_MS);
    }
    link->activity = DEVICE_OFFLINE;
}

static void subscribe_to_next(device *self)
{
    device_link *link = &self->link;
    while (link->subscribed < DEVICE_OWN_TOPICS + self->options->topic_count) {
        size_t topic = link->subscribed++;
        if (is_subscribed_to(self, topic)) {
            self->options->protocol->subscribe(self, device_topic_name(self, topic),
                                               topic != DEVICE_NOTICE_TOPIC);
            return;
        }
    }
    link->activity = DEVICE_IDLE;
    link->backoff_ms = FIRST_BACKOFF_MS;
    device_exchange_refresh(self); /* notices may have been missed */
}

/* False if there was nothing to begin. */
static bool begin_next_task(device *self)
{
    const ferrule_device_protocol *protocol = self->options->protocol;
    device_exchange *exchange = &self->exchange;
    device_link *link = &self->link;
    if (link->activity == DEVICE_SUBSCRIBING) {
        subscribe_to_next(self);
        return true;
    }
    device_exchange_poll(self);
    if (exchange->request_size) {
        const mqttsn_message request = {.topic = TOPIC_KEY_REQUEST,
                                        .payload = {exchange->request, exchange->request_size},
                                        .qos = 1};
        exchange->request_size = 0;
        link->activity = DEVICE_ASKING;
        protocol->publish(self, &request);
    } else if (self->outgoing.topic) {
        link->activity = DEVICE_PUBLISHING;
        protocol->publish(self, &self->outgoing);
    } else if (link->wants_sleep && self->inbox.size == 0) {
        link->activity = DEVICE_LEAVING;
        protocol->leave(self, link->sleep_seconds);
    } else {
        return false;
    }
    return true;
}

/* While a frame only waits for its date, the next ones are left with the network. */
bool device_link_poll(device *self)
{
    const ferrule_device_protocol *protocol = self->options->protocol;
    device_link *link = &self->link;
    if (link->has_failed)
        disconnect(self);
    if (link->activity == DEVICE_OFFLINE && link->wants_sleep)
        link->activity = DEVICE_ASLEEP;
    if (link->activity == DEVICE_OFFLINE && self->now_ms >= link->retry_at_ms)
        begin_connecting(self);
    if (link->activity < DEVICE_CONNECTING || link->has_failed)
        return link->has_failed;
    return protocol->poll(self, self->inbox.size == 0 || device_inbox_awaits_keyd(self)) ||
           link->has_failed || (protocol->is_idle(self) && begin_next_task(self));
}
