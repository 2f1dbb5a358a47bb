/* The input is, in turn, a device's stored record, the records of a reply from keyd, a frame, and
 * what its broker or gateway sends. */
#include <stdlib.h>

#include "common/sdk/device/device.h"

static const char hex[] = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

/* Reads, each after its size, that accept a connection and three subscriptions. */
#define SUBACK "\0\5\x90\3\0\2\0"
#define SN_SUBACK(id) "\0\x08\x08\x13\0\0" id "\0" id "\0"
static const uint8_t welcome[] = "\4\x20\2\0\0" SUBACK SUBACK SUBACK,
                     sn_welcome[] = "\3\3\5\0" SN_SUBACK("\1") SN_SUBACK("\2") SN_SUBACK("\3");

typedef struct {
    bytes input;
    bytes_reader welcome, network;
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
    board *fake = context;
    bytes_reader *network = fake->welcome.rest.size ? &fake->welcome : &fake->network;
    size_t size = bytes_read_u8(network);
    size = size < UINT8_MAX && size < capacity ? size : capacity;
    bytes_read_into(network, data, size);
    if (size && data[0] == 0) /* as MQTT-SN's length */
        data[0] = (uint8_t)size;
    return (int)size;
}

static bool entropy(void *context, uint8_t *data, size_t size)
{
    memset(data, 7, size);
    return true;
}

/* The input is what it says of its groups. The head and the checksum hold. */
static size_t load(void *context, uint8_t *record, size_t capacity)
{
    enum { MARK = 8, SECRETS = 2 * CRYPTO_SECRET_SIZE + 1 };
    bytes groups = ((board *)context)->input;
    uint8_t digest[CRYPTO_DIGEST_SIZE], topics[CRYPTO_DIGEST_SIZE] = {0};
    bytes_writer out = {.data = record, .capacity = capacity};
    bytes_write_number(&out, 1, 1);
    bytes_write_number(&out, groups.size, 4);
    crypto_digest(digest, (bytes[]){bytes_of_text(hex)}, 1);
    bytes_write(&out, digest, MARK);
    bytes_write(&out, (uint8_t[SECRETS]){[CRYPTO_SECRET_SIZE] = groups.size % 3 == 0}, SECRETS);
    crypto_digest(topics, (bytes[]){{topics, MARK}, bytes_of_text("a")}, 2);
    crypto_digest(topics, (bytes[]){{topics, MARK}, bytes_of_text("b")}, 2);
    bytes_write(&out, topics, MARK);
    size_t room = capacity - out.size - MARK;
    bytes_write(&out, groups.data, groups.size < room ? groups.size : room);
    crypto_digest(digest, (bytes[]){bytes_written(&out)}, 1);
    bytes_write(&out, digest, MARK);
    return out.size;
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
    board fake = {.input = {data, size}, .network.rest = {data, size}};
    if (size % 5)
        fake.welcome.rest = size % 2 ? (bytes){welcome, sizeof welcome - 1}
                                     : (bytes){sn_welcome, sizeof sn_welcome - 1};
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
    if (size % 4 < 2) { /* or it keeps the groups of its record */
        device_reply_begin(self);
        device_reply_add(self, fake.input);
        device_reply_apply(self);
    }
    self->exchange.patient_until_ms = 0;
    device_inbox_add(self, DEVICE_OWN_TOPICS + 1, fake.input, false);
    if (ferrule_device_publish(&handle, "a", data, size, FERRULE_DEVICE_CONFIRM) >=
        FERRULE_DEVICE_STATUS_COUNT)
        abort();
    while (fake.network.rest.size && !fake.network.failed)
        ferrule_device_poll(&handle);
    return 0;
}
