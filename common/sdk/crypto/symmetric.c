/* Hashing, key derivation and AES-GCM, from OpenSSL. */

/* SHA256_Init keeps its state on the stack; its successor allocates for every digest. */
#define OPENSSL_API_COMPAT 10101

#include "common/sdk/core/crypto.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/sha.h>

void crypto_digest(uint8_t out[CRYPTO_DIGEST_SIZE], const bytes *parts, size_t count)
{
    SHA256_CTX state;
    SHA256_Init(&state);
    for (size_t i = 0; i < count; i++)
        SHA256_Update(&state, parts[i].data, parts[i].size);
    SHA256_Final(out, &state);
}

static OSSL_PARAM octets(const char *name, bytes value)
{
    return OSSL_PARAM_construct_octet_string(name, value.size ? (void *)value.data : "",
                                             value.size);
}

bool crypto_derive(crypto_hash_kind hash, bytes secret, bytes salt, bytes info, uint8_t *out,
                   size_t size)
{
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST,
                                         hash == CRYPTO_SHA256 ? "SHA256" : "SHA512", 0),
        octets(OSSL_KDF_PARAM_KEY, secret),
        octets(OSSL_KDF_PARAM_SALT, salt),
        octets(OSSL_KDF_PARAM_INFO, info),
        OSSL_PARAM_END,
    };
    EVP_KDF *hkdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_HKDF, NULL);
    EVP_KDF_CTX *state = EVP_KDF_CTX_new(hkdf);
    bool derived = state && EVP_KDF_derive(state, out, size, parameters) == 1;
    EVP_KDF_CTX_free(state);
    EVP_KDF_free(hkdf);
    return derived;
}

bool crypto_aead_set_key(crypto_aead *aead, bytes key)
{
    const EVP_CIPHER *cipher = key.size == CRYPTO_KEY_SIZE ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
    if (!aead->state)
        aead->state = EVP_CIPHER_CTX_new();
    return aead->state && EVP_EncryptInit_ex2(aead->state, cipher, key.data, NULL, NULL) == 1;
}

void crypto_aead_clear(crypto_aead *aead)
{
    EVP_CIPHER_CTX_free(aead->state);
    aead->state = NULL;
}

/* Starting a message with EVP_CipherInit_ex asks the provider for the nonce's length by name, every
 * time, which costs as much as encrypting 64 bytes. Setting the whole nonce as a parameter (a
 * length of -1, as with EVP_CTRL_GCM_SET_IV_FIXED) starts one too. The context keeps its direction.
 */
static bool begin_message(crypto_aead *aead, bool sealing, const uint8_t *nonce, const uint8_t *tag)
{
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, (void *)tag, CRYPTO_TAG_SIZE),
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TLS1_IV_FIXED, (void *)nonce, (size_t)-1),
        OSSL_PARAM_END,
    };
    return (EVP_CIPHER_CTX_is_encrypting(aead->state) == sealing ||
            EVP_CipherInit_ex2(aead->state, NULL, NULL, NULL, sealing, NULL) == 1) &&
           EVP_CIPHER_CTX_set_params(aead->state, parameters + sealing) == 1;
}

static bool run_cipher(crypto_aead *aead, bytes associated, bytes in, uint8_t *out)
{
    int size;
    return EVP_CipherUpdate(aead->state, NULL, &size, associated.data, (int)associated.size) == 1 &&
           EVP_CipherUpdate(aead->state, out, &size, in.data, (int)in.size) == 1 &&
           EVP_CipherFinal_ex(aead->state, out + in.size, &size) == 1;
}

bool crypto_aead_seal(crypto_aead *aead, const uint8_t nonce[CRYPTO_NONCE_SIZE], bytes associated,
                      bytes plain, uint8_t *out)
{
    OSSL_PARAM tag[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, out + plain.size, CRYPTO_TAG_SIZE),
        OSSL_PARAM_END,
    };
    return begin_message(aead, true, nonce, NULL) && run_cipher(aead, associated, plain, out) &&
           EVP_CIPHER_CTX_get_params(aead->state, tag) == 1;
}

bool crypto_aead_open(crypto_aead *aead, const uint8_t nonce[CRYPTO_NONCE_SIZE], bytes associated,
                      bytes sealed, uint8_t *out)
{
    if (sealed.size < CRYPTO_TAG_SIZE)
        return false;
    bytes ciphertext = {sealed.data, sealed.size - CRYPTO_TAG_SIZE};
    return begin_message(aead, false, nonce, sealed.data + ciphertext.size) &&
           run_cipher(aead, associated, ciphertext, out);
}
