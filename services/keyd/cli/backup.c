/* A backup reads the store as a replica would. */
#include <dirent.h>
#include <unistd.h>

#include "common/runtime/times.h"
#include "services/keyd/audit.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/enrolment.h"
#include "services/keyd/cli/recovery.h"
#include "services/keyd/store.h"

enum { MAX_FILE_BYTES = 16 << 20 };

/* The journal is in neither, on purpose. */
static const char *const saved_folders[] = {"config", "secrets"};

typedef struct {
    char *out, *verify, *passphrase_file;
    int keep;
} backup_options;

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
    g_autoptr(keyring) ring = recovery_load_keyd(directory, &config, error);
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
    g_autofree char *passphrase =
        recovery_get_passphrase(given->passphrase_file, given->out != NULL, error);
    if (passphrase && given->out &&
        !(enrolment_check_new_path(path, error) &&
          write_backup(line->directory, path, passphrase, error)))
        return false;
    g_autoptr(pb_backup) backup = recovery_read_backup(path, passphrase, error);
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
