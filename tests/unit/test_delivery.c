/* What a member's sender and receiver make of clocks, restarts, rotations and forgeries. */
#include <sys/wait.h>
#include <unistd.h>

#include "common/sdk/core/frame.h"
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

typedef struct {
    plant *site;
    device *sensor, *scada;
} line;

static void line_clear(line *one)
{
    plant_free(one->site);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(line, line_clear)

/* A publisher, and a subscriber that has heard from it. */
static line line_of(pb_group_settings settings)
{
    plant *site = plant_new();
    plant_set_group(site, settings);
    line one = {site, plant_join(site, "sensor", PUBLISH), plant_join(site, "scada", SUBSCRIBE)};
    assert_string_equal(device_open(one.scada, device_seal(one.sensor, "hello")), "hello");
    return one;
}

static void make_persistent(device *process)
{
    process->persistent = true;
    device_restart(process);
}

static frame_header header_of(const parcel *sealed)
{
    frame_view view;
    assert_int_equal(frame_parse((bytes){sealed->frame, sealed->size}, &view), FERRULE_ACCEPTED);
    return view.header;
}

static void clocks_61_seconds_apart_do_not_matter(void **state)
{
    g_autoptr(plant) site = plant_new();
    plant_set_group(site, (pb_group_settings){
                              .method = METHOD(SLOTTED), .slot_seconds = 60, .max_age_seconds = 5});
    plant_enrol(site, "early", MEMBER_KIND(KEY_PAIR), PUBLISH | SUBSCRIBE);
    plant_enrol(site, "late", MEMBER_KIND(KEY_PAIR), PUBLISH | SUBSCRIBE);
    device *early = plant_start(site, (device){.name = "early", .skew_ms = 61 * SECOND});
    device *late = plant_start(site, (device){.name = "late", .skew_ms = -61 * SECOND});
    assert_string_equal(device_open(late, device_seal(early, "a")), "a");
    assert_string_equal(device_open(early, device_seal(late, "b")), "b");
    assert_int_equal(early->last.time_ms, site->now_ms);
}

static void a_sender_one_slot_early_is_heard_and_one_far_ahead_is_not(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){.method = METHOD(SLOTTED), .slot_seconds = 60});
    one.sensor->skew_ms = 61 * SECOND;
    assert_string_equal(device_open(one.scada, device_seal(one.sensor, "a")), "a");
    one.sensor->skew_ms = 6 * MINUTE;
    assert_string_equal(device_open(one.scada, device_seal(one.sensor, "b")), "!future");
}

static void a_command_ten_minutes_late_is_stale(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){.max_age_seconds = 30});
    parcel *timely = device_seal(one.sensor, "open"), *late = device_seal(one.sensor, "close");
    plant_wait(one.site, 30 * SECOND);
    assert_string_equal(device_open(one.scada, timely), "open");
    timely->retained = true;
    assert_string_equal(device_open(one.scada, timely), "!replayed");
    plant_wait(one.site, 10 * MINUTE);
    late->retained = true;
    assert_string_equal(device_open(one.scada, late), "!stale");
}

static void a_clock_set_back_revives_nothing_even_across_a_restart(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){.max_age_seconds = 30});
    make_persistent(one.scada);
    parcel *seen = device_seal(one.sensor, "open"), *withheld = device_seal(one.sensor, "close");
    assert_string_equal(device_open(one.scada, seen), "open");
    one.site->keyd_is_down = true;
    plant_wait(one.site, 10 * MINUTE);
    one.scada->skew_ms = -10 * MINUTE;
    assert_string_equal(device_open(one.scada, withheld), "!stale");
    device_restart(one.scada);
    assert_string_equal(device_open(one.scada, withheld), "!stale");
    assert_string_equal(device_open(one.scada, seen), "!replayed");
}

static void what_predates_a_rotation_opens_only_for_earlier_members(void **state)
{
    for (unsigned method = METHOD(STATIC); method <= METHOD(SLOTTED); method++) {
        g_auto(line) one = line_of((pb_group_settings){.method = method});
        parcel *retained = device_seal(one.sensor, "a"), *backlog = device_seal(one.sensor, "b");
        retained->retained = true;
        device_stop(one.scada);
        PLANT_DO(one.site, ROTATE_GROUP, .rotate_group = "line1");
        plant_wait(one.site, 2 * HOUR);
        device *newcomer = plant_join(one.site, "newcomer", SUBSCRIBE);
        device_restart(one.scada);
        assert_string_equal(device_open(one.scada, retained), "a");
        assert_string_equal(device_open(one.scada, backlog), "b");
        assert_true(one.scada->last.late);
        assert_string_equal(device_open(newcomer, retained), "!key_not_held");
    }
}

