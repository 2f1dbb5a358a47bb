/* libcoap repeats a lost request after two seconds and cannot be set below one, which on a lossy
 * plant network would leave it idle nearly all the time. So a caller measures round trips as TCP
 * does (RFC 6298), as RFC 7252, section 4.8.1, allows, and hands libcoap each repeat itself. */
#include "common/sdk/coap/caller_private.h"
#include "common/sdk/core/crypto.h"
#include "common/sdk/member/clock.h"

enum {
    FIRST_PATIENCE_MS = 1000,
    LEAST_PATIENCE_MS = 20,
    MOST_PATIENCE_MS = 8000,
    RECONNECT_MS = 250,
    REFUSAL_MS = 5000,
    SILENCE_MS = 10 * 1000, /* after this, the server may have forgotten the connection */
    UNLIMITED = UINT16_MAX,
};

static call *call_with_token(const caller *line, bytes token)
{
    uint64_t number = 0;
    if (token.size != sizeof number)
        return NULL;
    memcpy(&number, token.data, sizeof number);
    return g_hash_table_lookup(line->calls, &number);
}

static coap_response_t on_response(coap_session_t *session, const coap_pdu_t *sent G_GNUC_UNUSED,
                                   const coap_pdu_t *pdu, const coap_mid_t id G_GNUC_UNUSED)
{
    bool is_ours = coap_session_get_type(session) == COAP_SESSION_TYPE_CLIENT;
    caller *line = is_ours ? coap_session_get_app_data(session) : NULL;
    packet response;
    packet_texts room;
    if (!line || packet_read(pdu, &response, &room) != 0)
        return COAP_RESPONSE_OK;
    line->has_answered = true;
    line->heard_ms = clock_steady_ms();
    call *request = call_with_token(line, response.token);
    if (request)
        call_take(request, &response);
    /* A reset ends an observation that we no longer have. */
    bool unwanted = !request && response.type == COAP_MESSAGE_CON &&
                    !COAP_PROTO_RELIABLE(line->place.transport);
    return unwanted ? COAP_RESPONSE_FAIL : COAP_RESPONSE_OK;
}

static void on_failure(coap_session_t *session, const coap_pdu_t *sent G_GNUC_UNUSED,
                       coap_nack_reason_t reason)
{
    ((caller *)coap_session_get_app_data(session))->refused |= reason == COAP_NACK_ICMP_ISSUE;
}

caller *caller_new(station *post, const caller_options *options, ferrule_error *error)
{
    caller *line = g_new(caller, 1);
    *line = (caller){
        .post = post,
        .login = {g_strdup(options->login.username), g_strdup(options->login.password)},
        .window = CLAMP(options->window, 1, CALLER_MAX_WINDOW),
        .timeout_ms = options->timeout_ms,
        .calls = g_hash_table_new(g_int64_hash, g_int64_equal),
    };
    crypto_random(&line->next_token, sizeof line->next_token);
    post->client.on_failure = on_failure;
    coap_register_response_handler(post->context, on_response);
    if (locator_parse_origin(options->url, &line->place, error) &&
        (line->place.transport != COAP_PROTO_DTLS ||
         station_check_login(&line->login, line->place.origin, error)) &&
        locator_resolve(&line->place, &line->address, error))
        return line;
    caller_free(line);
    return NULL;
}

static void disconnect(caller *line)
{
    coap_session_t *session = g_steal_pointer(&line->session);
    if (!session)
        return;
    coap_session_set_app_data(session, NULL);
    coap_session_disconnected(session, COAP_NACK_NOT_DELIVERABLE);
    coap_session_release(session);
}

void caller_free(caller *line)
{
    if (!line)
        return;
    g_autoptr(GList) calls = g_hash_table_get_keys(line->calls);
    for (const GList *link = calls; link; link = link->next)
        call_cancel(link->data);
    disconnect(line);
    g_hash_table_unref(line->calls);
    locator_clear(&line->place);
    g_free(line->login.username);
    g_free(line->login.password);
    g_free(line);
}

const char *caller_origin(const caller *line)
{
    return line->place.origin;
}

static coap_session_t *open_session(const caller *line)
{
    if (line->place.transport != COAP_PROTO_DTLS)
        return coap_new_client_session(line->post->context, NULL, &line->address,
                                       line->place.transport);
    const station_login *login = &line->login;
    coap_dtls_cpsk_t setup = {
        .version = COAP_DTLS_CPSK_SETUP_VERSION,
        .psk_info = {{strlen(login->username), (const uint8_t *)login->username},
                     {strlen(login->password), (const uint8_t *)login->password}}};
    return coap_new_client_session_psk2(line->post->context, NULL, &line->address, COAP_PROTO_DTLS,
                                        &setup);
}

bool caller_is_connected(caller *line, int64_t now_ms)
{
    if (!line->session && now_ms >= line->next_connect_ms) {
        line->next_connect_ms = now_ms + RECONNECT_MS;
        line->heard_ms = now_ms;
        line->refused = !(line->session = open_session(line));
        if (line->session) {
            coap_session_set_app_data(line->session, line);
            coap_session_set_nstart(line->session, UNLIMITED);
        }
    }
    if (!line->session || coap_session_get_state(line->session) != COAP_SESSION_STATE_ESTABLISHED)
        return false;
    /* The least that it allows; and only now, since it limits DTLS's handshake too. */
    coap_session_set_max_retransmit(line->session, 1);
    return true;
}

