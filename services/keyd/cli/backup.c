/* Both commands run where keyd does, with its configuration: a backup reads the store as a replica
 * would, and a restore leaves keyd an order, which it obeys at once or when it next starts. */
#include <dirent.h>
#include <unistd.h>

#include "common/runtime/times.h"
#include "services/keyd/audit.h"
#include "services/keyd/cli/backup_file.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/enrolment.h"
#include "services/keyd/cli/orders.h"
#include "services/keyd/config.h"
#include "services/keyd/journal.h"
#include "services/keyd/restore_order.h"
#include "services/keyd/store.h"

#define KEYD_CONFIG_FILE "config/keyd.yaml"
#define PASSPHRASE_VARIABLE "FERRULE_PASSPHRASE"

enum {
    MIN_PASSPHRASE = 12,
    MAX_BACKUP_BYTES = 1 << 30,
    MAX_FILE_BYTES = 16 << 20,
    RESTORE_WAIT_MS = 60 * 1000
};

/* The journal is in neither, on purpose. */
static const char *const saved_folders[] = {"config", "secrets"};

typedef struct {
    char *out, *verify, *passphrase_file;
    char **journals;
    int keep;
} backup_options;

static void keyd_config_clear(keyd_config *config)
{
    config_clear(keyd_config_fields, config);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(keyd_config, keyd_config_clear)

static keyring *load_keyd(const char *directory, keyd_config *config, ferrule_error *error)
{
    g_autofree char *path = g_build_filename(directory, KEYD_CONFIG_FILE, NULL);
    return config_load((config_source){path, KEYD_ENVIRONMENT, keyd_config_fields}, config, error)
               ? keyring_load(config->keyring, error)
               : NULL;
}

static char *get_passphrase(const backup_options *given, bool is_new, ferrule_error *error)
{
    g_autofree char *passphrase = NULL;
    if (!command_read_secret(given->passphrase_file, PASSPHRASE_VARIABLE, &passphrase, error))
        return NULL;
    bool asks = !passphrase && isatty(STDIN_FILENO);
    if (asks)
        passphrase = g_strdup(getpass("Passphrase: "));
    if (!passphrase)
        error_format(error, FERRULE_INVALID,
                     "give the passphrase in --passphrase-file or $" PASSPHRASE_VARIABLE);
    else if (is_new && strlen(passphrase) < MIN_PASSPHRASE)
        error_format(error, FERRULE_INVALID,
                     "the passphrase guards every key; use %d characters or more", MIN_PASSPHRASE);
    else if (is_new && asks && g_strcmp0(passphrase, getpass("Again: ")) != 0)
        error_format(error, FERRULE_INVALID, "the two passphrases differ");
    else
        return g_steal_pointer(&passphrase);
    return NULL;
}

static bool add_folder(pb_backup *backup, const char *directory, const char *folder,
                       ferrule_error *error)
{
    g_autofree char *path = g_build_filename(directory, folder, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (!g_file_test(file, G_FILE_TEST_IS_REGULAR) || strstr(name, ".."))
            continue;
        g_autoptr(secret_bytes) content = file_read(file, MAX_FILE_BYTES, error);
        if (!content)
            return false;
        pb_backup_file *saved = pb_backup_file_new();
        saved->path = g_build_filename(folder, name, NULL);
        message_set_bytes(&saved->content, bytes_of_array(content));
        MESSAGE_APPEND(backup, files, saved);
    }
    return true;
}

/* The archive, and then the records that the roster still holds. */
static pb_entry *read_roster(const keyd_config *config, keyring *ring, ferrule_error *error)
{
    g_autoptr(bus) link = bus_connect(&config->service.bus, BUS_NOW, error);
    g_autoptr(roster) state = roster_new();
    g_auto(store) log;
    store_init(&log, link, ring, -1);
    g_autoptr(GPtrArray) archive =
        link && store_catch_up(&log, state, error) ? audit_read_archive(link, error) : NULL;
    if (!archive ||
        (!state->deployment && !error_set(error, FERRULE_UNREACHABLE, "the key store is empty")))
        return NULL;
    while (archive->len && ((pb_audit_record *)archive->pdata[archive->len - 1])->index >
                               state->deployment->audit_index)
        g_ptr_array_set_size(archive, (gint)archive->len - 1);
    roster_trim(state, 0,
                archive->len ? ((pb_audit_record *)archive->pdata[archive->len - 1])->index : 0);
    g_ptr_array_extend_and_steal(archive, state->audit.items);
    state->audit.items = g_steal_pointer(&archive);
    g_autoptr(secret_bytes) snapshot = roster_encode_snapshot(state);
    return pb_entry_unpack(bytes_of_array(snapshot));
}

static bool record_backup(const char *directory, const char *out, ferrule_error *error)
{
    g_autofree char *name = g_filename_display_basename(out);
    pb_permit order = pb_permit_empty();
    order.action = "backup";
    order.object = name;
    g_autoptr(admin_session) session = admin_open(directory, error);
    g_autoptr(pb_signed) permit = session ? admin_get_permit(session, &order, error) : NULL;
    return permit != NULL;
}

static bool write_backup(const char *directory, const char *out, const char *passphrase,
                         ferrule_error *error)
{
    g_auto(keyd_config) config = {0};
    g_autoptr(keyring) ring = load_keyd(directory, &config, error);
    g_autofree char *secrets = g_build_filename(directory, saved_folders[1], NULL),
                    *keyring_folder = ring ? g_path_get_dirname(ring->path) : NULL;
    if (!ring || !record_backup(directory, out, error))
        return false;
    if (strcmp(secrets, keyring_folder) != 0)
        return error_set(error, FERRULE_INVALID,
                         "a backup would lack the keyring, which is not in %s; move it there",
                         secrets);
    g_autoptr(pb_backup) backup = pb_backup_new();
    backup->created_ms = clock_wall_ms();
    message_set_bytes(&backup->deployment, (bytes){ring->public_keys.id, DEPLOYMENT_ID_SIZE});
    if (!(backup->roster = read_roster(&config, ring, error)))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(saved_folders); i++)
        if (!add_folder(backup, directory, saved_folders[i], error))
            return false;
    g_autoptr(GByteArray) sealed = backup_seal(backup, passphrase, error);
    return sealed && file_write(out, bytes_of_array(sealed), error);
}

