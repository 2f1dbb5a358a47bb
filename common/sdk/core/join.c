#include "common/sdk/core/join.h"

enum { REQUEST_HEADER = 6 + JOIN_NONCE_SIZE, PIECE_HEADER = 10 + JOIN_SALT_SIZE };

_Static_assert(PIECE_HEADER + JOIN_PIECE_PAYLOAD + CRYPTO_TAG_SIZE == JOIN_MAX_MESSAGE,
               "a full piece is a full message");

join_type join_type_of(bytes message)
{
    if (message.size < 2 || message.data[0] != JOIN_VERSION || message.data[1] > JOIN_APPLICATION)
        return JOIN_NOT_A_MESSAGE;
    join_type type = message.data[1];
    size_t limit = type == JOIN_APPLICATION ? JOIN_MAX_APPLICATION : JOIN_MAX_MESSAGE;
    return message.size <= limit ? type : JOIN_NOT_A_MESSAGE;
}

static void begin_writing(bytes_writer *out, join_type type)
{
    bytes_write_number(out, JOIN_VERSION, 1);
    bytes_write_number(out, type, 1);
}

static bytes_reader begin_reading(bytes message, join_type type)
{
    bytes_reader reader = {.rest = message, .failed = join_type_of(message) != type};
    bytes_read(&reader, 2);
    return reader;
}

static bool derive(const uint8_t secret[CRYPTO_SECRET_SIZE], bytes salt, const char *label,
                   uint8_t *out, size_t size)
{
    return crypto_derive(CRYPTO_SHA256, (bytes){secret, CRYPTO_SECRET_SIZE}, salt,
                         bytes_of_text(label), out, size);
}

bool join_expand_secret(const uint8_t secret[CRYPTO_SECRET_SIZE], crypto_signer *signer,
                        uint8_t agreement_secret[CRYPTO_SECRET_SIZE])
{
    uint8_t seed[CRYPTO_SECRET_SIZE];
    if (!derive(secret, (bytes){0}, "ferrule v1 signing", seed, sizeof seed))
        return false;
    crypto_signer_from_seed(signer, seed);
    crypto_wipe(seed, sizeof seed);
    return derive(secret, (bytes){0}, "ferrule v1 agreement", agreement_secret, CRYPTO_SECRET_SIZE);
}

bool join_member_keys_make(bool key_pair, const uint8_t secret[CRYPTO_SECRET_SIZE],
                           join_member_keys *keys)
{
    *keys = (join_member_keys){0};
    if (!key_pair) {
        memcpy(keys->agreement, secret, CRYPTO_SECRET_SIZE);
        return true;
    }
    crypto_signer signer;
    uint8_t agreement[CRYPTO_SECRET_SIZE];
    bool expanded = join_expand_secret(secret, &signer, agreement);
    if (expanded) {
        memcpy(keys->signing, signer.public_key, sizeof keys->signing);
        crypto_agreement_public(agreement, keys->agreement);
    }
    crypto_wipe(&signer, sizeof signer);
    crypto_wipe(agreement, sizeof agreement);
    return expanded;
}

bool join_pair_key_derive(const uint8_t deployment[DEPLOYMENT_ID_SIZE], uint32_t member,
                          const uint8_t common[CRYPTO_SECRET_SIZE], join_pair_key *out)
{
    uint8_t buffer[DEPLOYMENT_ID_SIZE + 4];
    bytes_writer salt = BYTES_WRITER(buffer);
    bytes_write(&salt, deployment, DEPLOYMENT_ID_SIZE);
    bytes_write_number(&salt, member, 4);
    return derive(common, bytes_written(&salt), "ferrule v1 pair", out->key, sizeof out->key);
}

bool join_pair_key_agree(const uint8_t deployment[DEPLOYMENT_ID_SIZE], uint32_t member,
                         const uint8_t secret[CRYPTO_SECRET_SIZE],
                         const uint8_t keyd[CRYPTO_PUBLIC_SIZE], crypto_signer *signer,
                         join_pair_key *out)
{
    uint8_t agreement[CRYPTO_SECRET_SIZE], common[CRYPTO_SECRET_SIZE];
    bool derived = join_expand_secret(secret, signer, agreement) &&
                   crypto_agree(agreement, keyd, common) &&
                   join_pair_key_derive(deployment, member, common, out);
    crypto_wipe(agreement, sizeof agreement);
    crypto_wipe(common, sizeof common);
    return derived;
}

static bool set_message_key(crypto_aead *aead, const join_pair_key *pair, bytes salt,
                            const char *label)
{
    uint8_t key[CRYPTO_KEY_SIZE];
    bool set = derive(pair->key, salt, label, key, sizeof key) &&
               crypto_aead_set_key(aead, (bytes){key, sizeof key});
    crypto_wipe(key, sizeof key);
    return set;
}

/* Each request has a key of its own, so its AES-GCM nonce can be zero. */
static bool set_request_key(crypto_aead *aead, const join_pair_key *pair, const uint8_t *nonce)
{
    return set_message_key(aead, pair, (bytes){nonce, JOIN_NONCE_SIZE}, "ferrule v1 request");
}

