#include "services/keyd/cli/backup_file.h"

#include <sodium.h>

#include "common/sdk/member/wrap.h"

#define MAGIC "FRLBACKUP"
#define PURPOSE "ferrule backup 1"

enum {
    VERSION = 1,
    PASSES = 3,
    MEBIBYTES = 64,
    MAX_PASSES = 6,
    MAX_MEBIBYTES = 256,
    HEADER_ROOM = 64
};

/* The header needs no authentication of its own: any change to it gives another key. */
static bool stretch(const char *passphrase, const uint8_t *salt, uint64_t passes, size_t mebibytes,
                    wrap_key *key, ferrule_error *error)
{
    return crypto_pwhash(key->secret, sizeof key->secret, passphrase, strlen(passphrase), salt,
                         passes, mebibytes << 20, crypto_pwhash_ALG_ARGON2ID13) == 0 ||
           error_set(error, FERRULE_SYSTEM, "there is not enough memory to stretch the passphrase");
}

GByteArray *backup_seal(const pb_backup *backup, const char *passphrase, ferrule_error *error)
{
    uint8_t salt[crypto_pwhash_SALTBYTES];
    wrap_key key;
    crypto_random(salt, sizeof salt);
    if (!stretch(passphrase, salt, PASSES, MEBIBYTES, &key, error))
        return NULL;
    uint8_t buffer[HEADER_ROOM];
    bytes_writer header = BYTES_WRITER(buffer);
    bytes_write_label(&header, MAGIC);
    bytes_write_number(&header, VERSION, 1);
    bytes_write_number(&header, PASSES, 1);
    bytes_write_number(&header, MEBIBYTES, 2);
    bytes_write(&header, salt, sizeof salt);
    GByteArray *sealed = buffer_copy(bytes_written(&header));
    g_autoptr(secret_bytes) plain = message_pack(backup);
    wrap_append(sealed, &key, PURPOSE, bytes_of_array(plain));
    crypto_wipe(&key, sizeof key);
    return sealed;
}

static secret_bytes *decrypt(bytes sealed, const char *origin, const char *passphrase,
                             ferrule_error *error)
{
    bytes_reader reader = {.rest = sealed};
    bytes magic = bytes_read(&reader, strlen(MAGIC));
    uint8_t version = bytes_read_u8(&reader), passes = bytes_read_u8(&reader);
    size_t mebibytes = bytes_read_number(&reader, 2);
    bytes salt = bytes_read(&reader, crypto_pwhash_SALTBYTES);
    if (reader.failed || memcmp(magic.data, MAGIC, magic.size) != 0 || version != VERSION ||
        !passes || passes > MAX_PASSES || !mebibytes || mebibytes > MAX_MEBIBYTES) {
        error_format(error, FERRULE_INVALID,
                     "%s is not a Ferrule backup, or is from a newer Ferrule", origin);
        return NULL;
    }
    wrap_key key;
    if (!stretch(passphrase, salt.data, passes, mebibytes, &key, error))
        return NULL;
    secret_bytes *plain = wrap_open(&key, PURPOSE, reader.rest);
    crypto_wipe(&key, sizeof key);
    if (!plain)
        error_format(error, FERRULE_INVALID,
                     "%s does not open: the passphrase is wrong, or the file is damaged", origin);
    return plain;
}

static bool is_sound(const pb_backup *backup)
{
    if (!backup || !backup->roster || !backup->roster->snapshot ||
        backup->deployment.len != DEPLOYMENT_ID_SIZE)
        return false;
    for (size_t i = 0; i < backup->n_files; i++)
        if (g_path_is_absolute(backup->files[i]->path) || strstr(backup->files[i]->path, ".."))
            return false;
    g_autoptr(roster) state = roster_new();
    g_autoptr(pb_entry) entry = message_copy(backup->roster);
    return roster_apply(state, entry);
}

pb_backup *backup_open(bytes sealed, const char *origin, const char *passphrase,
                       ferrule_error *error)
{
    g_autoptr(secret_bytes) plain = decrypt(sealed, origin, passphrase, error);
    if (!plain)
        return NULL;
    g_autoptr(pb_backup) backup = pb_backup_unpack(bytes_of_array(plain));
    if (is_sound(backup))
        return g_steal_pointer(&backup);
    error_format(error, FERRULE_INVALID, "%s opens, but is not a whole backup", origin);
    return NULL;
}
