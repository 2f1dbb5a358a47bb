/* libcoap does not say when a confirmable message is acknowledged, and holds each for up to 93
 * seconds if it is not. So notifications go non-confirmable, and an observer's latest is sent again
 * as confirmable once a second has passed (RFC 7641, section 4.5). All observers share an allowance
 * for those, which bounds what libcoap can be made to hold. One that is quiet for five minutes gets
 * its latest again, to see that it is still there. */
#include "common/sdk/coap/responder_private.h"

enum {
    CONFIRM_AFTER_MS = 1000,
    CHECK_AFTER_MS = 5 * 60 * 1000,
    RECENTLY_MS = 45 * 1000,
    ALLOWANCE_PER_MS = 128,
    MOST_ALLOWANCE = 128 * 1024,
    MAX_WATCHES_PER_PEER = 1024,
    SEQUENCE_MASK = 0xFFFFFF,
};

struct watch {
    memo_key key;
    memo_key transfer;
    return_address back;
    GList peer_link, link;
    GQueue *queue; /* the one that `link` is in */
    int64_t due_ms;
    packet *latest;
    uint32_t sequence;
    void *owner;
};

static bool may_confirm(responder *desk, size_t size)
{
    int64_t earned = (desk->now_ms - desk->allowance_ms) * ALLOWANCE_PER_MS;
    desk->allowance_bytes = MIN(desk->allowance_bytes + earned, MOST_ALLOWANCE);
    desk->allowance_ms = desk->now_ms;
    if (desk->allowance_bytes <= 0)
        return false;
    desk->allowance_bytes -= (int64_t)size;
    return true;
}

static memo_key key_of(const responder *desk, const coap_session_t *session, bytes token)
{
    uint8_t buffer[64];
    bytes_writer name = BYTES_WRITER(buffer);
    responder_name_session(&name, session);
    bytes_write(&name, token.data, token.size);
    return memo_key_of(&desk->answers, bytes_written(&name));
}

static watch *find(const responder *desk, const coap_session_t *session, bytes token)
{
    memo_key key = key_of(desk, session, token);
    return g_hash_table_lookup(desk->watches, &key);
}

static void move(watch *observer, GQueue *queue, int64_t delay_ms)
{
    if (observer->queue)
        g_queue_unlink(observer->queue, &observer->link);
    g_queue_push_tail_link(queue, &observer->link);
    observer->queue = queue;
    observer->due_ms = observer->back.desk->now_ms + delay_ms;
}

static bool has_ended(const watch *observer)
{
    return observer->queue == &observer->back.desk->ended;
}

watch *inquiry_watch(inquiry *asked)
{
    const return_address *back = &asked->back;
    responder *desk = back->desk;
    peer *sender = coap_session_get_app_data(back->session);
    memo_key key = key_of(desk, back->session, (bytes){back->token, back->token_size});
    watch *observer = g_hash_table_lookup(desk->watches, &key);
    if (!observer) {
        if (!sender || sender->watches.length >= MAX_WATCHES_PER_PEER ||
            g_hash_table_size(desk->watches) >= desk->options.max_observers) {
            desk->counts.overloads++;
            return NULL;
        }
        observer = g_new(watch, 1);
        *observer =
            (watch){.key = key, .back = *back, .peer_link.data = observer, .link.data = observer};
        g_hash_table_add(desk->watches, observer);
        g_queue_push_tail_link(&sender->watches, &observer->peer_link);
        coap_session_reference(back->session);
    }
    observer->transfer = responder_transfer_key(back, asked->path, asked->query);
    observer->back.download = back->download;
    observer->back.type = COAP_MESSAGE_NON;
    move(observer, &desk->settled, CHECK_AFTER_MS);
    return asked->observer = observer;
}

void *watch_get_owner(const watch *observer)
{
    return observer->owner;
}

void watch_set_owner(watch *observer, void *owner)
{
    observer->owner = owner;
}

void watch_end(watch *observer)
{
    if (has_ended(observer))
        return;
    responder *desk = observer->back.desk;
    peer *sender = coap_session_get_app_data(observer->back.session);
    g_hash_table_remove(desk->watches, observer);
    g_queue_unlink(&sender->watches, &observer->peer_link);
    move(observer, &desk->ended, 0);
}

void watch_begin(watch *observer, packet *response)
{
    if (!packet_is_success(response->code)) {
        watch_end(observer);
        return;
    }
    response->observe = PACKET_NUMBER(++observer->sequence & SEQUENCE_MASK);
    g_free(observer->latest);
    observer->latest = packet_copy(response);
}

void watch_notify(watch *observer, answer given)
{
    if (has_ended(observer))
        return;
    responder *desk = observer->back.desk;
    memo_key entity_tag;
    packet response;
    responder_cut(&observer->back, &observer->transfer, given, &response, &entity_tag);
    watch_begin(observer, &response);
    responder_send(&observer->back, response);
    desk->counts.notifications++;
    if (observer->queue == &desk->settled && !station_is_stream(observer->back.session))
        move(observer, &desk->unconfirmed, CONFIRM_AFTER_MS);
}

void watch_cancel(const return_address *back)
{
    watch *observer = find(back->desk, back->session, (bytes){back->token, back->token_size});
    if (observer)
        watch_end(observer);
}

void watch_end_all(peer *sender, bool with_notice)
{
    while (sender->watches.head) {
        watch *observer = sender->watches.head->data;
        if (with_notice)
            watch_notify(observer, (answer){.code = COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE});
        watch_end(observer);
    }
}

/* Silence ends a watch only if the peer has said nothing else either: a client on libcoap 4.3.1
 * never repeats an acknowledgement that was lost. */
void watch_on_failure(coap_session_t *session, const coap_pdu_t *sent, coap_nack_reason_t reason)
{
    const responder *desk = station_of(session)->responder;
    const peer *sender = coap_session_get_app_data(session);
    if (!sent || (reason != COAP_NACK_RST && desk->now_ms - sender->heard_ms < RECENTLY_MS))
        return;
    coap_bin_const_t token = coap_pdu_get_token(sent);
    watch *observer = find(desk, session, (bytes){token.s, token.length});
    if (observer)
        watch_end(observer);
}

static void confirm_due(responder *desk, const GQueue *queue)
{
    while (queue->head) {
        watch *observer = queue->head->data;
        if (observer->due_ms > desk->now_ms ||
            !may_confirm(desk, sizeof(packet) + observer->latest->payload.size))
            return;
        return_address back = observer->back;
        back.type = COAP_MESSAGE_CON;
        move(observer, &desk->settled, CHECK_AFTER_MS);
        if (station_is_stream(back.session))
            coap_session_send_ping(back.session);
        else
            responder_send(&back, *observer->latest);
    }
}

void watch_attend(responder *desk)
{
    confirm_due(desk, &desk->unconfirmed);
    confirm_due(desk, &desk->settled);
    for (GList *link; (link = g_queue_pop_head_link(&desk->ended));) {
        watch *observer = link->data;
        if (observer->owner)
            desk->options.on_watch_end(desk->options.context, observer->owner);
        coap_session_release(observer->back.session);
        g_free(observer->latest);
        g_free(observer);
    }
}
