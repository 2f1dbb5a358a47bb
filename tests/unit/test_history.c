#include "tests/unit/kit.h"

#include "services/coap-edge/history.h"

#define BEGAN UINT64_C(1800000000000000)

static void add(history *past, const char *topic, int number, uint64_t stored_us)
{
    history_add(past, topic, (bytes){(const uint8_t *)&number, sizeof number}, false, stored_us,
                BEGAN);
}

/* Reads as a subscriber does, until there is no more. */
static GArray *drain(const history *past, const char *filter, uint64_t *place, bool *lost)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    history_reader reader = history_reader_at(past, filter, *place);
    envelope_bundle bundle = {.more = true};
    for (*lost = false; bundle.more; *place = bundle.to) {
        g_autoptr(GByteArray) wire = g_byte_array_new();
        bundle = history_read(past, &reader, *place, 100, wire);
        envelope_write_bundle(wire, &bundle);
        bytes_reader entries;
        assert_true(envelope_read_bundle(bytes_of_array(wire), &bundle, &entries));
        assert_in_range(entries.rest.size, 0, 100);
        assert_int_equal(bundle.from, *place);
        *lost |= bundle.lost;
        for (envelope_entry entry; envelope_next_entry(&entries, &entry);)
            g_array_append_vals(numbers, entry.frame.data, 1);
    }
    return numbers;
}

static void a_reader_gets_each_of_its_frames_once_and_in_order(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    history *past = history_new(4 << 20, BEGAN);
    uint64_t place = history_head(past);
    int written = 0, read = 0;
    for (int round = 0; round < 20; round++) {
        int one_in = g_rand_int_range(random, 1, 1 << g_rand_int_range(random, 1, 14));
        for (int left = g_rand_int_range(random, 0, 9000); left > 0; left--) {
            bool wanted = g_rand_int_range(random, 0, one_in) == 0;
            add(past, wanted ? "a/x" : left % 2 ? "a/y" : "gkd/x", wanted ? written++ : -1, 0);
        }
        bool lost;
        g_autoptr(GArray) numbers = drain(past, "+/x", &place, &lost);
        for (guint i = 0; i < numbers->len; i++)
            assert_int_equal(g_array_index(numbers, int, i), read++);
        assert_false(lost);
        assert_int_equal(read, written);
    }
    history_free(past);
}

static void one_who_falls_too_far_behind_is_told(void **state)
{
    history *past = history_new(64 * 1024, BEGAN);
    uint64_t place = history_head(past);
    add(past, "quiet", 7, 0);
    for (int i = 0; i < 1000; i++)
        add(past, "busy", i, 0);
    bool lost;
    g_autoptr(GArray) numbers = drain(past, "#", &place, &lost);
    assert_true(lost);
    assert_in_range(numbers->len, 100, 200);
    assert_int_equal(g_array_index(numbers, int, numbers->len - 1), 999);
    assert_non_null(history_latest(past, "quiet", false));
    assert_null(history_latest(past, "quiet", true));
    history_free(past);
}

static void frames_from_before_a_restart_go_only_to_those_who_were_there(void **state)
{
    history *past = history_new(1 << 20, BEGAN);
    uint64_t newcomer = history_head(past), returner = BEGAN - 60 * G_USEC_PER_SEC;
    add(past, "a", 3, 0);
    add(past, "a", 1, BEGAN - 100 * G_USEC_PER_SEC);
    add(past, "a", 2, BEGAN - 30 * G_USEC_PER_SEC);
    bool lost;
    g_autoptr(GArray) few = drain(past, "a", &newcomer, &lost);
    g_autoptr(GArray) more = drain(past, "a", &returner, &lost);
    assert_same_bytes((bytes){(uint8_t *)few->data, few->len * sizeof(int)},
                      BYTES_OF(((int[]){3})));
    assert_same_bytes((bytes){(uint8_t *)more->data, more->len * sizeof(int)},
                      BYTES_OF(((int[]){3, 2})));
    assert_same_bytes(history_frame(history_latest(past, "a", false)), BYTES_OF(((int[]){3})));
    history_free(past);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_gets_each_of_its_frames_once_and_in_order),
        cmocka_unit_test(one_who_falls_too_far_behind_is_told),
        cmocka_unit_test(frames_from_before_a_restart_go_only_to_those_who_were_there),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
