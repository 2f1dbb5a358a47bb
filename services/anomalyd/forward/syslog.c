/* Syslog has no acknowledgement, so this takes the nearest thing that each transport has. Over TCP
 * it ends its half of the connection and waits for the receiver to end the other: one that closes
 * with the message unread resets the connection instead. Over UDP it waits a moment for the ICMP
 * error that says that nobody is listening. */
#include "services/anomalyd/forward/syslog.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "common/sdk/member/file.h"

enum { CLOSE_WAIT_MS = 2000, ICMP_WAIT_MS = 20 };

/* These leave the cause of a failure in errno. */

static bool await_receipt(int peer, int type)
{
    struct pollfd watch = {.fd = peer, .events = POLLRDHUP};
    int failure = 0, unacknowledged = 0;
    bool is_stream = type == SOCK_STREAM;
    if ((is_stream && shutdown(peer, SHUT_WR) != 0) ||
        poll(&watch, 1, is_stream ? CLOSE_WAIT_MS : ICMP_WAIT_MS) < 0 ||
        getsockopt(peer, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) != 0 ||
        (is_stream && ioctl(peer, SIOCOUTQ, &unacknowledged) != 0))
        return false;
    /* The end of the stream counts as a byte. */
    errno = failure ? failure : unacknowledged > 1 ? ETIMEDOUT : 0;
    return errno == 0;
}

static bool send_on(int peer, const struct addrinfo *address, bytes message)
{
    const struct timeval patience = {.tv_sec = DELIVERY_TIMEOUT_MS / 1000};
    if (peer < 0 || setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(peer, address->ai_addr, address->ai_addrlen) != 0)
        return false;
    errno = ETIMEDOUT; /* which is what a short write means */
    return send(peer, message.data, message.size, MSG_NOSIGNAL) == (ssize_t)message.size &&
           await_receipt(peer, address->ai_socktype);
}

delivery syslog_send(const char *host, int port, int type, bytes message, ferrule_error *error)
{
    g_autofree char *service = g_strdup_printf("%d", port);
    struct addrinfo *addresses;
    int code = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = type}, &addresses);
    if (code != 0) {
        error_format(error, FERRULE_UNREACHABLE, "%s; check the host's name", gai_strerror(code));
        return DELIVERY_AWAY;
    }
    bool sent = false;
    for (const struct addrinfo *next = addresses; next && !sent; next = next->ai_next) {
        g_auto(file_descriptor) peer = socket(next->ai_family, type | SOCK_CLOEXEC, 0);
        if (!(sent = send_on(peer, next, message)))
            error_format(error, FERRULE_UNREACHABLE, "%s; check that it is running",
                         g_strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
    }
    freeaddrinfo(addresses);
    return sent ? DELIVERY_ACCEPTED : DELIVERY_AWAY;
}
