/* Apart from service.c, so that a command which reads a service's configuration need not load an
 * HTTP server and its TLS library. */
#include "common/runtime/service.h"

const config_field service_http_fields[] = {
    CONFIG_FIELD(service_http_config, listen, CONFIG_TEXT, ),
    {0},
};
