/* The reply is authenticated by the pair key, so a device need not check keyd's signatures, and the
 * smallest build cannot. It takes a notice as no more than a reason to ask. */
#include "common/sdk/device/device.h"

enum {
    HINT_INTERVAL_MS = 1000,
    FIRST_BACKOFF_MS = 1000,
    LAST_BACKOFF_MS = 8000,
    DENIED_RETRY_MS = 60 * 1000,
    SLOTS_AHEAD = 3, /* with the present one and the last, they must fit DEVICE_MAX_KEYS */
};

void device_exchange_want_keys(device *self)
{
    device_exchange *exchange = &self->exchange;
    exchange->due_ms = device_earlier(exchange->due_ms, exchange->asked_ms + HINT_INTERVAL_MS);
}

static void abandon(device *self, int64_t pause_ms)
{
    self->exchange.asking = false;
    self->exchange.due_ms = 0;
    self->exchange.next_attempt_ms = self->now_ms + pause_ms;
}

void device_exchange_refresh(device *self)
{
    if (self->who.kind == DEVICE_SEND_ONLY)
        return;
    abandon(self, 0);
    self->exchange.request_size = 0;
    self->exchange.backoff_ms = FIRST_BACKOFF_MS;
    self->exchange.patient_until_ms = self->now_ms + DEVICE_PATIENCE_MS;
}

/* 0 if no group has slots. */
static uint32_t shortest_slot_seconds(const device *self)
{
    uint32_t shortest = 0;
    for (size_t i = 0; i < FERRULE_DEVICE_MAX_GROUPS; i++) {
        uint32_t seconds = self->groups[i].terms.slot_seconds;
        if (seconds && (!shortest || seconds < shortest))
            shortest = seconds;
    }
    return shortest;
}

/* It asks for no more slots than it can hold, and for every sender that it knows: keyd leaves out
 * those that may no longer publish. */
static void ask_for_keys(device *self, join_request *request)
{
    device_exchange *exchange = &self->exchange;
    exchange->asked_slot_seconds = shortest_slot_seconds(self);
    exchange->asked_sender = exchange->wanted_sender;
    int64_t time_ms = device_time(self), slot_ms = exchange->asked_slot_seconds * INT64_C(1000);
    request->operation = JOIN_GET_KEYS;
    if (time_ms) {
        request->from_ms = time_ms - slot_ms;
        request->until_ms = time_ms + SLOTS_AHEAD * slot_ms;
    }
    for (size_t i = 0; i < DEVICE_MAX_SENDERS; i++)
        if (self->inbox.senders[i].sender)
            request->senders[request->sender_count++] = self->inbox.senders[i].sender;
    if (exchange->asked_sender)
        request->senders[request->sender_count++] = exchange->asked_sender;
}

void device_exchange_poll(device *self)
{
    device_exchange *exchange = &self->exchange;
    if (self->who.kind == DEVICE_SEND_ONLY || self->now_ms < exchange->next_attempt_ms ||
        (!exchange->asking && self->now_ms < exchange->due_ms))
        return;
    join_request request = {.member = self->options->identity.member, .operation = JOIN_SET_KEY};
    device_random(self, request.nonce, sizeof request.nonce);
    memcpy(exchange->nonce, request.nonce, sizeof request.nonce);
    memcpy(request.challenge, exchange->challenge, sizeof request.challenge);
    if (!self->who.has_next_secret)
        ask_for_keys(self, &request);
    bytes_writer out = BYTES_WRITER(exchange->request);
    if ((!self->who.has_next_secret ||
         join_member_keys_make(self->who.kind == DEVICE_KEY_PAIR, self->who.next_secret,
                               &request.new_keys)) &&
        join_request_seal(&request, &self->who.pair, &out))
        exchange->request_size = (uint8_t)out.size;
    crypto_wipe(&request.new_keys, sizeof request.new_keys);

    self->reply.pieces = 0;
    exchange->asking = true;
    exchange->attempts++;
    exchange->due_ms = INT64_MAX;
    exchange->asked_ms = self->now_ms;
    exchange->next_attempt_ms = self->now_ms + exchange->backoff_ms + request.nonce[0];
    exchange->backoff_ms = (int32_t)device_earlier(2 * exchange->backoff_ms, LAST_BACKOFF_MS);
}

/* As in libferrule, it moves only as far as the round trip proves that it must. Frames from before
 * the first answer may have been obeyed before a restart, so that time is the floor for replays. */
static void correct_clock(device *self, int64_t keyd_ms)
{
    int64_t least = keyd_ms - self->now_ms, most = keyd_ms - self->exchange.asked_ms;
    if (!self->offset_ms)
        self->inbox.floor_ms = keyd_ms;
    self->offset_ms = self->offset_ms < least ? least : device_earlier(self->offset_ms, most);
}

/* The new secret is stored before keyd hears of it, and keyd confirms it as often as it is asked.
 */
