/* Anyone can put a victim's address on a datagram. So until an address has returned an Echo option
 * (RFC 9175, section 2.4), it gets only short answers, and we keep nothing for it but the session
 * that libcoap makes. The option is a time and a code over that time and the address. */
#include <poll.h>
#include <sodium.h>

#include "common/sdk/coap/responder_private.h"

enum {
    STAMP_SIZE = 4,
    ECHO_SIZE = STAMP_SIZE + 8,
    ECHO_LIFE_SECONDS = 120,
    CHECK_EVERY_BYTES = 64 * 1024,
    PONG_COST = 512, /* of one that libcoap has queued */
    GREETING_MS = 10 * 1000,
    SWEEP_MS = 1000,
    UNLIMITED = UINT16_MAX,
};

static uint32_t seconds_now(const responder *desk)
{
    return (uint32_t)(desk->now_ms / 1000);
}

static void make_echo(const responder *desk, const coap_session_t *session, uint32_t stamp,
                      uint8_t echo[ECHO_SIZE])
{
    uint8_t buffer[64];
    bytes_writer name = BYTES_WRITER(buffer);
    bytes_write_number(&name, stamp, STAMP_SIZE);
    responder_name_session(&name, session);
    memo_key code = memo_key_of(&desk->uploads, bytes_written(&name));
    memcpy(echo, buffer, STAMP_SIZE);
    memcpy(echo + STAMP_SIZE, &code, ECHO_SIZE - STAMP_SIZE);
}

static bool is_our_echo(const responder *desk, const coap_session_t *session, bytes echo)
{
    if (echo.size != ECHO_SIZE)
        return false;
    uint32_t stamp = bytes_read_u32(&(bytes_reader){.rest = echo});
    uint8_t expected[ECHO_SIZE];
    make_echo(desk, session, stamp, expected);
    return sodium_memcmp(expected, echo.data, ECHO_SIZE) == 0 &&
           seconds_now(desk) - stamp <= ECHO_LIFE_SECONDS;
}

void peer_challenge(const return_address *back)
{
    uint8_t echo[ECHO_SIZE];
    make_echo(back->desk, back->session, seconds_now(back->desk), echo);
    back->desk->counts.challenges++;
    responder_send(back,
                   (packet){.code = COAP_RESPONSE_CODE_UNAUTHORIZED, .echo = {echo, sizeof echo}});
}

static peer *peer_new(responder *desk, coap_session_t *session)
{
    peer *sender = g_new(peer, 1);
    *sender =
        (peer){.link.data = sender, .session = session, .heard_ms = desk->now_ms, .socket = -1};
    g_queue_push_tail_link(&desk->peers, &sender->link);
    desk->connections += station_is_stream(session);
    coap_session_set_app_data(session, sender);
    coap_session_set_nstart(session, UNLIMITED); /* watch.c paces what is confirmable */
    return sender;
}

static void peer_free(responder *desk, peer *sender)
{
    coap_session_set_app_data(sender->session, NULL);
    desk->connections -= station_is_stream(sender->session);
    g_queue_unlink(&desk->peers, &sender->link);
    g_free(sender);
}

peer *peer_find(responder *desk, coap_session_t *session, bytes echo)
{
    peer *sender = coap_session_get_app_data(session);
    if (!sender &&
        (coap_session_get_proto(session) != COAP_PROTO_UDP || is_our_echo(desk, session, echo)))
        sender = peer_new(desk, session);
    if (sender)
        sender->heard_ms = desk->now_ms;
    return sender;
}

static void close_soon(responder *desk, peer *sender)
{
    if (sender->closing)
        return;
    sender->closing = true;
    coap_session_reference(sender->session);
    g_queue_push_tail(&desk->closing, sender);
}

static int socket_of(peer *sender)
{
    if (sender->socket < 0)
        sender->socket = station_find_connection(sender->session);
    return sender->socket;
}

