#include "tests/unit/monitor_rig.h"

static void send_pairs(rig *bench, int count)
{
    for (int index = 0; index < count; index++)
        rig_send(bench, "{\"a\":%.3f,\"b\":%.3f}", 20 + rig_noise(bench), 5 + rig_noise(bench));
}

static void a_silent_device_is_one_incident(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_pairs(bench, 300);
    monitor_advance(bench->watcher, bench->now_ms + 9 * MINUTE_MS);
    rig_expect(bench, "");
    monitor_advance(bench->watcher, bench->now_ms + 11 * MINUTE_MS);
    rig_expect(bench, "+a:silent");
    assert_int_equal(bench->last.opened_ms, bench->now_ms + 10 * MINUTE_MS);
    bench->now_ms += 60 * MINUTE_MS;
    send_pairs(bench, 50);
    rig_expect(bench, "-a:silent");
}

static void silence_is_the_same_however_often_time_advances(void **state)
{
    g_autoptr(rig) often = rig_new((monitor_options){0});
    g_autoptr(rig) never = rig_new((monitor_options){0});
    for (int outage = 0; outage < 2; outage++) {
        send_pairs(often, 300);
        send_pairs(never, 300);
        for (int minute = 0; minute < 100; minute++)
            monitor_advance(often->watcher, often->now_ms += MINUTE_MS);
        never->now_ms = often->now_ms;
    }
    send_pairs(often, 1);
    send_pairs(never, 1);
    rig_expect(never, "+a:silent -a:silent +a:silent -a:silent");
    assert_string_equal(often->transcript->str, never->transcript->str);
}

static void a_retired_field_does_not_hide_a_dead_device(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_pairs(bench, 300);
    for (int index = 0; index < 100; index++)
        rig_send(bench, "{\"b\":%.3f}", 5 + rig_noise(bench));
    rig_expect(bench, "+a:silent");
    monitor_advance(bench->watcher, bench->now_ms + 60 * MINUTE_MS);
    rig_expect(bench, "+b:silent");
}

static void unavailable_is_one_incident_and_no_reading(void **state)
{
    const char *words[] = {"unavailable", "null", "", "{\"a\":null,\"b\":nan}"};
    for (size_t word = 0; word < G_N_ELEMENTS(words); word++) {
        g_autoptr(rig) bench = rig_new((monitor_options){0});
        send_pairs(bench, 300);
        for (int index = 0; index < 10000; index++)
            rig_send(bench, "%s", words[word]);
        assert_int_equal(monitor_get_totals(bench->watcher).readings, 600);
        send_pairs(bench, 300);
        rig_expect(bench, "+a:silent -a:silent");
    }
}

static void a_sensor_that_never_had_a_reading_is_reported(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 10000; index++)
        rig_send(bench, "unavailable");
    rig_expect(bench, "+:silent");
}

static void repeated_messages_are_not_stuck(void **state)
{
    for (int every = 1; every <= 400; every *= 20) {
        g_autoptr(rig) bench = rig_new((monitor_options){0});
        for (int index = 1; index < 1000; index++) {
            double value = 20 + rig_noise(bench);
            for (int copy = 0; copy < (index % every == 0 ? 3 : 1); copy++) {
                bench->interval_ms = copy == 0 ? MINUTE_MS : 300;
                rig_send(bench, "%.3f", value);
            }
        }
        rig_expect(bench, "");
    }
}

static void irregular_intervals_are_accepted(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 5000; index++) {
        bench->interval_ms = (int64_t)(-MINUTE_MS * log(random_uniform(&bench->random, 1e-9, 1)));
        rig_hold(bench, 20 + 3 * sin((double)bench->now_ms / (200.0 * MINUTE_MS)), 1);
    }
    rig_expect(bench, "");
}

static void a_change_across_a_long_gap_is_no_fault(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 500);
    bench->now_ms += 6 * 60 * MINUTE_MS;
    rig_hold(bench, 26, 3000);
    rig_expect(bench, "+:silent -:silent");
}

static void a_fast_replay_is_judged_like_real_time(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 600; index++) {
        bench->interval_ms = index % 7 == 0;
        rig_send(bench, "%.3f", index >= 400 && index < 450 ? 20 : 20 + rig_noise(bench));
    }
    rig_expect(bench, "+:stuck -:stuck");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_device_is_one_incident),
        cmocka_unit_test(silence_is_the_same_however_often_time_advances),
        cmocka_unit_test(a_retired_field_does_not_hide_a_dead_device),
        cmocka_unit_test(unavailable_is_one_incident_and_no_reading),
        cmocka_unit_test(a_sensor_that_never_had_a_reading_is_reported),
        cmocka_unit_test(repeated_messages_are_not_stuck),
        cmocka_unit_test(irregular_intervals_are_accepted),
        cmocka_unit_test(a_change_across_a_long_gap_is_no_fault),
        cmocka_unit_test(a_fast_replay_is_judged_like_real_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
