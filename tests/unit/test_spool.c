#include <fcntl.h>

#include "common/runtime/spool.h"
#include "common/sdk/member/file.h"
#include "tests/unit/kit.h"
#include "tests/unit/scratch.h"

enum { RING_OFFSET = 1 << 16, RECORD_HEAD = 8 };

typedef struct {
    scratch *folder;
    char *path;
    spool *queue;
} bench;

/* Closing writes nothing, so this is also what follows a kill. */
static void reopen(bench *disk, size_t capacity)
{
    spool_close(disk->queue);
    disk->queue = spool_open(disk->path, capacity, NULL);
    assert_non_null(disk->queue);
}

static bench bench_new(void)
{
    bench disk = {.folder = scratch_new()};
    disk.path = g_build_filename(disk.folder, "spool", NULL);
    reopen(&disk, SPOOL_MIN_CAPACITY);
    return disk;
}

static void bench_clear(bench *disk)
{
    spool_close(disk->queue);
    g_free(disk->path);
    scratch_free(disk->folder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bench, bench_clear)

static bool append(spool *queue, uint8_t filling, size_t size)
{
    uint8_t *room = spool_reserve(queue, size);
    if (room) {
        memset(room, filling, size);
        spool_commit(queue, size);
    }
    return room != NULL;
}

/* The first byte of each record. */
static void assert_holds(spool *queue, const char *expected)
{
    g_autoptr(GString) found = g_string_new(NULL);
    uint64_t position = spool_start(queue);
    for (bytes record; spool_read(queue, &position, &record);)
        g_string_append_c(found, (char)record.data[0]);
    assert_string_equal(found->str, expected);
}

static void damage(const bench *disk, off_t offset)
{
    g_auto(file_descriptor) file = open(disk->path, O_WRONLY);
    assert_int_equal(pwrite(file, "\xff", 1, offset), 1);
}

static void it_behaves_as_a_queue_through_many_laps_and_reopenings(void **state)
{
    enum { STEPS = 1500 };
    g_auto(bench) disk = bench_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t sizes[STEPS] = {0}, appended = 0, taken = 0, refusals = 0;
    for (int step = 0; step < STEPS; step++) {
        int action = g_rand_int_range(random, 0, 100);
        if (action < 50) {
            sizes[appended] = g_rand_int_range(random, 1, 1 + (SPOOL_MAX_RECORD >> action % 16));
            bool fitted = append(disk.queue, (uint8_t)appended, sizes[appended]);
            appended += fitted;
            refusals += !fitted;
        } else if (action < 96) {
            uint64_t position = spool_start(disk.queue);
            bytes record;
            assert_int_equal(spool_read(disk.queue, &position, &record), taken < appended);
            if (taken == appended)
                continue;
            assert_int_equal(record.size, sizes[taken]);
            assert_int_equal(record.data[record.size - 1], (uint8_t)taken++);
            spool_trim(disk.queue, position);
        } else if (action < 98) {
            assert_true(spool_sync(disk.queue, NULL));
        } else {
            reopen(&disk, SPOOL_MIN_CAPACITY);
        }
    }
    assert_true(spool_start(disk.queue) > 4 * SPOOL_MIN_CAPACITY && refusals > 0);
    assert_int_equal(spool_get_usage(disk.queue).damaged, 0);
}

static void a_full_spool_has_room_again_only_after_a_trim_is_synced(void **state)
{
    enum { QUARTER = SPOOL_MIN_CAPACITY / 4 - RECORD_HEAD };
    g_auto(bench) disk = bench_new();
    for (int filling = 'a'; filling <= 'd'; filling++)
        assert_true(append(disk.queue, filling, QUARTER));
    reopen(&disk, SPOOL_MIN_CAPACITY);
    assert_false(append(disk.queue, 'e', 1));
    spool_trim(disk.queue, 2 * (QUARTER + RECORD_HEAD));
    assert_false(append(disk.queue, 'e', 1));
    assert_true(spool_sync(disk.queue, NULL));
    assert_true(append(disk.queue, 'e', QUARTER));
    reopen(&disk, SPOOL_MIN_CAPACITY);
    assert_holds(disk.queue, "cde"); /* and not b, whole and in line from the last lap */
}

static void a_torn_tail_is_dropped_and_written_over(void **state)
{
    g_auto(bench) disk = bench_new();
    assert_true(append(disk.queue, 'a', 8) && append(disk.queue, 'b', 8));
    damage(&disk, RING_OFFSET + 31);
    reopen(&disk, SPOOL_MIN_CAPACITY);
    assert_true(append(disk.queue, 'c', 100));
    assert_holds(disk.queue, "ac");
    assert_int_equal(spool_get_usage(disk.queue).damaged, 0);
}

static void damage_in_the_middle_costs_one_record_and_is_counted(void **state)
{
    for (off_t offset = 16; offset < 32; offset += 3) {
        g_auto(bench) disk = bench_new();
        for (int filling = 'a'; filling <= 'c'; filling++)
            assert_true(append(disk.queue, filling, 8));
        assert_true(spool_sync(disk.queue, NULL));
        damage(&disk, RING_OFFSET + offset);
        reopen(&disk, SPOOL_MIN_CAPACITY);
        assert_holds(disk.queue, "ac");
        assert_int_equal(spool_get_usage(disk.queue).damaged, 16);
    }
}

static void it_changes_size_only_when_empty(void **state)
{
    g_auto(bench) disk = bench_new();
    assert_true(append(disk.queue, 'a', 8));
    reopen(&disk, 2 * SPOOL_MIN_CAPACITY);
    assert_holds(disk.queue, "a");
    spool_trim(disk.queue, 16);
    reopen(&disk, 2 * SPOOL_MIN_CAPACITY);
    assert_int_equal(spool_get_usage(disk.queue).capacity, 2 * SPOOL_MIN_CAPACITY);
    assert_holds(disk.queue, "");
}

static void a_spool_in_use_or_with_a_damaged_header_is_refused(void **state)
{
    g_auto(bench) disk = bench_new();
    ferrule_error error;
    assert_null(spool_open(disk.path, 0, &error));
    assert_contains(error.message, "in use by another process");
    g_clear_pointer(&disk.queue, spool_close);
    damage(&disk, 8);
    assert_null(spool_open(disk.path, 0, &error));
    assert_contains(error.message, "is damaged or from a newer Ferrule; move it away");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_behaves_as_a_queue_through_many_laps_and_reopenings),
        cmocka_unit_test(a_full_spool_has_room_again_only_after_a_trim_is_synced),
        cmocka_unit_test(a_torn_tail_is_dropped_and_written_over),
        cmocka_unit_test(damage_in_the_middle_costs_one_record_and_is_counted),
        cmocka_unit_test(it_changes_size_only_when_empty),
        cmocka_unit_test(a_spool_in_use_or_with_a_damaged_header_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
