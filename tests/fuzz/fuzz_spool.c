/* Recovery from a damaged spool. One that opens can be read to its end, and takes new records. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/runtime/spool.h"
#include "tests/fuzz/splice.h"

enum { HEADER = 40, RING_OFFSET = 1 << 16, RING = 128, RECORD = 20 };

static bool append(spool *queue)
{
    uint8_t *room = spool_reserve(queue, RECORD);
    if (room) {
        memset(room, 'r', RECORD);
        spool_commit(queue, RECORD);
    }
    return room != NULL;
}

/* A spool of three records, of which the first two were synced. It stays in memory for the run. */
static int make_spool(uint8_t sample[HEADER + RING])
{
    int file = memfd_create("spool", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    spool *queue = spool_open(path, 0, NULL);
    g_assert_true(append(queue) && append(queue) && spool_sync(queue, NULL) && append(queue));
    spool_close(queue);
    g_assert_true(pread(file, sample, HEADER, 0) == HEADER &&
                  pread(file, sample + HEADER, RING, RING_OFFSET) == RING);
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t sample[HEADER + RING];
    static int file = -1;
    if (file < 0)
        file = make_spool(sample);
    g_auto(spliced) edited =
        splice_sample((bytes){sample, sizeof sample}, &(bytes_reader){.rest = {data, size}});
    if (edited.size < HEADER)
        return 0;
    g_assert_true(ftruncate(file, 0) == 0 &&
                  ftruncate(file, RING_OFFSET + SPOOL_MIN_CAPACITY) == 0 &&
                  pwrite(file, edited.data, HEADER, 0) == HEADER &&
                  pwrite(file, edited.data + HEADER, edited.size - HEADER, RING_OFFSET) >= 0);

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    spool *queue = spool_open(path, 0, NULL);
    if (!queue)
        return 0;
    bool appended = append(queue);
    size_t count = 0;
    uint64_t position = spool_start(queue);
    for (bytes record; spool_read(queue, &position, &record); count++)
        g_assert_true(record.size <= SPOOL_MAX_RECORD);
    g_assert_true(count >= appended);
    spool_close(queue);
    return 0;
}
