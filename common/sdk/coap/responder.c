#include "common/sdk/coap/responder_private.h"

#include "common/sdk/core/frame.h"
#include "common/sdk/member/buffer.h"
#include "common/sdk/member/clock.h"

enum {
    ANSWER_BYTES = 8 << 20,
    TRANSFER_BYTES = 8 << 20,
    KEPT_BYTES = 8 << 20,
    BOOKKEEPING_BYTES = 1024,          /* with the session that a kept request holds open */
    EXCHANGE_LIFETIME_MS = 247 * 1000, /* RFC 7252, section 4.8.2 */
    TRANSFER_PATIENCE_MS = 93 * 1000,  /* MAX_TRANSMIT_WAIT, in the same place */
    MAX_NAME = 2 * PACKET_MAX_RECEIVED,
    TAIL_SIZE = CRYPTO_TAG_SIZE,
};

void responder_name_session(bytes_writer *name, const coap_session_t *session)
{
    const coap_address_t *remote = coap_session_get_addr_remote(session);
    bytes_write_number(name, coap_session_get_proto(session), 1);
    bytes_write_number(name, coap_address_get_port(remote), 2);
    bytes_write_sized(name,
                      remote->addr.sa.sa_family == AF_INET
                          ? (bytes){(const uint8_t *)&remote->addr.sin.sin_addr, 4}
                          : (bytes){remote->addr.sin6.sin6_addr.s6_addr, 16},
                      1);
}

/* Whatever is sealed ends in a tag or a signature, which tells it from all else. */
static void write_tail(bytes_writer *name, bytes payload)
{
    bytes_write_number(name, payload.size, 4);
    if (payload.size >= TAIL_SIZE)
        bytes_write(name, payload.data + payload.size - TAIL_SIZE, TAIL_SIZE);
}

/* A client that is challenged sends the same frame under a new message id, and a late copy of the
 * first may follow it. So a whole frame is known by itself, and anything else by its id. */
static memo_key repeat_key(const responder *desk, const coap_session_t *session,
                           const packet *request)
{
    uint8_t buffer[MAX_NAME];
    bytes_writer name = BYTES_WRITER(buffer);
    bool is_whole =
        request->payload.size >= TAIL_SIZE && !request->upload.size && !request->download.offset;
    responder_name_session(&name, session);
    bytes_write_sized(&name, request->token, 1);
    bytes_write_number(&name, request->code, 1);
    bytes_write_number(&name, request->observe.value, 1);
    bytes_write_number(&name, is_whole ? 0 : (uint64_t)request->id + 1, 3);
    write_tail(&name, request->payload);
    bytes_write_label(&name, request->path);
    return memo_key_of(&desk->answers, bytes_written(&name));
}

/* Not the token: clients change it from block to block. */
memo_key responder_transfer_key(const return_address *back, const char *path, const char *query)
{
    uint8_t buffer[MAX_NAME];
    bytes_writer name = BYTES_WRITER(buffer);
    responder_name_session(&name, back->session);
    bytes_write_sized(&name, (bytes){back->tag, back->tag_size}, 1);
    bytes_write_sized(&name, bytes_of_text(path), 2);
    bytes_write_label(&name, query ? query : "");
    return memo_key_of(&back->desk->downloads, bytes_written(&name));
}

void responder_send(const return_address *back, packet response)
{
    responder *desk = back->desk;
    response.type = back->type;
    response.id = back->type == COAP_MESSAGE_ACK ? back->id : coap_new_message_id(back->session);
    response.token = (bytes){back->token, back->token_size};
    if (response.code == COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE)
        response.max_age = PACKET_NUMBER(1);
    if (peer_may_send(desk, back->session, sizeof response + response.payload.size))
        packet_send(back->session, &response);
}

/* A failure of ours is not remembered, so that a repeat may fare better. */
static void send_and_remember(const return_address *back, const packet *response)
{
    responder *desk = back->desk;
    responder_send(back, *response);
    if (back->remembered && COAP_RESPONSE_CLASS(response->code) == 5)
        memo_drop(&desk->answers, back->repeat);
    else if (back->remembered)
        memo_put(&desk->answers, back->repeat, packet_copy(response),
                 sizeof *response + response->payload.size, desk->now_ms + EXCHANGE_LIFETIME_MS);
}

