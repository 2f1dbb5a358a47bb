/* One request is outstanding at a time. Each attempt is built afresh from what is wanted at that
 * moment, with a new nonce, so a lost or late reply costs a retry and nothing else. */
#include "common/sdk/member/member.h"

enum {
    HINT_INTERVAL_MS = 1000,
    FIRST_BACKOFF_MS = 1000,
    LAST_BACKOFF_MS = 8000,
    DENIED_RETRY_MS = 60 * 1000,
    KEYD_CLOCK_SKEW_MS = 60 * 1000,
    MAX_WANTED_SENDERS = 1 << 17, /* more than can have frames waiting */
};

void exchange_start(ferrule_member *member)
{
    bool alone = member->who.kind == IDENTITY_SEND_ONLY;
    int64_t expected_ms = member->chain.granted_ms ? 2 * MEMBER_PATIENCE_MS : member->hold_ms;
    member->exchange = (member_exchange){
        .wanted_senders = g_hash_table_new(NULL, NULL),
        .expect_groups_until_ms = alone ? 0 : member->clock.steady_ms + expected_ms,
        .backoff_ms = FIRST_BACKOFF_MS,
        .answered = alone,
        .reply = secret_bytes_new(0),
    };
}

void exchange_stop(ferrule_member *member)
{
    g_clear_pointer(&member->exchange.wanted_senders, g_hash_table_unref);
    g_clear_pointer(&member->exchange.reply, secret_bytes_free);
    join_reply_key_clear(&member->exchange.reply_key);
}

void exchange_want_keys(ferrule_member *member)
{
    member_exchange *exchange = &member->exchange;
    exchange->keys_due_ms = MIN(exchange->keys_due_ms, exchange->last_asked_ms + HINT_INTERVAL_MS);
}

void exchange_want_sender(ferrule_member *member, uint32_t sender)
{
    member_exchange *exchange = &member->exchange;
    exchange->senders_wanted_until_ms = member->clock.steady_ms + member->hold_ms;
    if (g_hash_table_size(exchange->wanted_senders) < MAX_WANTED_SENDERS)
        g_hash_table_add(exchange->wanted_senders, GUINT_TO_POINTER(sender));
}

static void discard_reply(member_exchange *exchange)
{
    secret_bytes_free(exchange->reply);
    exchange->reply = secret_bytes_new(0);
    exchange->pieces = 0;
}

/* Gives up on the outstanding request, and wants again what it asked for. */
static void abandon(ferrule_member *member, int64_t pause_ms)
{
    member_exchange *exchange = &member->exchange;
    if (exchange->asking && exchange->request.operation == JOIN_GET_KEYS)
        exchange->keys_due_ms = 0;
    exchange->asking = false;
    exchange->next_attempt_ms = member->clock.steady_ms + pause_ms;
}

static join_operation next_operation(const ferrule_member *member)
{
    const member_exchange *exchange = &member->exchange;
    int64_t now = member->clock.steady_ms;
    if (member->who.has_next_secret)
        return JOIN_SET_KEY;
    if (now >= exchange->keys_due_ms)
        return JOIN_GET_KEYS;
    if (g_hash_table_size(exchange->wanted_senders) && now >= exchange->senders_due_ms)
        return JOIN_GET_SENDERS;
    return 0;
}

static void fill_request(ferrule_member *member, join_operation operation)
{
    member_exchange *exchange = &member->exchange;
    join_request *request = &exchange->request;
    *request = (join_request){.member = member->who.number,
                              .operation = operation,
                              .from_ms = MAX(member->chain.granted_ms - KEYD_CLOCK_SKEW_MS, 0)};
    crypto_random(request->nonce, sizeof request->nonce);
    memcpy(request->challenge, exchange->challenge, sizeof request->challenge);

    GHashTableIter wanted;
    g_hash_table_iter_init(&wanted, exchange->wanted_senders);
    void *sender;
    while (request->sender_count < JOIN_MAX_SENDERS &&
           g_hash_table_iter_next(&wanted, &sender, NULL))
        request->senders[request->sender_count++] = GPOINTER_TO_UINT(sender);
}

