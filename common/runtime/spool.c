/* A header and then a ring, which is mapped twice in a row so that no record is ever in two pieces.
 * Positions count bytes since the spool was made. A record is its size, a CRC-32 of its position
 * and content, and the content, padded to eight bytes; so what is left from an earlier lap never
 * passes for a record, and recovery reads on from the last synced end until the checksums fail. */
#include "common/runtime/spool.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/sdk/member/file.h"

enum {
    HEADER_SIZE = 1 << 16, /* a whole number of pages on any machine */
    RECORD_HEAD = 8,
    ALIGNMENT = 8,
    RESIDENT_LIMIT = 4 << 20,
};

#define MAGIC "FRLSPOOL"
enum { VERSION = 1 };

/* Little-endian. `start` and `end` are single aligned words, so neither is ever half written. */
typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t capacity;
    _Atomic uint64_t start;
    _Atomic uint64_t end; /* as of the last sync; there may be more */
    uint64_t salt;        /* so that a publisher cannot shape a payload into a later lap's record */
} spool_header;

struct spool {
    char *path;
    file_descriptor file;
    spool_header *header;
    uint8_t *ring;
    size_t capacity;
    _Atomic uint64_t start, end;
    /* The start that is on disk. Were records past it overwritten, recovery would begin in them. */
    _Atomic uint64_t synced_start;
    _Atomic uint64_t damaged;
    GMutex sync_lock;
    uint64_t synced_end;
    uint64_t released; /* the reader's position when it last let go of the map's pages */
};

static size_t padded(size_t size)
{
    return (RECORD_HEAD + size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static uint8_t *at(const spool *queue, uint64_t position)
{
    return queue->ring + position % queue->capacity;
}

static uint32_t checksum(const spool *queue, uint64_t position, bytes content)
{
    uint32_t seed = (uint32_t)(position / ALIGNMENT ^ GUINT64_FROM_LE(queue->header->salt));
    return (uint32_t)crc32(seed, content.data, (uInt)content.size);
}

static bool record_at(const spool *queue, uint64_t position, uint64_t limit, bytes *record)
{
    bytes_reader head = {.rest = {at(queue, position), RECORD_HEAD}};
    *record = (bytes){at(queue, position) + RECORD_HEAD, bytes_read_u32(&head)};
    return record->size > 0 && record->size <= SPOOL_MAX_RECORD &&
           position + padded(record->size) <= limit &&
           bytes_read_u32(&head) == checksum(queue, position, *record);
}

static bool create(spool *queue, size_t capacity, ferrule_error *error)
{
    spool_header header = {.version = GUINT64_TO_LE(VERSION), .capacity = GUINT64_TO_LE(capacity)};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    crypto_random(&header.salt, sizeof header.salt);
    if (ftruncate(queue->file, 0) != 0 ||
        (errno = posix_fallocate(queue->file, 0, (off_t)(HEADER_SIZE + capacity))) != 0 ||
        pwrite(queue->file, &header, sizeof header, 0) != sizeof header || fsync(queue->file) != 0)
        return file_fail(error, "make room for", queue->path);
    return true;
}

static bool map_at(const spool *queue, void *address, size_t size, off_t offset)
{
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, queue->file,
                offset) != MAP_FAILED;
}

static void unmap(spool *queue)
{
    if (queue->header)
        munmap(g_steal_pointer(&queue->header), HEADER_SIZE + 2 * queue->capacity);
}

static bool map(spool *queue, size_t capacity, ferrule_error *error)
{
    queue->capacity = capacity;
    uint8_t *space =
        mmap(NULL, HEADER_SIZE + 2 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED)
        return file_fail(error, "map", queue->path);
    queue->header = (spool_header *)space;
    queue->ring = space + HEADER_SIZE;
    return (map_at(queue, space, HEADER_SIZE + capacity, 0) &&
            map_at(queue, queue->ring + capacity, capacity, HEADER_SIZE)) ||
           file_fail(error, "map", queue->path);
}

static bool recover(spool *queue, ferrule_error *error)
{
    spool_header header = {0};
    struct stat status;
    if (pread(queue->file, &header, sizeof header, 0) < 0 || fstat(queue->file, &status) != 0)
        return file_fail(error, "read", queue->path);
    uint64_t capacity = GUINT64_FROM_LE(header.capacity), start = GUINT64_FROM_LE(header.start);
    uint64_t end = MAX(start, GUINT64_FROM_LE(header.end));
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0 ||
        GUINT64_FROM_LE(header.version) != VERSION || capacity < SPOOL_MIN_CAPACITY ||
        capacity % HEADER_SIZE || capacity != (uint64_t)status.st_size - HEADER_SIZE ||
        (start | end) % ALIGNMENT || end - start > capacity || end > INT64_MAX)
        return error_set(
            error, FERRULE_INVALID,
            "%s is damaged or from a newer Ferrule; move it away to start an empty spool",
            queue->path);
    if (!map(queue, capacity, error))
        return false;
    for (bytes record; record_at(queue, end, start + capacity, &record);)
        end += padded(record.size);
    queue->start = queue->released = start;
    queue->end = end;
    queue->synced_end = UINT64_MAX;
    return spool_sync(queue, error);
}

