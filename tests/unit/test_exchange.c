/* When a member asks keyd, what waits for the answer, and what it does without one. */
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

static plant *plant_with(pb_group_settings settings)
{
    plant *site = plant_new();
    plant_set_group(site, settings);
    return site;
}

static device *start_persistent(plant *site, const char *name, int rights)
{
    plant_enrol(site, name, MEMBER_KIND(KEY_PAIR), rights);
    return plant_start(site, (device){.name = name, .persistent = true});
}

static void frames_wait_for_a_new_key_and_sender_and_come_in_order(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    scada->offline = true;
    device_receive(scada, device_seal(sensor, "1"));
    PLANT_DO(site, ROTATE_GROUP, .rotate_group = "line1");
    device_receive(scada, device_seal(sensor, "2"));
    device_receive(scada, device_seal(sensor, "3"));
    plant_wait(site, 30 * SECOND);
    assert_string_equal(device_heard(scada), "");
    scada->offline = false;
    plant_wait(site, 15 * SECOND);
    assert_string_equal(device_heard(scada), "1 2 3");
    assert_int_equal(device_statistics(scada).held_bytes, 0);
}

static void waiting_is_bounded_in_bytes_and_in_time(void **state)
{
    enum { FRAMES = 40 };
    g_autoptr(plant) site = plant_with((pb_group_settings){.auth = AUTH(GROUP)});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    g_autofree char *largest = g_strnfill(FERRULE_MAX_PAYLOAD, 'x');
    parcel *sealed = device_seal(sensor, largest);
    site->keyd_is_down = true;
    for (int i = 0; i < FRAMES; i++)
        device_receive(scada, sealed);
    assert_in_range(device_statistics(scada).held_bytes, 15 << 20, 16 << 20);
    plant_wait(site, 119 * SECOND);
    assert_int_equal(device_statistics(scada).refused[FERRULE_UNKNOWN_SENDER], FRAMES - 31);
    plant_wait(site, SECOND);
    assert_int_equal(device_statistics(scada).refused[FERRULE_UNKNOWN_SENDER], FRAMES);
    assert_int_equal(device_statistics(scada).held_bytes, 0);
}

static void waiting_frames_survive_a_persistent_consumers_restart(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = start_persistent(site, "scada", SUBSCRIBE);
    site->keyd_is_down = true;
    device_receive(scada, device_seal(sensor, "1"));
    device_receive(scada, device_seal(sensor, "2"));
    site->keyd_is_down = false;
    device_restart(scada);
    assert_string_equal(device_heard(scada), "1 2");
    device_restart(scada);
    assert_string_equal(device_heard(scada), "");
}

static void a_flood_of_unknown_keys_causes_one_request_a_second(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    parcel *forged = device_seal(sensor, "x");
    uint64_t before = device_statistics(scada).key_requests;
    for (int i = 0; i < 1000; i++) {
        forged->frame[1] = (uint8_t)(1 + i % 255);
        device_receive(scada, forged);
        plant_wait(site, 10);
    }
    assert_in_range(device_statistics(scada).key_requests - before, 9, 11);
    plant_wait(site, SECOND);
    assert_int_equal(device_statistics(scada).refused[FERRULE_KEY_NOT_HELD], 1000);
}

static void asking_about_invented_senders_ends_when_their_frames_expire(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.auth = AUTH(GROUP)});
    device *insider = plant_join(site, "insider", PUBLISH | SUBSCRIBE);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    for (uint32_t sender = 100; sender < 2100; sender++) {
        insider->member->who.number = sender;
        device_receive(scada, device_seal_will(insider, "x"));
    }
    plant_wait(site, 2 * MINUTE);
    assert_int_equal(device_statistics(scada).refused[FERRULE_UNKNOWN_SENDER], 2000);
    uint64_t requests = device_statistics(scada).key_requests;
    plant_wait(site, 20 * SECOND);
    assert_int_equal(device_statistics(scada).key_requests, requests);
}

static void an_exported_ledger_carries_what_was_seen_and_what_waits(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *known = plant_join(site, "known", PUBLISH), *other = plant_join(site, "other", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    parcel *seen = device_seal(known, "seen");
    assert_string_equal(device_open(scada, seen), "seen");
    device_receive(scada, device_seal(other, "waiting"));
    g_autoptr(GByteArray) exported = member_export_ledger(scada->member);
    device_restart(scada);
    assert_true(member_import_ledger(scada->member, bytes_of_array(exported)));
    assert_string_equal(device_open(scada, seen), "waiting !replayed");
}

static parcel *seal_and_stop(plant *site, const char *name)
{
    device *sensor = plant_start(site, (device){.name = name});
    parcel *sealed = device_seal(sensor, "x");
    device_stop(sensor);
    return sealed;
}

static void a_thousand_unknown_senders_are_learnt_at_once(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.auth = AUTH(GROUP)});
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    parcel *frames[1000];
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        g_autofree char *name = g_strdup_printf("sensor-%zu", i);
        plant_enrol(site, name, MEMBER_KIND(SHARED_SECRET), PUBLISH);
        frames[i] = seal_and_stop(site, name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        device_receive(scada, frames[i]);
    plant_settle(site);
    assert_int_equal(device_statistics(scada).delivered, 1000);
    assert_in_range(device_statistics(scada).key_requests, 33, 40);
}