static void ask(ferrule_member *member, join_operation operation)
{
    member_exchange *exchange = &member->exchange;
    fill_request(member, operation);
    discard_reply(exchange);
    exchange->asking = true;
    exchange->attempts++;
    exchange->last_asked_ms = member->clock.steady_ms;
    exchange->next_attempt_ms = member->clock.steady_ms + exchange->backoff_ms +
                                g_random_int_range(0, (gint32)exchange->backoff_ms / 4);
    exchange->backoff_ms = MIN(2 * exchange->backoff_ms, LAST_BACKOFF_MS);
    if (operation == JOIN_GET_KEYS)
        exchange->keys_due_ms = CLOCK_NEVER;

    uint8_t buffer[JOIN_MAX_APPLICATION];
    bytes_writer message = BYTES_WRITER(buffer);
    bool written = operation == JOIN_SET_KEY
                       ? renewal_write_request(member, &message, &exchange->denial)
                       : join_request_seal(&exchange->request, &exchange->pair, &message);
    if (written) {
        member->statistics.key_requests++;
        member->send_key_request(member->transport, message.data, message.size);
    }
}

void exchange_poll(ferrule_member *member)
{
    member_exchange *exchange = &member->exchange;
    if (member->who.kind == IDENTITY_SEND_ONLY ||
        member->clock.steady_ms < exchange->next_attempt_ms)
        return;
    if (exchange->asking) {
        abandon(member, 0);
        renewal_adopt_newer(member); /* keyd does not answer a key that is two changes old */
    }
    if (member->clock.steady_ms >= exchange->senders_wanted_until_ms)
        g_hash_table_remove_all(exchange->wanted_senders);
    join_operation operation = next_operation(member);
    if (operation)
        ask(member, operation);
}

void ferrule_member_refresh(ferrule_member *member, int64_t now_ms)
{
    member_set_time(member, now_ms);
    abandon(member, 0);
    member->exchange.keys_due_ms = 0;
    member->exchange.backoff_ms = FIRST_BACKOFF_MS;
    exchange_poll(member);
}

/* keyd read its clock between our asking and its answer arriving. Move only as far as that proves
 * we must, so that a broker which delays the answer cannot shift our time. */
static void correct_clock(ferrule_member *member, int64_t keyd_ms)
{
    member_clock *clock = &member->clock;
    clock->offset_ms = CLAMP(clock->offset_ms, keyd_ms - clock->steady_ms,
                             keyd_ms - member->exchange.last_asked_ms);
}

static void deny(ferrule_member *member, grant_status status)
{
    static const char *const causes[] = {
        [GRANT_REVOKED] = "has been revoked",
        [GRANT_SUPERSEDED] = "has a newer key than this one, or its token was already used",
        [GRANT_EXPIRED] = "has a token or certificate that has expired",
        [GRANT_UNTRUSTED] =
            "offered a certificate that is not in its name or not from a trusted CA",
    };
    member_exchange *exchange = &member->exchange;
    bool news = ferrule_member_ready(member, NULL);
    error_format(&exchange->denial, FERRULE_DENIED,
                 "%s %s; to enrol it anew, see: ferrule member add --help", member->who.name,
                 status < G_N_ELEMENTS(causes) ? causes[status] : "was refused by keyd");
    abandon(member, DENIED_RETRY_MS);
    keychain_forget_all(&member->chain);
    member->cache_is_stale = true;
    exchange->expect_groups_until_ms = 0;
    if (news)
        member_report(member, &exchange->denial);
}

static void take_grant(ferrule_member *member, const grant_head *head, bytes records)
{
    member_exchange *exchange = &member->exchange;
    const join_request *request = &exchange->request;
    bool all_groups = request->operation == JOIN_GET_KEYS;
    uint64_t learnt = member->chain.senders_learnt;
    if (!keychain_accept(&member->chain, all_groups ? KEYCHAIN_ALL_GROUPS : KEYCHAIN_SENDERS_ONLY,
                         records, head->time_ms)) {
        member->statistics.key_messages_refused++;
        abandon(member, LAST_BACKOFF_MS);
        return;
    }
    int64_t now = member->clock.steady_ms;
    exchange->asking = false;
    exchange->next_attempt_ms = 0;
    exchange->denial.status = FERRULE_OK;
    member->cache_is_stale = true;
    for (size_t i = 0; i < request->sender_count; i++)
        g_hash_table_remove(exchange->wanted_senders, GUINT_TO_POINTER(request->senders[i]));
    /* Asking about real senders is bounded by their number. Only asking in vain needs a pause. */
    if (request->sender_count && member->chain.senders_learnt == learnt)
        exchange->senders_due_ms = now + HINT_INTERVAL_MS;
    if (all_groups) {
        exchange->answered = true;
        if (exchange->keys_due_ms > now)
            exchange->expect_groups_until_ms = 0;
        exchange->keys_due_ms = MIN(exchange->keys_due_ms, now + head->wait_ms);
    }
    receiver_retry_held(member, request);

    ferrule_error trouble;
    if (all_groups && head->replace_key && !renewal_begin(member, &trouble))
        member_report(member, &trouble);
}

