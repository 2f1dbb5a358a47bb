#include "services/anomalyd/lab/faults.h"
#include "tests/unit/monitor_rig.h"

enum { COUNT = 4000 };

/* Two related fields with every kind of fault, a counter, outages and missing values. */
static void live_through(rig *bench, int restart_every, int flush_every)
{
    double a[COUNT], b[COUNT];
    for (int index = 0; index < COUNT; index++) {
        a[index] = 4 * sin(index / 40.0) + rig_noise(bench);
        b[index] = 4 * sin(index / 40.0) + rig_noise(bench);
    }
    signal_scale scale = signal_scale_measure(a, COUNT);
    for (fault_kind kind = FAULT_STUCK; kind <= FAULT_SPIKE; kind++)
        fault_apply(kind, kind < FAULT_NOISE ? 2 * kind : 16, &scale, &bench->random,
                    (kind % 2 ? a : b) + 500 * (kind + 1), fault_length(kind, 80, &bench->random));
    bench->interval_ms = 5 * MINUTE_MS;
    for (int index = 0; index < COUNT; index++) {
        bench->now_ms += index == 3300 ? 1000 * MINUTE_MS : 0;
        rig_send(bench, "{\"a\":%.3f,\"b\":%.3f,\"n\":%d}", index / 50 == 70 ? NAN : a[index],
                 b[index], index == 3800 ? 0 : index);
        if (index % flush_every == 0) {
            assert_true(monitor_flush(bench->watcher, NULL));
            monitor_advance(bench->watcher, bench->now_ms);
        }
        if (index % restart_every == 0)
            rig_restart(bench);
    }
}

static void restarts_and_batching_change_nothing(void **state)
{
    monitor_engine *engine = monitor_engine_new();
    g_autoptr(rig) calm = rig_new((monitor_options){0});
    g_autoptr(rig) troubled = rig_new((monitor_options){.engine = engine});
    live_through(calm, COUNT, 1000);
    live_through(troubled, 3, 1);
    g_auto(GStrv) reports = g_strsplit(calm->transcript->str, "\n", -1);
    assert_true(g_strv_length(reports) >= 18);
    assert_string_equal(troubled->transcript->str, calm->transcript->str);

    monitor_totals expected = monitor_get_totals(calm->watcher);
    monitor_totals totals = monitor_get_totals(troubled->watcher);
    assert_memory_equal(&totals, &expected, sizeof totals);
    g_autoptr(GPtrArray) first = rig_save(calm);
    g_autoptr(GPtrArray) second = rig_save(troubled);
    assert_int_equal(first->len, second->len);
    for (guint index = 0; index < first->len; index++)
        assert_true(g_bytes_equal(first->pdata[index], second->pdata[index]));
    g_clear_pointer(&troubled, rig_free);
    monitor_engine_free(engine);
}

/* Restores the records before `last`, and then `size` bytes of that one. */
static bool restores(const GPtrArray *records, guint last, size_t size, monitor_engine *engine)
{
    monitor *watcher = monitor_new(&(monitor_options){.engine = engine}, NULL);
    bool restored = true;
    for (guint index = 0; index <= last && restored; index++) {
        size_t whole;
        const uint8_t *record = g_bytes_get_data(records->pdata[index], &whole);
        restored = monitor_restore(watcher, record, index == last ? size : whole, NULL);
    }
    monitor_free(watcher);
    return restored;
}

static void every_truncation_is_refused(void **state)
{
    monitor_engine *engine = monitor_engine_new();
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    rig_hold(bench, 20, 300);
    rig_hold(bench, 30, 10);
    rig_expect(bench, "+:offset");
    g_autoptr(GPtrArray) records = rig_save(bench);
    for (guint index = 0; index < records->len; index++) {
        size_t whole = g_bytes_get_size(records->pdata[index]);
        for (size_t size = 0; size <= whole; size++)
            assert_int_equal(restores(records, index, size, engine), size == whole);
    }
    g_ptr_array_remove_index(records, 1);
    assert_false(restores(records, 1, g_bytes_get_size(records->pdata[1]), engine));
    monitor_engine_free(engine);
}

static void another_format_is_named(void **state)
{
    g_autoptr(rig) bench = rig_new((monitor_options){0});
    ferrule_error error;
    assert_false(monitor_restore(bench->watcher, (const uint8_t[]){9, 0}, 2, &error));
    assert_non_null(strstr(error.message, "format 9"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restarts_and_batching_change_nothing),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(another_format_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
