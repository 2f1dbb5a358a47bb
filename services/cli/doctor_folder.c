/* Checks on the deployment's folder, and on what a restore needs and leaves behind. */
#include <sys/stat.h>

#include "common/runtime/times.h"
#include "services/cli/doctor.h"
#include "services/keyd/journal.h"

enum { ANY_ACCESS = S_IRWXG | S_IRWXO, WRITING = S_IWGRP | S_IWOTH, MAX_DEPTH = 4 };

static void check_mode(doctor *visit, const char *path, mode_t forbidden)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno != ENOENT)
            doctor_unknown(visit, "run this as the deployment's owner", "cannot examine %s: %s",
                           path, g_strerror(errno));
    } else if (status.st_mode & forbidden) {
        g_autofree char *quoted = g_shell_quote(path),
                        *fix = g_strdup_printf("chmod go-%s %s", forbidden == WRITING ? "w" : "rwx",
                                               quoted);
        doctor_problem(visit, fix, "%s has mode %03o, which lets other users %s it", path,
                       status.st_mode & ACCESSPERMS, status.st_mode & WRITING ? "change" : "read");
    }
}

/* Certificates are public. */
static void check_private_tree(doctor *visit, const char *path, int depth)
{
    check_mode(visit, path, g_str_has_suffix(path, ".pem") ? WRITING : ANY_ACCESS);
    if (depth == MAX_DEPTH || !g_file_test(path, G_FILE_TEST_IS_DIR))
        return;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &failure);
    if (!folder)
        doctor_unknown(visit, "run this as the deployment's owner", "%s", failure->message);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        check_private_tree(visit, child, depth + 1);
    }
}

void doctor_check_permissions(doctor *visit)
{
    /* The servers make files of their own under data/ and run/, which the folders keep private. */
    static const struct {
        const char *path;
        mode_t forbidden;
        bool whole_tree;
    } places[] = {
        {"", WRITING, false},         {"secrets", ANY_ACCESS, true},
        {"config", ANY_ACCESS, true}, {"data", ANY_ACCESS, false},
        {"run", ANY_ACCESS, false},   {"data/bridge", ANY_ACCESS, true},
        {"logs", WRITING, false},     {"revocations.journal", WRITING, false},
    };
    unsigned before = visit->problems + visit->unknowns;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(visit->line->directory, places[i].path, NULL);
        if (places[i].whole_tree)
            check_private_tree(visit, path, 0);
        else
            check_mode(visit, path, places[i].forbidden);
    }
    if (visit->problems + visit->unknowns == before)
        doctor_fine(visit, "keys, passwords and stores in %s are private to their owner",
                    visit->line->directory);
}

void doctor_check_journal(doctor *visit)
{
    if (!visit->keyd || !visit->session) {
        doctor_blocked(visit, visit->keyd ? &visit->no_bus : &visit->no_keyd_config);
        return;
    }
    const char *path = visit->keyd->journal;
    const keyring public_only = {.public_keys = visit->session->credential.deployment};
    ferrule_error error;
    g_autoptr(journal) book = journal_open(path, &public_only, &error);
    if (!book)
        doctor_blocked(visit, &error);
    else if (!book->begun_ms)
        doctor_problem(visit,
                       "put your copy back, or restart keyd, which writes it anew; then make a "
                       "backup",
                       "%s is %s, so a restore cannot know who has been revoked", path,
                       g_file_test(path, G_FILE_TEST_EXISTS) ? "damaged" : "missing");
    else
        doctor_fine(visit, "%s is whole since %s, with %u revocations and key changes", path,
                    times_format_short(book->begun_ms).text, g_hash_table_size(book->revocations));
}

void doctor_check_restore(doctor *visit)
{
    if (!visit->overview)
        doctor_blocked(visit, &visit->no_overview);
    else if (visit->overview->deployment->unconfirmed)
        doctor_problem(visit,
                       "check `ferrule member list`, revoke whoever should not be there, and run: "
                       "ferrule confirm",
                       "the restore at %s is not confirmed, so no key is granted",
                       times_format_short(visit->overview->deployment->restored_ms).text);
    else
        doctor_fine(visit, "no restore awaits confirmation");
}
