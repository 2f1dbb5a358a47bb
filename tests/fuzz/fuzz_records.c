/* The journal and an audit export. No edit adds a revocation, or changes a record unnoticed. */
#include "services/keyd/cli/audit_log.h"
#include "services/keyd/journal.h"
#include "tests/fuzz/fuzz_plant.h"

static void read_journal(const plant *site, bytes_reader *edits)
{
    g_autofree char *genuine = plant_path(site, "journal"), *path = plant_path(site, "edited");
    if (!g_file_test(genuine, G_FILE_TEST_EXISTS)) {
        g_autoptr(journal) first = journal_open(genuine, site->ring, NULL);
        g_assert_true(journal_update(first, site->state, site->now_ms, NULL));
    }
    g_autoptr(secret_bytes) sample = file_read(genuine, 1 << 20, NULL);
    g_auto(spliced) text = splice_sample(bytes_of_array(sample), edits);
    remove(path);
    g_file_set_contents_full(path, (char *)text.data, (gssize)text.size, G_FILE_SET_CONTENTS_NONE,
                             0600, NULL);
    g_autoptr(journal) book = journal_open(path, site->ring, NULL);
    g_autoptr(GPtrArray) invented = journal_find_missing(book, site->state);
    g_assert_true(invented->len == 0 && !journal_reaches(book, site->now_ms - 1));
}

static char *write_audit(GPtrArray *records, pb_signed *head)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    audit_log_write(&(audit_log){records, head}, out);
    fclose(out);
    return text;
}

static void read_audit(const plant *site, bytes_reader *edits)
{
    policy rules = plant_policy(site);
    g_autoptr(pb_admin_result) result = pb_admin_result_new();
    command_add_reports(&rules, &(pb_admin_command){.seal_audit = true, .show_member = ""}, result);
    g_autofree char *sample = write_audit(site->state->audit.items, result->audit_head);
    g_auto(spliced) text = splice_sample(bytes_of_text(sample), edits);
    g_auto(audit_log) log = {0};
    FILE *in = fmemopen(text.data, text.size, "r");
    if (audit_log_read(in, "export", &log, NULL) &&
        audit_log_verify(&log, &site->ring->public_keys, &(int64_t){0}, NULL)) {
        g_autofree char *again = write_audit(log.records, result->audit_head);
        g_assert_cmpstr(again, ==, sample);
    }
    fclose(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes_reader input = {.rest = {data, size}};
    if (bytes_read_u8(&input) % 2)
        read_journal(fuzz_plant_get()->site, &input);
    else
        read_audit(fuzz_plant_get()->site, &input);
    return 0;
}
