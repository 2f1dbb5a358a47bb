#include "common/sdk/member/wrap.h"

#include <sodium.h>

enum {
    VERSION = 1,
    MAX_FILE_BYTES = 1 << 30,
    NONCE_SIZE = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
};

_Static_assert(WRAP_OVERHEAD == 1 + NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES, "");

wrap_key wrap_key_derive(const uint8_t secret[CRYPTO_SECRET_SIZE], const char *purpose)
{
    wrap_key key;
    crypto_generichash(key.secret, sizeof key.secret, (const uint8_t *)purpose, strlen(purpose),
                       secret, CRYPTO_SECRET_SIZE);
    return key;
}

void wrap_append(GByteArray *out, const wrap_key *key, const char *purpose, bytes plain)
{
    uint8_t *room = buffer_extend(out, plain.size + WRAP_OVERHEAD).data, *nonce = room + 1;
    room[0] = VERSION;
    crypto_random(nonce, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + NONCE_SIZE, NULL, plain.data, plain.size,
                                               (const uint8_t *)purpose, strlen(purpose), NULL,
                                               nonce, key->secret);
}

secret_bytes *wrap_open(const wrap_key *key, const char *purpose, bytes wrapped)
{
    if (wrapped.size < WRAP_OVERHEAD || wrapped.data[0] != VERSION)
        return NULL;
    const uint8_t *nonce = wrapped.data + 1;
    g_autoptr(secret_bytes) plain = secret_bytes_new(wrapped.size - WRAP_OVERHEAD);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(
            plain->data, NULL, NULL, nonce + NONCE_SIZE, wrapped.size - 1 - NONCE_SIZE,
            (const uint8_t *)purpose, strlen(purpose), nonce, key->secret) != 0)
        return NULL;
    return g_steal_pointer(&plain);
}

bool wrap_write_file(const char *path, const uint8_t secret[CRYPTO_SECRET_SIZE],
                     const char *purpose, bytes plain, ferrule_error *error)
{
    g_autoptr(GByteArray) wrapped = g_byte_array_new();
    wrap_key key = wrap_key_derive(secret, purpose);
    wrap_append(wrapped, &key, purpose, plain);
    crypto_wipe(&key, sizeof key);
    return file_write(path, bytes_of_array(wrapped), error);
}

secret_bytes *wrap_read_file(const char *path, const uint8_t secret[CRYPTO_SECRET_SIZE],
                             const char *purpose, ferrule_error *error)
{
    g_autoptr(secret_bytes) wrapped = file_read(path, MAX_FILE_BYTES, error);
    if (!wrapped)
        return NULL;
    wrap_key key = wrap_key_derive(secret, purpose);
    secret_bytes *plain = wrap_open(&key, purpose, bytes_of_array(wrapped));
    crypto_wipe(&key, sizeof key);
    if (!plain)
        error_format(error, FERRULE_INVALID, "%s is damaged, or was wrapped under another key",
                     path);
    return plain;
}
