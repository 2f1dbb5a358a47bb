/* One signature over several frames, between real members. */
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

typedef struct {
    plant *site;
    device *sensor, *scada;
} line;

static int line_start(void **state)
{
    line *one = *state = g_new(line, 1);
    one->site = plant_new();
    plant_set_group(one->site, (pb_group_settings){0});
    one->sensor = plant_join(one->site, "sensor", PUBLISH);
    one->scada = plant_join(one->site, "scada", SUBSCRIBE);
    return strcmp(device_open(one->scada, device_seal(one->sensor, "hello")), "hello");
}

static int line_stop(void **state)
{
    plant_free(((line *)*state)->site);
    g_free(*state);
    return 0;
}

static frame_view view_of(const parcel *sealed)
{
    frame_view view;
    assert_int_equal(frame_parse((bytes){sealed->frame, sealed->size}, &view), FERRULE_ACCEPTED);
    return view;
}

static uint8_t *trailer_of(parcel *sealed)
{
    return sealed->frame + sealed->size - view_of(sealed).trailer.size;
}

static void assert_opens_as(const line *one, const parcel *sealed, size_t number)
{
    g_autofree char *text = g_strdup_printf("%zu", number);
    assert_string_equal(device_open(one->scada, sealed), text);
}

/* Given as retained, so that having been seen before is no reason to refuse it. */
static bool opens(const line *one, const char *topic, bytes frame)
{
    g_autofree uint8_t *exact = g_memdup2(frame.data, MAX(frame.size, 1));
    uint64_t delivered = device_statistics(one->scada).delivered;
    ferrule_member_receive(one->scada->member, one->site->now_ms, topic, exact, frame.size, true);
    return device_statistics(one->scada).delivered > delivered;
}

static bool parcel_opens(const line *one, const parcel *sealed)
{
    return opens(one, sealed->topic, (bytes){sealed->frame, sealed->size});
}

static void any_part_of_any_burst_opens_in_any_order_for_one_verification(void **state)
{
    const line *one = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    for (size_t count = 2; count <= BURST_MAX_FRAMES; count++) {
        parcel *burst[BURST_MAX_FRAMES];
        device_seal_many(one->sensor, burst, count);
        for (size_t left = count; left > count / 3;) {
            size_t i = (size_t)g_rand_int_range(random, 0, (int)count);
            if (!burst[i])
                continue;
            assert_opens_as(one, burst[i], i);
            assert_string_equal(device_open(one->scada, burst[i]), "!replayed");
            burst[i] = NULL;
            left--;
        }
        assert_int_equal(one->scada->member->bursts->verifications, count - 1);
    }
}

static void more_than_one_burst_is_split_and_what_is_left_alone_is_signed_alone(void **state)
{
    const line *one = *state;
    parcel *many[2 * BURST_MAX_FRAMES + 1];
    device_seal_many(one->sensor, many, G_N_ELEMENTS(many));
    for (size_t i = 0; i < G_N_ELEMENTS(many); i++) {
        frame_view view = view_of(many[i]);
        assert_int_equal(frame_path_size(&view), i < 2 * BURST_MAX_FRAMES ? BURST_MAX_PATH : 0);
        assert_opens_as(one, many[i], i);
    }
    assert_int_equal(one->scada->member->bursts->verifications, 2);
}

static void every_truncation_and_flipped_bit_is_refused_though_the_root_is_known(void **state)
{
    const line *one = *state;
    parcel *burst[5];
    device_seal_many(one->sensor, burst, 5);
    parcel *last = burst[4];
    assert_true(parcel_opens(one, last));
    for (size_t size = 0; size < last->size; size++)
        assert_false(opens(one, last->topic, (bytes){last->frame, size}));
    for (size_t bit = 0; bit < 8 * last->size; bit++) {
        last->frame[bit / 8] ^= 1 << bit % 8;
        assert_false(parcel_opens(one, last));
        last->frame[bit / 8] ^= 1 << bit % 8;
    }
    assert_false(opens(one, "line1/press", (bytes){last->frame, last->size}));
    assert_true(parcel_opens(one, last));
}

