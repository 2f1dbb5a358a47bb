#include "common/sdk/member/ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BUCKETS = 8192,
    RECORDS = BUCKETS * REPLAY_WAYS,
    MAX_UNNAMED_CONSUMERS = 256,
    HELD_VERSION = 1,
    EXPORT_VERSION = 1,
};

/* "FRLSEEN1" read as a number, so that a machine of the other byte order refuses the file. */
#define MAGIC UINT64_C(0x314e4545534c5246)

typedef struct {
    uint64_t magic;
    int64_t clock_floor_ms;
    uint64_t unused[6];
    int64_t floors[REPLAY_FLOORS];
    replay_record records[RECORDS];
} table_layout;

_Static_assert(sizeof(replay_record) == 64, "the file's layout is a stored format");

static size_t cost_of(const held_frame *held)
{
    return sizeof *held + held->size + strlen(held->topic);
}

static held_frame *enqueue(ledger *book, bytes topic, bytes frame, bool retained)
{
    held_frame *held = g_malloc0(sizeof *held + frame.size + topic.size + 1);
    held->link.data = held;
    held->retained = retained;
    held->size = frame.size;
    held->topic = (char *)held->frame + frame.size;
    memcpy(held->frame, frame.data, frame.size);
    memcpy(held->topic, topic.data, topic.size);
    g_queue_push_tail_link(&book->held, &held->link);
    book->held_bytes += cost_of(held);
    return held;
}

static void append_held(GByteArray *out, const held_frame *held)
{
    bytes_writer writer = buffer_extend(out, cost_of(held));
    bytes_write_number(&writer, HELD_VERSION, 1);
    bytes_write_number(&writer, held->retained, 1);
    bytes_write_sized(&writer, bytes_of_text(held->topic), 2);
    bytes_write_sized(&writer, (bytes){held->frame, held->size}, 3);
    buffer_keep(out, &writer);
}

static void append_all_held(GByteArray *out, const ledger *book)
{
    for (const GList *link = book->held.head; link; link = link->next)
        append_held(out, link->data);
}

/* Stops at a record that a crash left unfinished. */
static void read_held(ledger *book, bytes_reader *reader)
{
    while (reader->rest.size) {
        reader->failed |= bytes_read_u8(reader) != HELD_VERSION;
        bool retained = bytes_read_u8(reader);
        bytes topic = bytes_read_sized(reader, 2), frame = bytes_read_sized(reader, 3);
        if (reader->failed)
            return;
        enqueue(book, topic, frame, retained);
    }
}

static bool rewrite_held_file(ledger *book, ferrule_error *error)
{
    g_autoptr(GByteArray) content = g_byte_array_new();
    append_all_held(content, book);
    if (content->len && !file_write(book->held_path, bytes_of_array(content), error))
        return false;
    file_close(book->held_file);
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (content->len ? 0 : O_TRUNC);
    book->held_file = open(book->held_path, flags, 0600);
    book->held_file_size = content->len;
    return book->held_file >= 0 || file_fail(error, "write", book->held_path);
}

static bool open_held_file(ledger *book, const char *stem, ferrule_error *error)
{
    book->held_path = g_strconcat(stem, ".held", NULL);
    g_autoptr(secret_bytes) content = file_read(book->held_path, 4 * LEDGER_MAX_HELD_BYTES, NULL);
    if (content)
        read_held(book, &(bytes_reader){.rest = bytes_of_array(content)});
    return rewrite_held_file(book, error);
}

/* Returns the path, less its suffix, of the table that it opened and locked. */
static char *lock_table_file(ledger *book, const char *directory, const char *consumer,
                             ferrule_error *error)
{
    for (int slot = 0; slot < (consumer ? 1 : MAX_UNNAMED_CONSUMERS); slot++) {
        g_autofree char *escaped = consumer ? g_uri_escape_string(consumer, NULL, FALSE) : NULL;
        g_autofree char *stem = consumer ? g_strdup_printf("%s/named-%s", directory, escaped)
                                         : g_strdup_printf("%s/consumer-%d", directory, slot);
        g_autofree char *path = g_strconcat(stem, ".seen", NULL);
        g_auto(file_descriptor) file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (file < 0) {
            (void)file_fail(error, "open", path);
            return NULL;
        }
        if (flock(file, LOCK_EX | LOCK_NB) == 0) {
            book->table_file = g_steal_fd(&file);
            return g_steal_pointer(&stem);
        }
    }
    error_format(error, FERRULE_INVALID,
                 "consumer \"%s\" in %s is in use by another process; choose another client id",
                 consumer ? consumer : "", directory);
    return NULL;
}

static bool map_table(ledger *book, const char *stem, ferrule_error *error)
{
    bool in_file = book->table_file >= 0;
    /* With its blocks allocated now, a full disk cannot fault a later write to the map. */
    if (in_file && (errno = posix_fallocate(book->table_file, 0, sizeof(table_layout))) != 0)
        return file_fail(error, "make room for", stem);
    table_layout *layout =
        mmap(NULL, sizeof *layout, PROT_READ | PROT_WRITE,
             in_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, book->table_file, 0);
    if (layout == MAP_FAILED)
        return file_fail(error, "map", stem);
    book->map = layout;
    madvise(layout, sizeof *layout, in_file ? MADV_RANDOM : MADV_NOHUGEPAGE);
    if (layout->magic && layout->magic != MAGIC)
        return error_set(error, FERRULE_INVALID,
                         "%s.seen is damaged or from a newer Ferrule; without it, frames seen "
                         "before could be replayed once: remove it to accept that",
                         stem);
    layout->magic = MAGIC;
    book->table = (replay_table){layout->floors, layout->records, BUCKETS};
    book->clock_floor_ms = &layout->clock_floor_ms;
    return true;
}