static void write_request_body(const join_request *request, bytes_writer *body)
{
    bytes_write_number(body, request->operation, 1);
    bytes_write(body, request->challenge, sizeof request->challenge);
    if (request->operation == JOIN_SET_KEY) {
        bytes_write(body, &request->new_keys, sizeof request->new_keys);
        return;
    }
    bytes_write_time(body, request->from_ms);
    bytes_write_time(body, request->until_ms);
    bytes_write_number(body, request->sender_count, 1);
    for (size_t i = 0; i < request->sender_count; i++)
        bytes_write_number(body, request->senders[i], 4);
}

static bool read_request_body(bytes body, join_request *request)
{
    bytes_reader reader = {.rest = body};
    request->operation = bytes_read_u8(&reader);
    bytes_read_into(&reader, request->challenge, sizeof request->challenge);
    if (request->operation == JOIN_SET_KEY) {
        bytes_read_into(&reader, &request->new_keys, sizeof request->new_keys);
        return bytes_read_all(&reader);
    }
    request->from_ms = bytes_read_time(&reader);
    request->until_ms = bytes_read_time(&reader);
    request->sender_count = bytes_read_u8(&reader);
    if (request->sender_count > JOIN_MAX_SENDERS)
        return false;
    for (size_t i = 0; i < request->sender_count; i++)
        request->senders[i] = bytes_read_u32(&reader);
    return bytes_read_all(&reader) &&
           (request->operation == JOIN_GET_KEYS || request->operation == JOIN_GET_SENDERS);
}

bool join_request_seal(const join_request *request, const join_pair_key *pair, bytes_writer *out)
{
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer body = BYTES_WRITER(buffer);
    write_request_body(request, &body);

    begin_writing(out, JOIN_REQUEST);
    bytes_write_number(out, request->member, 4);
    bytes_write(out, request->nonce, sizeof request->nonce);
    bytes header = bytes_written(out);
    uint8_t *sealed = bytes_reserve(out, body.size + CRYPTO_TAG_SIZE);

    crypto_aead aead = {0};
    bool done = !out->failed && set_request_key(&aead, pair, request->nonce) &&
                crypto_aead_seal(&aead, (uint8_t[CRYPTO_NONCE_SIZE]){0}, header,
                                 bytes_written(&body), sealed);
    crypto_aead_clear(&aead);
    crypto_wipe(buffer, sizeof buffer);
    return done;
}

uint32_t join_claimed_member(bytes message)
{
    bool applies = join_type_of(message) == JOIN_APPLICATION;
    bytes_reader reader = begin_reading(message, applies ? JOIN_APPLICATION : JOIN_REQUEST);
    uint32_t member = bytes_read_u32(&reader);
    return reader.failed ? 0 : member;
}

bool join_request_open(bytes message, const join_pair_key *pair, join_request *request)
{
    bytes_reader reader = begin_reading(message, JOIN_REQUEST);
    *request = (join_request){.member = bytes_read_u32(&reader)};
    bytes_read_into(&reader, request->nonce, sizeof request->nonce);

    uint8_t body[JOIN_MAX_MESSAGE];
    crypto_aead aead = {0};
    bool opened = !reader.failed && set_request_key(&aead, pair, request->nonce) &&
                  crypto_aead_open(&aead, (uint8_t[CRYPTO_NONCE_SIZE]){0},
                                   (bytes){message.data, REQUEST_HEADER}, reader.rest, body) &&
                  read_request_body((bytes){body, reader.rest.size - CRYPTO_TAG_SIZE}, request);
    crypto_aead_clear(&aead);
    crypto_wipe(body, sizeof body);
    return opened;
}

static void write_application_head(const join_application *application, bytes_writer *out)
{
    begin_writing(out, JOIN_APPLICATION);
    bytes_write_number(out, application->member, 4);
    bytes_write(out, application->nonce, sizeof application->nonce);
    bytes_write_time(out, application->time_ms);
    bytes_write(out, &application->new_keys, sizeof application->new_keys);
    bytes_write_number(out, application->certificates.size, 2);
}

void join_application_write(const join_application *application, bytes_writer *out)
{
    write_application_head(application, out);
    bytes_write(out, application->certificates.data, application->certificates.size);
    bytes_write(out, application->signature.data, application->signature.size);
}

bool join_application_parse(bytes message, join_application *application)
{
    bytes_reader reader = begin_reading(message, JOIN_APPLICATION);
    application->member = bytes_read_u32(&reader);
    bytes_read_into(&reader, application->nonce, sizeof application->nonce);
    application->time_ms = bytes_read_time(&reader);
    bytes_read_into(&reader, &application->new_keys, sizeof application->new_keys);
    application->certificates = bytes_read_sized(&reader, 2);
    application->signature = reader.rest;
    return !reader.failed;
}