static void a_leaf_holds_only_in_its_own_place(void **state)
{
    const line *one = *state;
    parcel *burst[8], *later[8];
    device_seal_many(one->sensor, burst, 8);
    device_seal_many(one->sensor, later, 8);
    assert_true(parcel_opens(one, burst[0]) && parcel_opens(one, later[0]));
    uint8_t *trailer = trailer_of(burst[1]), *place = &burst[1]->frame[burst[1]->size - 1];
    size_t size = view_of(burst[1]).trailer.size;
    uint8_t own = *place;
    for (unsigned number = 0; number <= UINT8_MAX; number++) {
        *place = (uint8_t)number;
        assert_int_equal(parcel_opens(one, burst[1]), number == own);
    }
    for (size_t i = 2; i < 8; i++) {
        memcpy(trailer, trailer_of(burst[i]), size);
        assert_false(parcel_opens(one, burst[1]));
    }
    memcpy(trailer, trailer_of(later[1]), size);
    assert_false(parcel_opens(one, burst[1]));
}

static void a_root_does_not_sign_a_lone_frame(void **state)
{
    const line *one = *state;
    parcel *burst[2];
    device_seal_many(one->sensor, burst, 2);
    frame_view view = view_of(burst[0]);
    burst[0]->frame[0] = view.prefix[0];
    burst[0]->size -= frame_path_size(&view);
    assert_false(parcel_opens(one, burst[0]));
    plant_wait(one->site, 3 * SECOND);
    assert_string_equal(device_heard(one->scada), "!bad_signature");
}

/* A member that may read has every sender's key. Its own frame gets the root remembered. */
static void a_root_vouches_only_for_the_frames_of_its_signer(void **state)
{
    const line *one = *state;
    ferrule_member *rogue = plant_join(one->site, "rogue", PUBLISH | SUBSCRIBE)->member;
    ferrule_member *members[] = {rogue, one->sensor->member};
    uint8_t buffers[2][FERRULE_MAX_BURST_OVERHEAD + 1];
    bytes_writer drafts[2];
    for (size_t i = 0; i < 2; i++) {
        bool is_draft;
        drafts[i] = BYTES_WRITER(buffers[i]);
        assert_true(sender_draft(members[i], "line1/oven", bytes_of_text("x"), &drafts[i],
                                 &is_draft, NULL));
    }
    frame_sign_drafts(drafts, 2, rogue->who.deployment, &rogue->signer);
    for (size_t i = 0; i < 2; i++) {
        opens(one, "line1/oven", bytes_written(&drafts[i]));
        plant_wait(one->site, 3 * SECOND);
        assert_string_equal(device_heard(one->scada), i == 0 ? "x" : "!bad_signature");
    }
}

static void a_node_cannot_pose_as_a_leaf(void **state)
{
    const ferrule_member *sensor = ((line *)*state)->sensor->member;
    const uint8_t *deployment = sensor->who.deployment, *key = sensor->signer.public_key;
    const uint8_t digests[4][CRYPTO_DIGEST_SIZE] = {{1}, {2}, {3}, {4}};
    burst_tree tree;
    burst_sign(&tree, (const uint8_t *[]){digests[0], digests[1], digests[2], digests[3]}, 4,
               deployment, &sensor->signer);
    for (size_t node = 2; node < 8; node++) {
        uint8_t buffer[CRYPTO_SIGNATURE_SIZE + BURST_MAX_PATH];
        bytes_writer trailer = BYTES_WRITER(buffer);
        tree.count = node; /* so that the path starts there */
        burst_write_trailer(&tree, 0, &trailer);
        assert_false(burst_holds(tree.nodes[node], bytes_written(&trailer), deployment, key, NULL));
        if (node >= 4)
            assert_true(
                burst_holds(digests[node - 4], bytes_written(&trailer), deployment, key, NULL));
    }
}

static void a_known_root_does_not_outlast_a_revocation(void **state)
{
    const line *one = *state;
    parcel *burst[2];
    device_seal_many(one->sensor, burst, 2);
    assert_opens_as(one, burst[0], 0);
    PLANT_DO(one->site, REVOKE_MEMBER, .revoke_member = "sensor");
    plant_wait(one->site, SECOND);
    assert_string_equal(device_open(one->scada, burst[1]), "!revoked_sender");
}