static void many_senders_new_keys_are_learnt_at_once(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    parcel *frames[JOIN_MAX_SENDERS + 5];
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        g_autofree char *name = g_strdup_printf("sensor-%zu", i);
        plant_enrol(site, name, MEMBER_KIND(KEY_PAIR), PUBLISH);
        assert_string_equal(device_open(scada, seal_and_stop(site, name)), "x");
        PLANT_DO(site, ROTATE_MEMBER, .rotate_member = name);
        frames[i] = seal_and_stop(site, name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        device_receive(scada, frames[i]);
    plant_settle(site);
    assert_int_equal(device_statistics(scada).delivered, 2 * G_N_ELEMENTS(frames));
}

static void devices_restart_and_go_on_with_no_keyd(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = start_persistent(site, "sensor", PUBLISH);
    device *scada = start_persistent(site, "scada", SUBSCRIBE);
    assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
    site->keyd_is_down = true;
    plant_wait(site, 90 * DAY);
    device_restart(sensor);
    device_restart(scada);
    assert_null(device_seal(sensor, "keyd gets a moment to say that these keys are old"));
    assert_int_equal(site->error.status, FERRULE_UNREACHABLE);
    plant_wait(site, MEMBER_PATIENCE_MS);
    assert_string_equal(device_open(scada, device_seal(sensor, "b")), "b");
}

static void a_lost_notice_is_made_good_within_the_overlap(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.overlap_seconds = 20});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    site->loses_notices = true;
    PLANT_DO(site, ROTATE_GROUP, .rotate_group = "line1");
    for (int second = 0; second < 30; second++) {
        device_receive(scada, device_seal(sensor, "x"));
        plant_wait(site, SECOND);
    }
    assert_int_equal(device_statistics(scada).delivered, 30);
    assert_int_equal(scada->last.generation, plant_generation(site));
}

static void a_publisher_that_hears_of_a_new_key_waits_three_seconds_for_it(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    site->loses_replies = true;
    PLANT_DO(site, ROTATE_GROUP, .rotate_group = "line1");
    assert_null(device_seal(sensor, "a"));
    assert_contains(site->error.message, "changing its key");
    plant_wait(site, 3 * SECOND);
    assert_non_null(device_seal(sensor, "a"));
}

static void a_lease_is_renewed_and_runs_out_only_without_keyd(void **state)
{
    g_autoptr(plant) site = plant_with(
        (pb_group_settings){.method = METHOD(SLOTTED), .slot_seconds = 10, .lease_seconds = 20});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    for (int i = 0; i < 40; i++) {
        assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
        plant_wait(site, 3 * SECOND);
    }
    site->keyd_is_down = true;
    plant_wait(site, 30 * SECOND);
    assert_null(device_seal(sensor, "b"));
    assert_contains(site->error.message, "the lease of sensor in group line1 has run out");
    site->keyd_is_down = false;
    plant_wait(site, 10 * SECOND);
    assert_string_equal(device_open(scada, device_seal(sensor, "c")), "c");
}

static guint count_keys(const device *process)
{
    return ((keychain_group *)process->member->chain.groups->pdata[0])->keys->len;
}

static void renewing_a_lease_does_not_pile_up_keys(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.method = METHOD(SLOTTED),
                                                           .slot_seconds = 10,
                                                           .lease_seconds = 160,
                                                           .overlap_seconds = 20});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    parcel *first = device_seal(sensor, "first");
    for (int i = 0; i < 3; i++)
        plant_wait(site, 500 * SECOND);
    assert_in_range(count_keys(sensor), 16, 20);
    assert_in_range(count_keys(scada), 10, 30);
    assert_string_equal(device_open(scada, first), "first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_wait_for_a_new_key_and_sender_and_come_in_order),
        cmocka_unit_test(waiting_is_bounded_in_bytes_and_in_time),
        cmocka_unit_test(waiting_frames_survive_a_persistent_consumers_restart),
        cmocka_unit_test(a_flood_of_unknown_keys_causes_one_request_a_second),
        cmocka_unit_test(asking_about_invented_senders_ends_when_their_frames_expire),
        cmocka_unit_test(an_exported_ledger_carries_what_was_seen_and_what_waits),
        cmocka_unit_test(a_thousand_unknown_senders_are_learnt_at_once),
        cmocka_unit_test(many_senders_new_keys_are_learnt_at_once),
        cmocka_unit_test(devices_restart_and_go_on_with_no_keyd),
        cmocka_unit_test(a_lost_notice_is_made_good_within_the_overlap),
        cmocka_unit_test(a_publisher_that_hears_of_a_new_key_waits_three_seconds_for_it),
        cmocka_unit_test(a_lease_is_renewed_and_runs_out_only_without_keyd),
        cmocka_unit_test(renewing_a_lease_does_not_pile_up_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
