#include "common/sdk/core/statement.h"

void statement_digest(uint8_t out[CRYPTO_DIGEST_SIZE], const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                      const bytes *parts, size_t count)
{
    bytes all[1 + STATEMENT_MAX_PARTS] = {{deployment, DEPLOYMENT_ID_SIZE}};
    memcpy(all + 1, parts, count * sizeof *parts);
    crypto_digest(out, all, 1 + count);
}

statement statement_about(const char *label, const uint8_t digest[CRYPTO_DIGEST_SIZE])
{
    statement claim;
    bytes_writer text = BYTES_WRITER(claim.text);
    bytes_write_label(&text, label);
    bytes_write(&text, digest, CRYPTO_DIGEST_SIZE);
    claim.size = text.size;
    return claim;
}

statement statement_make(const char *label, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                         const bytes *parts, size_t count)
{
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    statement_digest(digest, deployment, parts, count);
    return statement_about(label, digest);
}

void statement_sign(statement claim, const crypto_signer *signer, bytes_writer *out)
{
    uint8_t *signature = bytes_reserve(out, CRYPTO_SIGNATURE_SIZE);
    if (signature)
        crypto_make_signature(signer, (bytes){claim.text, claim.size}, signature);
}

bool statement_holds(statement claim, const uint8_t public_key[CRYPTO_PUBLIC_SIZE], bytes signature)
{
    return signature.size == CRYPTO_SIGNATURE_SIZE &&
           crypto_check_signature(public_key, (bytes){claim.text, claim.size}, signature.data);
}
