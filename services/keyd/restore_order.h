/* The file through which `ferrule restore` hands keyd a roster. Only a holder of the keyring can
 * write or read one. */
#ifndef KEYD_RESTORE_ORDER_H
#define KEYD_RESTORE_ORDER_H

#include "services/keyd/keyring.h"
#include "services/keyd/roster.h"

/* `rescuer`, an administrator to add, may be NULL. */
MUST_CHECK bool restore_order_write(const char *path, const keyring *ring, const pb_backup *backup,
                                    pb_administrator *rescuer, ferrule_error *error);
MUST_CHECK pb_restore_order *restore_order_read(const char *path, const keyring *ring,
                                                ferrule_error *error);

#endif
