/* Starting the libraries, randomness and wiping, under an operating system. */
#include "common/sdk/core/crypto.h"

#include <openssl/crypto.h>
#include <sodium.h>

/* Paho's threads can outlive main, so OpenSSL must not be dismantled under them at exit. */
bool crypto_start(void)
{
    return OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) == 1 && sodium_init() >= 0;
}

void crypto_random(void *out, size_t size)
{
    randombytes_buf(out, size);
}

void crypto_wipe(void *secret, size_t size)
{
    sodium_memzero(secret, size);
}
