#include "services/keyd/cli/recovery.h"

#include <unistd.h>

enum { MIN_PASSPHRASE = 12, MAX_BACKUP_BYTES = 1 << 30 };

keyring *recovery_load_keyd(const char *directory, keyd_config *config, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(directory, KEYD_CONFIG_FILE, NULL);
    return config_load((config_source){path, KEYD_ENVIRONMENT, keyd_config_fields}, config, error)
               ? keyring_load(config->keyring, error)
               : NULL;
}

char *recovery_get_passphrase(const char *path, bool is_new, ferrule_error *error)
{
    g_autofree char *passphrase = NULL;
    if (!command_read_secret(path, PASSPHRASE_VARIABLE, &passphrase, error))
        return NULL;
    bool asks = !passphrase && isatty(STDIN_FILENO);
    if (asks)
        passphrase = g_strdup(getpass("Passphrase: "));
    if (!passphrase)
        error_format(error, FERRULE_INVALID,
                     "give the passphrase in --passphrase-file or $" PASSPHRASE_VARIABLE);
    else if (is_new && g_utf8_strlen(passphrase, (gssize)strlen(passphrase)) < MIN_PASSPHRASE)
        error_format(error, FERRULE_INVALID,
                     "the passphrase guards every key; use %d characters or more", MIN_PASSPHRASE);
    else if (is_new && asks && g_strcmp0(passphrase, getpass("Again: ")) != 0)
        error_format(error, FERRULE_INVALID, "the two passphrases differ");
    else
        return g_steal_pointer(&passphrase);
    return NULL;
}

pb_backup *recovery_read_backup(const char *path, const char *passphrase, ferrule_error *error)
{
    g_autoptr(secret_bytes) sealed = passphrase ? file_read(path, MAX_BACKUP_BYTES, error) : NULL;
    return sealed ? backup_open(bytes_of_array(sealed), path, passphrase, error) : NULL;
}
