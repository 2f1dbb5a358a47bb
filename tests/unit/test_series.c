#include "services/anomalyd/lab/faults.h"
#include "tests/unit/monitor_rig.h"

/* A noisy cycle at 30 readings a second, with one fault in it, or none for an intensity below 0. */
static char *story_of(fault_kind kind, double intensity, uint64_t seed)
{
    enum { COUNT = 900, START = 400 };
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    bench->random.state = seed;
    bench->interval_ms = 33;
    double readings[COUNT];
    for (int index = 0; index < COUNT; index++)
        readings[index] = 20 + 2 * sin(index / 25.0) + rig_noise(bench);
    signal_scale scale = signal_scale_measure(readings, COUNT);
    if (intensity >= 0)
        fault_apply(kind, intensity, &scale, &bench->random, readings + START,
                    fault_length(kind, 40, &bench->random));
    for (int index = 0; index < COUNT; index++)
        rig_send(bench, "{\"t\":%.2f}", readings[index]);
    return g_strdup(g_strchug(bench->story->str));
}

static void each_fault_is_one_incident_of_its_kind(void **state)
{
    const double intensities[FAULT_GENERATED_KINDS] = {0, 3, 5, 6, 16, 16};
    for (fault_kind kind = FAULT_STUCK; kind <= FAULT_SPIKE; kind++) {
        const char *name = fault_kind_name(kind);
        g_autofree char *expected = g_strdup_printf("+t:%s -t:%s", name, name);
        int right = 0;
        for (uint64_t seed = 0; seed < 20; seed++) {
            g_autofree char *story = story_of(kind, intensities[kind], seed);
            assert_string_not_equal(story, "");
            right += strcmp(story, expected) == 0;
        }
        if (right < 17)
            fail_msg("%s was right %d times in 20", name, right);
    }
}

static void healthy_signals_raise_nothing(void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        g_autofree char *story = story_of(FAULT_STUCK, -1, seed);
        assert_string_equal(story, "");
    }
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 30000);
    rig_expect(bench, "");
}

static void an_incident_points_at_the_faulty_reading(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 500);
    rig_hold(bench, 25, 1);
    int64_t fault_ms = bench->now_ms;
    rig_hold(bench, 20, 5);
    rig_expect(bench, "+:outlier");
    assert_int_equal(bench->last.reading, 500);
    assert_int_equal(bench->last.opened_ms, fault_ms);
}

static void a_lasting_offset_is_not_absorbed_and_hides_nothing(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 500);
    rig_hold(bench, 22, 5000);
    rig_expect(bench, "+:offset");
    rig_hold(bench, 30, 1);
    rig_hold(bench, 22, 100);
    rig_expect(bench, "+:outlier -:outlier");
    rig_hold(bench, 20, 2000);
    rig_expect(bench, "-:offset");
}

static void a_repeated_fault_is_caught_each_time(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 300);
    for (int round = 0; round < 20; round++) {
        rig_hold(bench, 23, 1);
        rig_hold(bench, 20, 300);
        rig_expect(bench, "+:outlier -:outlier");
    }
}

static void a_shift_within_the_noise_is_noticed(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 500);
    rig_hold(bench, 20.25, 500);
    assert_int_equal(monitor_get_totals(bench->watcher).open_incidents, 1);
    rig_hold(bench, 20, 500);
    assert_int_equal(monitor_get_totals(bench->watcher).open_incidents, 0);
    assert_in_range(bench->last.reading, 500, 530);
}

static void a_slow_creep_is_one_drift(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 1000);
    for (int index = 0; index < 5000; index++)
        rig_hold(bench, 20 + index * 0.0005, 1);
    assert_int_equal(monitor_get_totals(bench->watcher).open_incidents, 1);
    rig_expect(bench, "+:drift");
}

static void bursts_do_not_leave_an_incident_open(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 4000; index++) {
        bool bursts = index % 500 > 400 && random_below(&bench->random, 5) == 0;
        rig_hold(bench, bursts ? 5000 : 20, 1);
        if (index % 500 == 300)
            assert_int_equal(monitor_get_totals(bench->watcher).open_incidents, 0);
    }
}

static void a_wild_first_reading_poisons_nothing(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_send(bench, "65535");
    rig_hold(bench, 20, 250);
    rig_expect(bench, "");
    rig_hold(bench, 22.5, 1);
    rig_hold(bench, 20, 50);
    rig_expect(bench, "+:outlier -:outlier");
}

static void one_step_after_a_long_constant_run_is_fine(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    const char *values[] = {"20.0", "20.1", "20.0", "19.9", "19.8"};
    for (size_t index = 0; index < 2000 * G_N_ELEMENTS(values); index++)
        rig_send(bench, "%s", values[index / 2000]);
    rig_expect(bench, "");
}

static void a_leap_after_a_long_constant_run_is_not(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 600; index++)
        rig_send(bench, index == 500 ? "85.0" : "20.0");
    rig_expect(bench, "+:outlier -:outlier");
}

/* Half-hourly load that is high from 8 to 18 on working days. */
static void send_days(rig *bench, int count, bool working)
{
    bench->interval_ms = 30 * MINUTE_MS;
    for (int slot = 1; slot <= 48 * count; slot++) {
        double hour = slot % 48 / 2.0;
        double load = working && hour > 8 && hour < 18 ? sin((hour - 8) / 10 * G_PI) : 0;
        rig_hold(bench, 10 + 5 * load, 1);
    }
}

static void a_working_sunday_breaks_the_weekly_pattern(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){.learn_readings = 48 * 7});
    for (int week = 0; week < 12; week++) {
        send_days(bench, 5, true);
        send_days(bench, 2, false);
    }
    send_days(bench, 5, true);
    send_days(bench, 1, false);
    rig_expect(bench, "");
    send_days(bench, 1, true);
    assert_true(g_str_has_prefix(bench->story->str, " +:pattern"));
    assert_non_null(strstr(bench->transcript->str, "time of the week"));
}

static void an_idle_day_breaks_the_daily_pattern(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_days(bench, 40, true);
    rig_expect(bench, "");
    send_days(bench, 1, false);
    assert_non_null(strstr(bench->transcript->str, "unusual for this time"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_is_one_incident_of_its_kind),
        cmocka_unit_test(healthy_signals_raise_nothing),
        cmocka_unit_test(an_incident_points_at_the_faulty_reading),
        cmocka_unit_test(a_lasting_offset_is_not_absorbed_and_hides_nothing),
        cmocka_unit_test(a_repeated_fault_is_caught_each_time),
        cmocka_unit_test(a_shift_within_the_noise_is_noticed),
        cmocka_unit_test(a_slow_creep_is_one_drift),
        cmocka_unit_test(bursts_do_not_leave_an_incident_open),
        cmocka_unit_test(a_wild_first_reading_poisons_nothing),
        cmocka_unit_test(one_step_after_a_long_constant_run_is_fine),
        cmocka_unit_test(a_leap_after_a_long_constant_run_is_not),
        cmocka_unit_test(a_working_sunday_breaks_the_weekly_pattern),
        cmocka_unit_test(an_idle_day_breaks_the_daily_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
