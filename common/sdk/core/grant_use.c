#include "common/sdk/core/grant.h"

enum { MAX_AHEAD_MS = 5 * 60 * 1000 };

bool grant_sender_key(const grant_key *held, key_position leaf, const frame_place *place,
                      uint32_t sender, uint8_t out[CRYPTO_KEY_SIZE])
{
    if (held->sender_only) {
        memcpy(out, held->node.key, CRYPTO_KEY_SIZE);
        return true;
    }
    key_node node;
    bool derived = key_tree_descend(&held->node, leaf, &node) &&
                   frame_sender_key(place, node.key, sender, out);
    crypto_wipe(&node, sizeof node);
    return derived;
}

bool grant_session_key(const grant_key *held, key_position leaf, const frame_place *place,
                       const frame_header *header, sframe_key *out)
{
    uint8_t sender_key[CRYPTO_KEY_SIZE];
    bool derived = grant_sender_key(held, leaf, place, header->sender, sender_key) &&
                   frame_session_key(place, sender_key, header->key_id, out);
    crypto_wipe(sender_key, sizeof sender_key);
    return derived;
}

bool grant_trailer_holds(bool signed_frames, const grant_credential *sender,
                         const frame_place *place, const frame_view *view, burst_memory *memory)
{
    const frame_header *header = &view->header;
    if (!signed_frames)
        return header->trailer == FRAME_UNSIGNED;
    return frame_signed_by(place, view, sender->signing_key, memory) ||
           (!header->clockless && header->time_ms <= sender->previous_until_ms &&
            frame_signed_by(place, view, sender->previous_key, memory));
}

ferrule_reason grant_check_age(grant_terms terms, int64_t retired_ms, const frame_header *header,
                               int64_t now_ms)
{
    int64_t sealed_ms = header->clockless ? now_ms : header->time_ms;
    if (sealed_ms > now_ms + MAX_AHEAD_MS)
        return FERRULE_FUTURE;
    if (retired_ms && sealed_ms > retired_ms + terms.overlap_seconds * INT64_C(1000))
        return FERRULE_KEY_RETIRED;
    /* A will is dated when it is lodged with the broker, however long before it is needed. */
    if (terms.max_age_seconds && header->kind != FRAME_WILL &&
        (header->clockless || now_ms - sealed_ms > terms.max_age_seconds * INT64_C(1000)))
        return FERRULE_STALE;
    return FERRULE_ACCEPTED;
}
