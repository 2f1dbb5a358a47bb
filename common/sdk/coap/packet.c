#include "common/sdk/coap/packet.h"

#include <glib.h>

enum {
    SMALLEST_BLOCK = 16,
    LARGEST_EXPONENT = 6,
    BERT = 7,
    MORE = 8,
    MOST_OTHER_OPTIONS = 64, /* with the header and the token */
    OPTION_PADDING = 65020,  /* elective, safe to forward, and no part of a cache key */
    PADDING_HEAD = 3,
    ALIGNMENT = 4,
};

typedef struct {
    bytes_writer text;
    bool begun;
} joiner;

typedef struct {
    joiner path, query;
    bytes proxy_uri, scheme, host;
    packet_number port;
    bool faulty;
} request_target;

static bool holds(bytes value, char character)
{
    return value.size && memchr(value.data, character, value.size);
}

/* A part with the separator in it would give two targets one name. */
static void join(joiner *whole, bytes part, char separator)
{
    whole->text.failed |= holds(part, separator) || holds(part, '\0');
    bytes_write(&whole->text, &separator, whole->begun);
    bytes_write(&whole->text, part.data, part.size);
    whole->begun = true;
}

static const char *finish(joiner *whole)
{
    bytes_write(&whole->text, "", 1);
    return whole->text.failed ? "" : (const char *)whole->text.data;
}

static packet_number read_number(bytes value)
{
    return PACKET_NUMBER(coap_decode_var_bytes(value.data, MIN(value.size, sizeof(uint32_t))));
}

static packet_block read_block(bytes value)
{
    uint32_t number = read_number(value).value & 0xFFFFFF;
    uint16_t size = (uint16_t)(SMALLEST_BLOCK << MIN(number & 7, LARGEST_EXPONENT));
    return (packet_block){size, number & MORE, (number >> 4) * size, (number & 7) == BERT};
}

static void read_option(coap_option_num_t number, bytes value, packet *message,
                        request_target *target)
{
    switch (number) {
    case COAP_OPTION_URI_PATH:
        join(&target->path, value, '/');
        break;
    case COAP_OPTION_URI_QUERY:
        join(&target->query, value, '&');
        break;
    case COAP_OPTION_URI_HOST:
        target->host = value;
        break;
    case COAP_OPTION_URI_PORT:
        target->port = read_number(value);
        break;
    case COAP_OPTION_PROXY_URI:
        target->proxy_uri = value;
        break;
    case COAP_OPTION_PROXY_SCHEME:
        target->scheme = value;
        break;
    case COAP_OPTION_IF_MATCH:
    case COAP_OPTION_IF_NONE_MATCH:
        target->faulty = true; /* critical, and not honoured */
        break;
    case COAP_OPTION_ETAG:
        message->entity_tag = (bytes){value.data, MIN(value.size, PACKET_TAG_SIZE)};
        break;
    case COAP_OPTION_RTAG:
        message->request_tag = (bytes){value.data, MIN(value.size, PACKET_TAG_SIZE)};
        break;
    case COAP_OPTION_ECHO:
        message->echo = (bytes){value.data, MIN(value.size, PACKET_MAX_ECHO)};
        break;
    case COAP_OPTION_OBSERVE:
        message->observe = read_number(value);
        break;
    case COAP_OPTION_BLOCK1:
        message->upload = read_block(value);
        break;
    case COAP_OPTION_BLOCK2:
        message->download = read_block(value);
        break;
    default:
        break;
    }
}

static const char *spell_proxy_url(const request_target *target, packet_texts *room)
{
    joiner url = {BYTES_WRITER(room->proxy_url), false};
    if (target->proxy_uri.size) {
        join(&url, target->proxy_uri, '\0');
        return finish(&url);
    }
    char port[16] = "";
    if (target->port.present)
        g_snprintf(port, sizeof port, ":%u", target->port.value);
    bool bracketed = holds(target->host, ':') && !holds(target->host, '[');
    bytes_write(&url.text, target->scheme.data, target->scheme.size);
    bytes_write_label(&url.text, bracketed ? "://[" : "://");
    join(&url, target->host, '/');
    bytes_write(&url.text, "]", bracketed);
    bytes_write_label(&url.text, port);
    return finish(&url);
}

coap_pdu_code_t packet_read(const coap_pdu_t *pdu, packet *message, packet_texts *room)
{
    coap_bin_const_t token = coap_pdu_get_token(pdu);
    *message = (packet){.type = coap_pdu_get_type(pdu),
                        .code = coap_pdu_get_code(pdu),
                        .id = coap_pdu_get_mid(pdu),
                        .token = {token.s, MIN(token.length, PACKET_MAX_TOKEN)}};
    coap_get_data(pdu, &message->payload.size, &message->payload.data);

    request_target target = {.path.text = BYTES_WRITER(room->path),
                             .query.text = BYTES_WRITER(room->query)};
    message->size = token.length + message->payload.size;
    coap_opt_iterator_t options;
    coap_option_iterator_init(pdu, &options, COAP_OPT_ALL);
    for (const coap_opt_t *option; (option = coap_option_next(&options));) {
        bytes value = {coap_opt_value(option), coap_opt_length(option)};
        message->size += 1 + value.size;
        read_option(options.number, value, message, &target);
    }
    message->path = finish(&target.path);
    message->query = target.query.begun ? finish(&target.query) : NULL;
    if (target.proxy_uri.size || target.scheme.size)
        message->proxy_url = spell_proxy_url(&target, room);
    if (target.faulty)
        return COAP_RESPONSE_CODE_BAD_OPTION;
    return target.path.text.failed || target.query.text.failed ? COAP_RESPONSE_CODE_BAD_REQUEST : 0;
}

