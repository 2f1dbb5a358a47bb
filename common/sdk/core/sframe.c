#include "common/sdk/core/sframe.h"

/* Section 4.3: each half of the first byte holds a value below 8, or this flag and the width less
 * one of a value that follows. */
enum { EXTENDED = 8 };

static size_t width_of(uint64_t value)
{
    return value < EXTENDED ? 0 : 8 - (size_t)__builtin_clzll(value) / 8;
}

static uint64_t half_byte_for(uint64_t value)
{
    return value < EXTENDED ? value : EXTENDED | (width_of(value) - 1);
}

void sframe_write_header(bytes_writer *writer, sframe_header header)
{
    bytes_write_number(writer, half_byte_for(header.key_id) << 4 | half_byte_for(header.counter),
                       1);
    bytes_write_number(writer, header.key_id, width_of(header.key_id));
    bytes_write_number(writer, header.counter, width_of(header.counter));
}

static uint64_t read_value(bytes_reader *reader, unsigned half_byte)
{
    if (half_byte < EXTENDED)
        return half_byte;
    size_t width = half_byte - EXTENDED + 1;
    uint64_t value = bytes_read_number(reader, width);
    reader->failed |= width_of(value) != width;
    return value;
}

sframe_header sframe_read_header(bytes_reader *reader)
{
    uint8_t first = bytes_read_u8(reader);
    sframe_header header;
    header.key_id = read_value(reader, first >> 4);
    header.counter = read_value(reader, first & 0xF);
    return header;
}

/* Section 4.4.2. */
static bool expand(sframe_suite suite, bytes base_key, const char *label, uint64_t key_id,
                   uint8_t *out, size_t size)
{
    uint8_t buffer[48];
    bytes_writer info = BYTES_WRITER(buffer);
    bytes_write_label(&info, label);
    bytes_write_number(&info, key_id, 8);
    bytes_write_number(&info, suite, 2);
    return crypto_derive(suite == SFRAME_AES_128_GCM_SHA256 ? CRYPTO_SHA256 : CRYPTO_SHA512,
                         base_key, (bytes){0}, bytes_written(&info), out, size);
}

bool sframe_key_derive(sframe_key *key, sframe_suite suite, bytes base_key, uint64_t key_id)
{
    uint8_t secret[32];
    size_t size = suite == SFRAME_AES_128_GCM_SHA256 ? 16 : 32;
    bool derived =
        expand(suite, base_key, "SFrame 1.0 Secret key ", key_id, secret, size) &&
        expand(suite, base_key, "SFrame 1.0 Secret salt ", key_id, key->salt, sizeof key->salt) &&
        crypto_aead_set_key(&key->aead, (bytes){secret, size});
    crypto_wipe(secret, sizeof secret);
    return derived;
}

void sframe_key_clear(sframe_key *key)
{
    crypto_aead_clear(&key->aead);
    crypto_wipe(key->salt, sizeof key->salt);
}

/* Section 4.4.3. */
static void make_nonce(const sframe_key *key, uint64_t counter, uint8_t nonce[CRYPTO_NONCE_SIZE])
{
    uint64_t tail;
    size_t head = CRYPTO_NONCE_SIZE - sizeof tail;
    memcpy(&tail, key->salt + head, sizeof tail);
    tail ^= bytes_swap(counter);
    memcpy(nonce, key->salt, head);
    memcpy(nonce + head, &tail, sizeof tail);
}

bool sframe_seal(sframe_key *key, sframe_header header, bytes metadata, bytes plain,
                 bytes_writer *out)
{
    uint8_t nonce[CRYPTO_NONCE_SIZE], buffer[SFRAME_MAX_HEADER + SFRAME_MAX_METADATA];
    bytes_writer associated = BYTES_WRITER(buffer);
    sframe_write_header(&associated, header);
    bytes_write(out, associated.data, associated.size);
    bytes_write(&associated, metadata.data, metadata.size);
    make_nonce(key, header.counter, nonce);

    uint8_t *sealed = bytes_reserve(out, plain.size + CRYPTO_TAG_SIZE);
    return !associated.failed && !out->failed &&
           crypto_aead_seal(&key->aead, nonce, bytes_written(&associated), plain, sealed);
}

bool sframe_open(sframe_key *key, sframe_header header, bytes metadata, bytes sealed,
                 uint8_t *plain)
{
    uint8_t nonce[CRYPTO_NONCE_SIZE], buffer[SFRAME_MAX_HEADER + SFRAME_MAX_METADATA];
    bytes_writer associated = BYTES_WRITER(buffer);
    sframe_write_header(&associated, header);
    bytes_write(&associated, metadata.data, metadata.size);
    make_nonce(key, header.counter, nonce);
    return !associated.failed &&
           crypto_aead_open(&key->aead, nonce, bytes_written(&associated), sealed, plain);
}
