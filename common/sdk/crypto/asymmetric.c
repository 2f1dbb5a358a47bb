/* Ed25519 and X25519, from libsodium. Firmware builds this too, and has no <sodium.h>. */
#include "common/sdk/core/crypto.h"

#include <sodium/crypto_scalarmult.h>
#include <sodium/crypto_sign.h>

_Static_assert(sizeof(crypto_signer) == crypto_sign_SECRETKEYBYTES,
               "libsodium's secret key is the seed and then the public key");

void crypto_signer_from_seed(crypto_signer *signer, const uint8_t seed[CRYPTO_SECRET_SIZE])
{
    uint8_t public_key[CRYPTO_PUBLIC_SIZE];
    crypto_sign_seed_keypair(public_key, (uint8_t *)signer, seed);
}

void crypto_make_signature(const crypto_signer *signer, bytes message,
                           uint8_t out[CRYPTO_SIGNATURE_SIZE])
{
    crypto_sign_detached(out, NULL, message.data, message.size, (const uint8_t *)signer);
}

bool crypto_check_signature(const uint8_t public_key[CRYPTO_PUBLIC_SIZE], bytes message,
                            const uint8_t signature[CRYPTO_SIGNATURE_SIZE])
{
    return crypto_sign_verify_detached(signature, message.data, message.size, public_key) == 0;
}

void crypto_agreement_public(const uint8_t secret[CRYPTO_SECRET_SIZE],
                             uint8_t out[CRYPTO_PUBLIC_SIZE])
{
    crypto_scalarmult_base(out, secret);
}

bool crypto_agree(const uint8_t secret[CRYPTO_SECRET_SIZE],
                  const uint8_t public_key[CRYPTO_PUBLIC_SIZE], uint8_t out[CRYPTO_SECRET_SIZE])
{
    return crypto_scalarmult(out, secret, public_key) == 0;
}
