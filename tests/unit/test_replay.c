#include "common/sdk/core/replay.h"
#include "tests/unit/kit.h"

/* One bucket, so that the ninth session evicts. */
typedef struct {
    int64_t floors[REPLAY_FLOORS];
    replay_record records[REPLAY_WAYS];
} memory;

static replay_verdict offer(memory *kept, frame_header header)
{
    replay_table table = {kept->floors, kept->records, 1};
    replay_id id = replay_identify(&(frame_place){.group = "line1", .topic = "line1/a"}, &header);
    replay_record *record = replay_find(&table, &id);
    replay_verdict verdict = replay_check(&table, &id, record, &header);
    if (verdict.fresh)
        replay_commit(&table, &id, record, &header);
    return verdict;
}

static replay_verdict offer_counter(memory *kept, uint32_t generation, uint32_t counter)
{
    return offer(kept, (frame_header){.generation = generation, .counter = counter, .time_ms = 1});
}

static void of_3_5_4_5_only_the_last_is_a_replay(void **state)
{
    memory kept = {0};
    replay_verdict three = offer_counter(&kept, 1, 3), five = offer_counter(&kept, 1, 5),
                   four = offer_counter(&kept, 1, 4);
    assert_true(three.fresh && three.missed == 0);
    assert_true(five.fresh && five.missed == 1 && !five.out_of_order);
    assert_true(four.fresh && four.out_of_order && four.fills_gap);
    assert_false(offer_counter(&kept, 1, 5).fresh);
    replay_verdict before_the_first = offer_counter(&kept, 1, 2);
    assert_true(before_the_first.fresh && !before_the_first.fills_gap);
}

static void a_counter_passes_if_it_is_unseen_and_inside_the_window(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    memory kept = {0};
    uint32_t highest = 0;
    for (int i = 0; i < 50000; i++) {
        int step = g_rand_int_range(random, -70, i % 100 ? 4 : 140);
        uint32_t counter = MAX((int)highest + step, 0);
        bool expected =
            counter + REPLAY_WINDOW > highest && g_hash_table_add(seen, GUINT_TO_POINTER(counter));
        assert_int_equal(offer_counter(&kept, 1, counter).fresh, expected);
        highest = MAX(highest, counter);
    }
}

static void no_frame_passes_twice_and_every_new_one_passes_under_eviction(void **state)
{
    enum { SESSIONS = 3 * REPLAY_WAYS, FRAMES = 10000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree frame_header *history = g_new(frame_header, FRAMES);
    uint32_t counters[SESSIONS] = {0};
    memory kept = {0};
    for (int i = 0; i < FRAMES; i++) {
        int session = g_rand_int_range(random, 0, SESSIONS);
        history[i] = (frame_header){.sender = session % 5,
                                    .key_id = session,
                                    .generation = 1 + i / 1000,
                                    .counter = counters[session]++,
                                    .time_ms = 1 + i};
        assert_true(offer(&kept, history[i]).fresh);
        assert_false(offer(&kept, history[g_rand_int_range(random, 0, i + 1)]).fresh);
        assert_false(offer(&kept, history[g_rand_int_range(random, MAX(i - 30, 0), i + 1)]).fresh);
    }
}

static void an_evicted_session_leaves_a_floor_for_its_own_sender_and_clock(void **state)
{
    memory kept = {0};
    for (uint32_t sender = 1; sender <= REPLAY_WAYS + 1; sender++)
        assert_true(offer(&kept, (frame_header){.sender = sender, .time_ms = 100 * sender}).fresh);
    assert_false(offer(&kept, (frame_header){.sender = 1, .key_id = 1, .time_ms = 100}).fresh);
    assert_true(offer(&kept, (frame_header){.sender = 1, .key_id = 1, .time_ms = 101}).fresh);
    assert_true(offer(&kept, (frame_header){.sender = 20, .time_ms = 50}).fresh);
    assert_true(offer(&kept, (frame_header){.sender = 1, .clockless = true, .time_ms = 1}).fresh);
}

static void a_device_without_a_clock_outlasts_the_sessions_that_have_one(void **state)
{
    memory kept = {0};
    frame_header device = {.sender = 1, .clockless = true, .time_ms = 1};
    for (; device.counter < 5 * REPLAY_WAYS; device.counter++) {
        assert_true(offer(&kept, device).fresh);
        frame_header other = {.sender = 2 + device.counter, .time_ms = 100 + device.counter};
        assert_true(offer(&kept, other).fresh);
    }
}

static void a_generation_never_falls_as_the_counter_rises(void **state)
{
    memory kept = {0};
    assert_true(offer_counter(&kept, 1, 1).fresh);
    assert_true(offer_counter(&kept, 2, 3).fresh);
    assert_true(offer_counter(&kept, 1, 2).fresh);
    assert_false(offer_counter(&kept, 1, 4).fresh);
}

static void a_new_generation_undoes_a_huge_counter_forged_under_the_old(void **state)
{
    memory kept = {0};
    assert_true(offer_counter(&kept, 1, 5).fresh);
    assert_true(offer_counter(&kept, 1, UINT32_MAX).fresh);
    assert_false(offer_counter(&kept, 1, 6).fresh);
    assert_true(offer_counter(&kept, 2, 7).fresh);
    assert_false(offer_counter(&kept, 2, 7).fresh);
    assert_false(offer_counter(&kept, 1, 5).fresh);
    assert_false(offer_counter(&kept, 1, UINT32_MAX).fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_3_5_4_5_only_the_last_is_a_replay),
        cmocka_unit_test(a_counter_passes_if_it_is_unseen_and_inside_the_window),
        cmocka_unit_test(no_frame_passes_twice_and_every_new_one_passes_under_eviction),
        cmocka_unit_test(an_evicted_session_leaves_a_floor_for_its_own_sender_and_clock),
        cmocka_unit_test(a_device_without_a_clock_outlasts_the_sessions_that_have_one),
        cmocka_unit_test(a_generation_never_falls_as_the_counter_rises),
        cmocka_unit_test(a_new_generation_undoes_a_huge_counter_forged_under_the_old),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
