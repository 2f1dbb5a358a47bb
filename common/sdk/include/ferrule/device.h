/* A member for a microcontroller: no heap, no threads, and nothing of the board's but what its port
 * supplies. No call waits, unless the port does.
 *
 *     static ferrule_device device;
 *     ferrule_device_start(&device, &options);
 *     for (;;)
 *         if (ferrule_device_poll(&device) == FERRULE_DEVICE_OK && a_reading_is_due())
 *             ferrule_device_publish(&device, "line1/oven", "21.5", 4, FERRULE_DEVICE_CONFIRM);
 *
 * docs/firmware.md is the guide to writing a port. */
#ifndef FERRULE_DEVICE_H
#define FERRULE_DEVICE_H

#include <ferrule/message.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    FERRULE_DEVICE_MAX_PAYLOAD = 256,
    FERRULE_DEVICE_MAX_TOPIC = 80,
    FERRULE_DEVICE_MAX_TOPICS = 8,
    FERRULE_DEVICE_MAX_GROUPS = 2,
    FERRULE_DEVICE_MAX_RECORD = 288,
};

/* A ferrule_error would take a twentieth of the RAM, so its messages stay in flash. */
typedef enum {
    FERRULE_DEVICE_OK,
    /* Passing states. */
    FERRULE_DEVICE_OFFLINE,
    FERRULE_DEVICE_JOINING,
    FERRULE_DEVICE_SENDING,
    FERRULE_DEVICE_ASLEEP,
    /* Faults. */
    FERRULE_DEVICE_BAD_OPTIONS,
    FERRULE_DEVICE_BAD_IDENTITY,
    FERRULE_DEVICE_NO_ENTROPY,
    FERRULE_DEVICE_STORAGE_FAILED,
    FERRULE_DEVICE_UNKNOWN_TOPIC,
    FERRULE_DEVICE_TOO_LARGE,
    FERRULE_DEVICE_NOT_ALLOWED,
    FERRULE_DEVICE_DENIED,
    FERRULE_DEVICE_REJECTED,
    FERRULE_DEVICE_GRANT_TOO_LARGE,
    FERRULE_DEVICE_CANNOT_ROTATE,
    FERRULE_DEVICE_STATUS_COUNT,
} ferrule_device_status;

/* The cause and the next step. */
const char *ferrule_device_explain(ferrule_device_status status);

/* The board. Each function is given the options' `context`. */
typedef struct {
    /* Since any moment. It may wrap, and must go on counting while the board sleeps. */
    uint32_t (*milliseconds)(void *context);

    /* A new TCP connection to the broker, or a new UDP socket for the gateway. */
    bool (*open)(void *context);
    void (*close)(void *context);
    /* All of the bytes, or one datagram. False if the connection is lost. */
    bool (*send)(void *context, const uint8_t *data, size_t size);
    /* What has come, or one datagram cut to fit, without waiting. 0 for nothing; -1 if lost. */
    int (*receive)(void *context, uint8_t *data, size_t capacity);

    /* Bytes from a true random source. It may be NULL if there is storage. */
    bool (*entropy)(void *context, uint8_t *data, size_t size);

    /* One secret record that outlasts the power. Both may be NULL if there is entropy. `load`
     * returns its size, or 0 if there is none. A `save` that is cut short must leave the old one.
     */
    size_t (*load)(void *context, uint8_t *record, size_t capacity);
    bool (*save)(void *context, const uint8_t *record, size_t size);
} ferrule_device_port;

/* As in the identity file, whose kind is "shared-secret", "key-pair" or "send-only". */
typedef struct {
    const char *name;
    uint32_t member;
    const char *kind;
    const char *deployment;
    const char *keyd;
    const char *secret;
} ferrule_device_identity;

typedef struct {
    const char *name; /* with no wildcard */
    bool subscribe;
    uint16_t predefined_id; /* to publish by, if the MQTT-SN gateway has one for it */
} ferrule_device_topic;

/* Only the one that is named is linked in. */
typedef struct ferrule_device_protocol ferrule_device_protocol;
extern const ferrule_device_protocol ferrule_device_mqtt, ferrule_device_mqtt_sn;

typedef struct {
    ferrule_device_identity identity;
    const ferrule_device_port *port;
    const ferrule_device_protocol *protocol;
    const char *username; /* at the broker, under MQTT */
    const char *password;
    const ferrule_device_topic *topics; /* all that it will publish or subscribe to */
    size_t topic_count;

    /* Any may be NULL. They run inside ferrule_device_poll, and may not call the device. */
    void (*on_message)(void *context, const ferrule_message *message);
    void (*on_refusal)(void *context, const char *topic, ferrule_reason reason);
    void (*on_trouble)(void *context, ferrule_device_status trouble);
    void *context;
} ferrule_device_options;

/* The shared-secret build opens no signed frame, so it needs no room for those of a burst. Its copy
 * of this header defines the name below. */
#ifdef FERRULE_DEVICE_NO_SIGNATURES
enum { FERRULE_DEVICE_PATH_ROOM = 0 };
#else
enum { FERRULE_DEVICE_PATH_ROOM = 200 };
#endif

typedef struct {
    uint64_t opaque[(5160 + 4 * FERRULE_DEVICE_PATH_ROOM + 20 * sizeof(void *)) / 8];
} ferrule_device;

/* The options, and all that they point to, must last. Call nothing else if this fails. */
FERRULE_MUST_CHECK ferrule_device_status
ferrule_device_start(ferrule_device *handle, const ferrule_device_options *options);

/* Connects, joins, sends and receives. Call it every few milliseconds while awake. OK means that
 * all that was published has gone, and that the keys are as new as can be had. */
ferrule_device_status ferrule_device_poll(ferrule_device *handle);

enum { FERRULE_DEVICE_CONFIRM = 1 /* QoS 1 */, FERRULE_DEVICE_RETAIN = 4 };

/* Seals a message, which ferrule_device_poll then sends. One waits at a time. After a passing
 * state, poll and try again. */
FERRULE_MUST_CHECK ferrule_device_status ferrule_device_publish(ferrule_device *handle,
                                                                const char *topic,
                                                                const void *payload, size_t size,
                                                                int flags);

/* Disconnects once what is waiting has been sent: poll until ASLEEP. For that many seconds an
 * MQTT-SN gateway keeps what comes for the device. */
void ferrule_device_sleep(ferrule_device *handle, uint16_t seconds);
void ferrule_device_wake(ferrule_device *handle);

/* keyd's time, in milliseconds since 1970; 0 until it has answered. */
int64_t ferrule_device_time(ferrule_device *handle);

#ifdef __cplusplus
}
#endif
#endif
