#include "common/sdk/core/statement.h"

statement statement_make(const char *label, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                         const bytes *parts, size_t count)
{
    bytes all[1 + STATEMENT_MAX_PARTS] = {{deployment, DEPLOYMENT_ID_SIZE}};
    memcpy(all + 1, parts, count * sizeof *parts);

    statement claim;
    bytes_writer text = BYTES_WRITER(claim.text);
    bytes_write_label(&text, label);
    crypto_digest(bytes_reserve(&text, CRYPTO_DIGEST_SIZE), all, 1 + count);
    claim.size = text.size;
    return claim;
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
