#include "tests/unit/kit.h"

#include "common/sdk/coap/envelope.h"
#include "common/sdk/coap/locator.h"
#include "common/sdk/coap/memo.h"
#include "common/sdk/coap/packet.h"

static void a_url_has_one_origin_and_a_literal_path(void **state)
{
    static const char *const cases[][4] = {
        {"coap://Plant.example", "coap://plant.example:5683", "", NULL},
        {"COAPS://[::1]/a/../b//", "coaps://[::1]:5684", "a/../b//", NULL},
        {"coap+tcp://h:9/Hall%202/#?x=1&y", "coap+tcp://h:9", "Hall 2/#", "x=1&y"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(locator) place = {0};
        assert_true(locator_parse(cases[i][0], &place, NULL));
        assert_string_equal(place.origin, cases[i][1]);
        assert_string_equal(place.path, cases[i][2]);
        assert_int_equal(g_strcmp0(place.query, cases[i][3]), 0);
    }
    static const char *const faulty[] = {"",           "line1/a",       "http://h/a",
                                         "coap://",    "coap://h:0",    "coap://h:65536",
                                         "coap://h/%", "coap://h/a%00", "coap://user:secret@h"};
    for (size_t i = 0; i < G_N_ELEMENTS(faulty); i++) {
        g_auto(locator) place = {0};
        ferrule_error error;
        assert_false(locator_parse(faulty[i], &place, &error));
        assert_null(strstr(error.message, "secret"));
    }
}

static size_t wire_size(const coap_pdu_t *pdu, const packet *read)
{
    return 4 + (size_t)(read->payload.data - coap_pdu_get_token(pdu).s) + read->payload.size;
}

/* With every option that a caller uses, and the largest block that the path allows. */
static void any_path_fits_a_datagram_and_comes_back_the_same(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    const uint8_t filler[PACKET_MAX_BLOCK] = {1};
    for (int round = 0; round < 2000; round++) {
        char path[FERRULE_MAX_TOPIC + 1] = "";
        int size = round ? g_rand_int_range(random, 1, sizeof path) : FERRULE_MAX_TOPIC;
        int level = round ? g_rand_int_range(random, 2, 256) : 14;
        for (int i = 0; i < size; i++)
            path[i] = i % level == level - 1 ? '/' : 'x';
        uint16_t block = packet_block_size(path, NULL);
        const packet sent = {.code = COAP_REQUEST_CODE_FETCH,
                             .token = {filler, PACKET_MAX_TOKEN},
                             .path = path,
                             .echo = {filler, 12},
                             .request_tag = {filler, 4},
                             .observe = PACKET_NUMBER(0),
                             .upload = {.size = block, .more = true, .offset = 512 * 1024},
                             .payload = {filler, block}};
        coap_pdu_t *pdu = packet_build(&sent, false);
        packet read;
        packet_texts room;
        assert_true(packet_path_fits(path));
        assert_int_equal(packet_read(pdu, &read, &room), 0);
        assert_string_equal(read.path, path);
        assert_true(read.observe.present && read.upload.more && !read.download.size);
        assert_int_equal(read.upload.offset, sent.upload.offset);
        assert_same_bytes(read.payload, sent.payload);
        /* With a FETCH's Content-Format, the very longest path leaves three bytes too few for the
         * smallest block. Receivers take up to PACKET_MAX_RECEIVED. */
        assert_in_range(wire_size(pdu, &read), 0, PACKET_MAX_SENT + (block == 16 ? 3 : 0));
        coap_delete_pdu(pdu);
    }
}

static void a_slash_inside_a_segment_is_refused(void **state)
{
    coap_pdu_t *pdu =
        packet_build(&(packet){.code = COAP_REQUEST_CODE_GET, .path = "line1"}, false);
    coap_add_option(pdu, COAP_OPTION_URI_PATH, 3, (const uint8_t *)"a/b");
    packet read;
    packet_texts room;
    assert_int_equal(packet_read(pdu, &read, &room), COAP_RESPONSE_CODE_BAD_REQUEST);
    coap_delete_pdu(pdu);
}

/* The examples in docs/protocol.md. */
static void envelopes_are_as_specified_and_no_head_may_be_cut(void **state)
{
    static const uint8_t put[] = "\3\0\0\x32\5valve\3v=2{}";
    static const uint8_t changed[] = "\x44\0\0\0\7\1\2\3\4\5\6\7\x08\0\0\0\x09\0\0\0\0\0\0ok";
    g_autoptr(GByteArray) request = g_byte_array_new(), response = g_byte_array_new();
    envelope_write_request(request,
                           &(envelope_request){3, false, 50, "valve", "v=2", bytes_of_text("{}")});
    envelope_write_response(
        response,
        &(envelope_response){0x44, {7, 9, 0x0102030405060708}, 0, 0, bytes_of_text("ok")});
    assert_same_bytes(bytes_of_array(request), (bytes){put, sizeof put - 1});
    assert_same_bytes(bytes_of_array(response), (bytes){changed, sizeof changed - 1});
    for (size_t size = 0; size <= request->len; size++)
        assert_int_equal(envelope_read_request((bytes){put, size}, &(envelope_request){0}),
                         size + 2 >= request->len);
    for (size_t size = 0; size <= response->len; size++)
        assert_int_equal(envelope_read_response((bytes){changed, size}, &(envelope_response){0}),
                         size + 2 >= response->len);
}

static void a_bundle_is_taken_whole_or_not_at_all(void **state)
{
    g_autoptr(GByteArray) wire = g_byte_array_new();
    envelope_add_entry(wire, &(envelope_entry){true, bytes_of_text("a/b"), bytes_of_text("frame")});
    envelope_write_bundle(wire, &(envelope_bundle){.from = 4, .to = 9, .more = true});
    envelope_bundle bundle;
    envelope_entry entry;
    bytes_reader entries;
    for (size_t size = 0; size <= wire->len; size++)
        assert_int_equal(envelope_read_bundle((bytes){wire->data, size}, &bundle, &entries),
                         size == ENVELOPE_BUNDLE_HEAD || size == wire->len);
    assert_true(bundle.from == 4 && bundle.to == 9 && bundle.more && !bundle.lost);
    assert_true(envelope_next_entry(&entries, &entry) && entry.retained);
    assert_same_bytes(entry.frame, bytes_of_text("frame"));
    assert_false(envelope_next_entry(&entries, &entry));
}

static void a_memo_drops_its_oldest_for_room_and_for_age(void **state)
{
    memo table;
    memo_key keys[100];
    memo_init(&table, 10 * 1200, g_free);
    for (int64_t i = 0; i < 100; i++) {
        keys[i] = memo_key_of(&table, (bytes){(const uint8_t *)&i, sizeof i});
        memo_put(&table, keys[i], g_memdup2(&i, sizeof i), 1000, i);
        assert_in_range(table.bytes, 1, table.max_bytes);
    }
    assert_null(memo_get(&table, keys[89]));
    assert_int_equal(*(int64_t *)memo_get(&table, keys[90]), 90);
    memo_expire(&table, 95);
    assert_null(memo_get(&table, keys[95]));
    assert_non_null(memo_get(&table, keys[96]));
    memo_clear(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_has_one_origin_and_a_literal_path),
        cmocka_unit_test(any_path_fits_a_datagram_and_comes_back_the_same),
        cmocka_unit_test(a_slash_inside_a_segment_is_refused),
        cmocka_unit_test(envelopes_are_as_specified_and_no_head_may_be_cut),
        cmocka_unit_test(a_bundle_is_taken_whole_or_not_at_all),
        cmocka_unit_test(a_memo_drops_its_oldest_for_room_and_for_age),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