static void a_retained_frame_seen_before_is_last_known_and_checked_like_any_other(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){0});
    parcel *sealed = device_seal(one.sensor, "21.5");
    sealed->retained = true;
    assert_string_equal(device_open(one.scada, sealed), "21.5");
    assert_false(one.scada->last.last_known);
    assert_string_equal(device_open(one.scada, sealed), "21.5");
    assert_true(one.scada->last.last_known);
    sealed->frame[sealed->size - 1] ^= 1;
    assert_string_equal(device_open(one.scada, sealed), "!bad_signature");
}

static void when_both_ends_reboot_key_ids_are_new_and_old_frames_stay_refused(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){0});
    make_persistent(one.scada);
    parcel *before = device_seal(one.sensor, "before");
    assert_string_equal(device_open(one.scada, before), "before");
    device_restart(one.sensor);
    device_restart(one.scada);
    parcel *after = device_seal(one.sensor, "after");
    assert_int_not_equal(header_of(before).key_id, header_of(after).key_id);
    assert_string_equal(device_open(one.scada, before), "!replayed");
    assert_string_equal(device_open(one.scada, after), "after");
}

static void a_fork_draws_new_key_ids(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){0});
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    frame_header own = header_of(device_seal(one.sensor, "a")), childs;
    if (child == 0)
        _exit(write(ends[1], &own, sizeof own) != sizeof own);
    close(ends[1]);
    assert_int_equal(read(ends[0], &childs, sizeof childs), sizeof childs);
    close(ends[0]);
    waitpid(child, NULL, 0);
    assert_int_not_equal(own.key_id, childs.key_id);
    assert_true(own.counter == 1 && childs.counter == 0);
}

static void a_will_opens_once_days_and_rotations_later(void **state)
{
    for (unsigned method = METHOD(STATIC); method <= METHOD(SLOTTED); method++) {
        g_auto(line) one = line_of((pb_group_settings){
            .method = method, .rotate_seconds = DAY / SECOND, .max_age_seconds = 30});
        parcel *will = device_seal_will(one.sensor, "NDEATH");
        uint32_t generation = plant_generation(one.site);
        plant_wait(one.site, 5 * DAY);
        assert_true(plant_generation(one.site) >= generation + 4);
        device *restarted = plant_start(one.site, (device){.name = "scada"});
        assert_string_equal(device_open(restarted, will), "NDEATH");
        assert_string_equal(device_open(one.scada, will), "NDEATH");
        assert_true(one.scada->last.will);
        assert_string_equal(device_open(one.scada, will), "!replayed");
    }
}

static void gaps_are_counted_across_a_rotation_and_uncounted_when_filled(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){0});
    parcel *delayed = device_seal(one.sensor, "1");
    assert_non_null(device_seal(one.sensor, "2"));
    PLANT_DO(one.site, ROTATE_GROUP, .rotate_group = "line1");
    assert_string_equal(device_open(one.scada, device_seal(one.sensor, "3")), "3");
    assert_int_equal(one.scada->last.missed, 2);
    assert_int_equal(device_statistics(one.scada).missed, 2);
    assert_string_equal(device_open(one.scada, delayed), "1");
    assert_true(one.scada->last.late);
    assert_string_equal(device_open(one.scada, delayed), "!replayed");
    assert_int_equal(device_statistics(one.scada).missed, 1);
}

static void a_forgery_that_names_the_next_key_or_a_huge_counter_changes_nothing(void **state)
{
    enum { GENERATION_END = 4, SFRAME_START = 15 };
    g_auto(line) one = line_of((pb_group_settings){0});
    parcel *genuine = device_seal(one.sensor, "genuine"),
           *forged = device_seal(one.sensor, "12345");
    forged->frame[GENERATION_END]++;
    device_receive(one.scada, forged);
    plant_wait(one.site, 2 * SECOND);
    assert_string_equal(device_heard(one.scada), "!key_not_held");

    forged->frame[GENERATION_END]--;
    forged->frame[SFRAME_START] = 0xFB;
    memset(forged->frame + SFRAME_START + 9, 0xFF, 4);
    assert_int_equal(header_of(forged).counter, UINT32_MAX);
    assert_string_equal(device_open(one.scada, forged), "!forged");
    assert_string_equal(device_open(one.scada, genuine), "genuine");
    assert_false(one.scada->last.late);

    genuine->topic = "line1/press";
    assert_string_equal(device_open(one.scada, genuine), "!forged");
    genuine->topic = "line2/oven";
    assert_string_equal(device_open(one.scada, genuine), "!no_group");
}

/* As if its software had been altered to ignore its rights. */
static void overreach(device *process)
{
    keychain *chain = &process->member->chain;
    ((keychain_group *)chain->groups->pdata[0])->rights = (grant_rights){0, true, true};
}

static void a_subscriber_cannot_publish_as_itself_or_as_another(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){0});
    device *insider = plant_join(one.site, "insider", SUBSCRIBE);
    assert_null(device_seal(insider, "a"));
    assert_contains(one.site->error.message, "ferrule member allow insider line1 --publish");
    overreach(insider);
    assert_string_equal(device_open(one.scada, device_seal(insider, "b")), "!unknown_sender");

    insider->member->who.number = ferrule_member_number(one.sensor->member);
    device_receive(one.scada, device_seal_will(insider, "c"));
    plant_wait(one.site, 2 * SECOND);
    assert_string_equal(device_heard(one.scada), "!bad_signature");
}

