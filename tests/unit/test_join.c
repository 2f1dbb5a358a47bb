/* The key messages, and the records that a reply carries. */
#include "common/sdk/core/grant.h"
#include "tests/unit/kit.h"

static const uint8_t deployment[DEPLOYMENT_ID_SIZE] = {1};
static const join_pair_key pair = {{2}};

static crypto_signer issuer_key(void)
{
    crypto_signer signer;
    crypto_signer_from_seed(&signer, pair.key);
    return signer;
}

static void assert_only_the_original_passes(bytes_writer message, bool (*passes)(bytes))
{
    assert_false(message.failed);
    assert_true(passes(bytes_written(&message)));
    for (size_t size = 0; size < message.size; size++)
        assert_false(passes((bytes){message.data, size}));
    for (size_t bit = 0; bit < 8 * message.size; bit++) {
        message.data[bit / 8] ^= 1 << bit % 8;
        assert_false(passes(bytes_written(&message)));
        message.data[bit / 8] ^= 1 << bit % 8;
    }
}

static bool request_passes(bytes message)
{
    return join_request_open(message, &pair, &(join_request){0});
}

static void the_largest_request_fits_a_message_and_opens_only_unaltered(void **state)
{
    join_request opened, request = {.member = 7,
                                    .operation = JOIN_GET_SENDERS,
                                    .from_ms = 5,
                                    .until_ms = 6,
                                    .sender_count = JOIN_MAX_SENDERS,
                                    .senders = {[JOIN_MAX_SENDERS - 1] = UINT32_MAX}};
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer out = BYTES_WRITER(buffer);
    assert_true(join_request_seal(&request, &pair, &out));
    assert_int_equal(join_claimed_member(bytes_written(&out)), 7);
    assert_false(join_request_open(bytes_written(&out), &(join_pair_key){{3}}, &opened));
    assert_true(join_request_open(bytes_written(&out), &pair, &opened));
    assert_true(opened.from_ms == 5 && opened.until_ms == 6);
    assert_memory_equal(opened.senders, request.senders, sizeof request.senders);
    assert_only_the_original_passes(out, request_passes);
}

static void an_authentic_request_for_an_unknown_operation_is_refused(void **state)
{
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer out = BYTES_WRITER(buffer);
    assert_true(join_request_seal(&(join_request){.operation = JOIN_SET_KEY + 1}, &pair, &out));
    assert_false(request_passes(bytes_written(&out)));
}

static bool open_piece(bytes message, bytes_writer *out)
{
    join_piece piece;
    join_reply_key key = {0};
    bool opened = join_piece_parse(message, &piece) &&
                  join_reply_key_derive(&key, &pair, deployment, piece.salt) &&
                  join_piece_open(&key, &piece, out);
    join_reply_key_clear(&key);
    return opened;
}

static bool piece_passes(bytes message)
{
    uint8_t buffer[JOIN_PIECE_PAYLOAD];
    return open_piece(message, &BYTES_WRITER(buffer));
}

static void a_reply_of_any_size_travels_in_pieces_of_200_bytes(void **state)
{
    uint8_t reply[2 * JOIN_PIECE_PAYLOAD + 2], joined[sizeof reply], buffer[JOIN_MAX_MESSAGE];
    for (size_t i = 0; i < sizeof reply; i++)
        reply[i] = (uint8_t)(i * 7);
    join_reply_key key = {0};
    assert_true(join_reply_key_derive(&key, &pair, deployment, pair.key));
    bytes_writer piece;
    for (size_t size = 1; size <= sizeof reply; size++) {
        bytes_writer out = BYTES_WRITER(joined);
        for (size_t i = 0; i < join_piece_count(size); i++) {
            piece = BYTES_WRITER(buffer);
            assert_true(join_piece_seal(&key, (bytes){reply, size}, i, &piece));
            assert_true(open_piece(bytes_written(&piece), &out));
        }
        assert_same_bytes(bytes_written(&out), (bytes){reply, size});
    }
    assert_only_the_original_passes(piece, piece_passes);
    join_reply_key_clear(&key);
}

static bool notice_passes(bytes message)
{
    join_notice notice;
    crypto_signer signer = issuer_key();
    return join_notice_parse(message, &notice) &&
           statement_holds(join_notice_statement(&notice, deployment), signer.public_key,
                           notice.signature);
}

