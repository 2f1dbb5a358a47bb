/* The core reproduces every worked value in docs/protocol-vectors.json. */
#include "common/sdk/core/frame.h"
#include "common/sdk/core/grant.h"
#include "tests/unit/kit.h"

static const char *text(const json_t *vectors, const char *key)
{
    return json_string_value(json_object_get(vectors, key));
}

static crypto_signer member_signer(json_t *vectors, uint8_t agreement[CRYPTO_SECRET_SIZE])
{
    crypto_signer signer;
    assert_true(join_expand_secret(kit_hex(vectors, "member_secret").data, &signer, agreement));
    return signer;
}

static crypto_signer issuer_signer(json_t *vectors)
{
    crypto_signer signer;
    crypto_signer_from_seed(&signer, kit_hex(vectors, "issuer_seed").data);
    return signer;
}

static join_pair_key pair_key(json_t *vectors, const uint8_t *common)
{
    join_pair_key pair;
    assert_true(join_pair_key_derive(kit_hex(vectors, "deployment").data,
                                     kit_number(vectors, "member"), common, &pair));
    return pair;
}

static join_pair_key stated_pair_key(json_t *vectors)
{
    return *(const join_pair_key *)kit_hex(vectors, "pair_key").data;
}

static void identity_keys(void **state)
{
    json_t *vectors = *state;
    uint8_t agreement[32], public_key[32], common[32];
    crypto_signer signer = member_signer(vectors, agreement);
    assert_same_bytes(BYTES_OF(signer.public_key), kit_hex(vectors, "member_signing_public"));
    crypto_agreement_public(agreement, public_key);
    assert_same_bytes(BYTES_OF(public_key), kit_hex(vectors, "member_agreement_public"));
    crypto_agreement_public(kit_hex(vectors, "keyd_secret").data, public_key);
    assert_same_bytes(BYTES_OF(public_key), kit_hex(vectors, "keyd_public"));

    assert_true(crypto_agree(agreement, public_key, common));
    join_pair_key pair = pair_key(vectors, common);
    assert_same_bytes(BYTES_OF(pair.key), kit_hex(vectors, "pair_key"));
    pair = pair_key(vectors, kit_hex(vectors, "member_secret").data);
    assert_same_bytes(BYTES_OF(pair.key), kit_hex(vectors, "pair_key_if_shared_secret"));
}

static frame_place place_of(json_t *vectors)
{
    return (frame_place){kit_hex(vectors, "deployment").data, text(vectors, "group"),
                         text(vectors, "topic")};
}

static frame_header header_of(json_t *vectors, frame_trailer trailer)
{
    return (frame_header){.trailer = trailer,
                          .generation = kit_number(vectors, "generation"),
                          .sender = kit_number(vectors, "member"),
                          .time_ms = (int64_t)kit_number(vectors, "time_ms"),
                          .key_id = g_ascii_strtoull(text(vectors, "key_id"), NULL, 16),
                          .counter = kit_number(vectors, "counter")};
}

static void check_frame(json_t *vectors, const char *group_key, frame_trailer trailer,
                        const char *expected)
{
    frame_place place = place_of(vectors);
    frame_header header = header_of(vectors, trailer);
    uint8_t sender_key[CRYPTO_KEY_SIZE], agreement[CRYPTO_SECRET_SIZE], buffer[256];
    crypto_signer signer = member_signer(vectors, agreement);
    sframe_key key = {0};
    bytes_writer out = BYTES_WRITER(buffer);
    assert_true(
        frame_sender_key(&place, kit_hex(vectors, group_key).data, header.sender, sender_key));
    assert_true(frame_session_key(&place, sender_key, header.key_id, &key));
    assert_true(
        frame_seal(&place, &header, &key, &signer, bytes_of_text(text(vectors, "payload")), &out));
    assert_same_bytes(bytes_written(&out), kit_hex(vectors, expected));
    sframe_key_clear(&key);
}

static void frames(void **state)
{
    json_t *vectors = *state;
    frame_place place = place_of(vectors);
    key_node root = {0}, leaf;
    memcpy(root.key, kit_hex(vectors, "generation_key").data, sizeof root.key);
    assert_true(frame_sender_key(&place, root.key, kit_number(vectors, "member"), leaf.key));
    assert_same_bytes(BYTES_OF(leaf.key), kit_hex(vectors, "sender_key"));
    check_frame(vectors, "generation_key", FRAME_UNSIGNED, "frame");
    check_frame(vectors, "generation_key", FRAME_SIGNED, "frame_signed");

    key_position slot =
        grant_leaf_at(kit_number(vectors, "slot_seconds"), (int64_t)kit_number(vectors, "time_ms"));
    assert_true(key_tree_descend(&root, slot, &leaf));
    assert_same_bytes(BYTES_OF(leaf.key), kit_hex(vectors, "slot_key"));
    check_frame(vectors, "slot_key", FRAME_UNSIGNED, "frame_slotted");
}

