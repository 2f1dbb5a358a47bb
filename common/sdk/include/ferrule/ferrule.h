/* libferrule: MQTT whose payloads the broker can neither read nor forge.
 *
 *     ferrule_error error;
 *     ferrule_client *client = ferrule_connect("sensor.identity", NULL, &error);
 *     if (!client || !ferrule_publish(client, "line1/temperature", "21.5", 4, FERRULE_QOS_1,
 * &error)
 *         || !ferrule_flush(client, &error))
 *         fprintf(stderr, "%s\n", error.message);
 *     ferrule_close(client);
 *
 * Joining, renewing keys, learning senders and reconnecting are automatic. A client is thread-safe.
 * Handlers run on the library's threads, one at a time; they may publish, and may not subscribe,
 * flush or close. Connect after a fork, not before. */
#ifndef FERRULE_FERRULE_H
#define FERRULE_FERRULE_H

#include <ferrule/message.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferrule_client ferrule_client;

/* One QoS, and perhaps FERRULE_RETAIN. */
enum { FERRULE_QOS_0 = 0, FERRULE_QOS_1 = 1, FERRULE_QOS_2 = 2, FERRULE_RETAIN = 4 };

/* Zeros are the defaults. */
typedef struct {
    ferrule_handlers handlers;

    /* These replace what the identity file says. */
    const char *broker; /* mqtt://HOST:PORT; mqtts:// for TLS; mqtt-sn:// for a gateway */
    const char *username;
    const char *password;
    const char *ca_file;

    const char *certificate_file; /* for a broker that wants a TLS client certificate */
    const char *key_file;

    bool mqtt_3_1_1; /* instead of MQTT 5 */
    const char *client_id;
    /* The broker queues for `client_id` between runs, and handlers may hear of what it queued
     * before ferrule_connect returns. */
    bool persistent;

    /* Sealed, and sealed again whenever the key changes. */
    const char *will_topic;
    const void *will_payload;
    size_t will_size;
    int will_flags;

    /* Deliver this many messages and no more; 0 for no limit. In a persistent session, those that
     * follow are kept for the next run. */
    uint64_t max_messages;

    const char *state_directory; /* default: the identity's path + ".state" */
    uint32_t timeout_ms;         /* for any call that waits; default: ten seconds */

    /* Messages that are waiting together share one signature, which saves time at both ends and
     * adds up to 193 bytes to each. Set this where bytes cost more. MQTT-SN implies it. */
    bool sign_each;
} ferrule_options;

/* Returns once it is connected and holds keys. `options` may be NULL. */
FERRULE_API FERRULE_MUST_CHECK ferrule_client *
ferrule_connect(const char *identity_path, const ferrule_options *options, ferrule_error *error);

/* Seals a message and queues it. Waits only while the queue is full or a new key is on its way. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_publish(ferrule_client *client, const char *topic,
                                                    const void *payload, size_t size, int flags,
                                                    ferrule_error *error);

/* Returns once the broker has acknowledged all that was published. Fails if it rejected any. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_flush(ferrule_client *client, ferrule_error *error);

/* The filter may span groups. Messages go to `handlers.on_message`. */
FERRULE_API FERRULE_MUST_CHECK bool ferrule_subscribe(ferrule_client *client, const char *filter,
                                                      int qos, ferrule_error *error);

FERRULE_API ferrule_statistics ferrule_get_statistics(ferrule_client *client);

/* Flushes if it is connected, disconnects and frees. Accepts NULL. */
FERRULE_API void ferrule_close(ferrule_client *client);

#ifdef __cplusplus
}
#endif
#endif
