/* Where alerts go: a webhook, Alertmanager or a syslog receiver. */
#ifndef FORWARD_DESTINATION_H
#define FORWARD_DESTINATION_H

#include "services/anomalyd/cli/alert_book.h"
#include "services/anomalyd/forward/delivery.h"

typedef enum { TO_WEBHOOK, TO_ALERTMANAGER, TO_SYSLOG, DESTINATION_KINDS } destination_kind;

typedef struct {
    destination_kind kind;
    const char *url;
    const char *ca_file; /* or NULL */
    const char *token;   /* or NULL */
    uint32_t resend_seconds;
} destination_options;

typedef struct destination destination;

MUST_CHECK destination *destination_new(const destination_options *options, ferrule_error *error);
void destination_free(destination *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(destination, destination_free)

/* Its kind, host and port, fit for a log or a file's name: the rest of a URL may be secret. */
const char *destination_name(const destination *target);

/* How often it must hear of an open alert again; 0 if once is enough. */
int64_t destination_resend_ms(const destination *target);

/* The pause that its last answer asked for; 0 if none. */
int64_t destination_asked_pause_ms(const destination *target);

/* Only a destination that must hear again takes more than one at a time. */
MUST_CHECK delivery destination_send(destination *target, const alert *const *events, size_t count,
                                     ferrule_error *error);

#endif