static void burst(void **state)
{
    static const char *const names[] = {"frame_burst_0", "frame_burst_1", "frame_burst_2"};
    json_t *vectors = *state;
    frame_place place = place_of(vectors);
    frame_header header = header_of(vectors, FRAME_SIGNED);
    uint8_t agreement[CRYPTO_SECRET_SIZE], buffers[3][512];
    crypto_signer signer = member_signer(vectors, agreement);
    sframe_key key = {0};
    assert_true(
        frame_session_key(&place, kit_hex(vectors, "sender_key").data, header.key_id, &key));
    bytes_writer drafts[3];
    for (size_t i = 0; i < 3; i++, header.counter++) {
        drafts[i] = BYTES_WRITER(buffers[i]);
        assert_true(frame_draft(&place, &header, &key, bytes_of_text(text(vectors, "payload")),
                                &drafts[i]));
    }
    frame_sign_drafts(drafts, 3, place.deployment, &signer);
    for (size_t i = 0; i < 3; i++)
        assert_same_bytes(bytes_written(&drafts[i]), kit_hex(vectors, names[i]));
    sframe_key_clear(&key);
}

static void request(void **state)
{
    json_t *vectors = *state;
    join_pair_key pair = stated_pair_key(vectors);
    join_request opened;
    assert_true(join_request_open(kit_hex(vectors, "request"), &pair, &opened));
    assert_int_equal(opened.member, kit_number(vectors, "member"));
    assert_int_equal(opened.operation, JOIN_GET_KEYS);
    assert_same_bytes(BYTES_OF(opened.nonce), kit_hex(vectors, "request_nonce"));
    assert_same_bytes(BYTES_OF(opened.challenge), kit_hex(vectors, "request_challenge"));

    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer out = BYTES_WRITER(buffer);
    assert_true(join_request_seal(&opened, &pair, &out));
    assert_same_bytes(bytes_written(&out), kit_hex(vectors, "request"));
}

static void reply(void **state)
{
    json_t *vectors = *state;
    int64_t now_ms = (int64_t)kit_number(vectors, "time_ms");
    crypto_signer signer = issuer_signer(vectors);
    grant_issuer issuer = {kit_hex(vectors, "deployment").data, &signer};
    grant_head head = {.time_ms = now_ms, .wait_ms = 300000};
    grant_manifest manifest = {.group = 2,
                               .version = 5,
                               .name = "line1",
                               .method = GRANT_STATIC,
                               .signed_frames = true,
                               .generation = 3,
                               .generation_ms = now_ms - 1000,
                               .overlap_seconds = 600,
                               .retention_seconds = 30 * 24 * 3600,
                               .filters = BYTES_OF("line1/#"),
                               .revoked = {(const uint8_t[]){0, 0, 0, 4}, 4}};
    grant_key key = {.group = 2, .generation = 3};
    grant_credential credential = {.group = 2, .sender = 7, .name = "sensor-7"};
    memcpy(head.challenge, kit_hex(vectors, "request_challenge").data, sizeof head.challenge);
    memcpy(key.node.key, kit_hex(vectors, "generation_key").data, sizeof key.node.key);
    memcpy(credential.signing_key, kit_hex(vectors, "member_signing_public").data,
           sizeof credential.signing_key);

    uint8_t buffer[1024];
    bytes_writer out = BYTES_WRITER(buffer);
    grant_write_head(&out, &head);
    grant_write_record(&out, (grant_record){GRANT_ISSUER, BYTES_OF(signer.public_key)});
    grant_write_manifest(&out, &manifest, issuer);
    grant_write_rights(&out, (grant_rights){2, true, true});
    grant_write_key(&out, &key);
    grant_write_credential(&out, &credential, issuer);
    assert_same_bytes(bytes_written(&out), kit_hex(vectors, "reply"));
}

static void pieces(void **state)
{
    json_t *vectors = *state;
    const char *names[] = {"reply_piece_0", "reply_piece_1", "reply_piece_2"};
    bytes whole = kit_hex(vectors, "reply");
    join_pair_key pair = stated_pair_key(vectors);
    join_reply_key key = {0};
    assert_true(join_reply_key_derive(&key, &pair, kit_hex(vectors, "request_nonce").data,
                                      kit_hex(vectors, "reply_salt").data));
    assert_int_equal(join_piece_count(whole.size), G_N_ELEMENTS(names));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint8_t buffer[JOIN_MAX_MESSAGE];
        bytes_writer out = BYTES_WRITER(buffer);
        assert_true(join_piece_seal(&key, whole, i, &out));
        assert_same_bytes(bytes_written(&out), kit_hex(vectors, names[i]));
    }
    join_reply_key_clear(&key);
}

static void notice(void **state)
{
    json_t *vectors = *state;
    crypto_signer signer = issuer_signer(vectors);
    join_notice news = {
        .group = 2, .generation = 3, .time_ms = (int64_t)kit_number(vectors, "time_ms")};
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer out = BYTES_WRITER(buffer);
    join_notice_write(&news, kit_hex(vectors, "deployment").data, &signer, &out);
    assert_same_bytes(bytes_written(&out), kit_hex(vectors, "notice"));
}

static int load_vectors(void **state)
{
    *state = json_load_file(SOURCE_DIR "/docs/protocol-vectors.json", 0, NULL);
    return *state ? kit_start_crypto(state) : 1;
}

static int free_vectors(void **state)
{
    json_decref(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identity_keys), cmocka_unit_test(frames), cmocka_unit_test(burst),
        cmocka_unit_test(request),       cmocka_unit_test(reply),  cmocka_unit_test(pieces),
        cmocka_unit_test(notice),
    };
    return cmocka_run_group_tests(tests, load_vectors, free_vectors);
}
