#include "common/sdk/core/frame.h"

/* The first byte is VVVKKTTC: version, kind, trailer, clockless. Version 1 is written as 100, with
 * which no UTF-8 text begins, so a relay cannot take a plain reading for a frame. */
enum { VERSION_1 = 4, PREFIX_SIZE = 15 };

ferrule_reason frame_parse(bytes wire, frame_view *view)
{
    if (wire.size > FRAME_MAX_SIZE)
        return FERRULE_OVERSIZED;

    bytes_reader reader = {.rest = wire};
    frame_header *header = &view->header;
    uint8_t first = bytes_read_u8(&reader);
    header->kind = first >> 3 & 3;
    header->trailer = first >> 1 & 3;
    header->clockless = first & 1;
    header->generation = bytes_read_u32(&reader);
    header->sender = bytes_read_u32(&reader);
    header->time_ms = bytes_read_time(&reader);
    sframe_header inner = sframe_read_header(&reader);
    if (reader.failed || first >> 5 != VERSION_1 || inner.key_id < FRAME_LOWEST_KEY_ID ||
        inner.counter > UINT32_MAX)
        return FERRULE_MALFORMED;
    if (header->trailer > FRAME_SIGNED)
        return FERRULE_UNSUPPORTED;
    header->key_id = inner.key_id;
    header->counter = (uint32_t)inner.counter;

    size_t trailer_size = header->trailer == FRAME_SIGNED ? CRYPTO_SIGNATURE_SIZE : 0;
    if (reader.rest.size < CRYPTO_TAG_SIZE + trailer_size)
        return FERRULE_MALFORMED;
    view->prefix = (bytes){wire.data, PREFIX_SIZE};
    view->envelope = (bytes){wire.data, wire.size - trailer_size};
    view->sealed = bytes_read(&reader, reader.rest.size - trailer_size);
    view->trailer = reader.rest;
    return frame_payload_size(view) > FERRULE_MAX_PAYLOAD ? FERRULE_OVERSIZED : FERRULE_ACCEPTED;
}

uint64_t frame_random_key_id(void)
{
    uint64_t key_id;
    do
        crypto_random(&key_id, sizeof key_id);
    while (key_id < FRAME_LOWEST_KEY_ID);
    return key_id;
}

bool frame_sender_key(const frame_place *place, const uint8_t group_key[CRYPTO_KEY_SIZE],
                      uint32_t sender, uint8_t out[CRYPTO_KEY_SIZE])
{
    uint8_t buffer[96];
    bytes_writer info = BYTES_WRITER(buffer);
    bytes_write_label(&info, "ferrule v1 sender");
    bytes_write_sized(&info, bytes_of_text(place->group), 1);
    bytes_write_number(&info, sender, 4);
    return !info.failed && crypto_derive(CRYPTO_SHA256, (bytes){group_key, CRYPTO_KEY_SIZE},
                                         (bytes){place->deployment, DEPLOYMENT_ID_SIZE},
                                         bytes_written(&info), out, CRYPTO_KEY_SIZE);
}

bool frame_session_key(const frame_place *place, const uint8_t sender_key[CRYPTO_KEY_SIZE],
                       uint64_t key_id, sframe_key *out)
{
    uint8_t base_key[CRYPTO_KEY_SIZE];
    bool derived = crypto_derive(CRYPTO_SHA256, (bytes){sender_key, CRYPTO_KEY_SIZE},
                                 bytes_of_text("ferrule v1 topic"), bytes_of_text(place->topic),
                                 base_key, sizeof base_key) &&
                   sframe_key_derive(out, SFRAME_AES_128_GCM_SHA256,
                                     (bytes){base_key, sizeof base_key}, key_id);
    crypto_wipe(base_key, sizeof base_key);
    return derived;
}

static statement frame_statement(const frame_place *place, bytes envelope)
{
    bytes group = bytes_of_text(place->group), topic = bytes_of_text(place->topic);
    uint8_t sizes[] = {(uint8_t)group.size, (uint8_t)(topic.size >> 8), (uint8_t)topic.size};
    return statement_make("ferrule v1 frame", place->deployment,
                          (bytes[]){{sizes, sizeof sizes}, group, topic, envelope}, 4);
}

bool frame_seal(const frame_place *place, const frame_header *header, sframe_key *key,
                const crypto_signer *signer, bytes payload, bytes_writer *out)
{
    bytes_write_number(
        out, VERSION_1 << 5 | header->kind << 3 | header->trailer << 1 | header->clockless, 1);
    bytes_write_number(out, header->generation, 4);
    bytes_write_number(out, header->sender, 4);
    bytes_write_time(out, header->time_ms);
    if (!sframe_seal(key, (sframe_header){header->key_id, header->counter}, bytes_written(out),
                     payload, out))
        return false;
    if (header->trailer == FRAME_SIGNED)
        statement_sign(frame_statement(place, bytes_written(out)), signer, out);
    return !out->failed;
}

bool frame_open(const frame_view *view, sframe_key *key, uint8_t *payload)
{
    return sframe_open(key, (sframe_header){view->header.key_id, view->header.counter},
                       view->prefix, view->sealed, payload);
}

bool frame_signed_by(const frame_place *place, const frame_view *view,
                     const uint8_t public_key[CRYPTO_PUBLIC_SIZE])
{
    return statement_holds(frame_statement(place, view->envelope), public_key, view->trailer);
}
