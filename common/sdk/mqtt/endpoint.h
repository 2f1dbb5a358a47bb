/* A broker's address, credentials and TLS settings, in the form that Paho takes. */
#ifndef SDK_ENDPOINT_H
#define SDK_ENDPOINT_H

#include <MQTTAsync.h>

#include "common/sdk/member/file.h"
#include "common/sdk/mqtt/link.h"

typedef struct {
    char *url; /* as the user gave it, for messages */
    char *paho_url;
    char *host;
    char *port;
    char *username;
    char *password;
    char *ca_file;
    char *certificate_file;
    char *key_file;
    bool tls;
    bool datagrams; /* MQTT-SN, which has no login */
    file_descriptor ca_memory;
} mqtt_endpoint;

/* Clear it whether or not this succeeds. */
MUST_CHECK bool mqtt_endpoint_init(mqtt_endpoint *endpoint, const mqtt_link_options *options,
                                   ferrule_error *error);
void mqtt_endpoint_clear(mqtt_endpoint *endpoint);

/* For those who need MQTT itself. */
MUST_CHECK bool mqtt_endpoint_is_broker(const mqtt_endpoint *endpoint, ferrule_error *error);

void mqtt_endpoint_apply(const mqtt_endpoint *endpoint, MQTTAsync_connectOptions *connect,
                         MQTTAsync_SSLOptions *tls);

/* `code` is a CONNACK's, of either version, or one of Paho's negative ones. */
void mqtt_endpoint_explain(const mqtt_endpoint *endpoint, int code, ferrule_error *error);

#endif
