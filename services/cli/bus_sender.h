/* Publishing from the bus's side: seals as a member, and leaves the frame for a broker's bridge. */
#ifndef CLI_BUS_SENDER_H
#define CLI_BUS_SENDER_H

#include "common/sdk/member/error.h"

typedef struct bus_sender bus_sender;

MUST_CHECK bus_sender *bus_sender_new(const char *directory, const char *identity_path,
                                      const char *broker, ferrule_error *error);
void bus_sender_free(bus_sender *sender);

/* Returns once JetStream has stored it. */
MUST_CHECK bool bus_sender_publish(bus_sender *sender, const char *topic, bytes payload, int qos,
                                   bool retain, ferrule_error *error);

#endif
