#include "services/keyd/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/sdk/member/file.h"

#define PREFIX "ferrule-journal/1 "

enum { MAX_BYTES = 1 << 30, CEILING_STEP = 1024, REVOCATIONS_PER_LINE = 1000 };

static GHashTable *set_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

static GBytes *key_of(const pb_revocation *revocation)
{
    return g_byte_array_free_to_bytes(message_pack(revocation));
}

static void note_line(journal *book, const pb_journal_line *line)
{
    if (line->begun_ms && (!book->begun_ms || line->begun_ms < book->begun_ms))
        book->begun_ms = line->begun_ms;
    if (line->revocation)
        g_hash_table_add(book->revocations, key_of(line->revocation));
    for (size_t i = 0; i < line->n_revocations; i++)
        g_hash_table_add(book->revocations, key_of(line->revocations[i]));
    book->number_ceiling = MAX(book->number_ceiling, line->number_ceiling);
    book->numbers_taken = MAX(book->numbers_taken, line->numbers_taken);
    book->lines++;
}

static bool read_line(journal *book, bytes text)
{
    g_autofree char *copy = g_strndup((const char *)text.data, text.size);
    if (strlen(copy) != text.size) /* a crash can leave zeros where lines were */
        return false;
    if (!*g_strstrip(copy))
        return true;
    if (!g_str_has_prefix(copy, PREFIX) || strlen(copy) < strlen(PREFIX) + 4)
        return false;
    gsize size;
    const uint8_t *data = g_base64_decode_inplace(copy + strlen(PREFIX), &size);
    g_autoptr(pb_signed) envelope = pb_signed_unpack((bytes){data, size});
    const deployment_keys *keys = &book->ring->public_keys;
    g_autoptr(pb_journal_line) line =
        message_verify(envelope, &ferrule__v1__journal_line__descriptor, keys->id, keys->anchor);
    if (line)
        note_line(book, line);
    return line != NULL;
}

/* A bad line may have been a revocation, so the journal vouches only for what follows the next
 * beginning, which journal_update writes once it has made the file whole again. A last line with no
 * end was cut short by a crash, before it was acknowledged. */
static void read_lines(journal *book, bytes text)
{
    bytes_reader reader = {.rest = text};
    for (const uint8_t *end; (end = memchr(reader.rest.data, '\n', reader.rest.size));) {
        bytes line = bytes_read(&reader, (size_t)(end - reader.rest.data) + 1);
        if (!read_line(book, bytes_unmarked(line))) {
            book->begun_ms = 0;
            buffer_append(book->bad_lines, line);
        }
    }
}

static journal *journal_new(const char *path, const keyring *ring)
{
    journal *book = g_new(journal, 1);
    *book = (journal){.path = g_strdup(path),
                      .ring = ring,
                      .revocations = set_new(),
                      .bad_lines = g_byte_array_new()};
    return book;
}

journal *journal_open(const char *path, const keyring *ring, ferrule_error *error)
{
    g_autoptr(journal) book = journal_new(path, ring);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&book);
    g_autoptr(secret_bytes) content = file_read(path, MAX_BYTES, error);
    if (!content)
        return NULL;
    read_lines(book, bytes_of_array(content));
    return g_steal_pointer(&book);
}

void journal_free(journal *book)
{
    if (!book)
        return;
    g_hash_table_unref(book->revocations);
    g_byte_array_unref(book->bad_lines);
    g_free(book->path);
    g_free(book);
}

/* First drops a line that a crash cut short, which would otherwise run into the next. */
static bool append(const char *path, bytes text, ferrule_error *error)
{
    g_auto(file_descriptor) folder = file_lock_parent(path, error);
    if (folder < 0)
        return false;
    g_auto(file_descriptor) file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    off_t end = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    for (char last; end > 0 && pread(file, &last, 1, end - 1) == 1 && last != '\n';)
        end--;
    if (end < 0 || ftruncate(file, end) != 0)
        return file_fail(error, "write the journal", path);
    errno = ENOSPC; /* which is what a short write means */
    return (pwrite(file, text.data, text.size, end) == (ssize_t)text.size && fsync(file) == 0 &&
            (end > 0 || fsync(folder) == 0)) ||
           file_fail(error, "write the journal", path);
}

bool journal_absorb(const char *path, const char *copy, const keyring *ring, ferrule_error *error)
{
    g_autoptr(secret_bytes) content = file_read(copy, MAX_BYTES, error);
    if (!content)
        return false;
    /* An editor may have dropped the last newline, and that line may be a revocation. */
    buffer_append(content, bytes_of_text("\n"));
    g_autoptr(journal) offered = journal_new(copy, ring);
    read_lines(offered, bytes_of_array(content));
    if (offered->lines == 0)
        return error_set(error, FERRULE_INVALID,
                         "%s has no line of this deployment's journal; give a copy of "
                         "revocations.journal, as keyd wrote it",
                         copy);
    return append(path, bytes_of_array(content), error);
}