bool ledger_open(ledger *book, const char *directory, const char *consumer, bool keep_held,
                 ferrule_error *error)
{
    *book = (ledger){.table_file = -1, .held_file = -1};
    if (!directory)
        return map_table(book, "memory", error);
    if (!file_make_directory(directory, error))
        return false;
    g_autofree char *stem = lock_table_file(book, directory, consumer, error);
    return stem && map_table(book, stem, error) &&
           (!keep_held || open_held_file(book, stem, error));
}

void ledger_close(ledger *book)
{
    ledger_sync(book);
    for (GList *link; (link = g_queue_pop_head_link(&book->held));)
        g_free(link->data);
    if (book->map)
        munmap(book->map, sizeof(table_layout));
    file_close(book->held_file);
    file_close(book->table_file);
    g_free(book->held_path);
}

bool ledger_sync(const ledger *book)
{
    return book->table_file < 0 || fdatasync(book->table_file) == 0;
}

/* The transport acknowledges a frame when it is handed over, so a frame that waits is written down.
 * Should the write fail, it still waits in memory. */
held_frame *ledger_hold(ledger *book, const char *topic, bytes frame, bool retained)
{
    if (book->held_bytes + frame.size > LEDGER_MAX_HELD_BYTES)
        return NULL;
    held_frame *held = enqueue(book, bytes_of_text(topic), frame, retained);
    if (book->held_file >= 0) {
        g_autoptr(GByteArray) record = g_byte_array_new();
        append_held(record, held);
        book->held_file_size += record->len;
        if (write(book->held_file, record->data, record->len) != record->len ||
            book->held_file_size > 2 * LEDGER_MAX_HELD_BYTES)
            rewrite_held_file(book, NULL);
    }
    return held;
}

/* The file is emptied only with the queue. Until then a restart would meet released frames again,
 * and refuse them as replays. */
void ledger_release(ledger *book, held_frame *held)
{
    g_queue_unlink(&book->held, &held->link);
    book->held_bytes -= cost_of(held);
    g_free(held);
    if (book->held.length == 0 && book->held_path)
        rewrite_held_file(book, NULL);
}

static void append_record(GByteArray *out, const replay_record *record)
{
    bytes_writer writer = buffer_extend(out, sizeof *record);
    bytes_write(&writer, record->id.digest, sizeof record->id.digest);
    bytes_write_number(&writer, record->seen, 8);
    bytes_write_time(&writer, record->newest_ms);
    bytes_write_time(&writer, record->floor_ms);
    const uint32_t numbers[] = {record->id.bucket_hash, record->id.floor_index,    record->highest,
                                record->generation,     record->oldest_generation, record->lowest};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        bytes_write_number(&writer, numbers[i], 4);
    buffer_keep(out, &writer);
}

static replay_record read_record(bytes_reader *reader)
{
    replay_record record;
    bytes_read_into(reader, record.id.digest, sizeof record.id.digest);
    record.seen = bytes_read_number(reader, 8);
    record.newest_ms = bytes_read_time(reader);
    record.floor_ms = bytes_read_time(reader);
    uint32_t *numbers[] = {&record.id.bucket_hash, &record.id.floor_index,    &record.highest,
                           &record.generation,     &record.oldest_generation, &record.lowest};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = bytes_read_u32(reader);
    return record;
}

/* The version, the clock's floor, the senders' floors that are set, counted records, then the held
 * frames. Each floor follows its index, and an index past the last ends them. */
GByteArray *ledger_export(const ledger *book)
{
    uint32_t used = 0;
    for (size_t i = 0; i < RECORDS; i++)
        used += book->table.records[i].seen != 0;

    GByteArray *out = g_byte_array_new();
    bytes_writer writer = buffer_extend(out, (REPLAY_FLOORS + 2) * sizeof(int64_t));
    bytes_write_number(&writer, EXPORT_VERSION, 1);
    bytes_write_time(&writer, *book->clock_floor_ms);
    for (size_t i = 0; i < REPLAY_FLOORS; i++) {
        if (book->table.floors[i]) {
            bytes_write_number(&writer, i, 2);
            bytes_write_time(&writer, book->table.floors[i]);
        }
    }
    bytes_write_number(&writer, REPLAY_FLOORS, 2);
    bytes_write_number(&writer, used, 4);
    buffer_keep(out, &writer);
    for (size_t i = 0; i < RECORDS; i++)
        if (book->table.records[i].seen)
            append_record(out, &book->table.records[i]);
    append_all_held(out, book);
    return out;
}

bool ledger_import(ledger *book, bytes exported)
{
    bytes_reader reader = {.rest = exported};
    if (bytes_read_u8(&reader) != EXPORT_VERSION)
        return false;
    *book->clock_floor_ms = bytes_read_time(&reader);
    for (uint64_t i; (i = bytes_read_number(&reader, 2)) < REPLAY_FLOORS && !reader.failed;)
        book->table.floors[i] = bytes_read_time(&reader);
    for (uint32_t left = bytes_read_u32(&reader); left && !reader.failed; left--) {
        replay_record record = read_record(&reader);
        replay_insert(&book->table, &record);
    }
    read_held(book, &reader);
    return !reader.failed;
}