/* libcoap queues without limit for a connection that takes no more. */
static bool is_stalled(peer *sender)
{
    return socket_of(sender) >= 0 &&
           poll(&(struct pollfd){.fd = sender->socket, .events = POLLOUT}, 1, 0) == 0;
}

/* libcoap goes on reading for as long as there is input. Connecting to no address resets the
 * connection and discards that input, and leaves the descriptor for libcoap to close. */
static void cut_off(responder *desk, peer *sender)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (socket_of(sender) >= 0 && connect(sender->socket, &nowhere, sizeof nowhere) != 0)
        shutdown(sender->socket, SHUT_RDWR);
    close_soon(desk, sender);
}

/* RFC 8323, section 5.3: a connection starts with a CSM. Until it comes libcoap serves requests,
 * and queues all their answers. */
static bool awaits_greeting(const peer *sender)
{
    return coap_session_get_state(sender->session) == COAP_SESSION_STATE_CSM;
}

static void charge_connection(responder *desk, peer *sender, size_t size)
{
    if (awaits_greeting(sender)) {
        desk->counts.malformed++;
        cut_off(desk, sender);
    } else if ((sender->unchecked_bytes += size) > CHECK_EVERY_BYTES) {
        sender->unchecked_bytes = 0;
        if (is_stalled(sender)) {
            desk->counts.overloads++;
            cut_off(desk, sender);
        }
    }
}

bool peer_may_send(responder *desk, coap_session_t *session, size_t size)
{
    peer *sender = coap_session_get_app_data(session);
    if (!sender)
        return coap_session_get_proto(session) == COAP_PROTO_UDP;
    if (station_is_stream(session) && !sender->closing)
        charge_connection(desk, sender, size);
    return !sender->closing;
}

void peer_on_ping(coap_session_t *session, const coap_pdu_t *ping G_GNUC_UNUSED,
                  const coap_mid_t id G_GNUC_UNUSED)
{
    responder *desk = station_of(session)->responder;
    if (desk && coap_session_get_type(session) == COAP_SESSION_TYPE_SERVER)
        peer_may_send(desk, session, PONG_COST);
}

void peer_on_event(coap_session_t *session, coap_event_t event)
{
    responder *desk = station_of(session)->responder;
    peer *sender = coap_session_get_app_data(session);
    if (!sender && event == COAP_EVENT_TCP_CONNECTED) {
        sender = peer_new(desk, session);
        if (desk->connections > desk->options.max_peers) {
            desk->counts.overloads++;
            close_soon(desk, sender);
        }
    } else if (sender && event == COAP_EVENT_SERVER_SESSION_DEL) {
        peer_free(desk, sender);
    } else if (sender && (event == COAP_EVENT_TCP_CLOSED || event == COAP_EVENT_DTLS_CLOSED ||
                          event == COAP_EVENT_DTLS_ERROR)) {
        close_soon(desk, sender);
    }
}

static void close_the_silent(responder *desk)
{
    if (desk->connections == 0 || desk->now_ms < desk->next_sweep_ms)
        return;
    desk->next_sweep_ms = desk->now_ms + SWEEP_MS;
    for (GList *link = desk->peers.head; link; link = link->next) {
        peer *sender = link->data;
        if (awaits_greeting(sender) && desk->now_ms - sender->heard_ms > GREETING_MS)
            close_soon(desk, sender);
    }
}

void peer_attend(responder *desk)
{
    close_the_silent(desk);
    for (peer *sender; (sender = g_queue_pop_head(&desk->closing));) {
        coap_session_t *session = sender->session;
        watch_end_all(sender, false);
        peer_free(desk, sender);
        coap_session_disconnected(session, COAP_NACK_NOT_DELIVERABLE);
        coap_session_release(session);
    }
}

void peer_forget_all(responder *desk)
{
    for (GList *link = desk->peers.head; link; link = link->next)
        watch_end_all(link->data, true);
    peer_attend(desk);
    watch_attend(desk);
    while (desk->peers.head)
        peer_free(desk, desk->peers.head->data);
}
