#include "services/anomalyd/detect/sparkplug.h"
#include "tests/unit/monitor_rig.h"

/* The bytes are spelt out from the specification, so they check the field numbers too. */
static const uint8_t birth[] = {
    0x12, 0x0b, 0x0a, 0x05, 'b', 'd',  'S',  'e',  'q',  0x20, 0x08, 0x58, 0x00, /* UInt64 0 */
    0x12, 0x09, 0x0a, 0x01, 't', 0x10, 0x05, 0x20, 0x03, 0x50, 0x01, /* alias 5, Int32 1 */
    0x12, 0x09, 0x0a, 0x01, 'p', 0x10, 0x06, 0x20, 0x09, 0x38, 0x01, /* alias 6, Float null */
    0x18, 0x00,                                                      /* seq 0 */
};
static const uint8_t data[] = {
    0x12, 0x08, 0x10, 0x05, 0x50, 0xf9, 0xff, 0xff, 0xff, 0x0f,       /* alias 5: -7 */
    0x12, 0x09, 0x10, 0x06, 0x18, 0x2a, 0x65, 0x00, 0x00, 0xc0, 0x3f, /* alias 6: 1.5 at 42 ms */
    0x12, 0x04, 0x10, 0x07, 0x50, 0x01,                               /* an unknown alias */
};

static void aliases_take_name_and_type_from_the_birth(void **state)
{
    g_autoptr(sparkplug_birth) known = sparkplug_birth_new();
    payload parsed = {0};
    sparkplug_parse(&parsed, SPARKPLUG_BIRTH, known, birth, sizeof birth);
    assert_int_equal(parsed.count, 2);
    payload_start(&parsed, 1000);
    assert_int_equal(sparkplug_parse(&parsed, SPARKPLUG_DATA, known, data, sizeof data),
                     PAYLOAD_READINGS);
    assert_int_equal(parsed.count, 2);
    assert_string_equal(parsed.readings[0].name, "t");
    assert_true(parsed.readings[0].value == -7 && parsed.readings[0].time_ms == 1000);
    assert_string_equal(parsed.readings[1].name, "p");
    assert_true(parsed.readings[1].value == 1.5 && parsed.readings[1].time_ms == 42);
    assert_int_equal(sparkplug_parse(&parsed, SPARKPLUG_DATA, known, data, sizeof data - 1),
                     PAYLOAD_UNREADABLE);
    payload_clear(&parsed);
}

static void send_on(rig *bench, const char *topic, const uint8_t *bytes, size_t size)
{
    bench->topic = topic;
    rig_send_bytes(bench, bytes, size);
}

static void a_birth_outlasts_a_restart_and_a_death_is_an_incident(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_on(bench, "spBv1.0/Hall 2/DDATA/edge/pump", data, sizeof data);
    assert_int_equal(monitor_get_totals(bench->watcher).unreadable, 1);
    send_on(bench, "spBv1.0/Hall 2/DBIRTH/edge/pump", birth, sizeof birth);
    rig_restart(bench);
    send_on(bench, "spBv1.0/Hall 2/DDATA/edge/pump", data, sizeof data);
    send_on(bench, "spBv1.0/Hall 2/DCMD/edge/pump", data, sizeof data);
    assert_int_equal(monitor_get_totals(bench->watcher).readings, 3);

    send_on(bench, "spBv1.0/Hall 2/DDEATH/edge/pump", NULL, 0);
    rig_expect(bench, "+t:silent");
    assert_true(g_str_has_prefix(bench->transcript->str, "spBv1.0/Hall 2/DDATA/edge/pump t "));
    send_on(bench, "spBv1.0/Hall 2/DBIRTH/edge/pump", birth, sizeof birth);
    send_on(bench, "spBv1.0/Hall 2/DDATA/edge/pump", data, sizeof data);
    rig_expect(bench, "-t:silent");
}

static void a_metric_that_does_not_change_is_not_silent(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    send_on(bench, "spBv1.0/plant/NBIRTH/edge", birth, sizeof birth);
    for (int index = 0; index < 600; index++)
        send_on(bench, "spBv1.0/plant/NDATA/edge", data, index < 300 ? sizeof data : 10);
    rig_expect(bench, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_take_name_and_type_from_the_birth),
        cmocka_unit_test(a_birth_outlasts_a_restart_and_a_death_is_an_incident),
        cmocka_unit_test(a_metric_that_does_not_change_is_not_silent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
