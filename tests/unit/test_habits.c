#include "tests/unit/monitor_rig.h"

/* An energy meter whose load comes and goes. */
static double send_meter(rig *bench, double total, int count)
{
    for (int index = 0; index < count; index++) {
        total += index / 150 % 2 ? 0.002 : 0.05 + rig_noise(bench) / 10;
        rig_send(bench, "%.1f", total);
    }
    return total;
}

static void a_climbing_counter_is_not_drift(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_meter(bench, 1e9, 10000);
    rig_expect(bench, "");
}

static void a_meter_that_blinks_to_zero_is_one_glitch(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    double total = send_meter(bench, 800, 500);
    rig_send(bench, "unavailable");
    rig_send(bench, "0");
    send_meter(bench, total, 500);
    rig_expect(bench, "+:outlier -:outlier");
}

static void a_counter_may_reset_but_not_run_backwards(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_meter(bench, 800, 1000);
    double total = send_meter(bench, 0, 1000);
    rig_expect(bench, "");
    send_meter(bench, total - 10, 100);
    rig_expect(bench, "+:offset -:offset");
}

static void sequence_numbers_and_clocks_are_counters(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 3000; index++)
        rig_send(bench, "{\"seq\":%d,\"ts\":%" G_GINT64_FORMAT "}", index % 256, bench->now_ms);
    rig_expect(bench, "");
}

static void an_on_off_signal_may_switch_and_rest_at_will(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int spell = 0; spell < 100; spell++)
        for (size_t left = 1 + random_below(&bench->random, 600); left > 0; left--)
            rig_send(bench, spell % 2 ? "ON" : "OFF");
    rig_expect(bench, "");
}

static void a_coarse_sensor_is_stuck_only_beyond_its_habit(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 5000; index++)
        rig_send(bench, "%.1f", round(2 * (20 + 2 * sin(index / 30.0) + rig_noise(bench))) / 2);
    rig_expect(bench, "");
    for (int index = 0; index < 500; index++)
        rig_send(bench, "20.0");
    rig_expect(bench, "+:stuck");
}

static void darkness_is_not_stuck(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){.learn_readings = DAY_MINUTES});
    for (int minute = 0; minute < 7 * DAY_MINUTES; minute++) {
        double sun = MAX(0, sin(minute * 2 * G_PI / DAY_MINUTES));
        rig_send(bench, "%.0f", sun * (500 + 50 * rig_noise(bench)));
    }
    rig_expect(bench, "");
}

static void a_daily_jump_is_learnt_after_the_first_day(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int day = 0; day < 14; day++) {
        rig_hold(bench, 16, 7 * 60);
        rig_hold(bench, 21, 11 * 60);
        rig_hold(bench, 16, 6 * 60);
        rig_expect(bench, day == 0 ? "+:offset -:offset" : "");
    }
    rig_hold(bench, 16, 2 * 60);
    rig_hold(bench, 21, 30);
    rig_expect(bench, "+:offset");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_climbing_counter_is_not_drift),
        cmocka_unit_test(a_meter_that_blinks_to_zero_is_one_glitch),
        cmocka_unit_test(a_counter_may_reset_but_not_run_backwards),
        cmocka_unit_test(sequence_numbers_and_clocks_are_counters),
        cmocka_unit_test(an_on_off_signal_may_switch_and_rest_at_will),
        cmocka_unit_test(a_coarse_sensor_is_stuck_only_beyond_its_habit),
        cmocka_unit_test(darkness_is_not_stuck),
        cmocka_unit_test(a_daily_jump_is_learnt_after_the_first_day),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
