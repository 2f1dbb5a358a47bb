/* The gate that members' requests pass: are they authentic, fresh, and not seen before? It changes
 * nothing in the roster, and seals the replies. */
#ifndef KEYD_GATE_H
#define KEYD_GATE_H

#include "common/sdk/core/grant.h"
#include "services/keyd/policy.h"

typedef enum {
    GATE_PASSED,
    GATE_CHALLENGED, /* authentic, but not shown to be fresh: answer with a challenge */
    GATE_UNTRUSTED,  /* an application to answer with `status` */
    /* The rest get no answer. */
    GATE_MALFORMED,
    GATE_UNKNOWN_MEMBER,
    GATE_FORGED,
    GATE_REPLAYED,
    GATE_VERDICT_COUNT,
} gate_verdict;

const char *gate_verdict_name(gate_verdict verdict);

/* A request that has authenticated. */
typedef struct {
    join_request request;
    join_pair_key pair;
    uint8_t
        proven_key[CRYPTO_PUBLIC_SIZE]; /* the member's agreement key, or secret, that it used */
    bool by_certificate;
    int64_t applied_ms;
    int64_t certificate_expiry_ms;
    grant_status status;
} gate_pass;

typedef struct gate gate;

gate *gate_new(const keyring *ring, int64_t now_ms);
void gate_free(gate *door);

gate_verdict gate_admit(gate *door, const roster *state, bytes message, int64_t now_ms,
                        gate_pass *pass);

/* Fills in the head's time and challenge. */
void gate_stamp(const gate *door, const gate_pass *pass, int64_t now_ms, grant_head *head);

pb_key_delivery *gate_seal_reply(const gate_pass *pass, bytes reply);

#endif
