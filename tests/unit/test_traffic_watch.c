#include <math.h>

#include "common/ml/random.h"
#include "services/anomalyd/traffic/atlas.h"
#include "services/anomalyd/traffic/watch.h"
#include "tests/unit/kit.h"

#define START_US (INT64_C(1700000000) * SECOND_US)

typedef struct {
    traffic_watch *watch;
    traffic_options options;
    random_source random;
    double now; /* seconds since the start */
    unsigned opened[TRAFFIC_KIND_COUNT], openings, closings;
    uint64_t id; /* these are of the latest event */
    double opened_at, bit_rate;
    char topic[64], reason[1024];
} rig;

static void on_incident(void *context, const traffic_incident *incident)
{
    rig *bench = context;
    assert_true(g_utf8_validate(incident->reason, -1, NULL));
    bench->opened[incident->kind] += !incident->closed_us;
    ++*(incident->closed_us ? &bench->closings : &bench->openings);
    bench->id = incident->id;
    bench->opened_at = (double)(incident->opened_us - START_US) / SECOND_US;
    bench->bit_rate = incident->bit_rate;
    g_strlcpy(bench->topic, incident->topic, sizeof bench->topic);
    g_strlcpy(bench->reason, incident->reason, sizeof bench->reason);
}

static int set_up(void **state)
{
    rig *bench = *state = g_new0(rig, 1);
    bench->options =
        (traffic_options){.max_topics = 1000, .on_incident = on_incident, .context = bench};
    bench->watch = traffic_watch_new(&bench->options);
    return 0;
}

static int tear_down(void **state)
{
    traffic_watch_free(((rig *)*state)->watch);
    g_free(*state);
    return 0;
}

static int64_t now_us(const rig *bench)
{
    return START_US + (int64_t)(bench->now * SECOND_US);
}

/* After a gap of that many seconds. */
G_GNUC_PRINTF(4, 5)
static void publish(rig *bench, double gap, const char *sender, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *topic = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bench->now += gap;
    traffic_watch_see(bench->watch, &(traffic_sighting){now_us(bench), topic, sender, 50});
}

/* Each of `count` topics once a second. */
static void run_line(rig *bench, int count, int seconds)
{
    for (int i = 0; i < count * seconds; i++)
        publish(bench, 1.0 / count, "plc", "line/%d/temperature", i % count);
}

static bool coin(rig *bench)
{
    return random_below(&bench->random, 2);
}

static bool restore_record(void *context, const uint8_t *record, size_t size)
{
    g_autoptr(traffic_watch) spare = traffic_watch_new(&(traffic_options){0});
    assert_false(traffic_watch_restore(spare, (bytes){record, size - 1}, NULL));
    return traffic_watch_restore(context, (bytes){record, size}, NULL);
}

static void restart(rig *bench)
{
    g_autoptr(traffic_watch) old = bench->watch;
    bench->watch = traffic_watch_new(&bench->options);
    assert_true(traffic_watch_save(old, restore_record, bench->watch));
}

static void bursts_are_not_floods(void **state)
{
    rig *bench = *state;
    run_line(bench, 10, 30);
    for (int burst = 0; burst < 5; burst++) {
        for (int i = 0; i < 20000; i++)
            publish(bench, 1e-5, "plc", "line/1/temperature");
        run_line(bench, 10, 5);
    }
    assert_int_equal(bench->openings, 0);
}

static void a_queue_that_drains_after_an_outage_is_not_a_flood(void **state)
{
    rig *bench = *state;
    run_line(bench, 50, 120);
    bench->now += 600;
    for (int i = 0; i < 50 * 600; i++)
        publish(bench, 2e-4, "plc", "line/%d/temperature", i % 50);
    assert_int_equal(bench->openings, 0);
    for (int i = 0; i < 50 * 600 + 10000; i++)
        publish(bench, 2e-4, "plc", "line/%d/temperature", i % 50);
    assert_int_equal(bench->opened[TRAFFIC_FLOOD], 1);
    assert_string_equal(bench->topic, "line/#");
}

/* Each of `count` topics at random, and together `rate` times a second. */
static void run_gates(rig *bench, size_t count, double rate, int messages)
{
    for (int i = 0; i < messages; i++)
        publish(bench, -log(1 - random_uniform(&bench->random, 0, 1)) / rate, "plc", "gate/%zu",
                (size_t)random_below(&bench->random, count));
}

