#include "common/sdk/core/frame.h"

/* The first byte is VVVKKTTC: version, kind, trailer, clockless. Version 1 is written as 100, with
 * which no UTF-8 text begins, so a relay cannot take a plain reading for a frame. */
enum { VERSION_1 = 4, TRAILER_BITS = 3 << 1 };

#define SIGNATURE_LABEL "ferrule v1 frame"

/* A frame is sealed before its sender knows whether others will be waiting with it. So a burst
 * changes the first byte afterwards, and a receiver changes it back. */
static uint8_t with_trailer(uint8_t first, frame_trailer trailer)
{
    return (uint8_t)((first & ~(unsigned)TRAILER_BITS) | (unsigned)trailer << 1);
}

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
    if (header->trailer > FRAME_IN_BURST)
        return FERRULE_UNSUPPORTED;
    header->key_id = inner.key_id;
    header->counter = (uint32_t)inner.counter;

    size_t trailer_size = header->trailer == FRAME_SIGNED ? CRYPTO_SIGNATURE_SIZE : 0;
    size_t max_payload = FERRULE_MAX_PAYLOAD;
    memcpy(view->prefix, wire.data, FRAME_PREFIX_SIZE);
    if (header->trailer == FRAME_IN_BURST) {
        view->prefix[0] = with_trailer(first, FRAME_SIGNED);
        max_payload = BURST_MAX_PAYLOAD;
        if (!(trailer_size = burst_trailer_size(wire.data[wire.size - 1])))
            return FERRULE_MALFORMED;
    }
    if (reader.rest.size < CRYPTO_TAG_SIZE + trailer_size)
        return FERRULE_MALFORMED;
    view->sframe =
        (bytes){wire.data + FRAME_PREFIX_SIZE, wire.size - FRAME_PREFIX_SIZE - trailer_size};
    view->sealed = bytes_read(&reader, reader.rest.size - trailer_size);
    view->trailer = reader.rest;
    return frame_payload_size(view) > max_payload ? FERRULE_OVERSIZED : FERRULE_ACCEPTED;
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

/* What a signature binds, whether the frame is alone or in a burst. */
static void digest_frame(uint8_t out[CRYPTO_DIGEST_SIZE], const frame_place *place,
                         const uint8_t prefix[FRAME_PREFIX_SIZE], bytes sframe)
{
    bytes group = bytes_of_text(place->group), topic = bytes_of_text(place->topic);
    uint8_t sizes[] = {(uint8_t)group.size, (uint8_t)(topic.size >> 8), (uint8_t)topic.size};
    statement_digest(
        out, place->deployment,
        (bytes[]){{sizes, sizeof sizes}, group, topic, {prefix, FRAME_PREFIX_SIZE}, sframe}, 5);
}

static bool write_sealed(const frame_header *header, sframe_key *key, bytes payload,
                         bytes_writer *out)
{
    bytes_write_number(
        out, VERSION_1 << 5 | header->kind << 3 | header->trailer << 1 | header->clockless, 1);
    bytes_write_number(out, header->generation, 4);
    bytes_write_number(out, header->sender, 4);
    bytes_write_time(out, header->time_ms);
    return sframe_seal(key, (sframe_header){header->key_id, header->counter}, bytes_written(out),
                       payload, out);
}

/* A draft has its digest where its trailer will be. */
bool frame_draft(const frame_place *place, const frame_header *header, sframe_key *key,
                 bytes payload, bytes_writer *out)
{
    if (!write_sealed(header, key, payload, out))
        return false;
    bytes sframe = {out->data + FRAME_PREFIX_SIZE, out->size - FRAME_PREFIX_SIZE};
    uint8_t *digest = bytes_reserve(out, CRYPTO_DIGEST_SIZE);
    if (digest)
        digest_frame(digest, place, out->data, sframe);
    return !out->failed;
}

/* It lasts until the trailer is written. */
static const uint8_t *take_digest(bytes_writer *draft)
{
    draft->size -= CRYPTO_DIGEST_SIZE;
    return draft->data + draft->size;
}

static void sign_alone(bytes_writer *draft, const crypto_signer *signer)
{
    statement_sign(statement_about(SIGNATURE_LABEL, take_digest(draft)), signer, draft);
}

void frame_sign_drafts(bytes_writer *drafts, size_t count,
                       const uint8_t deployment[DEPLOYMENT_ID_SIZE], const crypto_signer *signer)
{
    if (count == 1)
        sign_alone(drafts, signer);
    if (count <= 1)
        return;
    const uint8_t *digests[BURST_MAX_FRAMES] = {0};
    for (size_t i = 0; i < count; i++)
        digests[i] = take_digest(&drafts[i]);
    burst_tree tree;
    burst_sign(&tree, digests, count, deployment, signer);
    for (size_t i = 0; i < count; i++) {
        drafts[i].data[0] = with_trailer(drafts[i].data[0], FRAME_IN_BURST);
        burst_write_trailer(&tree, i, &drafts[i]);
    }
}

bool frame_seal(const frame_place *place, const frame_header *header, sframe_key *key,
                const crypto_signer *signer, bytes payload, bytes_writer *out)
{
    if (header->trailer != FRAME_SIGNED)
        return write_sealed(header, key, payload, out);
    if (!frame_draft(place, header, key, payload, out))
        return false;
    sign_alone(out, signer);
    return !out->failed;
}

bool frame_open(const frame_view *view, sframe_key *key, uint8_t *payload)
{
    return sframe_open(key, (sframe_header){view->header.key_id, view->header.counter},
                       (bytes){view->prefix, FRAME_PREFIX_SIZE}, view->sealed, payload);
}

bool frame_signed_by(const frame_place *place, const frame_view *view,
                     const uint8_t public_key[CRYPTO_PUBLIC_SIZE], burst_memory *memory)
{
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    digest_frame(digest, place, view->prefix, view->sframe);
    return view->header.trailer == FRAME_IN_BURST
               ? burst_holds(digest, view->trailer, place->deployment, public_key, memory)
               : statement_holds(statement_about(SIGNATURE_LABEL, digest), public_key,
                                 view->trailer);
}
