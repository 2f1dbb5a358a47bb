#include "common/sdk/core/frame.h"
#include "tests/unit/kit.h"

static const uint8_t deployment[DEPLOYMENT_ID_SIZE] = {1}, group_key[CRYPTO_KEY_SIZE] = {2};
static const frame_place oven = {deployment, "line1", "line1/oven"};
static const frame_header usual = {
    .generation = 3, .sender = 7, .time_ms = 1800000000000, .key_id = UINT64_MAX, .counter = 300};

static crypto_signer signer_of(uint8_t seed)
{
    crypto_signer signer;
    crypto_signer_from_seed(&signer, (uint8_t[CRYPTO_SECRET_SIZE]){seed});
    return signer;
}

static sframe_key key_for(const frame_place *place, const frame_header *header)
{
    uint8_t sender_key[CRYPTO_KEY_SIZE];
    sframe_key key = {0};
    assert_true(frame_sender_key(place, group_key, header->sender, sender_key));
    assert_true(frame_session_key(place, sender_key, header->key_id, &key));
    return key;
}

static GByteArray *seal(frame_header header, frame_trailer trailer, size_t size)
{
    g_autofree uint8_t *payload = g_malloc0(size + 1);
    GByteArray *wire = g_byte_array_new();
    bytes_writer out = buffer_extend(wire, size + FERRULE_MAX_OVERHEAD);
    sframe_key key = key_for(&oven, &header);
    crypto_signer signer = signer_of(1);
    header.trailer = trailer;
    assert_true(frame_seal(&oven, &header, &key, &signer, (bytes){payload, size}, &out));
    buffer_keep(wire, &out);
    sframe_key_clear(&key);
    return wire;
}

static ferrule_reason receive(const frame_place *place, bytes wire)
{
    frame_view view;
    ferrule_reason reason = frame_parse(wire, &view);
    if (reason != FERRULE_ACCEPTED)
        return reason;
    g_autofree uint8_t *payload = g_malloc(frame_payload_size(&view) + 1);
    sframe_key key = key_for(place, &view.header);
    bool opened = frame_open(&view, &key, payload);
    sframe_key_clear(&key);
    if (!opened)
        return FERRULE_FORGED;
    crypto_signer signer = signer_of(1);
    return view.header.trailer == FRAME_UNSIGNED ||
                   frame_signed_by(place, &view, signer.public_key, NULL)
               ? FERRULE_ACCEPTED
               : FERRULE_BAD_SIGNATURE;
}

static void every_truncation_and_every_flipped_bit_is_refused(void **state)
{
    for (frame_trailer trailer = FRAME_UNSIGNED; trailer <= FRAME_SIGNED; trailer++) {
        g_autoptr(GByteArray) wire = seal(usual, trailer, 5);
        assert_int_equal(receive(&oven, bytes_of_array(wire)), FERRULE_ACCEPTED);
        for (size_t size = 0; size < wire->len; size++)
            assert_int_not_equal(receive(&oven, (bytes){wire->data, size}), FERRULE_ACCEPTED);
        for (size_t bit = 0; bit < 8 * wire->len; bit++) {
            wire->data[bit / 8] ^= 1 << bit % 8;
            assert_int_not_equal(receive(&oven, bytes_of_array(wire)), FERRULE_ACCEPTED);
            wire->data[bit / 8] ^= 1 << bit % 8;
        }
        buffer_append(wire, BYTES_OF(""));
        assert_int_not_equal(receive(&oven, bytes_of_array(wire)), FERRULE_ACCEPTED);
    }
}

static void overhead_is_at_most_44_bytes_or_108_signed(void **state)
{
    frame_header last = usual;
    last.counter = UINT32_MAX;
    g_autoptr(GByteArray) plain = seal(last, FRAME_UNSIGNED, 0);
    g_autoptr(GByteArray) largest = seal(last, FRAME_SIGNED, FERRULE_MAX_PAYLOAD);
    assert_int_equal(plain->len, 44);
    assert_int_equal(largest->len, FERRULE_MAX_PAYLOAD + 108);
    assert_int_equal(receive(&oven, bytes_of_array(plain)), FERRULE_ACCEPTED);
    assert_int_equal(receive(&oven, bytes_of_array(largest)), FERRULE_ACCEPTED);

    g_autoptr(GByteArray) over = seal(last, FRAME_UNSIGNED, FERRULE_MAX_PAYLOAD + 1);
    assert_int_equal(receive(&oven, bytes_of_array(over)), FERRULE_OVERSIZED);
}

static void a_frame_is_bound_to_its_deployment_group_topic_and_signer(void **state)
{
    g_autoptr(GByteArray) wire = seal(usual, FRAME_SIGNED, 5);
    frame_view view;
    assert_int_equal(frame_parse(bytes_of_array(wire), &view), FERRULE_ACCEPTED);
    crypto_signer sender = signer_of(1), other = signer_of(2);
    const frame_place elsewhere[] = {{group_key, "line1", "line1/oven"},
                                     {deployment, "line2", "line1/oven"},
                                     {deployment, "line1", "line1/press"},
                                     {deployment, "line1l", "ine1/oven"}};
    for (size_t i = 0; i < G_N_ELEMENTS(elsewhere); i++) {
        assert_int_equal(receive(&elsewhere[i], bytes_of_array(wire)), FERRULE_FORGED);
        assert_false(frame_signed_by(&elsewhere[i], &view, sender.public_key, NULL));
    }
    assert_false(frame_signed_by(&oven, &view, other.public_key, NULL));
}

static void what_is_outside_the_profile_is_refused_by_its_shape(void **state)
{
    frame_header short_key_id = usual;
    short_key_id.key_id = (UINT64_C(1) << 56) - 1;
    g_autoptr(GByteArray) short_id = seal(short_key_id, FRAME_UNSIGNED, 5);
    g_autoptr(GByteArray) reserved = seal(usual, FRAME_IN_BURST + 1, 5);
    assert_int_equal(receive(&oven, bytes_of_array(short_id)), FERRULE_MALFORMED);
    assert_int_equal(receive(&oven, bytes_of_array(reserved)), FERRULE_UNSUPPORTED);
    assert_int_equal(
        receive(&oven, bytes_of_text("{\"temperature\": 21.5, \"humidity\": 40, \"unit\": \"C\"}")),
        FERRULE_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_and_every_flipped_bit_is_refused),
        cmocka_unit_test(overhead_is_at_most_44_bytes_or_108_signed),
        cmocka_unit_test(a_frame_is_bound_to_its_deployment_group_topic_and_signer),
        cmocka_unit_test(what_is_outside_the_profile_is_refused_by_its_shape),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
