/* Ferrule's profile of SFrame: the bytes of a frame, its keys and its signature.
 * docs/protocol.md is the specification. */
#ifndef CORE_FRAME_H
#define CORE_FRAME_H

#include <ferrule/message.h>

#include "common/sdk/core/sframe.h"
#include "common/sdk/core/statement.h"

enum { FRAME_MAX_SIZE = FERRULE_MAX_PAYLOAD + FERRULE_MAX_OVERHEAD };

/* Key ids fill all eight bytes. */
#define FRAME_LOWEST_KEY_ID (UINT64_C(1) << 56)

typedef enum { FRAME_PUBLICATION, FRAME_WILL, FRAME_REQUEST, FRAME_RESPONSE } frame_kind;
typedef enum { FRAME_UNSIGNED, FRAME_SIGNED, FRAME_MERKLE_RESERVED } frame_trailer;

typedef struct {
    frame_kind kind;
    frame_trailer trailer;
    bool clockless; /* `time_ms` is a boot counter */
    uint32_t generation;
    uint32_t sender;
    int64_t time_ms;
    uint64_t key_id;
    uint32_t counter;
} frame_header;

/* Where a frame belongs. None of this travels in it, and all of it is authenticated. */
typedef struct {
    const uint8_t *deployment;
    const char *group;
    const char *topic;
} frame_place;

/* Points into the bytes that were parsed. */
typedef struct {
    frame_header header;
    bytes prefix;
    bytes sealed;   /* ciphertext and tag */
    bytes envelope; /* all but the trailer */
    bytes trailer;
} frame_view;

/* Checks the shape only: nothing in the view is authentic yet. */
MUST_CHECK ferrule_reason frame_parse(bytes wire, frame_view *view);

uint64_t frame_random_key_id(void);

/* From a generation's key, or a slot's, to the key with which one member sends. */
MUST_CHECK bool frame_sender_key(const frame_place *place, const uint8_t group_key[CRYPTO_KEY_SIZE],
                                 uint32_t sender, uint8_t out[CRYPTO_KEY_SIZE]);

MUST_CHECK bool frame_session_key(const frame_place *place,
                                  const uint8_t sender_key[CRYPTO_KEY_SIZE], uint64_t key_id,
                                  sframe_key *out);

/* `out` starts empty. The signer is used only if the header's trailer is FRAME_SIGNED. */
MUST_CHECK bool frame_seal(const frame_place *place, const frame_header *header, sframe_key *key,
                           const crypto_signer *signer, bytes payload, bytes_writer *out);

static inline size_t frame_payload_size(const frame_view *view)
{
    return view->sealed.size - CRYPTO_TAG_SIZE;
}

MUST_CHECK bool frame_open(const frame_view *view, sframe_key *key, uint8_t *payload);
MUST_CHECK bool frame_signed_by(const frame_place *place, const frame_view *view,
                                const uint8_t public_key[CRYPTO_PUBLIC_SIZE]);

#endif
