/* What a member has been granted: its groups, their keys, and the senders it has learnt. */
#ifndef SDK_KEYCHAIN_H
#define SDK_KEYCHAIN_H

#include "common/sdk/core/frame.h"
#include "common/sdk/member/buffer.h"
#include "common/sdk/member/identity.h"

/* A credential in use is asked for again at this age, in case its sender has changed keys. */
enum { KEYCHAIN_SENDER_LIFE_MS = 10 * 60 * 1000 };

typedef struct {
    grant_credential credential;
    GByteArray *record;
    int64_t learnt_ms;
} keychain_sender;

typedef struct {
    grant_manifest manifest; /* points into `record` */
    GByteArray *record;
    grant_rights rights;
    GArray *keys;        /* of grant_key, oldest first */
    GHashTable *senders; /* number -> keychain_sender */
    uint32_t announced;  /* the newest generation that a notice has named */
    int64_t announced_ms;
    bool listed;
} keychain_group;

typedef struct {
    const uint8_t *deployment;
    uint8_t issuer[CRYPTO_PUBLIC_SIZE];
    GPtrArray *groups;
    int64_t granted_ms; /* keyd's time at the last full grant; 0 before the first */
    uint64_t senders_learnt;
    uint64_t revision; /* when this changes, pointers to groups are void */
} keychain;

void keychain_init(keychain *chain, const uint8_t *deployment);
void keychain_clear(keychain *chain);
void keychain_forget_all(keychain *chain);

typedef enum {
    KEYCHAIN_ALL_GROUPS, /* a group that is not listed has been left */
    KEYCHAIN_SENDERS_ONLY,
} keychain_scope;

/* Takes the records of an authenticated reply. If any is unsound, it takes none. */
MUST_CHECK bool keychain_accept(keychain *chain, keychain_scope scope, bytes records,
                                int64_t time_ms);

/* Makes the group of one that a send-only device shares with its adaptor. */
void keychain_provision(keychain *chain, const identity *device);

secret_bytes *keychain_export(const keychain *chain);
MUST_CHECK bool keychain_import(keychain *chain, bytes exported);

keychain_group *keychain_group_numbered(const keychain *chain, uint32_t number);
keychain_group *keychain_group_covering(const keychain *chain, const char *topic);

/* The key that gives `leaf` of a generation, or NULL. One's own sender key will do for sealing. */
const grant_key *keychain_find_key(const keychain_group *group, uint32_t generation,
                                   key_position leaf, bool for_sealing);

#endif
