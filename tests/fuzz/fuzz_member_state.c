/* What a member reads back: its identity, a grant's records, and an exported ledger. */
#include "tests/fuzz/fuzz_plant.h"

static void read_identity(const ferrule_member *member, bytes_reader *edits)
{
    g_autoptr(json_t) document = identity_to_json(&member->who);
    g_autofree char *sample = json_dumps(document, JSON_COMPACT);
    g_auto(spliced) text = splice_sample(bytes_of_text(sample), edits);
    g_auto(identity) who = {0};
    ferrule_error error;
    if (identity_parse(bytes_of_spliced(text), "identity", &who, &error))
        g_assert_true(who.number && identity_name_is_valid(who.name));
    else
        g_assert_true(g_utf8_validate(error.message, -1, NULL));
}

/* An import takes the same records as a reply, without checking signatures, so edits get through.
 */
static void read_grant(const fuzz_plant *line, bytes_reader *edits)
{
    g_autoptr(secret_bytes) sample = keychain_export(&line->scada->member->chain);
    g_auto(spliced) records = splice_sample(bytes_of_array(sample), edits);
    g_autofree char *path = plant_path(line->site, "scada");
    const ferrule_member_options options = {.send_key_request =
                                                line->scada->member->send_key_request,
                                            .transport = line->scada,
                                            .keep_no_state = true};
    int64_t now_ms = line->site->now_ms;
    g_autoptr(ferrule_member) member = ferrule_member_new(path, &options, now_ms, NULL);
    if (!keychain_import(&member->chain, bytes_of_spliced(records))) {
        g_assert_true(member->chain.groups->len == 0);
        return;
    }
    member->exchange.answered = true;
    const parcel *sealed = line->frame;
    uint8_t frame[FERRULE_MAX_OVERHEAD];
    ferrule_member_receive(member, now_ms, sealed->topic, sealed->frame, sealed->size, false);
    size_t size = ferrule_member_seal(member, now_ms, sealed->topic, "", 0, frame, NULL);
    ferrule_member_receive(member, now_ms, sealed->topic, frame, size, false);
    g_autoptr(secret_bytes) again = keychain_export(&member->chain);
    g_assert_true(keychain_import(&member->chain, bytes_of_array(again)));
}

static void read_ledger(const fuzz_plant *line, bytes_reader *edits)
{
    static GByteArray *sample;
    if (!sample) {
        ledger *own = &line->scada->member->book;
        ledger_hold(own, line->frame->topic, (bytes){line->frame->frame, line->frame->size}, true);
        sample = ledger_export(own);
    }
    g_auto(spliced) exported = splice_sample(bytes_of_array(sample), edits);
    ledger book;
    g_assert_true(ledger_open(&book, NULL, NULL, false, NULL));
    if (ledger_import(&book, bytes_of_spliced(exported)))
        while (book.held.head)
            ledger_release(&book, book.held.head->data);
    g_assert_true(book.held.head || book.held_bytes == 0);
    ledger_close(&book);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_plant *line = fuzz_plant_get();
    bytes_reader input = {.rest = {data, size}};
    uint8_t choice = bytes_read_u8(&input) % 3;
    line->site->keyd_is_down = true;
    if (choice == 0)
        read_identity(line->scada->member, &input);
    else if (choice == 1)
        read_grant(line, &input);
    else
        read_ledger(line, &input);
    return 0;
}
