/* Reads the MQTT in a pcap or pcapng file, in bounded memory. A connection is MQTT if it starts
 * with a CONNECT, on any port; or, where its start was not captured, if it has a broker's port or
 * one of its first segments is nothing but MQTT packets. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include <glib.h>
#include <stdio.h>

#include "common/sdk/core/mqtt_packet.h"
#include "common/sdk/member/error.h"

enum {
    CAPTURE_MQTT_PORT = 1883,
    CAPTURE_MAX_PACKET = 1 << 20, /* of a larger one, only this much is kept */
    CAPTURE_MAX_CONNECTIONS = 200 * 1000,
    CAPTURE_MAX_HELD_BYTES = 256 << 20,
};

/* It lasts for the call. */
typedef struct {
    uint64_t frame;              /* the one being read when it became whole, from 1 */
    int64_t time_us;             /* of that frame */
    const char *broker, *client; /* the client's id, or else its address */
    bool from_client;
    mqtt_packet packet;
    const char *topic; /* of a PUBLISH, with any alias resolved; else NULL */
    size_t size;       /* of the whole payload, of which the packet may have only the start */
} capture_event;

typedef struct {
    uint16_t port; /* a further port of brokers; or 0 */
    void (*on_packet)(void *context, const capture_event *event);
    void *context;
} capture_options;

/* For a command's table of options, and for what that has read. */
#define CAPTURE_PORT_OPTION(number)                                                                \
    {                                                                                              \
        "port", 0, 0, G_OPTION_ARG_INT, (number),                                                  \
            "The broker's port, if it is not 1883 and its connections began before the capture",   \
            "N"                                                                                    \
    }

MUST_CHECK bool capture_set_port(capture_options *options, int port, ferrule_error *error);

typedef struct {
    uint64_t frames, packets;
    int64_t time_us; /* of the latest segment */
    uint64_t connections, tls_connections, web_connections;
    uint64_t unreadable_bytes; /* of MQTT connections: not captured, or malformed */
    uint64_t nameless;         /* publications by an alias that was set before the capture */
    uint64_t fragments, tunnelled;
    uint64_t abandoned_connections; /* at the limits on memory */
    bool truncated;
    char damage[256]; /* why, in libpcap's words */
} capture_summary;

/* "-" is standard input. A file that breaks off is read as far as it goes. */
MUST_CHECK bool capture_read(const char *path, const capture_options *options,
                             capture_summary *summary, ferrule_error *error);

/* Takes over `stream`. */
MUST_CHECK bool capture_read_stream(FILE *stream, const char *name, const capture_options *options,
                                    capture_summary *summary, ferrule_error *error);

/* A sentence for each part of the capture that could not be read. */
char **capture_caveats(const capture_summary *summary);

/* Prints those on stderr. Fails, giving the likely cause, if the capture held no readable MQTT. */
MUST_CHECK bool capture_review(const char *path, const capture_summary *summary,
                               ferrule_error *error);

#endif