static uint16_t block_size_for(const return_address *back)
{
    return back->download.size ? back->download.size : PACKET_MAX_BLOCK;
}

static bool needs_blocks(const return_address *back, answer given)
{
    return packet_is_success(given.code) &&
           (back->download.offset || given.payload.size > block_size_for(back));
}

void responder_cut(const return_address *back, const memo_key *transfer, answer given,
                   packet *response, memo_key *entity_tag)
{
    responder *desk = back->desk;
    size_t offset = back->download.offset, total = given.payload.size;
    *response = (packet){.code = given.code, .payload = given.payload};
    if (!needs_blocks(back, given))
        return;
    if (offset >= total) {
        *response = (packet){.code = COAP_RESPONSE_CODE_BAD_OPTION};
        return;
    }
    uint8_t buffer[2 * TAIL_SIZE];
    bytes_writer name = BYTES_WRITER(buffer);
    write_tail(&name, given.payload);
    *entity_tag = memo_key_of(&desk->downloads, bytes_written(&name));
    uint16_t size = block_size_for(back);
    response->entity_tag = (bytes){(const uint8_t *)entity_tag, PACKET_TAG_SIZE};
    response->download =
        (packet_block){.size = size, .more = total - offset > size, .offset = (uint32_t)offset};
    response->payload = (bytes){given.payload.data + offset, MIN(size, total - offset)};
    if (response->download.more)
        memo_put(&desk->downloads, *transfer,
                 given.holder ? g_bytes_ref(given.holder) : g_bytes_new(given.payload.data, total),
                 total, desk->now_ms + TRANSFER_PATIENCE_MS);
}

void inquiry_answer(inquiry *asked, answer given)
{
    const return_address *back = &asked->back;
    memo_key transfer = {0}, entity_tag;
    packet response;
    if (needs_blocks(back, given))
        transfer = responder_transfer_key(back, asked->path, asked->query);
    responder_cut(back, &transfer, given, &response, &entity_tag);
    if (asked->observer)
        watch_begin(asked->observer, &response);
    if (packet_is_success(response.code))
        response.upload = back->upload;
    send_and_remember(back, &response);
    if (asked->kept_bytes) {
        back->desk->kept_bytes -= asked->kept_bytes;
        coap_session_release(back->session);
        g_free(asked);
    }
}

static const char *keep_text(bytes_writer *tail, const char *text)
{
    const char *copy = text ? (const char *)tail->data + tail->size : NULL;
    bytes_write(tail, text, text ? strlen(text) + 1 : 0);
    return copy;
}

inquiry *inquiry_keep(inquiry *asked)
{
    responder *desk = asked->back.desk;
    size_t size = asked->payload.size + strlen(asked->path) + 1 +
                  (asked->query ? strlen(asked->query) + 1 : 0);
    size_t cost = size + BOOKKEEPING_BYTES;
    if (desk->kept_bytes + cost > KEPT_BYTES) {
        desk->counts.overloads++;
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE,
                                           "too many requests are waiting"));
        return NULL;
    }
    inquiry *kept = g_malloc(sizeof *kept + size);
    bytes_writer tail = {.data = (uint8_t *)(kept + 1), .capacity = size};
    *kept = *asked;
    bytes_write(&tail, asked->payload.data, asked->payload.size);
    kept->payload = bytes_written(&tail);
    kept->path = keep_text(&tail, asked->path);
    kept->query = keep_text(&tail, asked->query);
    kept->origin = NULL;
    kept->kept_bytes = cost;
    desk->kept_bytes += cost;
    coap_session_reference(kept->back.session);
    if (kept->back.remembered) /* with no code, so that repeats are ignored */
        memo_put(&desk->answers, kept->back.repeat, g_new0(packet, 1), sizeof(packet),
                 desk->now_ms + EXCHANGE_LIFETIME_MS);
    return kept;
}

static void refuse_size(const return_address *back, packet_block advice)
{
    back->desk->counts.oversized++;
    responder_send(back, (packet){.code = COAP_RESPONSE_CODE_REQUEST_TOO_LARGE,
                                  .upload = advice,
                                  .size_limit = PACKET_NUMBER(FRAME_MAX_SIZE)});
}

