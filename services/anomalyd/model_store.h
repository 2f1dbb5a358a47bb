/* Trained models on the bus, named by the SHA-256 of their file, and the orders that say which one
 * anomalyd uses. */
#ifndef ANOMALYD_MODEL_STORE_H
#define ANOMALYD_MODEL_STORE_H

#include "common/runtime/stream.h"

/* Permits for anomalyd. A model's has its digest, or "" for the default detector alone, as the
 * object, and the digests to roll back to, newest first, as the detail. */
#define PERMIT_MODEL "anomaly.model"
#define PERMIT_RELEARN "anomaly.relearn"

/* The last model permit, for the command that rolls back. */
#define SUBJECT_MODEL_IN_USE SUBJECT_MODELS "in-use"

/* Returns the digest. */
MUST_CHECK char *model_store_put(bus *link, bytes file, ferrule_error *error);

/* FERRULE_INVALID if it is not there, or is not what its digest says. */
MUST_CHECK GByteArray *model_store_get(bus *link, const char *digest, ferrule_error *error);

void model_store_drop(bus *link, const char *digest);

MUST_CHECK bool model_store_ensure(bus *link, ferrule_error *error);

#endif
