/* Enrolment by token, and the rotation of members' and keyd's own keys. */
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

static plant *plant_with_group(void)
{
    plant *site = plant_new();
    plant_set_group(site, (pb_group_settings){0});
    return site;
}

static void copy_identity(const plant *site, const char *from, const char *to)
{
    g_autofree char *source = plant_path(site, from), *target = plant_path(site, to);
    g_autoptr(secret_bytes) content = file_read(source, 4096, NULL);
    assert_true(file_write(target, bytes_of_array(content), NULL));
}

static void assert_denied(const device *process, const char *cause)
{
    ferrule_error error;
    assert_false(ferrule_member_ready(process->member, &error));
    assert_int_equal(error.status, FERRULE_DENIED);
    assert_contains(error.message, cause);
}

/* Each sender publishes once a second, and every frame must be delivered. */
static void run_traffic(device *scada, device *one, device *other, int seconds)
{
    uint64_t before = device_statistics(scada).delivered;
    for (int i = 0; i < seconds; i++) {
        device_receive(scada, device_seal(one, "x"));
        device_receive(scada, device_seal(other, "y"));
        plant_wait(scada->site, SECOND);
    }
    assert_int_equal(device_statistics(scada).delivered - before, 2 * seconds);
}

static void scheduled_rotations_lose_no_frame_of_two_processes_with_one_identity(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *twin = plant_start(site, (device){.name = "sensor"});
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    crypto_signer first = sensor->member->signer;
    pb_schedule schedule = pb_schedule_empty();
    schedule.member_seconds = 5;
    schedule.signing_seconds = 7;
    plant_set_group(site, (pb_group_settings){.rotate_seconds = 3});
    PLANT_DO(site, SET_SCHEDULE, .set_schedule = &schedule);
    run_traffic(scada, sensor, twin, 30);
    assert_memory_not_equal(&sensor->member->signer, &first, sizeof first);
    assert_in_range(site->state->deployment->signing_key_ms, site->now_ms - 8 * SECOND,
                    site->now_ms);
}

static void a_previous_key_signs_for_the_overlap_and_gets_no_more_keys(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    copy_identity(site, "sensor", "stolen");
    device *thief = plant_start(site, (device){.name = "stolen"});
    parcel *in_flight = device_seal(sensor, "in-flight");
    thief->offline = true;
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    plant_wait(site, 11 * MINUTE);
    assert_string_equal(device_open(scada, in_flight), "in-flight");
    assert_string_equal(device_open(scada, device_seal(thief, "x")), "!bad_signature");
    thief->offline = false;
    plant_wait(site, 15 * SECOND);
    assert_denied(thief, "has a newer key");
}

static void a_process_that_misses_two_rotations_finds_the_key_in_its_file(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *twin = plant_start(site, (device){.name = "sensor"});
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    twin->offline = true;
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    twin->offline = false;
    plant_wait(site, 6 * MINUTE);
    run_traffic(scada, sensor, twin, 2);
}

static void a_crash_at_any_step_of_a_rotation_loses_nothing(void **state)
{
    enum { SECRET_SAVED, KEYD_TOLD, SECRET_PROMOTED, STEPS };
    for (int step = 0; step < STEPS; step++) {
        g_autoptr(plant) site = plant_with_group();
        device *sensor = plant_join(site, "sensor", PUBLISH);
        device *scada = plant_join(site, "scada", SUBSCRIBE);
        assert_true(renewal_begin(sensor->member, NULL));
        join_member_keys next;
        assert_true(
            identity_public_keys(IDENTITY_KEY_PAIR, sensor->member->who.next_secret, &next));
        sensor->offline = step == SECRET_SAVED;
        site->loses_replies = step == KEYD_TOLD;
        plant_wait(site, 100);
        const pb_member *record = roster_member_named(site->state, "sensor");
        assert_int_equal(field_equals(record->keys, (bytes){(uint8_t *)&next, sizeof next}),
                         step != SECRET_SAVED);
        assert_int_equal(sensor->member->who.has_next_secret, step != SECRET_PROMOTED);

        sensor->offline = site->loses_replies = false;
        device_restart(sensor);
        assert_false(sensor->member->who.has_next_secret);
        assert_memory_equal(sensor->member->signer.public_key, next.signing, sizeof next.signing);
        assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
    }
}

static void a_shared_secret_rotates_and_cannot_publish_where_frames_are_signed(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    plant_enrol(site, "panel", MEMBER_KIND(SHARED_SECRET), SUBSCRIBE);
    copy_identity(site, "panel", "old");
    device *panel = plant_start(site, (device){.name = "panel"});
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "panel");
    assert_string_equal(device_open(panel, device_seal(sensor, "a")), "a");
    assert_denied(plant_start(site, (device){.name = "old"}), "has a newer key");

    pb_set_rights wanted = {.member = "panel", .group = "line1", .publish = true};
    assert_false(PLANT_TRY(site, SET_RIGHTS, .set_rights = &wanted));
    assert_contains(site->error.message, "cannot sign");
}

static void a_token_works_once(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    plant_enrol(site, "sensor", MEMBER_KIND(TOKEN), PUBLISH);
    copy_identity(site, "sensor", "copy");
    device *sensor = plant_start(site, (device){.name = "sensor"});
    assert_denied(plant_start(site, (device){.name = "copy"}), "token was already used");
    plant_wait(site, 2 * DAY);
    assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
}

static void a_token_expires_and_another_keeps_its_rights(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    plant_enrol(site, "sensor", MEMBER_KIND(TOKEN), PUBLISH);
    plant_wait(site, DAY);
    device *sensor = plant_start(site, (device){.name = "sensor"});
    assert_denied(sensor, "has expired");
    device_stop(sensor);
    plant_enrol(site, "sensor", MEMBER_KIND(TOKEN), 0);
    device_restart(sensor);
    assert_non_null(device_seal(sensor, "a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scheduled_rotations_lose_no_frame_of_two_processes_with_one_identity),
        cmocka_unit_test(a_previous_key_signs_for_the_overlap_and_gets_no_more_keys),
        cmocka_unit_test(a_process_that_misses_two_rotations_finds_the_key_in_its_file),
        cmocka_unit_test(a_crash_at_any_step_of_a_rotation_loses_nothing),
        cmocka_unit_test(a_shared_secret_rotates_and_cannot_publish_where_frames_are_signed),
        cmocka_unit_test(a_token_works_once),
        cmocka_unit_test(a_token_expires_and_another_keeps_its_rights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