static void a_long_drain_that_stalls_and_holds_more_than_was_expected_is_not_a_flood(void **state)
{
    rig *bench = *state;
    run_gates(bench, 100, 50, 6000);
    bench->now += 1000;
    for (int part = 0; part < 3; part++) {
        run_gates(bench, 100, 600, 23000);
        bench->now += 45;
    }
    assert_int_equal(bench->openings, 0);
}

static void what_a_silence_earned_lapses_in_calm(void **state)
{
    rig *bench = *state;
    run_line(bench, 50, 60);
    bench->now += 3600;
    run_line(bench, 50, 40);
    for (int i = 0; i < 4000; i++)
        publish(bench, 5e-4, "plc", "line/%d/temperature", i % 50);
    assert_int_equal(bench->opened[TRAFFIC_FLOOD], 1);
}

static void a_weekend_does_not_lower_what_an_outage_earns(void **state)
{
    rig *bench = *state;
    run_line(bench, 2, 3600);
    bench->now += 60 * 3600;
    run_line(bench, 2, 3 * 3600);
    bench->now += 3600;
    for (int i = 0; i < 2 * 3600; i++)
        publish(bench, 1e-3, "plc", "line/%d/temperature", i % 2);
    assert_int_equal(bench->openings, 0);
}

static void random_siblings_that_drain_at_an_even_pace_are_not_a_channel(void **state)
{
    rig *bench = *state;
    run_gates(bench, 2, 1, 600);
    bench->now += 600;
    for (int i = 0; i < 600; i++)
        publish(bench, 1e-3, "plc", "gate/%d", coin(bench));
    assert_int_equal(bench->openings, 0);
}

static void many_garbled_names_are_one_incident_and_a_new_device_is_none(void **state)
{
    static const char *const machines[] = {"press", "oven", "mixer", "tank"};
    static const char *const readings[] = {"temperature", "pressure", "state", "current"};
    rig *bench = *state;
    for (int i = 0; i < 16 * 20; i++)
        publish(bench, 0.1, NULL, "hall/%s/%s", machines[i % 4], readings[i / 4 % 4]);
    for (int i = 0; i < 20; i++)
        publish(bench, 30, NULL, "hall/kuka/axis%c", 'g' + i);
    assert_int_equal(bench->openings, 0);
    for (int i = 0; i < 20; i++) {
        publish(bench, 30, NULL, "hall/%s/zq%c", machines[i % 4], 'g' + i);
        publish(bench, 1, NULL, "hall/oven%d/state", i);
        assert_int_equal(bench->opened[TRAFFIC_COUNTERFEIT], i >= 7 || (i == 6 && bench->openings));
    }
    assert_contains(bench->reason, "most of the latest new names");
}

static void a_flood_in_pulses_is_one_flood(void **state)
{
    rig *bench = *state;
    run_line(bench, 10, 30);
    for (int i = 0; i < 20 * 500; i++)
        publish(bench, i % 500 ? 0 : 1, "intruder", "line/3/temperature");
    assert_int_equal(bench->openings, 1);
    assert_contains(bench->reason, "; on line/3/temperature; from intruder.");
    traffic_watch_advance(bench->watch, now_us(bench) + 11 * SECOND_US);
    assert_int_equal(bench->closings, 1);
}

static void a_rate_that_lasts_an_hour_becomes_usual(void **state)
{
    rig *bench = *state;
    run_line(bench, 10, 30);
    for (int i = 0; i < 80 * 3700; i++)
        publish(bench, 1.0 / 80, NULL, "vibration");
    assert_int_equal(bench->opened[TRAFFIC_FLOOD], 1);
    assert_int_equal(traffic_watch_totals(bench->watch).open_incidents, 0);
}

static void a_torrent_from_the_start_is_reported_and_soon_becomes_usual(void **state)
{
    rig *bench = *state;
    for (int i = 0; i < 10000 * 80; i++)
        traffic_watch_see(bench->watch, &(traffic_sighting){START_US + i * INT64_C(100),
                                                            &"0123456789"[i % 10], NULL, 50});
    assert_true(bench->openings == 1 && bench->closings == 1 && bench->opened_at < 2);
}

