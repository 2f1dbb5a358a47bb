/* The datagrams of MQTT-SN 1.2, to and from bytes. Sections are those of its specification. */
#ifndef MQTTSN_PACKET_H
#define MQTTSN_PACKET_H

#include "common/sdk/core/bytes.h"

enum {
    MQTTSN_MAX_DATAGRAM = 65507, /* all that UDP carries over IPv4 */
    MQTTSN_MAX_OVERHEAD = 9,
    MQTTSN_MAX_CLIENT_ID = 23,
};

typedef enum {
    MQTTSN_ADVERTISE,
    MQTTSN_SEARCHGW,
    MQTTSN_GWINFO,
    MQTTSN_CONNECT = 0x04,
    MQTTSN_CONNACK,
    MQTTSN_WILLTOPICREQ,
    MQTTSN_WILLTOPIC,
    MQTTSN_WILLMSGREQ,
    MQTTSN_WILLMSG,
    MQTTSN_REGISTER,
    MQTTSN_REGACK,
    MQTTSN_PUBLISH,
    MQTTSN_PUBACK,
    MQTTSN_SUBSCRIBE = 0x12,
    MQTTSN_SUBACK,
    MQTTSN_UNSUBSCRIBE,
    MQTTSN_UNSUBACK,
    MQTTSN_PINGREQ,
    MQTTSN_PINGRESP,
    MQTTSN_DISCONNECT,
    MQTTSN_WILLTOPICUPD = 0x1A,
    MQTTSN_WILLTOPICRESP,
    MQTTSN_WILLMSGUPD,
    MQTTSN_WILLMSGRESP,
} mqttsn_type;

typedef enum {
    MQTTSN_ACCEPTED,
    MQTTSN_CONGESTION,
    MQTTSN_INVALID_TOPIC,
    MQTTSN_NOT_SUPPORTED,
} mqttsn_code;

typedef enum { MQTTSN_NAMED, MQTTSN_PREDEFINED, MQTTSN_SHORT } mqttsn_topic_kind;

/* Fields that a type lacks are zero. */
typedef struct {
    mqttsn_type type;
    bool duplicate, retain, will, clean;
    int qos; /* from -1 to 2 */
    mqttsn_topic_kind topic_kind;
    uint16_t topic_id; /* or a short name's two characters */
    uint16_t id;
    uint16_t seconds;
    uint8_t code; /* a return code; or a gateway's id, or a search's radius */
    bytes body;   /* the payload, topic name or client id */
} mqttsn_packet;

/* The packet points into the datagram. QoS 2's acknowledgements and forwarded packets fail. */
MUST_CHECK bool mqttsn_packet_parse(bytes datagram, mqttsn_packet *packet);
void mqttsn_packet_write(bytes_writer *out, const mqttsn_packet *packet);

/* The id that spells a name of two bytes; 0 for any other name. */
uint16_t mqttsn_short_id(const char *topic);

/* Empty if the id holds a NUL. */
const char *mqttsn_short_name(uint16_t id, char name[3]);

#endif