static void a_known_root_under_an_old_key_covers_only_frames_from_its_time(void **state)
{
    const line *one = *state;
    ferrule_member *sensor = one->sensor->member;
    const crypto_signer old = sensor->signer;
    uint8_t buffers[2][FERRULE_MAX_BURST_OVERHEAD + 1];
    bytes_writer drafts[] = {BYTES_WRITER(buffers[0]), BYTES_WRITER(buffers[1])};
    bool is_draft;
    assert_true(sender_draft(sensor, "line1/oven", bytes_of_text("a"), drafts, &is_draft, NULL));
    PLANT_DO(one->site, ROTATE_MEMBER, .rotate_member = "sensor");
    plant_wait(one->site, 11 * MINUTE);
    device_receive(one->scada, device_seal(one->sensor, "new"));
    plant_wait(one->site, 3 * SECOND);
    device_heard(one->scada);

    assert_true(
        sender_draft(sensor, "line1/oven", bytes_of_text("b"), drafts + 1, &is_draft, NULL));
    frame_sign_drafts(drafts, 2, sensor->who.deployment, &old);
    assert_true(opens(one, "line1/oven", bytes_written(&drafts[0])));
    assert_false(opens(one, "line1/oven", bytes_written(&drafts[1])));
}

static void large_and_bad_messages_leave_the_rest_a_good_burst(void **state)
{
    const line *one = *state;
    enum { LARGE = BURST_MAX_PAYLOAD + 1, ROOM = LARGE + FERRULE_MAX_BURST_OVERHEAD };
    g_autofree uint8_t *payload = g_malloc0(LARGE), *frames = g_malloc(5 * ROOM);
    ferrule_outgoing messages[] = {{"line1/oven", payload, 0, frames, 0},
                                   {"line1/oven", payload, LARGE, frames + ROOM, 0},
                                   {"line1/press", payload, LARGE - 1, frames + 2 * ROOM, 0},
                                   {"line2/oven", payload, 1, frames + 3 * ROOM, 0},
                                   {"line1/oven", payload, 1, frames + 4 * ROOM, 0}};
    ferrule_error error;
    plant_wait(one->site, MINUTE);
    assert_int_equal(
        ferrule_member_seal_many(one->sensor->member, one->site->now_ms, messages, 5, &error), 3);
    assert_contains(error.message, "line2/oven");
    for (size_t i = 0; i < 3; i++) {
        const ferrule_outgoing *sent = &messages[i];
        assert_int_equal(sent->frame_size - sent->size > FERRULE_MAX_OVERHEAD, i != 1);
        assert_true(opens(one, sent->topic, (bytes){sent->frame, sent->frame_size}));
        assert_int_equal(one->scada->last.size, sent->size);
    }
}

static void an_unsigned_group_has_no_bursts(void **state)
{
    g_autoptr(plant) site = plant_new();
    plant_set_group(site, (pb_group_settings){.auth = AUTH(GROUP)});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    parcel *sealed[2];
    device_seal_many(sensor, sealed, 2);
    assert_int_equal(view_of(sealed[1]).trailer.size, 0);
    assert_string_equal(device_open(plant_join(site, "scada", SUBSCRIBE), sealed[1]), "1");
}

#define LINE_TEST(test) cmocka_unit_test_setup_teardown(test, line_start, line_stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LINE_TEST(any_part_of_any_burst_opens_in_any_order_for_one_verification),
        LINE_TEST(more_than_one_burst_is_split_and_what_is_left_alone_is_signed_alone),
        LINE_TEST(every_truncation_and_flipped_bit_is_refused_though_the_root_is_known),
        LINE_TEST(a_leaf_holds_only_in_its_own_place),
        LINE_TEST(a_root_does_not_sign_a_lone_frame),
        LINE_TEST(a_root_vouches_only_for_the_frames_of_its_signer),
        LINE_TEST(a_node_cannot_pose_as_a_leaf),
        LINE_TEST(a_known_root_does_not_outlast_a_revocation),
        LINE_TEST(a_known_root_under_an_old_key_covers_only_frames_from_its_time),
        LINE_TEST(large_and_bad_messages_leave_the_rest_a_good_burst),
        cmocka_unit_test(an_unsigned_group_has_no_bursts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
