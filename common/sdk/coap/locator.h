/* CoAP URLs. An origin is a URL's scheme, host and port, spelt in one way. */
#ifndef SDK_LOCATOR_H
#define SDK_LOCATOR_H

#include <coap3/coap.h>
#include <glib.h>

#include "common/sdk/member/error.h"

typedef struct {
    char *origin;
    char *path;  /* decoded, without the first slash; a # is part of it */
    char *query; /* or NULL */
    char *host;
    uint16_t port;
    coap_proto_t transport;
} locator;

/* Asks no name server. Clear `place` whether or not this succeeds. */
MUST_CHECK bool locator_parse(const char *url, locator *place, ferrule_error *error);

/* The same, for a URL that may not have a path. */
MUST_CHECK bool locator_parse_origin(const char *url, locator *place, ferrule_error *error);

MUST_CHECK bool locator_resolve(const locator *place, coap_address_t *address,
                                ferrule_error *error);

void locator_clear(locator *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(locator, locator_clear)

#endif