static void take_new_key(ferrule_member *member)
{
    ferrule_error trouble;
    bool finished = renewal_finish(member, &trouble);
    abandon(member, finished ? 0 : LAST_BACKOFF_MS);
    member->exchange.keys_due_ms = 0;
    if (!finished)
        member_report(member, &trouble);
}

static void take_reply(ferrule_member *member)
{
    member_exchange *exchange = &member->exchange;
    bytes_reader reader = {.rest = bytes_of_array(exchange->reply)};
    grant_head head = grant_read_head(&reader);
    if (reader.failed) {
        member->statistics.key_messages_refused++;
        return;
    }
    correct_clock(member, head.time_ms);
    memcpy(exchange->challenge, head.challenge, sizeof exchange->challenge);
    exchange->backoff_ms = FIRST_BACKOFF_MS;

    if (head.status == GRANT_CHALLENGE || head.status == GRANT_BUSY)
        abandon(member, head.wait_ms);
    else if (head.status == GRANT_SUPERSEDED && renewal_adopt_newer(member))
        abandon(member, 0);
    else if (head.status != GRANT_DONE)
        deny(member, head.status);
    else if (exchange->request.operation == JOIN_SET_KEY)
        take_new_key(member);
    else
        take_grant(member, &head, reader.rest);
}

static bool take_piece(ferrule_member *member, bytes message)
{
    member_exchange *exchange = &member->exchange;
    join_piece piece;
    if (!join_piece_parse(message, &piece))
        return false;
    /* Another process with this identity, or a repeat: not for us, and not wrong. */
    if (!exchange->asking || memcmp(piece.echo, exchange->request.nonce, sizeof piece.echo) != 0 ||
        piece.index != exchange->pieces)
        return true;
    if (piece.index == 0 && !join_reply_key_derive(&exchange->reply_key, &exchange->pair,
                                                   exchange->request.nonce, piece.salt))
        return false;

    uint8_t buffer[JOIN_PIECE_PAYLOAD];
    bytes_writer plain = BYTES_WRITER(buffer);
    if (!join_piece_open(&exchange->reply_key, &piece, &plain))
        return false;
    buffer_append(exchange->reply, bytes_written(&plain));
    crypto_wipe(buffer, sizeof buffer);
    exchange->next_attempt_ms =
        MAX(exchange->next_attempt_ms, member->clock.steady_ms + FIRST_BACKOFF_MS);
    if (++exchange->pieces == piece.count) {
        take_reply(member);
        discard_reply(exchange);
    }
    return true;
}

static bool take_notice(ferrule_member *member, bytes message)
{
    member_exchange *exchange = &member->exchange;
    join_notice notice;
    if (!join_notice_parse(message, &notice))
        return false;
    keychain_group *group = keychain_group_numbered(&member->chain, notice.group);
    bool new_key = group && notice.generation > MAX(group->manifest.generation, group->announced);
    bool new_rights = notice.member == member->who.number && notice.time_ms > exchange->noticed_ms;
    if (!new_key && !new_rights) {
        /* It may be of a group that the outstanding request is about to grant. */
        if (!group && notice.group && exchange->asking && !exchange->answered)
            exchange_want_keys(member);
        return true;
    }
    if (!statement_holds(join_notice_statement(&notice, member->who.deployment),
                         member->chain.issuer, notice.signature)) {
        exchange_want_keys(member); /* keyd may have a new signing key */
        return false;
    }
    if (new_key) {
        group->announced = notice.generation;
        group->announced_ms = member->clock.steady_ms;
    } else {
        exchange->noticed_ms = notice.time_ms;
        exchange->expect_groups_until_ms = member->clock.steady_ms + member->hold_ms;
    }
    exchange->keys_due_ms = 0;
    if (!exchange->asking)
        exchange->next_attempt_ms = 0;
    return true;
}

void ferrule_member_key_message(ferrule_member *member, int64_t now_ms, const uint8_t *message,
                                size_t size)
{
    member_set_time(member, now_ms);
    bytes received = {message, size};
    bool sound = join_type_of(received) == JOIN_NOTICE ? take_notice(member, received)
                                                       : take_piece(member, received);
    member->statistics.key_messages_refused += !sound;
    exchange_poll(member);
}
