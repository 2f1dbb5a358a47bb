/* Encryption of things at rest, with XChaCha20-Poly1305: a version byte, a random nonce, the
 * ciphertext and its tag. The purpose is authenticated, so one file cannot stand in for another. */
#ifndef SDK_WRAP_H
#define SDK_WRAP_H

#include "common/sdk/member/file.h"

enum { WRAP_OVERHEAD = 41 };

typedef struct {
    uint8_t secret[CRYPTO_SECRET_SIZE];
} wrap_key;

/* A key for `purpose` alone, from a secret that has other uses. */
wrap_key wrap_key_derive(const uint8_t secret[CRYPTO_SECRET_SIZE], const char *purpose);

void wrap_append(GByteArray *out, const wrap_key *key, const char *purpose, bytes plain);

/* NULL if it is damaged, or was wrapped with another key, purpose or version. */
secret_bytes *wrap_open(const wrap_key *key, const char *purpose, bytes wrapped);

/* A whole file, under a key derived from `secret` for this purpose. */
MUST_CHECK bool wrap_write_file(const char *path, const uint8_t secret[CRYPTO_SECRET_SIZE],
                                const char *purpose, bytes plain, ferrule_error *error);
MUST_CHECK secret_bytes *wrap_read_file(const char *path, const uint8_t secret[CRYPTO_SECRET_SIZE],
                                        const char *purpose, ferrule_error *error);

#endif
