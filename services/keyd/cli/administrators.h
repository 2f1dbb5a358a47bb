#ifndef KEYD_CLI_ADMINISTRATORS_H
#define KEYD_CLI_ADMINISTRATORS_H

#include "common/runtime/admin.h"

/* Leaves `*role` alone if `text` is NULL. */
MUST_CHECK bool administrators_parse_role(const char *text, uint32_t *role, ferrule_error *error);

/* Writes a new credential to `path`. With no role keyd is not told of it, and it serves only to
 * check keyd's signatures. */
MUST_CHECK bool administrators_add(admin_session *session, const char *name, uint32_t role,
                                   const char *path, ferrule_error *error);

#endif
