/* What keyd writes down outside its store: the audit log, the journal and backups. */
#include "services/keyd/cli/audit_log.h"
#include "services/keyd/cli/backup_file.h"
#include "services/keyd/journal.h"
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

static plant *plant_with_history(void)
{
    plant *site = plant_new();
    plant_set_group(site, (pb_group_settings){0});
    plant_enrol(site, "sensor", MEMBER_KIND(KEY_PAIR), PUBLISH);
    return site;
}

static GString *export_audit(const plant *site)
{
    policy rules = plant_policy(site);
    g_autoptr(pb_admin_result) result = pb_admin_result_new();
    command_add_reports(&rules, &(pb_admin_command){.seal_audit = true, .show_member = ""}, result);
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    audit_log_write(&(audit_log){site->state->audit.items, result->audit_head}, out);
    fclose(out);
    return g_string_new(text);
}

static bool verify_audit(plant *site, const char *text)
{
    g_auto(audit_log) log = {0};
    FILE *in = fmemopen((char *)text, strlen(text), "r");
    bool read = audit_log_read(in, "export", &log, &site->error);
    fclose(in);
    return read && audit_log_verify(&log, &site->ring->public_keys, &(int64_t){0}, &site->error);
}

static void an_audit_export_verifies_with_hostile_text_and_as_editors_save_it(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autofree char *long_text = g_strnfill(5000, '\x01');
    audit_append(site->state, (audit_event){1, "a\nb", "\x1b[2J", "caf\xe9", long_text, "done"});
    g_autoptr(GString) text = export_audit(site);
    assert_null(strpbrk(text->str, "\x01\x1b\xe9"));
    assert_true(verify_audit(site, text->str));
    g_string_replace(text, "\n", "\r\n", 0);
    assert_true(verify_audit(site, g_string_prepend(text, "\xEF\xBB\xBF")->str));
}

static void an_audit_export_shows_any_line_altered_or_removed(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autoptr(GString) text = export_audit(site);
    for (const char *line = text->str, *end; (end = strchr(line, '\n')); line = end + 1) {
        g_autoptr(GString) cut = g_string_new(text->str);
        assert_false(verify_audit(site, g_string_erase(cut, line - text->str, end - line)->str));
    }
    g_string_replace(text, "line1: publish", "line1: subscribe", 0);
    assert_false(verify_audit(site, text->str));
    assert_string_equal(site->error.message, "audit record 4 has been altered");
}

static void an_audit_chain_rewritten_throughout_does_not_reach_the_signed_head(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    audit_append(site->state, (audit_event){1, "admin", "member.add", "mole", "", "done"});
    g_autoptr(GString) genuine = export_audit(site);
    roster_undo(site->state);
    audit_append(site->state, (audit_event){1, "admin", "member.add", "pump", "", "done"});
    g_autoptr(GString) forged = export_audit(site);
    g_string_truncate(forged, strstr(forged->str, "{\"format\"") - forged->str);
    assert_false(
        verify_audit(site, g_string_append(forged, strstr(genuine->str, "{\"format\""))->str));
    assert_contains(site->error.message, "have been rewritten");
}

/* Brings the journal of that name up to date, and returns its text. */
static GString *update_journal(plant *site, const char *name)
{
    g_autofree char *path = plant_path(site, name), *text = NULL;
    g_autoptr(journal) book = journal_open(path, site->ring, NULL);
    assert_true(journal_update(book, site->state, site->now_ms, NULL));
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return g_string_new(text);
}

static void save(const plant *site, const char *name, const GString *text)
{
    g_autofree char *path = plant_path(site, name);
    assert_true(file_write(path, bytes_of_text(text->str), NULL));
}

static void assert_journal(const plant *site, guint revocations, int64_t whole_since_ms)
{
    g_autofree char *path = plant_path(site, "journal");
    g_autoptr(journal) book = journal_open(path, site->ring, NULL);
    g_autoptr(roster) empty = roster_new();
    g_autoptr(GPtrArray) missing = journal_find_missing(book, empty);
    assert_int_equal(missing->len, revocations);
    assert_int_equal(journal_reaches(book, whole_since_ms), whole_since_ms != 0);
    assert_false(journal_reaches(book, whole_since_ms ? whole_since_ms - 1 : INT64_MAX));
}

