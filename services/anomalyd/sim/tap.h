/* Writes a run as a pcap, with no need of the right to capture. The MQTT packets and their times
 * are real; the Ethernet, IP and TCP around them are made up. The broker is 198.18.0.1:1883, and
 * each client has an address of its own in that range, which RFC 2544 keeps for tests. */
#ifndef SIM_TAP_H
#define SIM_TAP_H

#include <glib.h>

#include "common/sdk/member/error.h"

/* One connection. Set `number`, and leave the rest zero. */
typedef struct {
    uint32_t number;
    uint32_t next[2], unacknowledged[2]; /* of the broker, and of the client */
} tap_link;

typedef struct sim_tap sim_tap;

MUST_CHECK sim_tap *sim_tap_new(const char *path, ferrule_error *error);
void sim_tap_free(sim_tap *tap);
MUST_CHECK bool sim_tap_flush(sim_tap *tap, ferrule_error *error);

void sim_tap_open(sim_tap *tap, tap_link *link, int64_t time_us);
void sim_tap_close(sim_tap *tap, tap_link *link, int64_t time_us);

/* Returns the number of the frame in which the packet ends. */
uint64_t sim_tap_packet(sim_tap *tap, tap_link *link, bool from_client, bytes packet,
                        int64_t time_us);

#endif
