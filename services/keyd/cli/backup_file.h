/* A backup on disk: "FRLBACKUP", a version byte, Argon2id's passes and memory, a salt, and then a
 * Backup wrapped under the key that the passphrase gives. */
#ifndef KEYD_CLI_BACKUP_FILE_H
#define KEYD_CLI_BACKUP_FILE_H

#include "services/keyd/roster.h"

MUST_CHECK GByteArray *backup_seal(const pb_backup *backup, const char *passphrase,
                                   ferrule_error *error);

/* Also checks that the roster is whole, and that no path leads out of the deployment's folder. */
MUST_CHECK pb_backup *backup_open(bytes sealed, const char *origin, const char *passphrase,
                                  ferrule_error *error);

#endif
