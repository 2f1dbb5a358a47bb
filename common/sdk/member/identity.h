/* An identity file: who a member is, its one secret, and where its broker is. */
#ifndef SDK_IDENTITY_H
#define SDK_IDENTITY_H

#include "common/sdk/core/grant.h"
#include "common/sdk/member/json.h"

typedef enum {
    IDENTITY_KEY_PAIR,
    IDENTITY_SHARED_SECRET,
    IDENTITY_TOKEN,       /* the secret is good for one thing: registering a key pair */
    IDENTITY_CERTIFICATE, /* no secret yet: an X.509 certificate will vouch for a key pair */
    IDENTITY_SEND_ONLY,   /* no keyd: the secret is shared with one adaptor */
} identity_kind;

/* Any of these may be NULL. */
typedef struct {
    char *url;
    char *username;
    char *password;
    char *ca_pem;
    char *coap; /* the URL of coap-edge, which takes the same login */
} identity_broker;

typedef struct {
    identity_kind kind;
    char name[GRANT_MAX_NAME + 1];
    uint32_t number;
    uint8_t deployment[DEPLOYMENT_ID_SIZE];
    uint8_t keyd[CRYPTO_PUBLIC_SIZE];
    uint8_t secret[CRYPTO_SECRET_SIZE];
    bool has_next_secret; /* saved before keyd hears of it, so that a crash cannot lose it */
    uint8_t next_secret[CRYPTO_SECRET_SIZE];
    identity_broker broker;
    char *certificate_file; /* IDENTITY_CERTIFICATE */
    char *key_file;
    char *topics; /* IDENTITY_SEND_ONLY: a filter */
} identity;

void identity_clear(identity *who);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(identity, identity_clear)

/* Clear `who` whether or not these succeed. */
MUST_CHECK bool identity_load(const char *path, identity *who, ferrule_error *error);
MUST_CHECK bool identity_parse(bytes text, const char *origin, identity *who, ferrule_error *error);

json_t *identity_to_json(const identity *who);
MUST_CHECK bool identity_save(const char *path, const identity *who, ferrule_error *error);

/* What keyd must store to know the holder of `secret`, which is of the given kind. */
MUST_CHECK bool identity_public_keys(identity_kind kind, const uint8_t secret[CRYPTO_SECRET_SIZE],
                                     join_member_keys *keys);

/* The pair key and, for a key pair, the signer that go with `secret`. */
MUST_CHECK bool identity_private_keys(const identity *who, identity_kind kind,
                                      const uint8_t secret[CRYPTO_SECRET_SIZE], join_pair_key *pair,
                                      crypto_signer *signer);

/* The kind that it will be once its next secret is registered. */
identity_kind identity_next_kind(const identity *who);

/* Letters, digits, '-', '_' and '.', not starting with '-' or '.'; at most 64. */
bool identity_name_is_valid(const char *name);

#endif