/* The whole body once its last block has come. Before that, it has answered and returns NULL. */
static GByteArray *gather(inquiry *asked)
{
    const return_address *back = &asked->back;
    responder *desk = back->desk;
    memo_key key = responder_transfer_key(back, asked->path, asked->query);
    g_autoptr(GByteArray) body =
        back->upload.offset ? memo_take(&desk->uploads, key) : g_byte_array_new();
    if (back->upload.offset + asked->payload.size > FRAME_MAX_SIZE) {
        refuse_size(back, (packet_block){0});
        return NULL;
    }
    if (!body || body->len != back->upload.offset) {
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_INCOMPLETE, "a block is missing"));
        return NULL;
    }
    buffer_append(body, asked->payload);
    if (!back->upload.more)
        return g_steal_pointer(&body);
    size_t allocated = 2 * (size_t)body->len;
    memo_put(&desk->uploads, key, g_steal_pointer(&body), allocated,
             desk->now_ms + TRANSFER_PATIENCE_MS);
    inquiry_answer(asked, (answer){.code = COAP_RESPONSE_CODE_CONTINUE});
    return NULL;
}

/* False if the handler is to make the body again, which only a GET allows. */
static bool continue_download(inquiry *asked)
{
    memo_key key = responder_transfer_key(&asked->back, asked->path, asked->query);
    g_autoptr(GBytes) body = memo_take(&asked->back.desk->downloads, key);
    if (!body && asked->method == COAP_REQUEST_CODE_GET)
        return false;
    answer given = answer_error(COAP_RESPONSE_CODE_INCOMPLETE, "the response is no longer held");
    if (body) {
        bool reads =
            asked->method == COAP_REQUEST_CODE_GET || asked->method == COAP_REQUEST_CODE_FETCH;
        given = (answer){reads ? COAP_RESPONSE_CODE_CONTENT : COAP_RESPONSE_CODE_CHANGED,
                         {g_bytes_get_data(body, NULL), g_bytes_get_size(body)},
                         body};
    }
    inquiry_answer(asked, given);
    return true;
}

static void serve(inquiry *asked, const packet *request)
{
    responder *desk = asked->back.desk;
    if (request->download.offset && continue_download(asked))
        return;
    g_autoptr(GByteArray) body = request->upload.size ? gather(asked) : NULL;
    if (request->upload.size && !body)
        return;
    if (body)
        asked->payload = bytes_of_array(body);
    if (request->observe.present && request->observe.value == COAP_OBSERVE_CANCEL)
        watch_cancel(&asked->back);
    desk->counts.requests++;
    desk->options.on_request(desk->options.context, asked);
}

static void serve_for_proxy(inquiry *asked, const packet *request)
{
    g_auto(locator) target = {0};
    if (!locator_parse(request->proxy_url, &target, NULL) ||
        strlen(target.path) > FERRULE_MAX_TOPIC) {
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_PROXYING_NOT_SUPPORTED,
                                           "that is not a CoAP URL"));
        return;
    }
    asked->origin = target.origin;
    asked->path = *target.path ? target.path : asked->path;
    serve(asked, request);
}

static bool is_repeat(return_address *back, const packet *request)
{
    responder *desk = back->desk;
    if (station_is_stream(back->session))
        return false;
    back->remembered = true;
    back->repeat = repeat_key(desk, back->session, request);
    const packet *earlier = memo_get(&desk->answers, back->repeat);
    desk->counts.duplicates += earlier != NULL;
    if (earlier && earlier->code)
        responder_send(back, *earlier);
    return earlier != NULL;
}

static return_address address_of(responder *desk, coap_session_t *session, const packet *request)
{
    return_address back = {.desk = desk,
                           .session = session,
                           .type =
                               request->type == COAP_MESSAGE_CON ? COAP_MESSAGE_ACK : request->type,
                           .id = request->id,
                           .token_size = (uint8_t)request->token.size,
                           .tag_size = (uint8_t)request->request_tag.size,
                           .upload = request->upload,
                           .download = request->download};
    bytes_write(&BYTES_WRITER(back.token), request->token.data, request->token.size);
    bytes_write(&BYTES_WRITER(back.tag), request->request_tag.data, request->request_tag.size);
    return back;
}

