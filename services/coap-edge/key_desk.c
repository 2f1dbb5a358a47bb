#include "services/coap-edge/key_desk.h"

#include "common/runtime/key_line.h"
#include "common/sdk/core/join.h"

enum {
    PATIENCE_MS = 5000,
    NAME_OFFSET = 2, /* a request's member, and then the start of its nonce, which pieces echo */
    NAME_SIZE = 8,
};

struct key_desk {
    bus *link;
    key_line *keyd;
    board *wall;
    memo waiting; /* of inquiry; the responder bounds their bytes */
    uint64_t epoch;
    metric *relayed, *malformed, *dropped;
};

static void give_up(void *asked)
{
    inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_GATEWAY_TIMEOUT,
                                       "keyd is down, or does not know this identity; run: "
                                       "ferrule status"));
}

void key_desk_take(key_desk *desk, inquiry *asked)
{
    bytes request = asked->payload;
    if (!join_claimed_member(request) || request.size < NAME_OFFSET + NAME_SIZE) {
        ++*desk->malformed;
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_BAD_REQUEST, "not a key request"));
        return;
    }
    if (!bus_is_connected(desk->link, NULL)) {
        ++*desk->dropped;
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE,
                                           "coap-edge cannot reach NATS"));
        return;
    }
    inquiry *kept = inquiry_keep(asked);
    if (kept)
        memo_put(&desk->waiting,
                 memo_key_of(&desk->waiting, (bytes){request.data + NAME_OFFSET, NAME_SIZE}), kept,
                 0, clock_steady_ms() + PATIENCE_MS);
    ++*(kept && key_line_ask(desk->keyd, request) ? desk->relayed : desk->dropped);
}

static void pass_reply(key_desk *desk, const pb_key_delivery *delivery, const join_piece *first)
{
    uint8_t buffer[NAME_SIZE];
    bytes_writer name = BYTES_WRITER(buffer);
    bytes_write_number(&name, delivery->member, 4);
    bytes_write(&name, first->echo, sizeof first->echo);
    inquiry *asked = memo_take(&desk->waiting, memo_key_of(&desk->waiting, bytes_written(&name)));
    if (!asked)
        return;
    g_autoptr(GByteArray) pieces = g_byte_array_new();
    for (size_t i = 0; i < delivery->n_messages; i++) {
        bytes piece = bytes_of_field(delivery->messages[i]);
        bytes_writer writer = buffer_extend(pieces, 1 + piece.size);
        if (piece.size <= JOIN_MAX_MESSAGE)
            bytes_write_sized(&writer, piece, 1);
        buffer_keep(pieces, &writer);
    }
    inquiry_answer(asked,
                   (answer){.code = COAP_RESPONSE_CODE_CHANGED, .payload = bytes_of_array(pieces)});
}

static void on_delivery(void *context, const pb_key_delivery *delivery)
{
    key_desk *desk = context;
    join_piece first;
    if (delivery->n_messages && join_piece_parse(bytes_of_field(delivery->messages[0]), &first)) {
        pass_reply(desk, delivery, &first);
        return;
    }
    g_autofree char *topic = key_line_topic(delivery);
    for (size_t i = 0; i < delivery->n_messages; i++) {
        bytes notice = bytes_of_field(delivery->messages[i]);
        if (join_type_of(notice) == JOIN_NOTICE)
            board_post(desk->wall, topic, notice, false, 0);
    }
}

static metric *count_of(const service_context *service, const char *result)
{
    return metrics_get(service->metrics, "ferrule_edge_key_requests_total",
                       "Key requests over CoAP, by what became of them.", "result", result, NULL);
}

key_desk *key_desk_new(const service_context *service, board *wall, ferrule_error *error)
{
    key_desk *desk = g_new(key_desk, 1);
    *desk = (key_desk){.link = service->bus,
                       .wall = wall,
                       .epoch = bus_epoch(service->bus),
                       .relayed = count_of(service, "relayed"),
                       .malformed = count_of(service, "malformed"),
                       .dropped = count_of(service, "dropped")};
    memo_init(&desk->waiting, SIZE_MAX, give_up);
    if ((desk->keyd = key_line_new(service->bus, service->loop, on_delivery, desk, error)))
        return desk;
    key_desk_free(desk);
    return NULL;
}

void key_desk_free(key_desk *desk)
{
    if (!desk)
        return;
    key_line_free(desk->keyd);
    memo_clear(&desk->waiting);
    g_free(desk);
}

void key_desk_attend(key_desk *desk, int64_t now_ms)
{
    memo_expire(&desk->waiting, now_ms);
    if (desk->epoch != bus_epoch(desk->link)) {
        desk->epoch = bus_epoch(desk->link);
        key_line_ask_for_notices(desk->keyd);
    }
}