/* Its beginning, the revocations of a member and of its membership, and the count of numbers. */
static GString *journal_with_a_revocation(plant *site)
{
    g_string_free(update_journal(site, "journal"), TRUE);
    PLANT_DO(site, REVOKE_MEMBER, .revoke_member = "sensor");
    return update_journal(site, "journal");
}

static void a_journal_revokes_again_what_a_rollback_revived(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autoptr(secret_bytes) backup = roster_encode_snapshot(site->state);
    g_string_free(journal_with_a_revocation(site), TRUE);
    g_autoptr(pb_entry) snapshot = pb_entry_unpack(bytes_of_array(backup));
    assert_true(roster_apply(site->state, snapshot));

    g_autofree char *path = plant_path(site, "journal");
    g_autoptr(journal) book = journal_open(path, site->ring, NULL);
    g_autoptr(GPtrArray) missing = journal_find_missing(book, site->state);
    policy rules = plant_policy(site);
    for (guint i = 0; i < missing->len; i++)
        policy_enforce(&rules, missing->pdata[i]);
    g_autoptr(GPtrArray) left = journal_find_missing(book, site->state);
    assert_int_equal(left->len, 0);
    assert_true(roster_member_named(site->state, "sensor")->revoked_ms);
    assert_int_equal(plant_generation(site), 2);
}

static void a_journals_torn_last_line_is_written_again(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    int64_t begun_ms = site->now_ms;
    g_autoptr(GString) text = journal_with_a_revocation(site);
    const char *count = g_strrstr(text->str, "ferrule-journal");
    g_autoptr(GString) torn = g_string_new_len(text->str, count - text->str - 20);
    save(site, "journal", torn);
    assert_journal(site, 1, begun_ms);
    g_autoptr(GString) mended = update_journal(site, "journal");
    assert_string_equal(mended->str, text->str);
}

static void a_journal_with_a_damaged_line_vouches_only_from_its_mending(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autoptr(GString) text = journal_with_a_revocation(site);
    char *letter = strchr(text->str, '\n') + 30;
    *letter = *letter == 'A' ? 'B' : 'A';
    save(site, "journal", text);
    assert_journal(site, 1, 0);
    site->now_ms += HOUR;
    g_string_free(update_journal(site, "journal"), TRUE);
    assert_journal(site, 2, site->now_ms);
}

static void copies_of_a_journal_join_even_with_a_mark_crlf_or_no_final_newline(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    int64_t begun_ms = site->now_ms;
    g_autoptr(GString) text = journal_with_a_revocation(site);
    g_string_replace(g_string_truncate(text, text->len - 1), "\n", "\r\n", 0);
    save(site, "copy", g_string_prepend(text, "\xEF\xBB\xBF"));
    g_autofree char *path = plant_path(site, "journal"), *copy = plant_path(site, "copy");
    assert_int_equal(remove(path), 0);
    for (int times = 0; times < 2; times++) {
        assert_true(journal_absorb(path, copy, site->ring, NULL));
        assert_journal(site, 2, begun_ms);
    }
}

static void zeros_where_a_journals_lines_were_are_damage(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autoptr(GString) text = journal_with_a_revocation(site);
    memset(strchr(text->str, '\n') + 1, 0, 100);
    g_autofree char *path = plant_path(site, "journal");
    assert_true(file_write(path, (bytes){(uint8_t *)text->str, text->len}, NULL));
    assert_journal(site, 1, 0);
}

static void a_file_that_is_no_journal_is_not_joined_to_one(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    int64_t begun_ms = site->now_ms;
    g_string_free(journal_with_a_revocation(site), TRUE);
    g_autofree char *path = plant_path(site, "journal"), *other = plant_path(site, "sensor");
    assert_false(journal_absorb(path, other, site->ring, &site->error));
    assert_contains(site->error.message, "has no line of this deployment's journal");
    assert_journal(site, 2, begun_ms);
}