static void new_topics_neither_fill_memory_nor_evict_the_baseline(void **state)
{
    rig *bench = *state;
    run_line(bench, 100, 30);
    for (int i = 0; i < 4 * ATLAS_NEWCOMER_ROOM; i++)
        publish(bench, 1e-3, "intruder", "junk/%d/%*s\xff", i / 2, i % 1000 > 997 ? 5000 : 1, "");
    traffic_totals totals = traffic_watch_totals(bench->watch);
    assert_int_equal(totals.baseline_topics, 100);
    assert_in_range(totals.newcomer_topics, 1, ATLAS_NEWCOMER_ROOM + 900);
    assert_true(totals.forgotten_topics > ATLAS_NEWCOMER_ROOM / 2);
    assert_int_equal(bench->opened[TRAFFIC_FLOOD], 1);
    assert_string_equal(bench->topic, "junk/#");

    /* Too slow for a flood, and each is heard twice: they get only the room that is free. */
    bench->now += 60;
    for (int i = 0; i < 4000; i++)
        publish(bench, 0.1, NULL, "line/%d/temperature", 100 + i % 2000);
    assert_int_equal(traffic_watch_totals(bench->watch).baseline_topics, 1000);
    totals = traffic_watch_totals(bench->watch);
    run_line(bench, 100, 1);
    assert_int_equal(traffic_watch_totals(bench->watch).forgotten_topics, totals.forgotten_topics);
}

static void a_large_slow_plant_gets_its_whole_baseline(void **state)
{
    enum { TOPICS = ATLAS_NEWCOMER_ROOM + 2000 };
    rig *bench = *state;
    bench->options.max_topics = TOPICS;
    restart(bench);
    for (int i = 0; i < 2 * TOPICS; i++)
        publish(bench, 60.0 / TOPICS, NULL, "%d", i % TOPICS);
    assert_int_equal(traffic_watch_totals(bench->watch).baseline_topics, TOPICS);
    assert_int_equal(bench->openings, 0);
}

static void a_restart_keeps_the_baseline_and_open_incidents(void **state)
{
    rig *bench = *state;
    for (int i = 0; i < 300 * 20; i++)
        publish(bench, 1.0 / 300, NULL, "fast");
    restart(bench);
    for (int i = 0; i < 300 * 10; i++)
        publish(bench, 1.0 / 300, NULL, "fast");
    assert_int_equal(bench->openings, 0);

    for (int second = 0; second < 15; second++) {
        for (int i = 0; i < 4000; i++)
            publish(bench, 1.0 / 4000, "intruder", "fast");
        restart(bench);
    }
    assert_int_equal(bench->openings, 1);
    uint64_t id = bench->id;
    traffic_watch_advance(bench->watch, INT64_MAX);
    assert_true(bench->closings == 1 && bench->id == id);
    assert_contains(bench->reason, "where 300 is usual; on fast; from intruder.");
}

static void a_clock_that_is_set_back_neither_alarms_nor_blinds(void **state)
{
    rig *bench = *state;
    run_line(bench, 100, 30);
    bench->now -= 3600;
    run_line(bench, 100, 30);
    assert_int_equal(bench->openings, 0);
    double began = bench->now;
    for (int i = 0; i < 2000; i++)
        publish(bench, 1e-3, NULL, "line/1/temperature");
    assert_int_equal(bench->openings, 1);
    assert_true(bench->opened_at > began && bench->opened_at < began + 2);

    double opened_at = bench->opened_at;
    bench->now -= 3600;
    run_line(bench, 100, 15);
    assert_true(bench->closings == 1 && bench->opened_at == opened_at);
}

static void twins_are_found_however_their_ids_are_written(void **state)
{
    static const char *const twins[][2] = {
        {"a/level0", "a/level1"},    {"b/level/1", "b/level/2"}, {"c/level-a", "c/level-b"},
        {"d/level", "d/level_1"},    {"e/tank12", "e/tank12_7"}, {"f/tank7/level", "f/tank8/level"},
        {"g/Öl/level", "g/öl/LEVEL"}};
    rig *bench = *state;
    for (unsigned pair = 0; pair < G_N_ELEMENTS(twins); pair++) {
        for (int bit = 0; bit < 32; bit++)
            publish(bench, 2, NULL, "%s", twins[pair][coin(bench)]);
        assert_int_equal(
            bench->opened[TRAFFIC_SUFFIX_CHANNEL] + bench->opened[TRAFFIC_CASE_CHANNEL], pair + 1);
        assert_float_equal(bench->bit_rate, 0.5, 1e-3);
    }
    assert_int_equal(bench->opened[TRAFFIC_CASE_CHANNEL], 1);
}

