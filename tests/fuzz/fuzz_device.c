/* The input is, in turn, a device's stored record, the records of a reply from keyd, a frame, and
 * what its broker or gateway sends. */
#include <stdlib.h>

#include "common/sdk/device/device.h"

typedef struct {
    bytes input;
    bytes_reader network;
    uint32_t now_ms;
} board;

static uint32_t milliseconds(void *context)
{
    return ((board *)context)->now_ms += 50;
}

static bool open_network(void *context)
{
    return true;
}

static void close_network(void *context)
{
}

static bool send_bytes(void *context, const uint8_t *data, size_t size)
{
    return true;
}

static int receive_bytes(void *context, uint8_t *data, size_t capacity)
{
    bytes_reader *network = &((board *)context)->network;
    size_t size = bytes_read_u8(network);
    size = size < UINT8_MAX && size < capacity ? size : capacity;
    bytes_read_into(network, data, size);
    return (int)size;
}

static bool entropy(void *context, uint8_t *data, size_t size)
{
    memset(data, 7, size);
    return true;
}

/* With a checksum that holds. */
static size_t load(void *context, uint8_t *record, size_t capacity)
{
    enum { CHECKSUM = 8 };
    bytes content = ((board *)context)->input;
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    content.size = content.size < capacity - CHECKSUM ? content.size : capacity - CHECKSUM;
    crypto_digest(digest, &content, 1);
    memcpy(record, content.data, content.size);
    memcpy(record + content.size, digest, CHECKSUM);
    return content.size + CHECKSUM;
}

static bool save(void *context, const uint8_t *record, size_t size)
{
    if (size > FERRULE_DEVICE_MAX_RECORD)
        abort();
    return true;
}

static void on_message(void *context, const ferrule_message *message)
{
    abort(); /* nothing here is sealed */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const ferrule_device_port port = {milliseconds,  open_network, close_network, send_bytes,
                                             receive_bytes, entropy,      load,          save};
    static const ferrule_device_topic topics[] = {{"a", false, 0}, {"b", true, 0}};
    static const char hex[] = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
    board fake = {.input = {data, size}, .network.rest = {data, size}};
    const ferrule_device_options options = {
        .identity = {"oven", 7, "shared-secret", hex + 32, hex, hex},
        .port = &port,
        .protocol = size % 2 ? &ferrule_device_mqtt : &ferrule_device_mqtt_sn,
        .topics = topics,
        .topic_count = 2,
        .on_message = on_message,
        .context = &fake,
    };
    ferrule_device handle;
    if (ferrule_device_start(&handle, &options) != FERRULE_DEVICE_OK)
        abort();
    device *self = (device *)&handle;
    device_reply_begin(self);
    device_reply_add(self, fake.input);
    device_reply_apply(self);
    self->exchange.patient_until_ms = 0;
    device_inbox_add(self, DEVICE_OWN_TOPICS + 1, fake.input, false);
    if (ferrule_device_publish(&handle, "a", data, size, FERRULE_DEVICE_CONFIRM) >=
        FERRULE_DEVICE_STATUS_COUNT)
        abort();
    while (fake.network.rest.size && !fake.network.failed)
        ferrule_device_poll(&handle);
    return 0;
}