static pb_backup *read_backup(const char *path, const char *passphrase, ferrule_error *error)
{
    g_autoptr(secret_bytes) sealed = passphrase ? file_read(path, MAX_BACKUP_BYTES, error) : NULL;
    return sealed ? backup_open(bytes_of_array(sealed), path, passphrase, error) : NULL;
}

static char *name_backup(const char *out)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *name = g_date_time_format(now, "ferrule-%Y%m%dT%H%M%SZ.backup");
    return g_file_test(out, G_FILE_TEST_IS_DIR) ? g_build_filename(out, name, NULL) : g_strdup(out);
}

static int is_dated_backup(const struct dirent *entry)
{
    return g_pattern_match_simple("ferrule-????????T??????Z.backup", entry->d_name);
}

/* The one just made always stays, even if a wrong clock has named others later. */
static bool drop_old_backups(const char *folder, const char *newest, int keep, ferrule_error *error)
{
    g_autofree struct dirent **found = NULL;
    int count = scandir(folder, &found, is_dated_backup, alphasort), excess = count - keep;
    bool fine = count >= 0 || file_fail(error, "list", folder);
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *entry = found[i];
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (fine && strcmp(path, newest) != 0 && excess-- > 0)
            fine = unlink(path) == 0 || file_fail(error, "remove", path);
    }
    return fine;
}

