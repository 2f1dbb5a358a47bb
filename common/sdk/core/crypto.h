/* All that the core asks of a cryptographic library. crypto/ implements it, and firmware/. */
#ifndef CORE_CRYPTO_H
#define CORE_CRYPTO_H

#include "common/sdk/core/bytes.h"

enum {
    CRYPTO_KEY_SIZE = 16, /* AES-128, and every node of a key tree */
    CRYPTO_NONCE_SIZE = 12,
    CRYPTO_TAG_SIZE = 16,
    CRYPTO_DIGEST_SIZE = 32,
    CRYPTO_SECRET_SIZE = 32,
    CRYPTO_PUBLIC_SIZE = 32,
    CRYPTO_SIGNATURE_SIZE = 64,
};

/* Call before anything else here; any number of times, from any thread. */
MUST_CHECK bool crypto_start(void);

void crypto_random(void *out, size_t size);
void crypto_wipe(void *secret, size_t size);

/* SHA-256 of the parts, one after another. */
void crypto_digest(uint8_t out[CRYPTO_DIGEST_SIZE], const bytes *parts, size_t count);

typedef enum { CRYPTO_SHA256, CRYPTO_SHA512 } crypto_hash_kind;

/* HKDF (RFC 5869), extract and expand. */
MUST_CHECK bool crypto_derive(crypto_hash_kind hash, bytes secret, bytes salt, bytes info,
                              uint8_t *out, size_t size);

/* AES-GCM under one key. Start from zeros; set a key as often as needed. */
typedef union {
    uint8_t key[CRYPTO_KEY_SIZE]; /* where there is no heap */
    void *state;                  /* elsewhere, the key expanded */
} crypto_aead;

MUST_CHECK bool crypto_aead_set_key(crypto_aead *aead, bytes key);
void crypto_aead_clear(crypto_aead *aead);

/* Writes the ciphertext and then the tag. */
MUST_CHECK bool crypto_aead_seal(crypto_aead *aead, const uint8_t nonce[CRYPTO_NONCE_SIZE],
                                 bytes associated, bytes plain, uint8_t *out);

/* `out` is not to be read after a failure. */
MUST_CHECK bool crypto_aead_open(crypto_aead *aead, const uint8_t nonce[CRYPTO_NONCE_SIZE],
                                 bytes associated, bytes sealed, uint8_t *out);

/* Ed25519. */
typedef struct {
    uint8_t seed[CRYPTO_SECRET_SIZE];
    uint8_t public_key[CRYPTO_PUBLIC_SIZE];
} crypto_signer;

void crypto_signer_from_seed(crypto_signer *signer, const uint8_t seed[CRYPTO_SECRET_SIZE]);
void crypto_make_signature(const crypto_signer *signer, bytes message,
                           uint8_t out[CRYPTO_SIGNATURE_SIZE]);
MUST_CHECK bool crypto_check_signature(const uint8_t public_key[CRYPTO_PUBLIC_SIZE], bytes message,
                                       const uint8_t signature[CRYPTO_SIGNATURE_SIZE]);

/* X25519. Agreement fails on a public key of low order. */
void crypto_agreement_public(const uint8_t secret[CRYPTO_SECRET_SIZE],
                             uint8_t out[CRYPTO_PUBLIC_SIZE]);
MUST_CHECK bool crypto_agree(const uint8_t secret[CRYPTO_SECRET_SIZE],
                             const uint8_t public_key[CRYPTO_PUBLIC_SIZE],
                             uint8_t out[CRYPTO_SECRET_SIZE]);

#endif
