/* A challenge is a time and a MAC of it and the member, so any replica can check it without state.
 * While it is valid, each request's nonce is remembered. Another replica may answer a replayed
 * request once, which tells nothing to anyone but the member, and changes nothing. */
#include "services/keyd/gate.h"

#include <openssl/x509_vfy.h>
#include <sodium.h>

#include "common/sdk/member/certificate.h"

enum { CHALLENGE_MS = 60 * 1000, REPLICA_SKEW_MS = 30 * 1000, APPLICATION_MS = 5 * 60 * 1000 };

typedef struct {
    uint8_t member_key[CRYPTO_PUBLIC_SIZE];
    join_pair_key pair;
} known_pair;

struct gate {
    const keyring *ring;
    wrap_key challenge_key;
    int64_t started_ms; /* nonces from before this are not remembered */
    GHashTable *pairs;  /* member -> known_pair, to spare an X25519 */
    GHashTable *nonces[2];
    int64_t turnover_ms;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE, X509_STORE_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE_CTX, X509_STORE_CTX_free)

const char *gate_verdict_name(gate_verdict verdict)
{
    static const char *const names[GATE_VERDICT_COUNT] = {
        "passed", "challenged", "untrusted", "malformed", "unknown_member", "forged", "replayed"};
    return names[verdict];
}

static void known_pair_free(void *known)
{
    crypto_wipe(known, sizeof(known_pair));
    g_free(known);
}

gate *gate_new(const keyring *ring, int64_t now_ms)
{
    gate *door = g_new(gate, 1);
    *door = (gate){
        .ring = ring,
        .challenge_key = wrap_key_derive(ring->root, "ferrule challenge 1"),
        .started_ms = now_ms,
        .pairs = g_hash_table_new_full(NULL, NULL, NULL, known_pair_free),
        .nonces = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
    };
    return door;
}

void gate_free(gate *door)
{
    if (!door)
        return;
    g_hash_table_unref(door->pairs);
    g_hash_table_unref(door->nonces[0]);
    g_hash_table_unref(door->nonces[1]);
    crypto_wipe(door, sizeof *door);
    g_free(door);
}

static void make_challenge(const gate *door, uint32_t member, int64_t time_ms,
                           uint8_t out[JOIN_CHALLENGE_SIZE])
{
    uint8_t buffer[10];
    bytes_writer input = BYTES_WRITER(buffer);
    bytes_write_time(&input, time_ms);
    bytes_write_number(&input, member, 4);
    memcpy(out, buffer, 6);
    crypto_generichash(out + 6, JOIN_CHALLENGE_SIZE - 6, buffer, sizeof buffer,
                       door->challenge_key.secret, CRYPTO_SECRET_SIZE);
}

void gate_stamp(const gate *door, const gate_pass *pass, int64_t now_ms, grant_head *head)
{
    head->time_ms = now_ms;
    make_challenge(door, pass->request.member, now_ms, head->challenge);
}

static bool challenge_is_fresh(gate *door, const join_request *request, int64_t now_ms)
{
    int64_t issued_ms =
        bytes_read_time(&(bytes_reader){.rest = {request->challenge, JOIN_CHALLENGE_SIZE}});
    uint8_t expected[JOIN_CHALLENGE_SIZE];
    make_challenge(door, request->member, issued_ms, expected);
    door->started_ms = MIN(door->started_ms, now_ms); /* the clock may have been set back */
    return sodium_memcmp(expected, request->challenge, sizeof expected) == 0 &&
           issued_ms >= MAX(door->started_ms, now_ms - CHALLENGE_MS) &&
           issued_ms <= now_ms + REPLICA_SKEW_MS;
}

/* Two sets take turns, so each nonce is kept at least as long as a challenge can be valid. */
static bool is_first_sight(gate *door, const join_request *request, int64_t now_ms)
{
    if (llabs(now_ms - door->turnover_ms) >= CHALLENGE_MS + REPLICA_SKEW_MS) {
        GHashTable *oldest = door->nonces[1];
        g_hash_table_remove_all(oldest);
        door->nonces[1] = door->nonces[0];
        door->nonces[0] = oldest;
        door->turnover_ms = now_ms;
    }
    uint8_t digest[CRYPTO_DIGEST_SIZE];
    void *key;
    crypto_digest(
        digest,
        (bytes[]){{request->nonce, JOIN_NONCE_SIZE}, {request->challenge, JOIN_CHALLENGE_SIZE}}, 2);
    memcpy(&key, digest, sizeof key);
    return !g_hash_table_contains(door->nonces[1], key) && g_hash_table_add(door->nonces[0], key);
}

static bool derive_pair(const gate *door, uint32_t member, Ferrule__V1__MemberKind kind,
                        const uint8_t *member_key, join_pair_key *pair)
{
    const uint8_t *deployment = door->ring->public_keys.id;
    if (kind != MEMBER_KIND(KEY_PAIR))
        return kind != MEMBER_KIND(CERTIFICATE) &&
               join_pair_key_derive(deployment, member, member_key, pair);
    uint8_t common[CRYPTO_SECRET_SIZE];
    bool derived = crypto_agree(door->ring->agreement.secret, member_key, common) &&
                   join_pair_key_derive(deployment, member, common, pair);
    crypto_wipe(common, sizeof common);
    return derived;
}