static bool back_up(command_line *line, void *context, ferrule_error *error)
{
    const backup_options *given = context;
    if (!given->out == !given->verify)
        return error_set(error, FERRULE_INVALID, "give either --out FILE or --verify FILE");
    if (given->keep &&
        (given->keep < 0 || !given->out || !g_file_test(given->out, G_FILE_TEST_IS_DIR)))
        return error_set(error, FERRULE_INVALID, "--keep is 1 or more, and goes with --out FOLDER");
    g_autofree char *path = given->out ? name_backup(given->out) : g_strdup(given->verify);
    g_autofree char *passphrase = get_passphrase(given, given->out != NULL, error);
    if (passphrase && given->out &&
        !(enrolment_check_new_path(path, error) &&
          write_backup(line->directory, path, passphrase, error)))
        return false;
    g_autoptr(pb_backup) backup = read_backup(path, passphrase, error);
    if (!backup || (given->keep && !drop_old_backups(given->out, path, given->keep, error)))
        return false;
    const pb_entry *entry = backup->roster;
    command_report(line,
                   json_pack("{sb sI si si si}", "verified", true, "created_ms",
                             (json_int_t)backup->created_ms, "groups", (int)entry->n_groups,
                             "members", (int)entry->n_members, "audit_records",
                             (int)entry->n_audit),
                   "%s is sound: made %s, with %zu groups, %zu members and %zu audit records", path,
                   times_format_short(backup->created_ms).text, entry->n_groups, entry->n_members,
                   entry->n_audit);
    return true;
}

#define PASSPHRASE_OPTION(given)                                                                   \
    {                                                                                              \
        "passphrase-file", 0, 0, G_OPTION_ARG_FILENAME, &(given).passphrase_file,                  \
            "Holds the passphrase (or $" PASSPHRASE_VARIABLE ", or it asks)", "FILE"               \
    }

int backup_command(int argc, char **argv)
{
    backup_options given = {0};
    const GOptionEntry options[] = {
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &given.out,
         "Write a backup, and read it back; in a folder, under a dated name", "FILE"},
        {"keep", 0, 0, G_OPTION_ARG_INT, &given.keep, "Then remove all but the newest N there",
         "N"},
        {"verify", 0, 0, G_OPTION_ARG_FILENAME, &given.verify, "Only check one", "FILE"},
        PASSPHRASE_OPTION(given),
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {
        "ferrule backup", NULL,
        "Saves the keys, members, groups, audit log and configuration in one encrypted file.\n"
        "Keep a current copy of revocations.journal too, apart from it.",
        "ferrule backup --out plant-2027-01-02.backup", options};
    return command_run(&syntax, argc, argv, back_up, &given);
}

static bool check_same_deployment(const char *directory, const pb_backup *backup,
                                  ferrule_error *error)
{
    g_autofree char *path = g_build_filename(directory, KEYD_CONFIG_FILE, NULL);
    if (access(path, F_OK) != 0)
        return true;
    g_auto(keyd_config) config = {0};
    g_autoptr(keyring) ring = load_keyd(directory, &config, error);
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
    const backup_options *given = context;
    g_autofree char *passphrase = get_passphrase(given, false, error);
    g_autoptr(pb_backup) backup = read_backup(line->operands[0], passphrase, error);
    for (char **path = given->journals; backup && path && *path; path++)
        if (access(*path, R_OK) != 0)
            return file_fail(error, "read", *path);
    if (!backup || !check_same_deployment(line->directory, backup, error) ||
        !restore_files(line->directory, backup, error))
        return false;
    g_auto(keyd_config) config = {0};
    g_autoptr(keyring) ring = load_keyd(line->directory, &config, error);
    if (!ring ||
        (!config.restore_order &&
         !error_set(error, FERRULE_INVALID, "keyd's configuration has no restore_order; add it")))
        return false;
    for (char **path = given->journals; path && *path; path++)
        if (!journal_absorb(config.journal, *path, error))
            return false;
    g_autoptr(journal) book = journal_open(config.journal, ring, error);
    if (!book || !restore_order_write(config.restore_order, ring, backup, error))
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
    backup_options given = {0};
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
