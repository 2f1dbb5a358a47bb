/* Hashing, key derivation and AES-GCM for a small processor, from BearSSL's constant-time code. It
 * has only what Ferrule's own frames use: SHA-256 and 128-bit keys. */
#include "common/sdk/core/crypto.h"

#include <bearssl.h>

bool crypto_start(void)
{
    return true;
}

void crypto_wipe(void *secret, size_t size)
{
    explicit_bzero(secret, size);
}

void crypto_digest(uint8_t out[CRYPTO_DIGEST_SIZE], const bytes *parts, size_t count)
{
    br_sha256_context state;
    br_sha256_init(&state);
    for (size_t i = 0; i < count; i++)
        br_sha256_update(&state, parts[i].data, parts[i].size);
    br_sha256_out(&state, out);
    crypto_wipe(&state, sizeof state);
}

bool crypto_derive(crypto_hash_kind hash, bytes secret, bytes salt, bytes info, uint8_t *out,
                   size_t size)
{
    br_hkdf_context state;
    br_hkdf_init(&state, &br_sha256_vtable, salt.size ? salt.data : BR_HKDF_NO_SALT, salt.size);
    br_hkdf_inject(&state, secret.data, secret.size);
    br_hkdf_flip(&state);
    br_hkdf_produce(&state, info.data, info.size, out, size);
    crypto_wipe(&state, sizeof state);
    return hash == CRYPTO_SHA256;
}

bool crypto_aead_set_key(crypto_aead *aead, bytes key)
{
    if (key.size == sizeof aead->key)
        memcpy(aead->key, key.data, key.size);
    return key.size == sizeof aead->key;
}

void crypto_aead_clear(crypto_aead *aead)
{
    crypto_wipe(aead, sizeof *aead);
}

typedef struct {
    br_aes_ct_ctr_keys cipher;
    br_gcm_context mode;
} message_state;

/* ghash_ctmul32 needs only the 32-bit multiplication that a Cortex-M0+ has. */
static void run_cipher(message_state *state, const crypto_aead *aead, bool sealing,
                       const uint8_t *nonce, bytes associated, bytes in, uint8_t *out)
{
    br_aes_ct_ctr_init(&state->cipher, aead->key, sizeof aead->key);
    br_gcm_init(&state->mode, &state->cipher.vtable, br_ghash_ctmul32);
    br_gcm_reset(&state->mode, nonce, CRYPTO_NONCE_SIZE);
    br_gcm_aad_inject(&state->mode, associated.data, associated.size);
    br_gcm_flip(&state->mode);
    if (in.size)
        memmove(out, in.data, in.size);
    br_gcm_run(&state->mode, sealing, out, in.size);
}

bool crypto_aead_seal(crypto_aead *aead, const uint8_t nonce[CRYPTO_NONCE_SIZE], bytes associated,
                      bytes plain, uint8_t *out)
{
    message_state state;
    run_cipher(&state, aead, true, nonce, associated, plain, out);
    br_gcm_get_tag(&state.mode, out + plain.size);
    crypto_wipe(&state, sizeof state);
    return true;
}

bool crypto_aead_open(crypto_aead *aead, const uint8_t nonce[CRYPTO_NONCE_SIZE], bytes associated,
                      bytes sealed, uint8_t *out)
{
    if (sealed.size < CRYPTO_TAG_SIZE)
        return false;
    bytes ciphertext = {sealed.data, sealed.size - CRYPTO_TAG_SIZE};
    message_state state;
    run_cipher(&state, aead, false, nonce, associated, ciphertext, out);
    bool authentic = br_gcm_check_tag(&state.mode, sealed.data + ciphertext.size) == 1;
    crypto_wipe(&state, sizeof state);
    return authentic;
}
