/* A call is a series of steps, each one message and its response: the blocks of the request, and
 * then those of the response. Steps are only prepared here, and caller_attend sends them. */
#include "common/sdk/coap/caller_private.h"
#include "common/sdk/member/buffer.h"
#include "common/sdk/member/clock.h"

enum {
    BUSY_PAUSE_MS = 1000,
    MAX_SETBACKS = 8,
    MAX_RESPONSE_BYTES = 2 << 20, /* above the largest reply from keyd */
    MAX_DIAGNOSTIC = 120,
    REQUEST_TAG_SIZE = 4,
};

#define BACKOFF 1.5

static void move(call *request, GQueue *queue)
{
    if (request->queue == queue)
        return;
    if (request->queue)
        g_queue_unlink(request->queue, &request->link);
    if (queue)
        g_queue_push_tail_link(queue, &request->link);
    request->queue = queue;
}

static void prepare_step(call *request, int64_t delay_ms)
{
    move(request, &request->line->in_flight);
    request->transmissions = 0;
    request->id = COAP_INVALID_MID;
    request->sent_us = g_get_monotonic_time();
    request->resting_ms = delay_ms ? request->sent_us / 1000 + delay_ms : 0;
}

static void extend_deadline(call *request)
{
    request->deadline_ms = clock_steady_ms() + request->line->timeout_ms;
}

void call_start(call *request, int64_t delay_ms)
{
    uint16_t size = packet_block_size(request->path, request->query);
    bool in_blocks = request->payload->len > size;
    request->upload = (packet_block){.size = in_blocks ? size : 0, .more = in_blocks};
    request->download = (packet_block){0};
    request->echo_size = 0;
    g_clear_pointer(&request->gathered, g_byte_array_unref);
    prepare_step(request, delay_ms);
}

static void set_question(call *request, const question *asked)
{
    g_free(request->query);
    g_clear_pointer(&request->payload, g_byte_array_unref);
    request->query = g_strdup(asked->query);
    request->payload = buffer_copy(asked->payload);
    request->setbacks = 0;
    extend_deadline(request);
}

call *caller_ask(caller *line, const question *asked, call_handler handle, void *context)
{
    call *request = g_new(call, 1);
    *request = (call){.token = line->next_token++,
                      .line = line,
                      .handle = handle,
                      .context = context,
                      .link.data = request,
                      .method = asked->method,
                      .path = g_strdup(asked->path),
                      .observe = asked->observe};
    set_question(request, asked);
    g_hash_table_add(line->calls, request);
    if (asked->urgent)
        call_start(request, 0);
    else
        move(request, &line->waiting);
    return request;
}

void call_renew(call *request, const question *asked)
{
    set_question(request, asked);
    call_start(request, 0);
}

bool call_is_in_flight(const call *request)
{
    return request->queue != NULL;
}

static packet packet_of(const call *request)
{
    const uint8_t *token = (const uint8_t *)&request->token;
    size_t low = G_BYTE_ORDER == G_BIG_ENDIAN ? sizeof request->token - REQUEST_TAG_SIZE : 0;
    return (packet){.type = COAP_MESSAGE_CON,
                    .code = request->method,
                    .id = request->id,
                    .token = {token, sizeof request->token},
                    .path = request->path,
                    .query = request->query,
                    .request_tag = {token + low, REQUEST_TAG_SIZE}};
}

void call_transmit(call *request, int64_t now_ms)
{
    caller *line = request->line;
    if (request->transmissions++ == 0) {
        request->id = coap_new_message_id(line->session);
        request->sent_us = g_get_monotonic_time();
        request->backoff = g_random_double_range(1, BACKOFF);
    } else {
        request->backoff *= BACKOFF;
    }
    request->resting_ms = now_ms;

    packet message = packet_of(request);
    message.echo = (bytes){request->echo, request->echo_size};
    message.download = request->download;
    if (!request->download.size) {
        bytes_reader body = {.rest = bytes_of_array(request->payload)};
        bytes_read(&body, request->upload.offset);
        message.upload = request->upload;
        message.payload =
            request->upload.more ? bytes_read(&body, request->upload.size) : body.rest;
        message.observe = (packet_number){request->observe, COAP_OBSERVE_ESTABLISH};
    }
    packet_send(line->session, &message);
}

static void forget(call *request)
{
    move(request, NULL);
    g_hash_table_remove(request->line->calls, request);
}

static void call_free(call *request)
{
    g_clear_pointer(&request->gathered, g_byte_array_unref);
    g_byte_array_unref(request->payload);
    g_free(request->path);
    g_free(request->query);
    g_free(request->busy);
    g_free(request);
}

/* Should the word be lost, the reset that answers a later notification ends the observation. */
void call_cancel(call *request)
{
    if (!request)
        return;
    coap_session_t *session = request->line->session;
    if (request->observe && session &&
        coap_session_get_state(session) == COAP_SESSION_STATE_ESTABLISHED) {
        packet farewell = packet_of(request);
        farewell.type = COAP_MESSAGE_NON;
        farewell.id = coap_new_message_id(session);
        farewell.observe = PACKET_NUMBER(COAP_OBSERVE_CANCEL);
        packet_send(session, &farewell);
    }
    forget(request);
    call_free(request);
}

static void hand_over(call *request, const outcome *result)
{
    if (!result->continues)
        forget(request);
    request->handle(request->context, result);
    if (!result->continues)
        call_free(request);
}

void call_fail(call *request, const ferrule_error *failure)
{
    hand_over(request, &(outcome){.failure = failure});
}

