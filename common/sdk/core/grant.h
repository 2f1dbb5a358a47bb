/* What a reply from keyd says once its pieces are joined: a head, then typed records. Parsed
 * records point into the reply. */
#ifndef CORE_GRANT_H
#define CORE_GRANT_H

#include "common/sdk/core/frame.h"
#include "common/sdk/core/join.h"
#include "common/sdk/core/key_tree.h"

enum { GRANT_MAX_NAME = 64, GRANT_HEAD_SIZE = 12 + JOIN_CHALLENGE_SIZE };

typedef enum {
    GRANT_DONE,
    GRANT_CHALLENGE, /* ask again, with the challenge */
    GRANT_BUSY,      /* ask again after `wait_ms` */
    GRANT_REVOKED,
    GRANT_SUPERSEDED, /* the member has a newer key than this, or the token is used */
    GRANT_EXPIRED,    /* the token or certificate has run out */
    GRANT_UNTRUSTED,  /* the certificate is not this member's, or not from a trusted CA */
} grant_status;

typedef struct {
    grant_status status;
    bool replace_key; /* the member should make itself a new key */
    int64_t time_ms;
    uint32_t wait_ms; /* until the member should ask again */
    uint8_t challenge[JOIN_CHALLENGE_SIZE];
} grant_head;

void grant_write_head(bytes_writer *out, const grant_head *head);
grant_head grant_read_head(bytes_reader *reader);

typedef enum {
    GRANT_ISSUER = 1,
    GRANT_MANIFEST,
    GRANT_RIGHTS,
    GRANT_KEY,
    GRANT_CREDENTIAL
} grant_type;

typedef struct {
    grant_type type; /* skip those that you do not know */
    bytes value;
} grant_record;

/* False at the end, or with the reader failed. */
bool grant_next_record(bytes_reader *reader, grant_record *record);
void grant_write_record(bytes_writer *out, grant_record record);

/* Manifests and credentials end in the issuer's signature. */
MUST_CHECK bool grant_record_is_signed(grant_record record,
                                       const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                                       const uint8_t issuer[CRYPTO_PUBLIC_SIZE]);

typedef struct {
    const uint8_t *deployment;
    const crypto_signer *signer;
} grant_issuer;

void grant_read_name(bytes_reader *reader, char name[GRANT_MAX_NAME + 1]);

typedef enum { GRANT_STATIC = 1, GRANT_UPDATE, GRANT_SLOTTED } grant_method;

typedef struct {
    uint32_t group;
    uint32_t version;
    char name[GRANT_MAX_NAME + 1];
    grant_method method;
    bool signed_frames;
    uint32_t generation;
    int64_t generation_ms; /* when that began */
    uint32_t max_age_seconds;
    uint32_t slot_seconds;
    uint32_t overlap_seconds;
    uint32_t retention_seconds;
    bytes filters; /* each followed by a NUL */
    bytes revoked; /* senders, four bytes each, ascending */
} grant_manifest;

void grant_write_manifest(bytes_writer *out, const grant_manifest *manifest, grant_issuer issuer);
MUST_CHECK bool grant_parse_manifest(bytes value, grant_manifest *manifest);
/* All that comes before its filters, for a reader that cannot hold the rest. */
void grant_read_manifest_head(bytes_reader *reader, grant_manifest *manifest);
bool grant_manifest_covers(const grant_manifest *manifest, const char *topic);
bool grant_manifest_overlaps(const grant_manifest *manifest, const char *filter);
bool grant_manifest_revokes(const grant_manifest *manifest, uint32_t sender);

/* The leaf of the group's key tree that seals frames dated `time_ms`. */
key_position grant_leaf_at(uint32_t slot_seconds, int64_t time_ms);

typedef struct {
    uint32_t group;
    bool publish;
    bool subscribe;
} grant_rights;

void grant_write_rights(bytes_writer *out, grant_rights rights);
MUST_CHECK bool grant_parse_rights(bytes value, grant_rights *rights);

typedef struct {
    uint32_t group;
    uint32_t generation;
    int64_t retired_ms; /* 0 while it is the newest */
    bool sender_only;   /* the member's own sender key for a leaf, not the group's */
    key_node node;
} grant_key;

void grant_write_key(bytes_writer *out, const grant_key *key);
MUST_CHECK bool grant_parse_key(bytes value, grant_key *key);

/* Says that a sender may publish to a group. */
typedef struct {
    uint32_t group;
    uint32_t sender;
    char name[GRANT_MAX_NAME + 1];
    uint8_t signing_key[CRYPTO_PUBLIC_SIZE];
    uint8_t previous_key[CRYPTO_PUBLIC_SIZE];
    int64_t previous_until_ms; /* the last date of a frame that the previous key may sign */
} grant_credential;

void grant_write_credential(bytes_writer *out, const grant_credential *credential,
                            grant_issuer issuer);
MUST_CHECK bool grant_parse_credential(bytes value, grant_credential *credential);

/* grant_use.c: what a member does with these, on any machine. */

/* Whether a key is for that generation and leaf. */
static inline bool grant_key_serves(const grant_key *key, uint32_t generation, key_position leaf,
                                    bool for_sealing)
{
    return key->generation == generation && (for_sealing || !key->sender_only) &&
           key_tree_is_above(key->node.position, leaf);
}

MUST_CHECK bool grant_sender_key(const grant_key *held, key_position leaf, const frame_place *place,
                                 uint32_t sender, uint8_t out[CRYPTO_KEY_SIZE]);
MUST_CHECK bool grant_session_key(const grant_key *held, key_position leaf,
                                  const frame_place *place, const frame_header *header,
                                  sframe_key *out);

/* Whether a frame is signed by its sender, or is unsigned, as its group requires. `memory` may be
 * NULL. */
MUST_CHECK bool grant_trailer_holds(bool signed_frames, const grant_credential *sender,
                                    const frame_place *place, const frame_view *view,
                                    burst_memory *memory);

/* What a manifest says of time. */
typedef struct {
    uint32_t max_age_seconds, slot_seconds, overlap_seconds;
} grant_terms;

static inline grant_terms grant_terms_of(const grant_manifest *manifest)
{
    return (grant_terms){manifest->max_age_seconds, manifest->slot_seconds,
                         manifest->overlap_seconds};
}

/* `retired_ms` is that of the frame's key. */
MUST_CHECK ferrule_reason grant_check_age(grant_terms terms, int64_t retired_ms,
                                          const frame_header *header, int64_t now_ms);

#endif
