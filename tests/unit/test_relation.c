#include "tests/unit/monitor_rig.h"

/* A pump whose current, flow and pressure follow its speed. From reading 1000 to 1600 the flow lags
 * by up to `slip` radians, which keeps it smooth and within its own range. */
static void run_pump(rig *bench, double slip)
{
    for (int index = 0; index < 2400; index++) {
        double phase = index / 40.0, away = CLAMP(MIN(index - 1000, 1600 - index) / 200.0, 0, 1);
        rig_send(bench, "{\"current\":%.2f,\"flow\":%.2f,\"pressure\":%.2f}",
                 10 + 4 * sin(phase) + rig_noise(bench),
                 50 + 8 * sin(phase - slip * away) + rig_noise(bench),
                 6 - 3 * sin(phase) + rig_noise(bench));
    }
}

static void the_field_that_breaks_ranks_is_named(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    run_pump(bench, 1.5);
    rig_expect(bench, "+flow:relation -flow:relation");
    assert_non_null(strstr(bench->transcript->str, "no longer moves together with"));
}

static void fields_that_keep_together_raise_nothing(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    run_pump(bench, 0);
    rig_expect(bench, "");
}

static void fields_that_only_drift_alike_are_not_related(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 3000; index++)
        rig_send(bench, "{\"a\":%.2f,\"b\":%.2f}", 9 * sin(index / 900.0) + rig_noise(bench),
                 9 * sin(index / 500.0) + rig_noise(bench));
    assert_null(strstr(bench->story->str, "relation"));
}

static void an_offset_in_a_related_field_is_one_incident(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 2000; index++) {
        double speed = 4 * sin(index / 40.0), offset = index >= 800 && index < 1300 ? 8 : 0;
        rig_send(bench, "{\"a\":%.2f,\"b\":%.2f}", speed + offset + rig_noise(bench),
                 speed + rig_noise(bench));
    }
    rig_expect(bench, "+a:offset -a:offset");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_field_that_breaks_ranks_is_named),
        cmocka_unit_test(fields_that_keep_together_raise_nothing),
        cmocka_unit_test(fields_that_only_drift_alike_are_not_related),
        cmocka_unit_test(an_offset_in_a_related_field_is_one_incident),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