static bool open_with(gate *door, uint32_t member, Ferrule__V1__MemberKind kind,
                      ProtobufCBinaryData keys, bytes message, gate_pass *pass)
{
    if (keys.len == 0)
        return false;
    const uint8_t *member_key = ((const join_member_keys *)keys.data)->agreement;
    const known_pair *known = g_hash_table_lookup(door->pairs, GUINT_TO_POINTER(member));
    bool is_known = known && sodium_memcmp(known->member_key, member_key, CRYPTO_PUBLIC_SIZE) == 0;
    if (is_known)
        pass->pair = known->pair;
    if ((!is_known && !derive_pair(door, member, kind, member_key, &pass->pair)) ||
        !join_request_open(message, &pass->pair, &pass->request))
        return false;
    memcpy(pass->proven_key, member_key, CRYPTO_PUBLIC_SIZE);
    if (!is_known) {
        known_pair *learnt = g_new(known_pair, 1);
        memcpy(learnt->member_key, member_key, CRYPTO_PUBLIC_SIZE);
        learnt->pair = pass->pair;
        g_hash_table_insert(door->pairs, GUINT_TO_POINTER(member), learnt);
    }
    return true;
}

static grant_status judge_certificate(const roster *state, const pb_member *member,
                                      certificate_list *chain, int64_t now_ms)
{
    enum { AT_LEAST_112_BITS = 2 };
    g_autoptr(certificate_list) authorities =
        certificate_parse_list(bytes_of_field(state->deployment->authorities));
    g_autoptr(X509_STORE) trusted = X509_STORE_new();
    for (int i = 0; i < sk_X509_num(authorities); i++)
        X509_STORE_add_cert(trusted, sk_X509_value(authorities, i));
    g_autoptr(X509_STORE_CTX) check = X509_STORE_CTX_new();
    g_autofree char *name = certificate_common_name(sk_X509_value(chain, 0));
    if (strcmp(name, member->name) != 0 ||
        X509_STORE_CTX_init(check, trusted, sk_X509_value(chain, 0), chain) != 1)
        return GRANT_UNTRUSTED;
    X509_STORE_CTX_set_time(check, 0, now_ms / 1000);
    X509_STORE_CTX_set_flags(check,
                             X509_V_FLAG_PARTIAL_CHAIN); /* an issuing CA may be trusted alone */
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check), AT_LEAST_112_BITS);
    if (X509_verify_cert(check) == 1)
        return GRANT_DONE;
    return X509_STORE_CTX_get_error(check) == X509_V_ERR_CERT_HAS_EXPIRED ? GRANT_EXPIRED
                                                                          : GRANT_UNTRUSTED;
}

/* An application is fresh by its date, and is answered under the key that it offers. */
static gate_verdict admit_application(gate *door, const roster *state, const pb_member *member,
                                      bytes message, int64_t now_ms, gate_pass *pass)
{
    join_application application;
    if (!join_application_parse(message, &application))
        return GATE_MALFORMED;
    g_autoptr(certificate_list) chain =
        member->by_certificate ? certificate_parse_list(application.certificates) : NULL;
    if (!chain ||
        !certificate_signed(sk_X509_value(chain, 0),
                            join_application_statement(&application, door->ring->public_keys.id),
                            application.signature) ||
        !derive_pair(door, member->number, MEMBER_KIND(KEY_PAIR), application.new_keys.agreement,
                     &pass->pair))
        return GATE_FORGED;
    pass->request = (join_request){
        .member = member->number, .operation = JOIN_SET_KEY, .new_keys = application.new_keys};
    memcpy(pass->request.nonce, application.nonce, JOIN_NONCE_SIZE);
    pass->by_certificate = true;
    pass->applied_ms = application.time_ms;
    pass->certificate_expiry_ms = certificate_expiry_ms(sk_X509_value(chain, 0));
    if (llabs(application.time_ms - now_ms) > APPLICATION_MS)
        return GATE_CHALLENGED;
    pass->status = judge_certificate(state, member, chain, now_ms);
    return pass->status == GRANT_DONE ? GATE_PASSED : GATE_UNTRUSTED;
}

gate_verdict gate_admit(gate *door, const roster *state, bytes message, int64_t now_ms,
                        gate_pass *pass)
{
    *pass = (gate_pass){0};
    uint32_t number = join_claimed_member(message);
    const pb_member *member = roster_member(state, number);
    if (!member)
        return number ? GATE_UNKNOWN_MEMBER : GATE_MALFORMED;
    if (join_type_of(message) == JOIN_APPLICATION)
        return admit_application(door, state, member, message, now_ms, pass);
    if (!open_with(door, number, member->kind, member->keys, message, pass) &&
        !open_with(door, number, member->previous_kind, member->previous_keys, message, pass))
        return GATE_FORGED;
    if (!is_first_sight(door, &pass->request, now_ms))
        return GATE_REPLAYED;
    return challenge_is_fresh(door, &pass->request, now_ms) ? GATE_PASSED : GATE_CHALLENGED;
}

pb_key_delivery *gate_seal_reply(const gate_pass *pass, bytes reply)
{
    pb_key_delivery *delivery = pb_key_delivery_new();
    delivery->member = pass->request.member;
    uint8_t salt[JOIN_SALT_SIZE];
    crypto_random(salt, sizeof salt);
    join_reply_key key = {0};
    bool sealing = join_reply_key_derive(&key, &pass->pair, pass->request.nonce, salt);
    for (size_t i = 0; sealing && i < join_piece_count(reply.size); i++) {
        bytes_writer piece = {.data = g_malloc(JOIN_MAX_MESSAGE), .capacity = JOIN_MAX_MESSAGE};
        sealing = join_piece_seal(&key, reply, i, &piece);
        MESSAGE_APPEND(delivery, messages,
                       ((ProtobufCBinaryData){sealing ? piece.size : 0, piece.data}));
    }
    join_reply_key_clear(&key);
    return delivery;
}
