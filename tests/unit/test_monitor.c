#include "tests/unit/monitor_rig.h"

static void send_three(rig *bench, double change_of_a, double change_of_others, int count)
{
    for (int index = 0; index < count; index++)
        rig_send(bench, "{\"a\":%.3f,\"b\":%.3f,\"c\":%.3f}", 20 + change_of_a + rig_noise(bench),
                 5 + change_of_others + rig_noise(bench), change_of_others + rig_noise(bench));
}

static void fields_that_fail_together_share_an_incident(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_three(bench, 0, 0, 300);
    send_three(bench, 9, 9, 1);
    send_three(bench, 0, 0, 100);
    rig_expect(bench, "+a:outlier -a:outlier");
    assert_non_null(strstr(bench->transcript->str, "2 other fields were affected"));
}

static void fields_that_fail_apart_do_not(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_three(bench, 0, 0, 300);
    send_three(bench, 9, 0, 100);
    send_three(bench, 9, 9, 100);
    rig_expect(bench, "+a:offset +b:offset");
}

static void relearning_accepts_a_recalibrated_sensor(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_three(bench, 0, 0, 300);
    send_three(bench, 9, 0, 100);
    assert_int_equal(monitor_relearn(bench->watcher, "elsewhere", NULL, bench->now_ms), 0);
    assert_int_equal(monitor_relearn(bench->watcher, bench->topic, "a", bench->now_ms), 1);
    assert_int_equal(monitor_get_totals(bench->watcher).learning, 1);
    send_three(bench, 9, 0, 500);
    rig_expect(bench, "+a:offset -a:offset");
    send_three(bench, 0, 0, 10);
    rig_expect(bench, "+a:offset");
    assert_int_equal(monitor_relearn(bench->watcher, bench->topic, NULL, bench->now_ms), 3);
    assert_int_equal(monitor_get_totals(bench->watcher).open_incidents, 0);
}

static void an_absent_field_is_not_zero(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < 1000; index++) {
        rig_send(bench, "{\"t\":\"%.2f\"}", 20.4 + rig_noise(bench));
        if (index > 300 && index % 3 == 0)
            rig_send(bench, "{\"rssi\":-60}");
    }
    rig_expect(bench, "");
    assert_int_equal(monitor_get_totals(bench->watcher).series, 2);
}

static void unreadable_messages_are_counted_and_change_nothing(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    const char *messages[] = {"hello", "{\"t\":1,", "{\"name\":\"pump\"}", "\xff\xfe"};
    for (size_t index = 0; index < G_N_ELEMENTS(messages); index++)
        rig_send(bench, "%s", messages[index]);
    monitor_totals totals = monitor_get_totals(bench->watcher);
    assert_int_equal(totals.unreadable, 4);
    assert_int_equal(totals.series + totals.readings, 0);
    assert_true(monitor_flush(bench->watcher, NULL));
}

static void the_series_limit_alerts_once_and_closes_when_raised(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){.max_series = 2});
    send_three(bench, 0, 0, 10);
    bench->topic = "another";
    rig_hold(bench, 1, 5);
    rig_expect(bench, "+:series-limit");
    assert_int_equal(monitor_get_totals(bench->watcher).series, 2);
    assert_int_equal(monitor_get_totals(bench->watcher).over_limit, 15);

    bench->options.max_series = 10;
    rig_restart(bench);
    monitor_advance(bench->watcher, bench->now_ms);
    rig_expect(bench, "-:series-limit");
}

/* "old" stops and "new" takes its place, while "steady" goes on. Returns the transcript. */
static char *rename_a_device(bool with_restarts)
{
    g_autoptr(rig) bench = rig_new((monitor_options){.max_series = 2, .learn_readings = 50});
    for (int round = 0; round < 200; round++) {
        bench->topic = "steady";
        rig_hold(bench, 5, 1);
        bench->topic = round < 60 ? "old" : "new";
        rig_hold(bench, round == 170 ? 9 : 1, 1);
        if (with_restarts)
            rig_restart(bench);
        else
            monitor_advance(bench->watcher, bench->now_ms);
    }
    monitor_totals totals = monitor_get_totals(bench->watcher);
    rig_expect(bench, "+:series-limit +:silent -:silent -:series-limit +:outlier -:outlier");
    assert_int_equal(totals.over_limit, 29); /* for an hour, at one every two minutes */
    assert_int_equal(totals.series, 2);
    assert_int_equal(totals.learning + totals.open_incidents, 0);
    assert_non_null(strstr(bench->transcript->str, "to make room"));
    return g_strdup(bench->transcript->str);
}

static void a_renamed_device_gets_the_place_of_one_long_gone(void **state)
{
    g_autofree char *live = rename_a_device(false), *replayed = rename_a_device(true);
    assert_string_equal(live, replayed);
}

static void a_fast_clock_pushes_nobody_out(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){.max_series = 1});
    rig_hold(bench, 1, 5);
    monitor_feed(bench->watcher, "ahead", 2 * bench->now_ms, (const uint8_t *)"1", 1);
    assert_int_equal(monitor_get_totals(bench->watcher).over_limit, 1);
}

static void a_slow_sensor_keeps_its_place(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){.max_series = 1});
    bench->interval_ms = (int64_t)DAY_MINUTES * MINUTE_MS;
    rig_hold(bench, 1, 5);
    bench->topic = "another";
    rig_hold(bench, 1, 12);
    assert_int_equal(monitor_get_totals(bench->watcher).over_limit, 9);
}

static void a_topic_has_a_bounded_number_of_fields(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    for (int index = 0; index < MONITOR_MAX_FIELDS + 7; index++)
        rig_send(bench, "{\"f%d\":1,\"f%d\":2}", index, index / 2);
    assert_int_equal(monitor_get_totals(bench->watcher).series, MONITOR_MAX_FIELDS);
    assert_int_equal(monitor_get_totals(bench->watcher).over_limit, 7);
}

static void too_short_a_learning_period_is_refused(void **state)
{
    ferrule_error error;
    assert_null(monitor_new(&(monitor_options){.learn_readings = 5}, &error));
    assert_non_null(strstr(error.message, "at least 50"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_that_fail_together_share_an_incident),
        cmocka_unit_test(fields_that_fail_apart_do_not),
        cmocka_unit_test(relearning_accepts_a_recalibrated_sensor),
        cmocka_unit_test(an_absent_field_is_not_zero),
        cmocka_unit_test(unreadable_messages_are_counted_and_change_nothing),
        cmocka_unit_test(the_series_limit_alerts_once_and_closes_when_raised),
        cmocka_unit_test(a_renamed_device_gets_the_place_of_one_long_gone),
        cmocka_unit_test(a_fast_clock_pushes_nobody_out),
        cmocka_unit_test(a_slow_sensor_keeps_its_place),
        cmocka_unit_test(a_topic_has_a_bounded_number_of_fields),
        cmocka_unit_test(too_short_a_learning_period_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