static void twins_are_found_beside_a_crowd_that_uses_up_the_search(void **state)
{
    rig *bench = *state;
    for (int bit = 0; bit < 32; bit++) {
        for (int i = 0; i < 1000; i++)
            publish(bench, 1e-3, NULL, "crowd/%zu", (size_t)random_below(&bench->random, 500));
        publish(bench, 0, NULL, "tank/level_%d", coin(bench));
    }
    assert_true(bench->opened[TRAFFIC_SUFFIX_CHANNEL] == 1 && bench->openings == 1);
}

static void honest_ways_of_taking_turns_are_not_channels(void **state)
{
    rig *bench = *state;
    for (int i = 0; i < 20000; i++)
        publish(bench, 1, "plc", "polled/%d", i % 3 == 0);
    for (int i = 0; i < 20000; i++)
        publish(bench, -log(1 - random_uniform(&bench->random, 0, 1)), "plc", "random/%d",
                coin(bench));
    for (int i = 0; i < 20000; i++) {
        bench->now++;
        for (int relay = 0; relay < 2; relay++)
            if (coin(bench))
                publish(bench, 1e-3, "plc", "on-change/%d", relay);
    }
    for (int i = 0; i < 20000; i++)
        publish(bench, 1, i % 2 ? "old" : "new", i % 2 ? "muddle/level" : "muddle/Level");
    for (int i = 0; i < 50000; i++) {
        while (random_below(&bench->random, 4) == 0)
            bench->now++;
        publish(bench, 1, "radio", "lossy");
    }
    for (int i = 0; i < 20000; i++)
        publish(bench, floor((i + 1) * M_SQRT2) - floor(i * M_SQRT2), "plc", "rounded");
    for (traffic_kind kind = TRAFFIC_CASE_CHANNEL; kind <= TRAFFIC_TIMING_CHANNEL; kind++)
        assert_int_equal(bench->opened[kind], 0);
}

static void gaps_of_one_period_and_of_two_can_still_be_a_channel(void **state)
{
    rig *bench = *state;
    for (int bit = 0; bit < 160; bit++)
        publish(bench, 1 + coin(bench) + 0.02 * random_normal(&bench->random), NULL, "t");
    assert_int_equal(bench->opened[TRAFFIC_TIMING_CHANNEL], 1);
    assert_float_equal(bench->bit_rate, 1 / 1.5, 0.07);
}

static void stray_refusals_are_not_a_burst(void **state)
{
    rig *bench = *state;
    traffic_refusal refusal = {0, TRAFFIC_DENIED_JOINS, NULL, "pump-7", "denied", 1};
    for (int i = 0; i < 1000; i++) {
        assert_int_equal(bench->openings, 0);
        bench->now += 10;
        refusal.time_us = now_us(bench);
        traffic_watch_refuse(bench->watch, &refusal);
    }
    for (int i = 0; i < 100; i++)
        traffic_watch_refuse(bench->watch, &refusal);
    assert_int_equal(bench->opened[TRAFFIC_DENIED_JOINS], 1);
    assert_string_equal(bench->reason, "10 joins were denied in a burst: denied; from pump-7.");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bursts_are_not_floods),
        TEST(a_queue_that_drains_after_an_outage_is_not_a_flood),
        TEST(a_long_drain_that_stalls_and_holds_more_than_was_expected_is_not_a_flood),
        TEST(what_a_silence_earned_lapses_in_calm),
        TEST(a_weekend_does_not_lower_what_an_outage_earns),
        TEST(random_siblings_that_drain_at_an_even_pace_are_not_a_channel),
        TEST(many_garbled_names_are_one_incident_and_a_new_device_is_none),
        TEST(a_flood_in_pulses_is_one_flood),
        TEST(a_rate_that_lasts_an_hour_becomes_usual),
        TEST(a_torrent_from_the_start_is_reported_and_soon_becomes_usual),
        TEST(new_topics_neither_fill_memory_nor_evict_the_baseline),
        TEST(a_large_slow_plant_gets_its_whole_baseline),
        TEST(a_restart_keeps_the_baseline_and_open_incidents),
        TEST(a_clock_that_is_set_back_neither_alarms_nor_blinds),
        TEST(twins_are_found_however_their_ids_are_written),
        TEST(twins_are_found_beside_a_crowd_that_uses_up_the_search),
        TEST(honest_ways_of_taking_turns_are_not_channels),
        TEST(gaps_of_one_period_and_of_two_can_still_be_a_channel),
        TEST(stray_refusals_are_not_a_burst),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
