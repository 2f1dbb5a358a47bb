/* The messages between a member and keyd, for both ends. docs/protocol.md is the specification.
 * Every request and every piece of a reply is sealed under a key drawn from the pair key, which
 * only that member and keyd can compute. */
#ifndef CORE_JOIN_H
#define CORE_JOIN_H

#include "common/sdk/core/statement.h"

enum {
    JOIN_VERSION = 1,
    JOIN_MAX_MESSAGE = 200,
    JOIN_MAX_APPLICATION = 8192, /* the one longer message: it carries X.509 certificates */
    JOIN_NONCE_SIZE = 16,
    JOIN_SALT_SIZE = 12,
    JOIN_CHALLENGE_SIZE = 22,
    JOIN_MAX_SENDERS = 31,
    JOIN_PIECE_PAYLOAD = 162,
    JOIN_MAX_PIECES = 8192,
};

typedef enum {
    JOIN_NOT_A_MESSAGE,
    JOIN_REQUEST,
    JOIN_PIECE,
    JOIN_NOTICE,
    JOIN_APPLICATION
} join_type;

join_type join_type_of(bytes message);

/* What keyd stores for a member: two public keys, or the shared secret. */
typedef struct {
    uint8_t signing[CRYPTO_PUBLIC_SIZE];   /* zeros for a shared secret */
    uint8_t agreement[CRYPTO_PUBLIC_SIZE]; /* or the shared secret itself */
} join_member_keys;

/* Derives a key pair's private halves from the one secret that the member stores. */
MUST_CHECK bool join_expand_secret(const uint8_t secret[CRYPTO_SECRET_SIZE], crypto_signer *signer,
                                   uint8_t agreement_secret[CRYPTO_SECRET_SIZE]);

MUST_CHECK bool join_member_keys_make(bool key_pair, const uint8_t secret[CRYPTO_SECRET_SIZE],
                                      join_member_keys *keys);

typedef struct {
    uint8_t key[CRYPTO_SECRET_SIZE];
} join_pair_key;

/* `common` is the shared secret, or the result of X25519 between the member and keyd. */
MUST_CHECK bool join_pair_key_derive(const uint8_t deployment[DEPLOYMENT_ID_SIZE], uint32_t member,
                                     const uint8_t common[CRYPTO_SECRET_SIZE], join_pair_key *out);

/* The same for a member that has a key pair, whose signer comes with it. */
MUST_CHECK bool join_pair_key_agree(const uint8_t deployment[DEPLOYMENT_ID_SIZE], uint32_t member,
                                    const uint8_t secret[CRYPTO_SECRET_SIZE],
                                    const uint8_t keyd[CRYPTO_PUBLIC_SIZE], crypto_signer *signer,
                                    join_pair_key *out);

typedef enum { JOIN_GET_KEYS = 1, JOIN_GET_SENDERS, JOIN_SET_KEY } join_operation;

typedef struct {
    uint32_t member;
    uint8_t nonce[JOIN_NONCE_SIZE]; /* random, and new for every attempt */
    join_operation operation;
    uint8_t challenge[JOIN_CHALLENGE_SIZE]; /* from the last reply; zeros at first */
    int64_t from_ms;                        /* 0: as early as allowed */
    int64_t until_ms;                       /* 0: as late as allowed */
    uint8_t sender_count;
    uint32_t senders[JOIN_MAX_SENDERS];
    join_member_keys new_keys; /* JOIN_SET_KEY only */
} join_request;

MUST_CHECK bool join_request_seal(const join_request *request, const join_pair_key *pair,
                                  bytes_writer *out);

/* The member whom a request or application claims to come from, or 0. */
uint32_t join_claimed_member(bytes message);

MUST_CHECK bool join_request_open(bytes message, const join_pair_key *pair, join_request *request);

/* Asks that keys made on the device be accepted on the word of an X.509 certificate. */
typedef struct {
    uint32_t member;
    uint8_t nonce[JOIN_NONCE_SIZE];
    int64_t time_ms;
    join_member_keys new_keys;
    bytes certificates; /* DER, the device's first */
    bytes signature;    /* by the certificate's key, over join_application_statement */
} join_application;

void join_application_write(const join_application *application, bytes_writer *out);
MUST_CHECK bool join_application_parse(bytes message, join_application *application);
statement join_application_statement(const join_application *application,
                                     const uint8_t deployment[DEPLOYMENT_ID_SIZE]);

/* The key of one reply, which keyd salts, so that answering a request twice repeats no nonce.
 * Start from zeros, and clear it when done. */
typedef struct {
    crypto_aead aead;
    uint8_t nonce[JOIN_NONCE_SIZE];
    uint8_t salt[JOIN_SALT_SIZE];
} join_reply_key;

MUST_CHECK bool join_reply_key_derive(join_reply_key *key, const join_pair_key *pair,
                                      const uint8_t nonce[JOIN_NONCE_SIZE],
                                      const uint8_t salt[JOIN_SALT_SIZE]);
void join_reply_key_clear(join_reply_key *key);

size_t join_piece_count(size_t reply_size);
MUST_CHECK bool join_piece_seal(join_reply_key *key, bytes reply, size_t index, bytes_writer *out);

typedef struct {
    uint8_t echo[4]; /* the start of the request's nonce */
    uint8_t salt[JOIN_SALT_SIZE];
    uint16_t index;
    uint16_t count;
    bytes header;
    bytes sealed;
} join_piece;

MUST_CHECK bool join_piece_parse(bytes message, join_piece *piece);
MUST_CHECK bool join_piece_open(join_reply_key *key, const join_piece *piece, bytes_writer *out);

/* Tells members that it is worth asking again. It is public, and grants nothing. */
typedef struct {
    uint32_t group; /* has reached `generation`; or 0 */
    uint32_t generation;
    uint32_t member; /* has had its rights or key changed at `time_ms`; or 0 */
    int64_t time_ms;
    bytes signature;
} join_notice;

statement join_notice_statement(const join_notice *notice,
                                const uint8_t deployment[DEPLOYMENT_ID_SIZE]);
void join_notice_write(const join_notice *notice, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                       const crypto_signer *issuer, bytes_writer *out);
MUST_CHECK bool join_notice_parse(bytes message, join_notice *notice);

#endif
