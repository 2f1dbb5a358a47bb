#include "common/sdk/coap/locator.h"

#include <netdb.h>

static const struct {
    const char *name;
    coap_proto_t transport;
    uint16_t port;
} schemes[] = {
    {"coap", COAP_PROTO_UDP, COAP_DEFAULT_PORT},
    {"coaps", COAP_PROTO_DTLS, COAPS_DEFAULT_PORT},
    {"coap+tcp", COAP_PROTO_TCP, COAP_DEFAULT_PORT},
};

static bool read_origin(GUri *parts, locator *place)
{
    const char *host = g_uri_get_host(parts);
    for (size_t i = 0; host && *host && i < G_N_ELEMENTS(schemes); i++) {
        if (strcmp(g_uri_get_scheme(parts), schemes[i].name) != 0)
            continue;
        int port = g_uri_get_port(parts);
        place->transport = schemes[i].transport;
        place->host = g_ascii_strdown(host, -1);
        place->port = port < 0 ? schemes[i].port : (uint16_t)port;
        place->origin = g_uri_join(G_URI_FLAGS_NONE, schemes[i].name, NULL, place->host,
                                   place->port, "", NULL, NULL);
        return place->port != 0;
    }
    return false;
}

bool locator_parse(const char *url, locator *place, ferrule_error *error)
{
    *place = (locator){0};
    /* The path is cut off first, since GLib would drop its dot segments and its fragment. */
    const char *separator = strstr(url, "://");
    const char *path = separator ? separator + 3 + strcspn(separator + 3, "/?#") : url;
    const char *query = strchrnul(path, '?');
    g_autofree char *origin = g_strndup(url, (gsize)(path - url));
    g_autoptr(GUri) parts = g_uri_parse(origin, G_URI_FLAGS_NONE, NULL);
    if (parts && g_uri_get_userinfo(parts))
        return error_set(error, FERRULE_INVALID,
                         "a CoAP URL may not hold credentials; give the login on its own");
    if (!parts || !read_origin(parts, place))
        return error_set(error, FERRULE_INVALID,
                         "\"%.100s\" is not a CoAP URL; write coap://HOST:PORT, coaps:// for DTLS, "
                         "or coap+tcp://",
                         url);
    place->path = g_uri_unescape_segment(path + (*path == '/'), query, NULL);
    place->query = *query ? g_uri_unescape_string(query + 1, NULL) : NULL;
    return (place->path && (place->query || !*query)) ||
           error_set(error, FERRULE_INVALID, "%.100s has a faulty escape; write a %% as %%25", url);
}

bool locator_parse_origin(const char *url, locator *place, ferrule_error *error)
{
    return locator_parse(url, place, error) &&
           ((!*place->path && !place->query) ||
            error_set(error, FERRULE_INVALID, "%.100s may not have a path here; write %s", url,
                      place->origin));
}

bool locator_resolve(const locator *place, coap_address_t *address, ferrule_error *error)
{
    struct addrinfo *found;
    int failure =
        getaddrinfo(place->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found);
    if (failure || !found)
        return error_set(error, FERRULE_UNREACHABLE, "cannot find the host of %s: %s",
                         place->origin, gai_strerror(failure));
    /* IPv4 first: nothing tries the next address, and "localhost" has both. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *next = found; next && chosen->ai_family != AF_INET;
         next = next->ai_next)
        if (next->ai_family == AF_INET)
            chosen = next;
    coap_address_init(address);
    address->size = chosen->ai_addrlen;
    memcpy(&address->addr, chosen->ai_addr, chosen->ai_addrlen);
    coap_address_set_port(address, place->port);
    freeaddrinfo(found);
    return true;
}

void locator_clear(locator *place)
{
    g_free(place->origin);
    g_free(place->path);
    g_free(place->query);
    g_free(place->host);
    *place = (locator){0};
}
