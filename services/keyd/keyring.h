/* keyd's secrets that are kept outside NATS: the root, from which the deployment's permanent keys
 * come, and the master keys, which wrap the store. */
#ifndef KEYD_KEYRING_H
#define KEYD_KEYRING_H

#include "common/runtime/admin.h"
#include "common/sdk/member/wrap.h"

typedef struct {
    uint32_t number;
    wrap_key key;
} keyring_master;

typedef struct {
    char *path;
    deployment_keys public_keys;
    uint8_t root[CRYPTO_SECRET_SIZE];
    wrap_key agreement; /* an X25519 secret */
    crypto_signer anchor;
    uint8_t first_administrator[CRYPTO_PUBLIC_SIZE];
    GArray *masters; /* of keyring_master, oldest first */
} keyring;

/* Makes a new deployment: its keyring, and the credential of its first administrator. */
MUST_CHECK bool keyring_create(const char *path, const char *administrator_path,
                               ferrule_error *error);

MUST_CHECK keyring *keyring_load(const char *path, ferrule_error *error);
void keyring_free(keyring *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(keyring, keyring_free)

/* Reads the file again if it lacks that key, since another replica may have added it. */
const wrap_key *keyring_master_key(keyring *ring, uint32_t number, ferrule_error *error);

/* Reads the file again; 0 on failure. */
MUST_CHECK uint32_t keyring_newest_master(keyring *ring, ferrule_error *error);

/* These rewrite the file. */
MUST_CHECK bool keyring_add_master(keyring *ring, ferrule_error *error);
MUST_CHECK bool keyring_drop_masters_before(keyring *ring, uint32_t number, ferrule_error *error);

#endif
