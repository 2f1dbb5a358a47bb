/* The audit log as a command sees it: the records, and keyd's signed word for where they end. */
#ifndef KEYD_CLI_AUDIT_LOG_H
#define KEYD_CLI_AUDIT_LOG_H

#include <stdio.h>

#include "services/keyd/audit.h"

typedef struct {
    GPtrArray *records; /* of pb_audit_record */
    pb_signed *head;
} audit_log;

void audit_log_clear(audit_log *log);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(audit_log, audit_log_clear)

MUST_CHECK bool audit_log_fetch(admin_session *session, audit_log *log, ferrule_error *error);

/* One JSON object a line: each record, and then the head. */
void audit_log_write(const audit_log *log, FILE *out);
MUST_CHECK bool audit_log_read(FILE *in, const char *origin, audit_log *log, ferrule_error *error);

/* Fails, saying where, unless the records are the whole chain that ends at the head. */
MUST_CHECK bool audit_log_verify(const audit_log *log, const deployment_keys *keys,
                                 int64_t *sealed_ms, ferrule_error *error);

#endif