static bool application_passes(bytes message)
{
    join_application application;
    crypto_signer signer = issuer_key();
    return join_application_parse(message, &application) &&
           statement_holds(join_application_statement(&application, deployment), signer.public_key,
                           application.signature);
}

static void signatures_cover_all_of_a_notice_and_an_application(void **state)
{
    crypto_signer signer = issuer_key();
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer out = BYTES_WRITER(buffer);
    join_notice_write(&(join_notice){.group = 1, .generation = 2}, deployment, &signer, &out);
    assert_only_the_original_passes(out, notice_passes);

    join_application application = {.member = 7, .certificates = bytes_of_text("DER")};
    out = BYTES_WRITER(buffer);
    join_application_write(&application, &out);
    statement_sign(join_application_statement(&application, deployment), &signer, &out);
    assert_only_the_original_passes(out, application_passes);
}

static bool record_passes(bytes message)
{
    bytes_reader reader = {.rest = message};
    grant_record record;
    crypto_signer signer = issuer_key();
    return grant_next_record(&reader, &record) &&
           (record.type == GRANT_MANIFEST
                ? grant_parse_manifest(record.value, &(grant_manifest){0})
                : record.type == GRANT_CREDENTIAL &&
                      grant_parse_credential(record.value, &(grant_credential){0})) &&
           grant_record_is_signed(record, deployment, signer.public_key);
}

static const grant_manifest line1 = {
    .name = "line1",
    .method = GRANT_STATIC,
    .filters = {(const uint8_t *)"a/#\0+/b", 8},
    .revoked = {(const uint8_t[]){0, 0, 0, 2, 0, 0, 0, 5, 0, 0, 1, 0}, 12},
};

static void signatures_cover_all_of_a_manifest_and_a_credential(void **state)
{
    crypto_signer signer = issuer_key();
    uint8_t buffer[256];
    bytes_writer out = BYTES_WRITER(buffer);
    grant_write_manifest(&out, &line1, (grant_issuer){deployment, &signer});
    assert_only_the_original_passes(out, record_passes);
    out = BYTES_WRITER(buffer);
    grant_write_credential(&out, &(grant_credential){.name = "sensor"},
                           (grant_issuer){deployment, &signer});
    assert_only_the_original_passes(out, record_passes);
}

static void a_manifest_that_contradicts_itself_is_refused_though_signed(void **state)
{
    grant_manifest wrong[] = {line1, line1, line1, line1};
    wrong[0].filters.size--;
    wrong[1].revoked.size--;
    wrong[2].method = GRANT_SLOTTED;
    wrong[3].slot_seconds = 60;
    crypto_signer signer = issuer_key();
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        uint8_t buffer[256];
        bytes_writer out = BYTES_WRITER(buffer);
        grant_write_manifest(&out, &wrong[i], (grant_issuer){deployment, &signer});
        assert_false(record_passes(bytes_written(&out)));
    }
}

static void a_manifest_says_which_topics_it_covers_and_whom_it_revokes(void **state)
{
    assert_true(grant_manifest_covers(&line1, "a/x") && grant_manifest_covers(&line1, "x/b"));
    assert_false(grant_manifest_covers(&line1, "x/c"));
    assert_false(grant_manifest_covers(&line1, "gkd/b"));
    assert_true(grant_manifest_overlaps(&line1, "x/+"));
    for (uint32_t sender = 0; sender < 300; sender++)
        assert_int_equal(grant_manifest_revokes(&line1, sender),
                         sender == 2 || sender == 5 || sender == 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_request_fits_a_message_and_opens_only_unaltered),
        cmocka_unit_test(an_authentic_request_for_an_unknown_operation_is_refused),
        cmocka_unit_test(a_reply_of_any_size_travels_in_pieces_of_200_bytes),
        cmocka_unit_test(signatures_cover_all_of_a_notice_and_an_application),
        cmocka_unit_test(signatures_cover_all_of_a_manifest_and_a_credential),
        cmocka_unit_test(a_manifest_that_contradicts_itself_is_refused_though_signed),
        cmocka_unit_test(a_manifest_says_which_topics_it_covers_and_whom_it_revokes),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
