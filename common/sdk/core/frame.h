/* Ferrule's profile of SFrame: the bytes of a frame, its keys and its signature.
 * docs/protocol.md is the specification. */
#ifndef CORE_FRAME_H
#define CORE_FRAME_H

#include <ferrule/message.h>

#include "common/sdk/core/burst.h"
#include "common/sdk/core/sframe.h"

enum { FRAME_MAX_SIZE = FERRULE_MAX_PAYLOAD + FERRULE_MAX_OVERHEAD, FRAME_PREFIX_SIZE = 15 };

_Static_assert(FERRULE_MAX_BURST_OVERHEAD == FERRULE_MAX_OVERHEAD + BURST_MAX_PATH,
               "a burst adds a path to a signed frame");

/* Key ids fill all eight bytes. */
#define FRAME_LOWEST_KEY_ID (UINT64_C(1) << 56)

typedef enum { FRAME_PUBLICATION, FRAME_WILL, FRAME_REQUEST, FRAME_RESPONSE } frame_kind;
typedef enum { FRAME_UNSIGNED, FRAME_SIGNED, FRAME_IN_BURST } frame_trailer;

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
    uint8_t prefix[FRAME_PREFIX_SIZE]; /* as it was sealed, before any burst was formed */
    bytes sframe;                      /* all between the prefix and the trailer */
    bytes sealed;                      /* ciphertext and tag */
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

/* Seals a FRAME_SIGNED, and leaves its signature for later. A draft is not to be sent. */
MUST_CHECK bool frame_draft(const frame_place *place, const frame_header *header, sframe_key *key,
                            bytes payload, bytes_writer *out);

/* Makes frames of up to BURST_MAX_FRAMES drafts, with one signature. Each has room for its payload
 * and FERRULE_MAX_BURST_OVERHEAD. One that is alone becomes what frame_seal would have made. */
void frame_sign_drafts(bytes_writer *drafts, size_t count,
                       const uint8_t deployment[DEPLOYMENT_ID_SIZE], const crypto_signer *signer);

/* How much longer a frame is for having been sent in a burst. */
static inline size_t frame_path_size(const frame_view *view)
{
    return view->header.trailer == FRAME_IN_BURST ? view->trailer.size - CRYPTO_SIGNATURE_SIZE : 0;
}

static inline size_t frame_payload_size(const frame_view *view)
{
    return view->sealed.size - CRYPTO_TAG_SIZE;
}

MUST_CHECK bool frame_open(const frame_view *view, sframe_key *key, uint8_t *payload);

/* `memory` may be NULL. */
MUST_CHECK bool frame_signed_by(const frame_place *place, const frame_view *view,
                                const uint8_t public_key[CRYPTO_PUBLIC_SIZE], burst_memory *memory);

#endif
