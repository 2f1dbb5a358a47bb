#include "common/sdk/coap/station.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/sdk/coap/packet.h"
#include "common/sdk/member/file.h"

enum {
    MAX_EVENTS = 64,
    LONGEST_BURST = 16,
    TRY_BURST_EVERY = 16,
    SESSIONS_PER_READ = 128,
    HEADER_SIZE = 4,
    LISTENER_MTU = 1500,
    MAX_STREAM_MESSAGE = 9 * 1024, /* what each connection can make libcoap hold */
    RECEIVE_BUFFER_BYTES = 4 << 20,
    MAX_HANDSHAKES = 1000, /* libcoap's 100 would turn away a plant that is starting up */
    STALL_MS = 30 * 1000,  /* a connection that takes nothing for this long is ended */
    MAX_LOGIN_BYTES = 64,  /* RFC 4279, section 5.3: what every peer supports */
};

/* libcoap 4.3.1 tells of a malformed datagram only in its log, whose handler has no context. */
static _Thread_local station *taking_turn;

static void on_log(coap_log_t level G_GNUC_UNUSED, const char *message)
{
    if (taking_turn && g_str_has_prefix(message, "discard malformed PDU"))
        taking_turn->malformed++;
}

static void start_library(void)
{
    coap_set_log_handler(on_log);
    coap_startup();
}

static const station_side *side_of(const coap_session_t *session)
{
    const station *post = station_of(session);
    return coap_session_get_type(session) == COAP_SESSION_TYPE_CLIENT ? &post->client
                                                                      : &post->server;
}

static void on_failure(coap_session_t *session, const coap_pdu_t *sent,
                       const coap_nack_reason_t reason, const coap_mid_t id G_GNUC_UNUSED)
{
    if (side_of(session)->on_failure && coap_session_get_app_data(session))
        side_of(session)->on_failure(session, sent, reason);
}

/* libcoap leaves a failed handshake's errors in OpenSSL's queue. There they would be taken for the
 * failure of the next session that ignores a repeated datagram, and end it. */
static void forget_dtls_errors(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
}

static int on_event(coap_session_t *session, const coap_event_t event)
{
    station *post = station_of(session);
    forget_dtls_errors();
    post->sessions += event == COAP_EVENT_SERVER_SESSION_NEW;
    post->sessions -= event == COAP_EVENT_SERVER_SESSION_DEL && post->sessions;
    if (side_of(session)->on_event)
        side_of(session)->on_event(session, event);
    return 0;
}

static void login_free(void *data)
{
    station_login *login = data;
    crypto_wipe(login->password, strlen(login->password));
    g_free(login->password);
    g_free(login->username);
    g_free(login);
}

static const coap_bin_const_t *find_key(coap_bin_const_t *username,
                                        coap_session_t *session G_GNUC_UNUSED, void *context)
{
    station *post = context;
    for (guint i = 0; i < post->logins->len; i++) {
        const station_login *login = post->logins->pdata[i];
        if (strlen(login->username) == username->length &&
            memcmp(login->username, username->s, username->length) == 0) {
            post->login_key =
                (coap_bin_const_t){strlen(login->password), (const uint8_t *)login->password};
            return &post->login_key;
        }
    }
    return NULL;
}

station *station_new(ferrule_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    coap_context_t *context = crypto_start() ? coap_new_context(NULL) : NULL;
    if (!context) {
        error_format(error, FERRULE_SYSTEM, "libcoap could not start: %s", g_strerror(errno));
        return NULL;
    }
    station *post = g_new(station, 1);
    *post = (station){.context = context,
                      .burst = 1,
                      .udp_sockets = g_array_new(FALSE, FALSE, sizeof(int)),
                      .logins = g_ptr_array_new_with_free_func(login_free)};
    coap_set_app_data(context, post);
    coap_context_set_csm_max_message_size(context, MAX_STREAM_MESSAGE);
    coap_context_set_max_handshake_sessions(context, MAX_HANDSHAKES);
    coap_register_nack_handler(context, on_failure);
    coap_register_event_handler(context, on_event);
    /* Now, since libcoap 4.3.1 ignores it once the context has been a DTLS client. */
    coap_context_set_psk2(context, &(coap_dtls_spsk_t){.version = COAP_DTLS_SPSK_SETUP_VERSION,
                                                       .validate_id_call_back = find_key,
                                                       .id_call_back_arg = post});
    return post;
}

void station_free(station *post)
{
    if (!post)
        return;
    coap_free_context(post->context);
    g_array_unref(post->udp_sockets);
    g_ptr_array_unref(post->logins);
    g_free(post);
}

bool station_check_login(const station_login *login, const char *url, ferrule_error *error)
{
    const char *parts[] = {login->username, login->password};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!parts[i] || !*parts[i] || strlen(parts[i]) > MAX_LOGIN_BYTES)
            return error_set(error, FERRULE_INVALID,
                             "%s needs a login: give a username and a password, of 1 to %d bytes "
                             "each",
                             url, MAX_LOGIN_BYTES);
    return true;
}

