/* Decides what an authenticated member gets, and writes it. */
#ifndef KEYD_GRANTER_H
#define KEYD_GRANTER_H

#include "services/keyd/gate.h"

/* A reply's records are no longer than this; older keys are left out to fit. */
enum { GRANTER_MAX_RECORDS = 600 * 1000 };

typedef struct granter granter;

granter *granter_new(const keyring *ring);
void granter_free(granter *issuer);

/* Forgets what it has signed, because the roster was replaced. */
void granter_reset(granter *issuer);

/* Whether the request must wait a moment, for a rekey that several joins will share. */
bool granter_must_wait(const policy *rules, const gate_pass *pass);

/* Works inside the open transaction: the answer may be sent only once that has committed. */
void granter_answer(granter *issuer, const policy *rules, const gate_pass *pass, grant_head *head,
                    bytes_writer *records);

/* Notices of what the open transaction changes; or, with `all`, of every group's generation. */
pb_key_deliveries *granter_notices(granter *issuer, const roster *state, bool all, int64_t now_ms);

#endif