static bool add_bytes(coap_pdu_t *pdu, coap_option_num_t option, bytes value)
{
    return !value.size || coap_add_option(pdu, option, value.size, value.data);
}

static bool add_number(coap_pdu_t *pdu, coap_option_num_t option, packet_number number)
{
    uint8_t buffer[sizeof number.value];
    return !number.present ||
           coap_add_option(pdu, option, coap_encode_var_safe(buffer, sizeof buffer, number.value),
                           buffer);
}

static bool add_block(coap_pdu_t *pdu, coap_option_num_t option, packet_block block)
{
    if (!block.size)
        return true;
    uint32_t exponent = block.several ? BERT : g_bit_storage(block.size / SMALLEST_BLOCK) - 1;
    return add_number(
        pdu, option,
        PACKET_NUMBER(block.offset / block.size << 4 | (block.more ? MORE : 0) | exponent));
}

static bool add_parts(coap_pdu_t *pdu, coap_option_num_t option, const char *text, char separator)
{
    for (const char *end; text; text = *end ? end + 1 : NULL) {
        end = strchrnul(text, separator);
        if (!coap_add_option(pdu, option, (size_t)(end - text), (const uint8_t *)text))
            return false;
    }
    return true;
}

/* RFC 8323, section 3.2. `length` is that of the options and the payload. */
static size_t size_on_stream(const packet *message, size_t length)
{
    return (length < 13 ? 2 : length < 269 ? 3 : 4) + message->token.size + length;
}

/* libcoap 4.3.1 reads a stream 1,472 bytes at a time, and loses its place if a read ends inside a
 * header. A header is at most four bytes, so none is cut while every message is a multiple of that.
 */
static bool add_padding(coap_pdu_t *pdu, const packet *message)
{
    static const uint8_t zeros[2 * ALIGNMENT];
    size_t length = message->payload.size ? 1 + message->payload.size : 0, padding = 0;
    coap_opt_iterator_t options;
    coap_option_iterator_init(pdu, &options, COAP_OPT_ALL);
    for (const coap_opt_t *option; (option = coap_option_next(&options));)
        length += coap_opt_size(option);
    while (size_on_stream(message, length + PADDING_HEAD + padding) % ALIGNMENT)
        padding++;
    return coap_add_option(pdu, OPTION_PADDING, padding, zeros);
}

coap_pdu_t *packet_build(const packet *message, bool for_stream)
{
    /* A FETCH must have one (RFC 8132, section 2.3.1), and nothing else needs it. */
    const packet_number format = {message->code == COAP_REQUEST_CODE_FETCH,
                                  COAP_MEDIATYPE_APPLICATION_OCTET_STREAM};
    coap_pdu_t *pdu = coap_pdu_init(message->type, message->code, message->id, PACKET_MAX_RECEIVED);
    if (pdu && coap_add_token(pdu, message->token.size, message->token.data) &&
        add_bytes(pdu, COAP_OPTION_ETAG, message->entity_tag) &&
        add_number(pdu, COAP_OPTION_OBSERVE, message->observe) &&
        add_parts(pdu, COAP_OPTION_URI_PATH, message->path, '/') &&
        add_number(pdu, COAP_OPTION_CONTENT_FORMAT, format) &&
        add_number(pdu, COAP_OPTION_MAXAGE, message->max_age) &&
        add_parts(pdu, COAP_OPTION_URI_QUERY, message->query, '&') &&
        add_block(pdu, COAP_OPTION_BLOCK2, message->download) &&
        add_block(pdu, COAP_OPTION_BLOCK1, message->upload) &&
        add_number(pdu, COAP_OPTION_SIZE1, message->size_limit) &&
        add_bytes(pdu, COAP_OPTION_ECHO, message->echo) &&
        add_bytes(pdu, COAP_OPTION_RTAG, message->request_tag) &&
        (!for_stream || add_padding(pdu, message)) &&
        coap_add_data(pdu, message->payload.size, message->payload.data))
        return pdu;
    coap_delete_pdu(pdu);
    return NULL;
}

void packet_send(coap_session_t *session, const packet *message)
{
    coap_pdu_t *pdu = packet_build(message, COAP_PROTO_RELIABLE(coap_session_get_proto(session)));
    if (pdu)
        coap_send(session, pdu);
}

bool packet_path_fits(const char *path)
{
    for (size_t size; (size = strcspn(path, "/")) <= PACKET_MAX_SEGMENT; path += size + 1)
        if (!path[size])
            return true;
    return false;
}

/* A segment costs a byte more than its slash once it is 13 long. */
uint16_t packet_block_size(const char *path, const char *query)
{
    size_t names = strlen(path) + (query ? strlen(query) : 0);
    size_t taken = MOST_OTHER_OPTIONS + names + names / 13;
    uint16_t size = PACKET_MAX_BLOCK;
    while (size > SMALLEST_BLOCK && taken + size > PACKET_MAX_SENT)
        size /= 2;
    return size;
}

packet *packet_copy(const packet *response)
{
    size_t size = response->entity_tag.size + response->payload.size;
    packet *copy = g_malloc(sizeof *copy + size);
    bytes_writer tail = {.data = (uint8_t *)(copy + 1), .capacity = size};
    bytes_write(&tail, response->entity_tag.data, response->entity_tag.size);
    bytes_write(&tail, response->payload.data, response->payload.size);
    *copy = *response;
    copy->token = (bytes){0};
    copy->entity_tag.data = tail.data;
    copy->payload.data = tail.data + response->entity_tag.size;
    return copy;
}