static bool load(spool *queue, size_t capacity, ferrule_error *error)
{
    queue->file = open(queue->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (queue->file < 0)
        return file_fail(error, "open", queue->path);
    if (flock(queue->file, LOCK_EX | LOCK_NB) != 0)
        return error_set(error, FERRULE_INVALID, "%s is in use by another process", queue->path);
    uint64_t magic = 0; /* written last, so a spool without it was never used */
    if (pread(queue->file, &magic, sizeof magic, 0) < 0)
        return file_fail(error, "read", queue->path);
    if (magic && !recover(queue, error))
        return false;
    if (magic && (queue->capacity == capacity || queue->start != queue->end))
        return true;
    unmap(queue);
    return create(queue, capacity, error) && recover(queue, error);
}

spool *spool_open(const char *path, size_t capacity, ferrule_error *error)
{
    spool *queue = g_new0(spool, 1);
    queue->path = g_strdup(path);
    g_mutex_init(&queue->sync_lock);
    if (load(queue, MAX(capacity / HEADER_SIZE * HEADER_SIZE, SPOOL_MIN_CAPACITY), error))
        return queue;
    spool_close(queue);
    return NULL;
}

void spool_close(spool *queue)
{
    if (!queue)
        return;
    unmap(queue);
    file_close(queue->file);
    g_mutex_clear(&queue->sync_lock);
    g_free(queue->path);
    g_free(queue);
}

uint8_t *spool_reserve(spool *queue, size_t size)
{
    g_assert(size > 0 && size <= SPOOL_MAX_RECORD);
    uint64_t end = queue->end;
    return end + padded(size) - queue->synced_start <= queue->capacity
               ? at(queue, end) + RECORD_HEAD
               : NULL;
}

void spool_commit(spool *queue, size_t size)
{
    uint64_t end = queue->end;
    bytes_writer head = {.data = at(queue, end), .capacity = RECORD_HEAD};
    bytes_write_number(&head, size, 4);
    bytes_write_number(&head, checksum(queue, end, (bytes){head.data + RECORD_HEAD, size}), 4);
    queue->end = end + padded(size);
}

uint64_t spool_start(const spool *queue)
{
    return queue->start;
}

bool spool_read(spool *queue, uint64_t *position, bytes *record)
{
    for (uint64_t end = queue->end; *position < end; *position += ALIGNMENT) {
        if (record_at(queue, *position, end, record)) {
            *position += padded(record->size);
            return true;
        }
        queue->damaged += ALIGNMENT;
    }
    return false;
}

/* The pages stay in the kernel's cache; they only stop counting as this process's memory. */
static void release_pages(const spool *queue)
{
    madvise(queue->ring, 2 * queue->capacity, MADV_DONTNEED);
}

void spool_trim(spool *queue, uint64_t position)
{
    queue->start = position;
    queue->header->start = GUINT64_TO_LE(position);
    if (position - queue->released > RESIDENT_LIMIT) {
        queue->released = position;
        release_pages(queue);
    }
}

bool spool_sync(spool *queue, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&queue->sync_lock);
    uint64_t start = GUINT64_FROM_LE(queue->header->start), end = queue->end;
    if (start == queue->synced_start && end == queue->synced_end)
        return true;
    queue->header->end = GUINT64_TO_LE(end);
    if (end / RESIDENT_LIMIT != queue->synced_end / RESIDENT_LIMIT)
        release_pages(queue);
    if (fdatasync(queue->file) != 0)
        return file_fail(error, "sync", queue->path);
    queue->synced_start = start;
    queue->synced_end = end;
    return true;
}

spool_usage spool_get_usage(const spool *queue)
{
    uint64_t synced_start = queue->synced_start, start = queue->start, end = queue->end;
    return (spool_usage){queue->capacity, end - synced_start, end - start, queue->damaged};
}
