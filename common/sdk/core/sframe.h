/* SFrame (RFC 9605) with its two AES-GCM cipher suites. */
#ifndef CORE_SFRAME_H
#define CORE_SFRAME_H

#include "common/sdk/core/crypto.h"

enum { SFRAME_MAX_HEADER = 17, SFRAME_MAX_METADATA = 64 };

typedef enum {
    SFRAME_AES_128_GCM_SHA256 = 4,
    SFRAME_AES_256_GCM_SHA512 = 5,
} sframe_suite;

typedef struct {
    uint64_t key_id;
    uint64_t counter;
} sframe_header;

void sframe_write_header(bytes_writer *writer, sframe_header header);

/* Fails the reader on a header that is cut short or longer than it need be. */
sframe_header sframe_read_header(bytes_reader *reader);

/* Start from zeros, and clear it when done. */
typedef struct {
    crypto_aead aead;
    uint8_t salt[CRYPTO_NONCE_SIZE];
} sframe_key;

MUST_CHECK bool sframe_key_derive(sframe_key *key, sframe_suite suite, bytes base_key,
                                  uint64_t key_id);
void sframe_key_clear(sframe_key *key);

/* Writes the header, ciphertext and tag. The caller never repeats a counter under a key. */
MUST_CHECK bool sframe_seal(sframe_key *key, sframe_header header, bytes metadata, bytes plain,
                            bytes_writer *out);

/* `sealed` is the ciphertext and tag that followed `header`. */
MUST_CHECK bool sframe_open(sframe_key *key, sframe_header header, bytes metadata, bytes sealed,
                            uint8_t *plain);

#endif
