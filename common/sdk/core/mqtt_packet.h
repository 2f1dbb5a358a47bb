/* The packets of MQTT 3.1, 3.1.1 and 5.0, to and from bytes. It checks their shape; what their
 * texts and properties mean is the caller's business. */
#ifndef CORE_MQTT_PACKET_H
#define CORE_MQTT_PACKET_H

#include "common/sdk/core/bytes.h"

enum { MQTT_MAX_HEAD = 5, MQTT_MAX_BODY = (1 << 28) - 1 };

typedef enum { MQTT_3_1 = 3, MQTT_3_1_1, MQTT_5 } mqtt_version;

typedef enum {
    MQTT_CONNECT = 1,
    MQTT_CONNACK,
    MQTT_PUBLISH,
    MQTT_PUBACK,
    MQTT_PUBREC,
    MQTT_PUBREL,
    MQTT_PUBCOMP,
    MQTT_SUBSCRIBE,
    MQTT_SUBACK,
    MQTT_UNSUBSCRIBE,
    MQTT_UNSUBACK,
    MQTT_PINGREQ,
    MQTT_PINGRESP,
    MQTT_DISCONNECT,
    MQTT_AUTH,
} mqtt_type;

/* The fixed header, which says where in a stream the next packet starts. */
typedef struct {
    mqtt_type type;
    uint8_t flags;
    size_t size; /* of this header */
    size_t body_size;
} mqtt_head;

typedef enum { MQTT_HEAD_READ, MQTT_HEAD_INCOMPLETE, MQTT_HEAD_MALFORMED } mqtt_head_result;

/* The body need not have arrived. */
MUST_CHECK mqtt_head_result mqtt_head_read(bytes stream, mqtt_head *head);

/* Fields that a type lacks are zero, and so is the `data` of a field that is absent. */
typedef struct {
    mqtt_type type;
    uint16_t id;
    uint8_t code;     /* CONNACK's return code, or MQTT 5's reason code */
    bytes properties; /* MQTT 5: without their length */

    /* Of a PUBLISH, or of a CONNECT's will. */
    bytes topic;
    uint8_t qos;
    bool retain;
    bool duplicate;
    /* Also SUBSCRIBE's and UNSUBSCRIBE's filters, and their acknowledgements' codes. */
    bytes payload;

    bool session_present; /* CONNACK */

    /* CONNECT */
    mqtt_version version;
    bool clean;
    uint16_t keep_alive_seconds;
    bytes client_id, will_properties, username, password;
} mqtt_packet;

/* `version` is the connection's; a CONNECT names its own. The packet points into `body`. The start
 * of a PUBLISH's body will do, and gives the start of its payload. */
MUST_CHECK bool mqtt_packet_parse(const mqtt_head *head, bytes body, mqtt_version version,
                                  mqtt_packet *packet);

/* The most that mqtt_packet_write can need. */
size_t mqtt_packet_room(const mqtt_packet *packet);

/* A CONNECT is written for `version`, whatever it says itself. */
void mqtt_packet_write(bytes_writer *out, mqtt_version version, const mqtt_packet *packet);

/* One entry in the payload of a SUBSCRIBE or UNSUBSCRIBE, which has no options. */
typedef struct {
    bytes filter;
    uint8_t options; /* the QoS, and MQTT 5's further bits */
} mqtt_filter;

/* False at the end, or with the reader failed. */
bool mqtt_next_filter(bytes_reader *payload, mqtt_type type, mqtt_filter *entry);
void mqtt_write_filter(bytes_writer *payload, mqtt_type type, mqtt_filter entry);

enum { MQTT_SESSION_EXPIRY = 0x11, MQTT_RECEIVE_MAXIMUM = 0x21, MQTT_TOPIC_ALIAS = 0x23 };

typedef struct {
    uint8_t id;
    uint32_t number;
    bytes name;  /* of a user property */
    bytes value; /* if it is text or binary */
} mqtt_property;

/* False at the end, or with the reader failed. */
bool mqtt_next_property(bytes_reader *properties, mqtt_property *property);

#endif