static void a_compacted_journal_says_the_same_in_a_few_lines(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    enum { COUNT = 11 * JOURNAL_SPARE_LINES / 10 };
    g_autofree char *path = plant_path(site, "journal"), *text = NULL;
    assert_true(file_write(path, bytes_of_text("a bad line\n"), NULL));
    g_autoptr(journal) book = journal_open(path, site->ring, NULL);
    g_autoptr(roster) own = roster_new();
    own->deployment = message_copy(site->state->deployment);
    for (uint32_t member = 100; member < 100 + COUNT; member++) {
        pb_revocation *revocation = pb_revocation_new();
        revocation->member = member;
        g_ptr_array_add(own->revocations.items, revocation);
    }
    roster_keep(own);
    int64_t begun_ms = site->now_ms;
    g_string_free(journal_with_a_revocation(site), TRUE); /* by a replica that shares the file */
    assert_true(journal_update(book, own, site->now_ms, NULL));
    assert_true(journal_compact(book, NULL));

    assert_journal(site, COUNT + 2, begun_ms);
    g_autoptr(journal) again = journal_open(path, site->ring, NULL);
    assert_int_equal(again->lines, 3);
    assert_int_equal(again->number_ceiling, book->number_ceiling);
    assert_int_equal(again->numbers_taken, site->state->deployment->numbers_taken);
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_true(g_str_has_prefix(text, "a bad line\n"));
}

static GByteArray *seal_backup(const plant *site, const char *file_path)
{
    g_autoptr(secret_bytes) snapshot = roster_encode_snapshot(site->state);
    g_autoptr(pb_backup) backup = pb_backup_new();
    backup->roster = pb_entry_unpack(bytes_of_array(snapshot));
    message_set_bytes(&backup->deployment, BYTES_OF(site->ring->public_keys.id));
    MESSAGE_APPEND(backup, files, pb_backup_file_new());
    message_set_text(&backup->files[0]->path, file_path);
    return backup_seal(backup, "correct horse", NULL);
}

static void assert_backup_refused(bytes sealed, const char *passphrase, const char *cause)
{
    ferrule_error error;
    assert_null(backup_open(sealed, "plant.backup", passphrase, &error));
    assert_contains(error.message, cause);
}

static void a_backup_opens_only_whole_and_with_its_passphrase(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autoptr(GByteArray) sealed = seal_backup(site, "config/keyd.yaml");
    bytes whole = bytes_of_array(sealed);
    g_autoptr(pb_backup) opened = backup_open(whole, "plant.backup", "correct horse", NULL);
    assert_string_equal(opened->roster->members[0]->name, "sensor");
    assert_null(memmem(whole.data, whole.size, "sensor", 6));
    assert_backup_refused(whole, "wrong horse", "the passphrase is wrong");
    assert_backup_refused((bytes){whole.data, 20}, "correct horse", "not a Ferrule backup");

    const struct {
        size_t offset;
        uint8_t flip;
        const char *cause;
    } damages[] = {
        {0, 0x01, "not a Ferrule backup"},  /* magic */
        {9, 0x03, "a newer Ferrule"},       /* version */
        {10, 0x02, "damaged"},              /* passes */
        {11, 0x80, "not a Ferrule backup"}, /* memory: 32 GiB is not even tried */
        {13, 0x01, "damaged"},              /* salt */
        {30, 0x01, "damaged"},              /* nonce */
        {60, 0x01, "damaged"},              /* ciphertext */
        {whole.size - 1, 0x01, "damaged"},  /* tag */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        sealed->data[damages[i].offset] ^= damages[i].flip;
        assert_backup_refused(whole, "correct horse", damages[i].cause);
        sealed->data[damages[i].offset] ^= damages[i].flip;
    }
}

static void a_backup_cannot_write_outside_the_deployment(void **state)
{
    g_autoptr(plant) site = plant_with_history();
    g_autoptr(GByteArray) sealed = seal_backup(site, "config/../../profile");
    assert_backup_refused(bytes_of_array(sealed), "correct horse", "not a whole backup");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_audit_export_verifies_with_hostile_text_and_as_editors_save_it),
        cmocka_unit_test(an_audit_export_shows_any_line_altered_or_removed),
        cmocka_unit_test(an_audit_chain_rewritten_throughout_does_not_reach_the_signed_head),
        cmocka_unit_test(a_journal_revokes_again_what_a_rollback_revived),
        cmocka_unit_test(a_journals_torn_last_line_is_written_again),
        cmocka_unit_test(a_journal_with_a_damaged_line_vouches_only_from_its_mending),
        cmocka_unit_test(copies_of_a_journal_join_even_with_a_mark_crlf_or_no_final_newline),
        cmocka_unit_test(zeros_where_a_journals_lines_were_are_damage),
        cmocka_unit_test(a_file_that_is_no_journal_is_not_joined_to_one),
        cmocka_unit_test(a_compacted_journal_says_the_same_in_a_few_lines),
        cmocka_unit_test(a_backup_opens_only_whole_and_with_its_passphrase),
        cmocka_unit_test(a_backup_cannot_write_outside_the_deployment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
