/* Every signature in Ferrule is over a statement: a label that says what is being signed, and a
 * digest of the deployment and the content. Signing the digest lets a small device sign a long
 * frame without a second copy of it. */
#ifndef CORE_STATEMENT_H
#define CORE_STATEMENT_H

#include "common/sdk/core/crypto.h"

enum { DEPLOYMENT_ID_SIZE = 16, STATEMENT_MAX_PARTS = 5 };

typedef struct {
    uint8_t text[32 + CRYPTO_DIGEST_SIZE];
    size_t size;
} statement;

/* The label is at most 32 characters. */
statement statement_make(const char *label, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                         const bytes *parts, size_t count);

/* The same, in two steps. */
void statement_digest(uint8_t out[CRYPTO_DIGEST_SIZE], const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                      const bytes *parts, size_t count);
statement statement_about(const char *label, const uint8_t digest[CRYPTO_DIGEST_SIZE]);

void statement_sign(statement claim, const crypto_signer *signer, bytes_writer *out);
MUST_CHECK bool statement_holds(statement claim, const uint8_t public_key[CRYPTO_PUBLIC_SIZE],
                                bytes signature);

#endif
