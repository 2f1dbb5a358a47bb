/* What `ferrule backup` and `ferrule restore` share. Both run where keyd's configuration is. */
#ifndef KEYD_CLI_RECOVERY_H
#define KEYD_CLI_RECOVERY_H

#include "services/keyd/cli/backup_file.h"
#include "services/keyd/config.h"
#include "services/keyd/keyring.h"

#define KEYD_CONFIG_FILE "config/keyd.yaml"
#define PASSPHRASE_VARIABLE "FERRULE_PASSPHRASE"

#define PASSPHRASE_OPTION(given)                                                                   \
    {                                                                                              \
        "passphrase-file", 0, 0, G_OPTION_ARG_FILENAME, &(given).passphrase_file,                  \
            "Holds the passphrase (or $" PASSPHRASE_VARIABLE ", or it asks)", "FILE"               \
    }

static inline void keyd_config_clear(keyd_config *config)
{
    config_clear(keyd_config_fields, config);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(keyd_config, keyd_config_clear)

MUST_CHECK keyring *recovery_load_keyd(const char *directory, keyd_config *config,
                                       ferrule_error *error);

/* From the file if one is named, or else the environment, or else the terminal. */
MUST_CHECK char *recovery_get_passphrase(const char *path, bool is_new, ferrule_error *error);

/* With no passphrase it fails, and leaves `error` as it is. */
MUST_CHECK pb_backup *recovery_read_backup(const char *path, const char *passphrase,
                                           ferrule_error *error);

#endif