bool station_add_login(station *post, const station_login *login, ferrule_error *error)
{
    if (!station_check_login(login, "DTLS", error))
        return false;
    station_login *copy = g_new(station_login, 1);
    *copy = (station_login){g_strdup(login->username), g_strdup(login->password)};
    g_ptr_array_add(post->logins, copy);
    return true;
}

static bool is_named(int descriptor, const coap_address_t *wanted, bool remote)
{
    coap_address_t found;
    coap_address_init(&found);
    int failure = remote ? getpeername(descriptor, &found.addr.sa, &found.size)
                         : getsockname(descriptor, &found.addr.sa, &found.size);
    return wanted ? !failure && coap_address_equals(&found, wanted) : failure != 0;
}

/* libcoap does not hand out its sockets, so they are found by their addresses. */
static int find_socket(int type, const coap_address_t *local, const coap_address_t *remote)
{
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        int descriptor = (int)g_ascii_strtoll(name, NULL, 10), found = 0;
        if (is_named(descriptor, remote, true) && is_named(descriptor, local, false) &&
            getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &found, &(socklen_t){sizeof found}) == 0 &&
            found == type)
            return descriptor;
    }
    return -1;
}

int station_find_connection(const coap_session_t *session)
{
    return find_socket(SOCK_STREAM, coap_session_get_addr_local(session),
                       coap_session_get_addr_remote(session));
}

/* libcoap would share a UDP port with whoever has it, and each would get some of the datagrams. */
static bool is_free(const coap_address_t *address)
{
    g_auto(file_descriptor) probe =
        socket(address->addr.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return bind(probe, &address->addr.sa, address->size) == 0;
}

static void tune_listener(station *post, const coap_address_t *address, coap_proto_t transport)
{
    int listener =
        find_socket(transport == COAP_PROTO_TCP ? SOCK_STREAM : SOCK_DGRAM, address, NULL);
    if (listener < 0)
        return;
    if (transport == COAP_PROTO_TCP) {
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){STALL_MS}, sizeof(int));
        listen(listener, SOMAXCONN);
    } else {
        setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    }
    if (transport == COAP_PROTO_UDP)
        g_array_append_val(post->udp_sockets, listener);
}

bool station_listen(station *post, const char *url, ferrule_error *error)
{
    g_auto(locator) place = {0};
    coap_address_t address;
    if (!locator_parse_origin(url, &place, error) || !locator_resolve(&place, &address, error))
        return false;
    if (place.transport == COAP_PROTO_DTLS && post->logins->len == 0)
        return station_check_login(&(station_login){0}, place.origin, error);
    coap_endpoint_t *endpoint = place.transport == COAP_PROTO_TCP || is_free(&address)
                                    ? coap_new_endpoint(post->context, &address, place.transport)
                                    : NULL;
    if (!endpoint)
        return error_set(error, FERRULE_INVALID,
                         "cannot listen on %s: %s; choose another address or port", place.origin,
                         g_strerror(errno));
    coap_endpoint_set_default_mtu(endpoint, LISTENER_MTU);
    tune_listener(post, &address, place.transport);
    return true;
}

int station_descriptor(const station *post)
{
    return coap_context_get_coap_fd(post->context);
}

/* libcoap takes an event with no data for its own timer, and so for a reason to look at the time.
 */
void station_wake_on(station *post, int descriptor)
{
    epoll_ctl(station_descriptor(post), EPOLL_CTL_ADD, descriptor,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

/* A burst grows while every read finds a request. A lone client pays for a try now and then. */
static void adapt_burst(station *post, size_t reads)
{
    if (post->heard < reads)
        post->burst = CLAMP(post->heard / 2, 1, LONGEST_BURST);
    else if (post->burst > 1 || ++post->turns % TRY_BURST_EVERY == 0)
        post->burst = MIN(post->burst + 1, LONGEST_BURST);
    post->heard = 0;
}

/* libcoap reads one datagram for each event, and after each set of events sets its timer and walks
 * all its sessions. Under load, or with thousands of sessions, events are repeated to share that
 * cost. A repeat that finds nothing to read does no harm. */
bool station_turn(station *post, int wait_ms)
{
    struct epoll_event events[MAX_EVENTS];
    int ready = epoll_wait(station_descriptor(post), events, MAX_EVENTS, wait_ms);
    if (ready <= 0)
        return false;
    size_t count =
        MIN((size_t)ready * (post->burst + post->sessions / SESSIONS_PER_READ), MAX_EVENTS);
    for (size_t i = (size_t)ready; i < count; i++)
        events[i] = events[i - (size_t)ready];
    taking_turn = post;
    coap_io_do_epoll(post->context, events, count);
    taking_turn = NULL;
    forget_dtls_errors();
    adapt_burst(post, count);
    return true;
}

void station_count_runts(station *post)
{
    for (guint i = 0; i < post->udp_sockets->len; i++) {
        int listener = g_array_index(post->udp_sockets, int, i), size = 0;
        if (ioctl(listener, FIONREAD, &size) == 0 && size > 0 && size < HEADER_SIZE)
            post->malformed += recv(listener, NULL, 0, MSG_DONTWAIT) == 0;
    }
}