bool journal_reaches(const journal *book, int64_t time_ms)
{
    return book->begun_ms && book->begun_ms <= time_ms;
}

static void write_line(const journal *book, const pb_journal_line *line, GByteArray *text)
{
    g_autoptr(pb_signed) envelope =
        message_sign(line, book->ring->public_keys.id, &book->ring->anchor);
    g_autoptr(GByteArray) packed = message_pack(envelope);
    g_autofree char *encoded = g_base64_encode(packed->data, packed->len),
                    *whole = g_strconcat(PREFIX, encoded, "\n", NULL);
    buffer_append(text, bytes_of_text(whole));
}

static bool append_lines(journal *book, const GArray *lines, ferrule_error *error)
{
    g_autoptr(GByteArray) text = g_byte_array_new();
    for (guint i = 0; i < lines->len; i++)
        write_line(book, &g_array_index(lines, pb_journal_line, i), text);
    if (!append(book->path, bytes_of_array(text), error))
        return false;
    for (guint i = 0; i < lines->len; i++)
        note_line(book, &g_array_index(lines, pb_journal_line, i));
    return true;
}

bool journal_update(journal *book, const roster *state, int64_t now_ms, ferrule_error *error)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(pb_journal_line));
    for (guint i = book->checked; i < state->revocations.kept; i++) {
        pb_journal_line line = pb_journal_line_empty();
        line.revocation = state->revocations.items->pdata[i];
        g_autoptr(GBytes) key = key_of(line.revocation);
        if (!g_hash_table_contains(book->revocations, key))
            g_array_append_val(lines, line);
    }
    pb_journal_line mark = pb_journal_line_empty();
    mark.begun_ms = book->begun_ms ? 0 : now_ms;
    if (state->deployment->highest_number > book->number_ceiling)
        mark.number_ceiling = state->deployment->highest_number + CEILING_STEP;
    if (state->deployment->numbers_taken > book->numbers_taken)
        mark.numbers_taken = state->deployment->numbers_taken;
    if (mark.begun_ms || mark.number_ceiling || mark.numbers_taken)
        g_array_append_val(lines, mark);
    if (lines->len && !append_lines(book, lines, error))
        return false;
    book->checked = state->revocations.kept;
    return true;
}

static int by_time(const void *one, const void *other)
{
    int64_t first = (*(pb_revocation *const *)one)->time_ms,
            second = (*(pb_revocation *const *)other)->time_ms;
    return (first > second) - (first < second);
}

GPtrArray *journal_find_missing(const journal *book, const roster *state)
{
    g_autoptr(GHashTable) present = set_new();
    for (guint i = 0; state && i < state->revocations.items->len; i++)
        g_hash_table_add(present, key_of(state->revocations.items->pdata[i]));
    GPtrArray *missing = g_ptr_array_new_with_free_func(message_free);
    GHashTableIter all;
    g_hash_table_iter_init(&all, book->revocations);
    for (void *key; g_hash_table_iter_next(&all, &key, NULL);)
        if (!g_hash_table_contains(present, key))
            g_ptr_array_add(missing, pb_revocation_unpack((bytes){g_bytes_get_data(key, NULL),
                                                                  g_bytes_get_size(key)}));
    g_ptr_array_sort(missing, by_time);
    return missing;
}

/* Bad lines are kept for whoever looks into them, ahead of the beginning that follows them. */
static GByteArray *write_compactly(const journal *book)
{
    GByteArray *text = buffer_copy(bytes_of_array(book->bad_lines));
    pb_journal_line mark = pb_journal_line_empty();
    mark.begun_ms = book->begun_ms;
    mark.number_ceiling = book->number_ceiling;
    mark.numbers_taken = book->numbers_taken;
    write_line(book, &mark, text);
    g_autoptr(GPtrArray) all = journal_find_missing(book, NULL);
    for (guint first = 0; first < all->len; first += REVOCATIONS_PER_LINE) {
        pb_journal_line line = pb_journal_line_empty();
        line.revocations = (pb_revocation **)all->pdata + first;
        line.n_revocations = MIN(all->len - first, REVOCATIONS_PER_LINE);
        write_line(book, &line, text);
    }
    return text;
}

/* Opening a journal costs a signature for each line. The file is read again, under its lock, for
 * the lines of other replicas. Waiting longer as it grows keeps the cost of a line constant. */
bool journal_compact(journal *book, ferrule_error *error)
{
    if (book->lines < JOURNAL_SPARE_LINES + g_hash_table_size(book->revocations) / 20)
        return true;
    book->lines = 0;
    g_auto(file_descriptor) folder = file_lock_parent(book->path, error);
    g_autoptr(journal) whole = folder < 0 ? NULL : journal_open(book->path, book->ring, error);
    g_autoptr(GByteArray) text = whole ? write_compactly(whole) : NULL;
    return text && file_write(book->path, bytes_of_array(text), error);
}
