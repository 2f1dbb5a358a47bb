#ifndef RUNTIME_ADDRESS_H
#define RUNTIME_ADDRESS_H

#include <glib.h>
#include <netdb.h>

/* The addresses of HOST:PORT, for freeaddrinfo; NULL if it is not that, or the host is unknown. */
static inline struct addrinfo *address_resolve(const char *address)
{
    g_autofree char *url = g_strconcat("http://", address, NULL), *host = NULL;
    int port;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) || port < 0)
        return NULL;
    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo *found = NULL;
    return getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) == 0
               ? found
               : NULL;
}

#endif