/* Anyone on the path may have written it. */
static char *read_diagnostic(const packet *response)
{
    const char *phrase = coap_response_phrase((unsigned char)response->code);
    char *text = response->payload.size ? g_strndup((const char *)response->payload.data,
                                                    MIN(response->payload.size, MAX_DIAGNOSTIC))
                                        : g_strdup(phrase ? phrase : "an unknown code");
    for (char *at = text; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : '?';
    return text;
}

static void refuse(call *request, const packet *response)
{
    int number = packet_code_number(response->code);
    bool denied = response->code == COAP_RESPONSE_CODE_UNAUTHORIZED ||
                  response->code == COAP_RESPONSE_CODE_FORBIDDEN;
    ferrule_status status = denied ? FERRULE_DENIED : FERRULE_INVALID;
    g_autofree char *diagnostic = read_diagnostic(response);
    ferrule_error failure;
    error_format(&failure, number >= 500 ? FERRULE_UNREACHABLE : status,
                 "%s/%.100s answered %d.%02d: %s", request->line->place.origin, request->path,
                 number / 100, number % 100, diagnostic);
    hand_over(request, &(outcome){response->code, response->payload, false, &failure});
}

/* The same request may yet succeed. Only an observation's owner can know whether it should. */
static bool start_again(call *request, const packet *response)
{
    if (response->code == COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE && !request->observe) {
        g_free(request->busy);
        request->busy = read_diagnostic(response);
        call_start(request, BUSY_PAUSE_MS);
        return true;
    }
    if (++request->setbacks > MAX_SETBACKS)
        return false;
    if (response->code == COAP_RESPONSE_CODE_UNAUTHORIZED && response->echo.size) {
        memcpy(request->echo, response->echo.data, response->echo.size);
        request->echo_size = (uint8_t)response->echo.size;
        prepare_step(request, 0);
        return true;
    }
    bool lost_upload = response->code == COAP_RESPONSE_CODE_INCOMPLETE && !request->download.size;
    if (lost_upload)
        call_start(request, 0);
    return lost_upload;
}

static void advance(call *request)
{
    request->echo_size = 0;
    extend_deadline(request);
    prepare_step(request, 0);
}

/* The server may ask for smaller blocks (RFC 7959, section 2.5). */
static void continue_upload(call *request, const packet *response)
{
    packet_block *block = &request->upload;
    block->offset += block->size;
    if (response->upload.size)
        block->size = MIN(block->size, response->upload.size);
    block->more = request->payload->len - block->offset > block->size;
    advance(request);
}

static uint64_t entity_tag_of(const packet *response)
{
    return bytes_read_number(&(bytes_reader){.rest = response->entity_tag},
                             response->entity_tag.size);
}

static void come_to_rest(call *request)
{
    move(request, NULL);
    request->serial = 0;
    request->registered = true;
    request->download = (packet_block){0};
}

static bool continues(const call *request, const packet *response)
{
    return request->observe && response->observe.present;
}

static void take_block(call *request, const packet *response)
{
    const packet_block *block = &response->download;
    if (block->offset == 0) {
        g_clear_pointer(&request->gathered, g_byte_array_unref);
        request->gathered = g_byte_array_new();
        request->entity_tag = entity_tag_of(response);
        request->gathered_continues = continues(request, response);
    }
    if (!request->gathered || request->gathered->len != block->offset ||
        request->entity_tag != entity_tag_of(response) || block->offset > MAX_RESPONSE_BYTES ||
        (block->more && response->payload.size == 0)) {
        ferrule_error failure;
        error_format(&failure, FERRULE_UNREACHABLE,
                     "%s/%.100s changed while its blocks were being read; try again",
                     request->line->place.origin, request->path);
        call_fail(request, &failure);
        return;
    }
    buffer_append(request->gathered, response->payload);
    if (block->more) {
        request->download = (packet_block){.size = block->size, .offset = request->gathered->len};
        advance(request);
        return;
    }
    g_autoptr(GByteArray) whole = g_steal_pointer(&request->gathered);
    come_to_rest(request);
    hand_over(request,
              &(outcome){response->code, bytes_of_array(whole), request->gathered_continues, NULL});
}

/* Whether it answers the step in flight. A separate response has only its token to go by. */
static bool answers_step(const call *request, const packet *response)
{
    if (!request->transmissions || request->queue != &request->line->in_flight)
        return false;
    if (response->type == COAP_MESSAGE_ACK)
        return response->id == request->id;
    if (!continues(request, response))
        return true;
    return !request->download.size &&
           (!request->registered || COAP_PROTO_RELIABLE(request->line->place.transport));
}

static bool is_news(const call *request, const packet *response)
{
    bool repeats = response->observe.present && request->sequence.present &&
                   response->observe.value == request->sequence.value;
    bool is_notification = response->observe.present || !packet_is_success(response->code);
    return request->observe && response->type != COAP_MESSAGE_ACK && is_notification && !repeats;
}

void call_take(call *request, const packet *response)
{
    bool solicited = answers_step(request, response);
    if (!solicited && !is_news(request, response))
        return;
    if (solicited)
        caller_time_exchange(request->line, request);
    if (response->observe.present)
        request->sequence = response->observe;

    if (!packet_is_success(response->code)) {
        if (!solicited || !start_again(request, response))
            refuse(request, response);
    } else if (solicited && request->upload.more && !request->download.size) {
        continue_upload(request, response);
    } else if (response->download.more || response->download.offset) {
        take_block(request, response);
    } else {
        if (solicited)
            come_to_rest(request);
        hand_over(request, &(outcome){response->code, response->payload,
                                      continues(request, response), NULL});
    }
}