static bool is_harmless(const responder *desk, const packet *request)
{
    return desk->options.is_harmless && !request->upload.size && !request->download.size &&
           !request->proxy_url && desk->options.is_harmless(request);
}

static void on_request(coap_resource_t *resource G_GNUC_UNUSED, coap_session_t *session,
                       const coap_pdu_t *pdu, const coap_string_t *query G_GNUC_UNUSED,
                       coap_pdu_t *unused_response)
{
    coap_pdu_set_type(unused_response, COAP_MESSAGE_NON); /* which, left empty, is not sent */
    responder *desk = station_of(session)->responder;
    if (!desk || coap_session_get_type(session) == COAP_SESSION_TYPE_CLIENT)
        return;
    desk->post->heard++;
    packet request;
    packet_texts room;
    coap_pdu_code_t fault = packet_read(pdu, &request, &room);
    inquiry asked = {.method = request.code,
                     .path = request.path,
                     .query = request.query,
                     .payload = request.payload,
                     .observe = request.observe.present && !request.download.offset &&
                                request.observe.value == COAP_OBSERVE_ESTABLISH,
                     .back = address_of(desk, session, &request)};
    bool proved = peer_find(desk, session, request.echo) != NULL;
    if (request.size > PACKET_MAX_RECEIVED && !station_is_stream(session)) {
        refuse_size(&asked.back, (packet_block){.size = PACKET_MAX_BLOCK});
    } else if (fault) {
        desk->counts.malformed++;
        responder_send(&asked.back, (packet){.code = fault});
    } else if (!proved && !is_harmless(desk, &request)) {
        peer_challenge(&asked.back);
    } else if (!is_repeat(&asked.back, &request)) {
        (request.proxy_url ? serve_for_proxy : serve)(&asked, &request);
    }
}

static void add_resource(coap_context_t *context, coap_resource_t *resource)
{
    for (coap_request_t method = COAP_REQUEST_GET; method <= COAP_REQUEST_IPATCH; method++)
        coap_register_request_handler(resource, method, on_request);
    coap_add_resource(context, resource);
}

responder *responder_new(station *post, const responder_options *options)
{
    responder *desk = post->responder = g_new(responder, 1);
    *desk = (responder){.post = post,
                        .options = *options,
                        .now_ms = clock_steady_ms(),
                        .watches = g_hash_table_new(memo_key_hash, memo_keys_equal)};
    memo_init(&desk->answers, ANSWER_BYTES, g_free);
    memo_init(&desk->uploads, TRANSFER_BYTES, (GDestroyNotify)g_byte_array_unref);
    memo_init(&desk->downloads, TRANSFER_BYTES, (GDestroyNotify)g_bytes_unref);
    post->server = (station_side){watch_on_failure, peer_on_event};
    coap_context_set_max_idle_sessions(post->context, options->max_peers);
    coap_register_ping_handler(post->context, peer_on_ping);
    add_resource(post->context, coap_resource_unknown_init(on_request));
    /* Or libcoap would answer for this path itself, whoever asked and however often. */
    add_resource(post->context,
                 coap_resource_init(coap_make_str_const(COAP_DEFAULT_URI_WELLKNOWN), 0));
    /* With an empty name, libcoap takes every host for its own, and leaves the request to us. */
    if (options->proxies)
        add_resource(post->context,
                     coap_resource_proxy_uri_init(on_request, 1, (const char *[]){""}));
    return desk;
}

void responder_attend(responder *desk, int64_t now_ms)
{
    desk->now_ms = now_ms;
    peer_attend(desk);
    watch_attend(desk);
    memo_expire(&desk->answers, now_ms);
    memo_expire(&desk->uploads, now_ms);
    memo_expire(&desk->downloads, now_ms);
}

void responder_free(responder *desk)
{
    if (!desk)
        return;
    peer_forget_all(desk);
    desk->post->server = (station_side){0};
    desk->post->responder = NULL;
    memo_clear(&desk->answers);
    memo_clear(&desk->uploads);
    memo_clear(&desk->downloads);
    g_hash_table_unref(desk->watches);
    g_free(desk);
}

responder_counts responder_get_counts(const responder *desk)
{
    responder_counts counts = desk->counts;
    counts.malformed += desk->post->malformed;
    counts.observers = g_hash_table_size(desk->watches);
    return counts;
}
