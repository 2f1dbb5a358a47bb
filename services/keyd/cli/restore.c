/* A restore leaves keyd an order, which it obeys at once or when it next starts. */
#include <unistd.h>

#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/orders.h"
#include "services/keyd/cli/recovery.h"
#include "services/keyd/journal.h"
#include "services/keyd/restore_order.h"

enum { RESTORE_WAIT_MS = 60 * 1000 };

typedef struct {
    char *passphrase_file;
    char **journals;
} restore_options;

static bool check_same_deployment(const char *directory, const pb_backup *backup,
                                  ferrule_error *error)
{
    g_autofree char *path = g_build_filename(directory, KEYD_CONFIG_FILE, NULL);
    if (access(path, F_OK) != 0)
        return true;
    g_auto(keyd_config) config = {0};
    g_autoptr(keyring) ring = recovery_load_keyd(directory, &config, error);
    if (!ring)
        return config.keyring && access(config.keyring, F_OK) != 0;
    return field_equals(backup->deployment, (bytes){ring->public_keys.id, DEPLOYMENT_ID_SIZE}) ||
           error_set(error, FERRULE_INVALID,
                     "%s holds another deployment; restore into an empty folder with --dir",
                     directory);
}

/* Files that exist are newer than the backup's, and stay. */
static bool restore_files(const char *directory, const pb_backup *backup, ferrule_error *error)
{
    for (size_t i = 0; i < backup->n_files; i++) {
        g_autofree char *path = g_build_filename(directory, backup->files[i]->path, NULL),
                        *folder = g_path_get_dirname(path);
        if (access(path, F_OK) != 0 &&
            !(file_make_directory(folder, error) &&
              file_write(path, bytes_of_field(backup->files[i]->content), error)))
            return false;
    }
    return true;
}

static bool is_removed(const pb_administrator *administrator, const GPtrArray *revocations)
{
    for (guint i = 0; i < revocations->len; i++)
        if (field_equals(((pb_revocation *)revocations->pdata[i])->administrator,
                         bytes_of_field(administrator->public_key)))
            return true;
    return false;
}

static bool keeps_an_administrator(const pb_backup *backup, const journal *book)
{
    const pb_deployment *saved = backup->roster->deployment;
    g_autoptr(GPtrArray) revocations = journal_find_missing(book, NULL);
    for (size_t i = 0; i < saved->n_administrators; i++)
        if (saved->administrators[i]->role == ROLE(ADMIN) &&
            !is_removed(saved->administrators[i], revocations))
            return true;
    return false;
}

/* Those added since the backup are unknown to it, and those removed since stay removed. If that
 * leaves nobody, the holder of the keyring gets a new credential. */
static bool leave_order(const keyd_config *config, const pb_backup *backup, const journal *book,
                        ferrule_error *error)
{
    if (keeps_an_administrator(backup, book))
        return restore_order_write(config->restore_order, book->ring, backup, NULL, error);
    g_autofree char *folder = g_path_get_dirname(config->keyring),
                    *path = g_build_filename(folder, "rescuer.json", NULL),
                    *shown = command_printable(path);
    admin_credential credential = {.deployment = book->ring->public_keys};
    admin_credential_draw_key(&credential);
    pb_administrator rescuer = pb_administrator_empty();
    rescuer.name = "rescuer";
    rescuer.role = ROLE(ADMIN);
    rescuer.public_key = field_of_bytes((bytes){credential.signer.public_key, CRYPTO_PUBLIC_SIZE});
    bool left = admin_credential_save(path, rescuer.name, &credential, error) &&
                restore_order_write(config->restore_order, book->ring, backup, &rescuer, error);
    crypto_wipe(&credential, sizeof credential);
    if (left)
        fprintf(stderr,
                "every administrator in the backup has since been removed; to act as a new one, "
                "set FERRULE_ADMINISTRATOR=%s\n",
                shown);
    return left;
}

/* Whether keyd has obeyed. False at once if it is not running. */
static bool await_keyd(const keyd_config *config)
{
    ferrule_error ignored;
    g_autoptr(bus) link = bus_connect(&config->service.bus, BUS_NOW, &ignored);
    int64_t deadline_ms = clock_steady_ms() + (link ? RESTORE_WAIT_MS : 0);
    while (access(config->restore_order, F_OK) == 0 && clock_steady_ms() < deadline_ms)
        g_usleep(50 * 1000);
    return access(config->restore_order, F_OK) != 0;
}

static bool restore(command_line *line, void *context, ferrule_error *error)
{
    const restore_options *given = context;
    g_autofree char *passphrase = recovery_get_passphrase(given->passphrase_file, false, error);
    g_autoptr(pb_backup) backup = recovery_read_backup(line->operands[0], passphrase, error);
    for (char **path = given->journals; backup && path && *path; path++)
        if (access(*path, R_OK) != 0)
            return file_fail(error, "read", *path);
    if (!backup || !check_same_deployment(line->directory, backup, error) ||
        !restore_files(line->directory, backup, error))
        return false;
    g_auto(keyd_config) config = {0};
    g_autoptr(keyring) ring = recovery_load_keyd(line->directory, &config, error);
    if (!ring ||
        (!config.restore_order &&
         !error_set(error, FERRULE_INVALID, "keyd's configuration has no restore_order; add it")))
        return false;
    for (char **path = given->journals; path && *path; path++)
        if (!journal_absorb(config.journal, *path, ring, error))
            return false;
    g_autoptr(journal) book = journal_open(config.journal, ring, error);
    if (!book || !leave_order(&config, backup, book, error))
        return false;
    bool vouched_for = journal_reaches(book, backup->created_ms), obeyed = await_keyd(&config);
    command_report(
        line, json_pack("{sb sb}", "restored", obeyed, "needs_confirming", !vouched_for),
        "%s; every group gets a new key. %s",
        obeyed ? "restored" : "keyd will restore when it starts: run `ferrule up`",
        vouched_for
            ? "Revocations made since the backup are applied from the journal."
            : "There is no journal that reaches back to the backup, so no key is granted until you "
              "check `ferrule member list`, revoke whoever should be, and run `ferrule confirm`.");
    return true;
}

int restore_command(int argc, char **argv)
{
    restore_options given = {0};
    const GOptionEntry options[] = {
        {"journal", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.journals,
         "A copy of revocations.journal, if the folder has lost it; may be repeated", "FILE"},
        PASSPHRASE_OPTION(given),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule restore", "FILE",
        "Puts the members and groups back as they were in a backup, less those revoked since.",
        "ferrule restore plant-2027-01-02.backup --journal revocations.journal", options};
    return command_run(&syntax, argc, argv, restore, &given);
}

int confirm_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule confirm", NULL,
                                   "After a restore without the journal: says that the list of "
                                   "members is right, so that keys may be granted.",
                                   "ferrule confirm", NULL};
    return orders_run_simple(&syntax, CHANGE(CONFIRM_ROSTER), argc, argv);
}
