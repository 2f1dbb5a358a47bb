/* Carries key messages between one broker and keyd. It has a connection of its own, so that a
 * backlog of telemetry cannot hold them up, and it stores nothing: members ask again. */
#ifndef BRIDGE_KEY_RELAY_H
#define BRIDGE_KEY_RELAY_H

#include "services/smqtt-bridge/config.h"

typedef struct key_relay key_relay;

MUST_CHECK key_relay *key_relay_new(const service_context *service, const broker_config *broker,
                                    ferrule_error *error);
void key_relay_start(key_relay *keys);
void key_relay_free(key_relay *keys);
bool key_relay_is_ready(key_relay *keys);

#endif