static void begin_new_key(device *self)
{
    device_identity *who = &self->who;
    if (self->has_entropy) {
        device_random(self, who->next_secret, sizeof who->next_secret);
        who->has_next_secret = true;
        who->has_next_secret = device_store_save(self);
    }
    if (who->has_next_secret)
        abandon(self, 0);
    else
        device_report(self, FERRULE_DEVICE_CANNOT_ROTATE);
}

static void save_if_possible(device *self)
{
    bool saved = device_store_save(self);
    (void)saved; /* a failure has been reported, and the old record still serves */
}

static void take_new_key(device *self)
{
    device_identity *who = &self->who;
    memcpy(who->secret, who->next_secret, sizeof who->secret);
    who->has_next_secret = false;
    save_if_possible(self);
    if (!device_derive_keys(self))
        device_report(self, FERRULE_DEVICE_BAD_IDENTITY);
    abandon(self, 0);
}

static void take_grant(device *self)
{
    device_exchange *exchange = &self->exchange;
    device_reply_apply(self);
    exchange->asking = exchange->denied = false;
    exchange->next_attempt_ms = 0;
    exchange->last_granted_attempt = exchange->attempts;
    if (exchange->wanted_sender == exchange->asked_sender)
        exchange->wanted_sender = 0;
    if (exchange->due_ms == INT64_MAX) /* no news has come since it asked */
        exchange->patient_until_ms = 0;

    uint32_t slot_seconds = shortest_slot_seconds(self);
    int64_t wait_ms = self->reply.head.wait_ms;
    if (slot_seconds != exchange->asked_slot_seconds)
        wait_ms = 0;
    else if (slot_seconds)
        wait_ms = device_earlier(wait_ms, slot_seconds * INT64_C(1000) * SLOTS_AHEAD / 2);
    exchange->due_ms = device_earlier(exchange->due_ms, self->now_ms + wait_ms);
    save_if_possible(self);
    if (self->reply.head.replace_key)
        begin_new_key(self);
}

static void take_denial(device *self)
{
    crypto_wipe(self->groups, sizeof self->groups);
    save_if_possible(self);
    abandon(self, DENIED_RETRY_MS);
    self->exchange.denied = true;
}

static void take_reply(device *self)
{
    const grant_head *head = &self->reply.head;
    memcpy(self->exchange.challenge, head->challenge, sizeof head->challenge);
    self->exchange.backoff_ms = FIRST_BACKOFF_MS;
    if (head->status == GRANT_CHALLENGE || head->status == GRANT_BUSY)
        abandon(self, head->wait_ms);
    else if (head->status != GRANT_DONE)
        take_denial(self);
    else if (self->who.has_next_secret)
        take_new_key(self);
    else
        take_grant(self);
}

/* True once the reply is whole. Not inlined, so that its buffer is off the stack by then. */
__attribute__((noinline)) static bool take_piece(device *self, bytes message)
{
    device_exchange *exchange = &self->exchange;
    device_reply *reply = &self->reply;
    join_piece piece;
    uint8_t buffer[JOIN_PIECE_PAYLOAD];
    bytes_writer plain = BYTES_WRITER(buffer);
    if (!exchange->asking || !join_piece_parse(message, &piece) || piece.index != reply->pieces ||
        memcmp(piece.echo, exchange->nonce, sizeof piece.echo) != 0 ||
        (piece.index == 0 &&
         !join_reply_key_derive(&reply->key, &self->who.pair, exchange->nonce, piece.salt)) ||
        !join_piece_open(&reply->key, &piece, &plain))
        return false;
    bytes_reader reader = {.rest = bytes_written(&plain)};
    if (piece.index == 0) {
        reply->head = grant_read_head(&reader);
        if (reader.failed)
            return false;
        correct_clock(self, reply->head.time_ms);
        device_reply_begin(self);
    }
    device_reply_add(self, reader.rest);
    crypto_wipe(buffer, sizeof buffer);
    if (exchange->next_attempt_ms < self->now_ms + FIRST_BACKOFF_MS)
        exchange->next_attempt_ms = self->now_ms + FIRST_BACKOFF_MS;
    return ++reply->pieces == piece.count;
}

static void take_notice(device *self, const join_notice *notice)
{
    bool is_news = notice->member == self->options->identity.member;
    for (size_t i = 0; i < FERRULE_DEVICE_MAX_GROUPS; i++)
        is_news |= self->groups[i].topics && self->groups[i].number == notice->group &&
                   self->groups[i].generation < notice->generation;
    if (!is_news)
        return;
    if (!self->exchange.patient_until_ms)
        self->exchange.patient_until_ms = self->now_ms + DEVICE_PATIENCE_MS;
    device_exchange_want_keys(self);
}

void device_exchange_take(device *self, bytes message)
{
    join_notice notice;
    if (join_notice_parse(message, &notice)) {
        take_notice(self, &notice);
    } else if (take_piece(self, message)) {
        join_reply_key_clear(&self->reply.key);
        take_reply(self);
    }
}