/* A response to a repeated request may be to any of its copies. */
void caller_time_exchange(caller *line, const call *request)
{
    if (request->transmissions != 1) {
        line->unmeasured++;
        return;
    }
    line->unmeasured = 0;
    int64_t taken_us = g_get_monotonic_time() - request->sent_us;
    if (line->smoothed_us) {
        line->deviation_us += (ABS(taken_us - line->smoothed_us) - line->deviation_us) / 4;
        line->smoothed_us += (taken_us - line->smoothed_us) / 8;
    } else {
        line->smoothed_us = taken_us + 1;
        line->deviation_us = taken_us / 2;
    }
}

/* It is worked out afresh each time, so that calls in flight gain from what others have measured.
 * If every exchange needs a repeat, the path may have slowed, and the wait grows. */
static int64_t next_transmission(const caller *line, const call *request)
{
    if (request->transmissions == 0)
        return request->resting_ms;
    if (COAP_PROTO_RELIABLE(line->place.transport))
        return CLOCK_NEVER;
    int64_t measured_ms = (line->smoothed_us + 4 * line->deviation_us) / 1000;
    int64_t patience_ms = line->smoothed_us
                              ? MAX(measured_ms, LEAST_PATIENCE_MS) << MIN(line->unmeasured / 4, 6)
                              : FIRST_PATIENCE_MS;
    return request->resting_ms +
           (int64_t)MIN((double)patience_ms * request->backoff, MOST_PATIENCE_MS);
}

static bool window_admits(const caller *line)
{
    for (const GList *link = line->in_flight.head; link; link = link->next) {
        const call *request = link->data;
        if (request->serial && line->next_serial - request->serial + 1 >= line->window)
            return false;
    }
    return true;
}

bool caller_has_room(const caller *line)
{
    return line->waiting.length == 0 && window_admits(line);
}

/* A handler may end any other call, so the chosen ones are looked up again by their tokens. */
static void fail_calls(caller *line, bool idle_only, const ferrule_error *failure)
{
    g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GHashTableIter all;
    g_hash_table_iter_init(&all, line->calls);
    for (void *each; g_hash_table_iter_next(&all, &each, NULL);)
        if (!idle_only || !((call *)each)->queue)
            g_array_append_vals(tokens, each, 1);
    for (guint i = 0; i < tokens->len; i++) {
        call *request = g_hash_table_lookup(line->calls, &g_array_index(tokens, uint64_t, i));
        if (request)
            call_fail(request, failure);
    }
}

static const char *advice(const caller *line)
{
    return line->place.transport == COAP_PROTO_DTLS
               ? "check that it is running, and the username and password"
               : "check that it is running";
}

bool caller_has_answered(const caller *line, ferrule_error *error)
{
    return line->has_answered || error_set(error, FERRULE_UNREACHABLE, "%s has not answered; %s",
                                           line->place.origin, advice(line));
}

static bool has_lost_session(const caller *line, int64_t now_ms)
{
    if (!line->session || line->place.transport == COAP_PROTO_UDP)
        return false;
    const call *oldest = line->in_flight.head ? line->in_flight.head->data : NULL;
    return coap_session_get_state(line->session) == COAP_SESSION_STATE_NONE ||
           (oldest && now_ms - MAX(line->heard_ms, oldest->sent_us / 1000) > SILENCE_MS);
}

/* A server that has never answered is taken at the network's word. One that has may be restarting,
 * and is waited for. */
static void check_session(caller *line, int64_t now_ms)
{
    bool lost = has_lost_session(line, now_ms);
    /* A handshake that takes long to fail has only lost its datagrams. */
    bool refused = line->refused || (lost && now_ms - line->heard_ms < REFUSAL_MS);
    if (!lost && !refused)
        return;
    ferrule_error failure;
    error_format(&failure, FERRULE_UNREACHABLE, "cannot reach %s; %s", line->place.origin,
                 advice(line));
    line->refused = false;
    if (lost) {
        disconnect(line);
        for (GList *link = line->in_flight.head; link; link = link->next)
            call_start(link->data, 0);
    }
    fail_calls(line, line->has_answered || !refused, &failure);
}

static call *find_overdue(const caller *line, int64_t now_ms)
{
    for (const GList *link = line->in_flight.head; link; link = link->next)
        if (((call *)link->data)->deadline_ms <= now_ms)
            return link->data;
    call *next = line->waiting.head ? line->waiting.head->data : NULL;
    return next && next->deadline_ms <= now_ms ? next : NULL;
}

static void time_out(call *request)
{
    const caller *line = request->line;
    ferrule_error failure;
    if (request->busy)
        error_format(&failure, FERRULE_UNREACHABLE, "%s is unavailable: %s; try again later",
                     line->place.origin, request->busy);
    else
        error_format(&failure, FERRULE_UNREACHABLE, "%s has not answered for %g s; %s",
                     line->place.origin, line->timeout_ms / 1000.0, advice(line));
    call_fail(request, &failure);
}

int64_t caller_attend(caller *line, int64_t now_ms)
{
    check_session(line, now_ms);
    for (call *request; (request = find_overdue(line, now_ms));)
        time_out(request);
    while (line->waiting.head && window_admits(line)) {
        call *request = line->waiting.head->data;
        request->serial = ++line->next_serial;
        call_start(request, 0);
    }
    int64_t next_ms = CLOCK_NEVER;
    for (const GList *link = line->in_flight.head; link; link = link->next) {
        call *request = link->data;
        if (next_transmission(line, request) <= now_ms && caller_is_connected(line, now_ms))
            call_transmit(request, now_ms);
        int64_t due_ms = next_transmission(line, request);
        due_ms = due_ms > now_ms ? due_ms : now_ms + RECONNECT_MS;
        next_ms = MIN(next_ms, MIN(due_ms, request->deadline_ms));
    }
    return next_ms;
}
