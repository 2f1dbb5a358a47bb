/* What a gateway carries. MQTT-SN has no login, so whoever can reach the gateway acts at the broker
 * with the gateway's. By default that gets them only sealed frames and key messages. */
#ifndef GATEWAY_RULES_H
#define GATEWAY_RULES_H

#include "services/smqtt-bridge/config.h"

/* A copy of a topic, or of a filter; NULL if it is not a valid one. */
char *rules_read_topic(bytes name);
char *rules_read_filter(bytes name);

/* NULL if it is not configured. */
const char *rules_predefined_topic(const gateway_config *config, uint16_t id);

/* Whether a message is a frame or a key message. No two of those are alike. */
bool rules_is_sealed(bytes payload);

/* A burst's path is not counted, or a reading would be lost only when its sender was busy. */
bool rules_allow_delivery_size(const gateway_config *config, bytes payload);

bool rules_allow_publishing(const gateway_config *config, const char *topic, bytes payload,
                            bool retain);
bool rules_allow_filter(const gateway_config *config, const char *filter);
bool rules_allow_delivery(const gateway_config *config, const char *topic, bytes payload);

#endif