static void a_publisher_cannot_read_or_seal_as_another_even_unsigned(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){.auth = AUTH(GROUP)});
    device *insider = plant_join(one.site, "insider", PUBLISH);
    overreach(insider);
    assert_string_equal(device_open(insider, device_seal(one.sensor, "a")), "!key_not_held");
    insider->member->who.number = ferrule_member_number(one.sensor->member);
    assert_string_equal(device_open(one.scada, device_seal(insider, "b")), "!forged");
}

static void a_retired_key_is_good_for_the_overlap_only(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){.overlap_seconds = 60});
    one.sensor->offline = true;
    PLANT_DO(one.site, ROTATE_GROUP, .rotate_group = "line1");
    plant_wait(one.site, 60 * SECOND);
    assert_string_equal(device_open(one.scada, device_seal(one.sensor, "a")), "a");
    plant_wait(one.site, 1);
    assert_string_equal(device_open(one.scada, device_seal(one.sensor, "b")), "!key_retired");
}

static void revocation_refuses_all_of_a_senders_frames(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){0});
    parcel *earlier = device_seal(one.sensor, "a");
    PLANT_DO(one.site, REVOKE_MEMBER, .revoke_member = "sensor");
    assert_string_equal(device_open(one.scada, earlier), "!revoked_sender");
    assert_null(device_seal(one.sensor, "b"));
    assert_contains(one.site->error.message, "sensor has been revoked");
}

static void a_former_publisher_stays_refused_once_the_manifest_forgets_it(void **state)
{
    g_auto(line) one = line_of((pb_group_settings){.retention_seconds = 60, .overlap_seconds = 60});
    device *absent = plant_join(one.site, "absent", SUBSCRIBE);
    assert_string_equal(device_open(absent, device_seal(one.sensor, "a")), "a");
    absent->offline = true;
    plant_allow(one.site, "sensor", SUBSCRIBE, 0);
    plant_wait(one.site, 5 * MINUTE);
    PLANT_DO(one.site, ROTATE_GROUP, .rotate_group = "line1");
    absent->offline = false;
    plant_wait(one.site, 20 * SECOND);
    overreach(one.sensor);
    parcel *sealed = device_seal(one.sensor, "b");
    assert_string_equal(device_open(one.scada, sealed), "!unknown_sender");
    assert_string_equal(device_open(absent, sealed), "!unknown_sender");
}

static void a_topic_that_moves_to_a_new_group_is_sealed_for_that_group(void **state)
{
    for (int rotations = 0; rotations < 2; rotations++) {
        g_auto(line) one = line_of((pb_group_settings){0});
        if (rotations)
            PLANT_DO(one.site, ROTATE_GROUP, .rotate_group = "line1");
        assert_string_equal(device_open(one.scada, device_seal(one.sensor, "a")), "a");
        PLANT_DO(one.site, REMOVE_GROUP, .remove_group = "line1");
        plant_set_group(one.site, (pb_group_settings){0});
        plant_allow(one.site, "sensor", PUBLISH, 0);
        plant_allow(one.site, "scada", SUBSCRIBE, 0);
        assert_string_equal(device_open(one.scada, device_seal(one.sensor, "b")), "b");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clocks_61_seconds_apart_do_not_matter),
        cmocka_unit_test(a_sender_one_slot_early_is_heard_and_one_far_ahead_is_not),
        cmocka_unit_test(a_command_ten_minutes_late_is_stale),
        cmocka_unit_test(a_clock_set_back_revives_nothing_even_across_a_restart),
        cmocka_unit_test(what_predates_a_rotation_opens_only_for_earlier_members),
        cmocka_unit_test(a_retained_frame_seen_before_is_last_known_and_checked_like_any_other),
        cmocka_unit_test(when_both_ends_reboot_key_ids_are_new_and_old_frames_stay_refused),
        cmocka_unit_test(a_fork_draws_new_key_ids),
        cmocka_unit_test(a_will_opens_once_days_and_rotations_later),
        cmocka_unit_test(gaps_are_counted_across_a_rotation_and_uncounted_when_filled),
        cmocka_unit_test(a_forgery_that_names_the_next_key_or_a_huge_counter_changes_nothing),
        cmocka_unit_test(a_subscriber_cannot_publish_as_itself_or_as_another),
        cmocka_unit_test(a_publisher_cannot_read_or_seal_as_another_even_unsigned),
        cmocka_unit_test(a_retired_key_is_good_for_the_overlap_only),
        cmocka_unit_test(revocation_refuses_all_of_a_senders_frames),
        cmocka_unit_test(a_former_publisher_stays_refused_once_the_manifest_forgets_it),
        cmocka_unit_test(a_topic_that_moves_to_a_new_group_is_sealed_for_that_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
