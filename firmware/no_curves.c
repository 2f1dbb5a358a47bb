/* The shared-secret build has no Ed25519 or X25519. No key is agreed, so a key pair's identity is
 * refused at the start; and no signature holds. */
#include "common/sdk/core/crypto.h"

void crypto_signer_from_seed(crypto_signer *signer, const uint8_t seed[CRYPTO_SECRET_SIZE])
{
    *signer = (crypto_signer){0};
}

void crypto_make_signature(const crypto_signer *signer, bytes message,
                           uint8_t out[CRYPTO_SIGNATURE_SIZE])
{
    memset(out, 0, CRYPTO_SIGNATURE_SIZE);
}

bool crypto_check_signature(const uint8_t public_key[CRYPTO_PUBLIC_SIZE], bytes message,
                            const uint8_t signature[CRYPTO_SIGNATURE_SIZE])
{
    return false;
}

void crypto_agreement_public(const uint8_t secret[CRYPTO_SECRET_SIZE],
                             uint8_t out[CRYPTO_PUBLIC_SIZE])
{
    memset(out, 0, CRYPTO_PUBLIC_SIZE);
}

bool crypto_agree(const uint8_t secret[CRYPTO_SECRET_SIZE],
                  const uint8_t public_key[CRYPTO_PUBLIC_SIZE], uint8_t out[CRYPTO_SECRET_SIZE])
{
    return false;
}