statement join_application_statement(const join_application *application,
                                     const uint8_t deployment[DEPLOYMENT_ID_SIZE])
{
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer head = BYTES_WRITER(buffer);
    write_application_head(application, &head);
    return statement_make("ferrule v1 application", deployment,
                          (bytes[]){bytes_written(&head), application->certificates}, 2);
}

bool join_reply_key_derive(join_reply_key *key, const join_pair_key *pair,
                           const uint8_t nonce[JOIN_NONCE_SIZE], const uint8_t salt[JOIN_SALT_SIZE])
{
    uint8_t both[JOIN_NONCE_SIZE + JOIN_SALT_SIZE];
    memcpy(both, nonce, JOIN_NONCE_SIZE);
    memcpy(both + JOIN_NONCE_SIZE, salt, JOIN_SALT_SIZE);
    memcpy(key->nonce, nonce, JOIN_NONCE_SIZE);
    memcpy(key->salt, salt, JOIN_SALT_SIZE);
    return set_message_key(&key->aead, pair, (bytes){both, sizeof both}, "ferrule v1 reply");
}

void join_reply_key_clear(join_reply_key *key)
{
    crypto_aead_clear(&key->aead);
}

size_t join_piece_count(size_t reply_size)
{
    return (reply_size + JOIN_PIECE_PAYLOAD - 1) / JOIN_PIECE_PAYLOAD;
}

#define PIECE_NONCE(index)                                                                         \
    ((uint8_t[CRYPTO_NONCE_SIZE]){[10] = (uint8_t)((index) >> 8), [11] = (uint8_t)(index)})

bool join_piece_seal(join_reply_key *key, bytes reply, size_t index, bytes_writer *out)
{
    size_t count = join_piece_count(reply.size), start = index * JOIN_PIECE_PAYLOAD;
    if (count > JOIN_MAX_PIECES || index >= count)
        return false;
    bytes plain = {reply.data + start, index + 1 < count ? JOIN_PIECE_PAYLOAD : reply.size - start};

    begin_writing(out, JOIN_PIECE);
    bytes_write(out, key->nonce, 4);
    bytes_write(out, key->salt, sizeof key->salt);
    bytes_write_number(out, index, 2);
    bytes_write_number(out, count, 2);
    bytes header = bytes_written(out);
    uint8_t *sealed = bytes_reserve(out, plain.size + CRYPTO_TAG_SIZE);
    return !out->failed && crypto_aead_seal(&key->aead, PIECE_NONCE(index), header, plain, sealed);
}

bool join_piece_parse(bytes message, join_piece *piece)
{
    bytes_reader reader = begin_reading(message, JOIN_PIECE);
    bytes_read_into(&reader, piece->echo, sizeof piece->echo);
    bytes_read_into(&reader, piece->salt, sizeof piece->salt);
    piece->index = (uint16_t)bytes_read_number(&reader, 2);
    piece->count = (uint16_t)bytes_read_number(&reader, 2);
    piece->header = (bytes){message.data, PIECE_HEADER};
    piece->sealed = reader.rest;
    return !reader.failed && piece->index < piece->count && piece->count <= JOIN_MAX_PIECES &&
           piece->sealed.size > CRYPTO_TAG_SIZE;
}

bool join_piece_open(join_reply_key *key, const join_piece *piece, bytes_writer *out)
{
    uint8_t *plain = bytes_reserve(out, piece->sealed.size - CRYPTO_TAG_SIZE);
    return plain && crypto_aead_open(&key->aead, PIECE_NONCE(piece->index), piece->header,
                                     piece->sealed, plain);
}

static void write_notice_body(const join_notice *notice, bytes_writer *out)
{
    begin_writing(out, JOIN_NOTICE);
    bytes_write_number(out, notice->group, 4);
    bytes_write_number(out, notice->generation, 4);
    bytes_write_number(out, notice->member, 4);
    bytes_write_time(out, notice->time_ms);
}

statement join_notice_statement(const join_notice *notice,
                                const uint8_t deployment[DEPLOYMENT_ID_SIZE])
{
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer body = BYTES_WRITER(buffer);
    write_notice_body(notice, &body);
    return statement_make("ferrule v1 notice", deployment, (bytes[]){bytes_written(&body)}, 1);
}

void join_notice_write(const join_notice *notice, const uint8_t deployment[DEPLOYMENT_ID_SIZE],
                       const crypto_signer *issuer, bytes_writer *out)
{
    write_notice_body(notice, out);
    statement_sign(join_notice_statement(notice, deployment), issuer, out);
}

bool join_notice_parse(bytes message, join_notice *notice)
{
    bytes_reader reader = begin_reading(message, JOIN_NOTICE);
    notice->group = bytes_read_u32(&reader);
    notice->generation = bytes_read_u32(&reader);
    notice->member = bytes_read_u32(&reader);
    notice->time_ms = bytes_read_time(&reader);
    notice->signature = bytes_read(&reader, CRYPTO_SIGNATURE_SIZE);
    return bytes_read_all(&reader);
}
