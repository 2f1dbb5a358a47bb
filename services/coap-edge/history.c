#include "services/coap-edge/history.h"

#include "common/sdk/coap/memo.h"
#include "common/sdk/core/topic.h"

enum {
    BOOKKEEPING_BYTES = 160,
    MOST_LOOKED_AT = 4096,
    CLOCK_SKEW_US = 5 * G_USEC_PER_SEC, /* between runs, replicas and NATS; repeats are harmless */
};

struct history {
    GPtrArray *entries; /* those before `first` are gone */
    guint first;
    size_t bytes, max_bytes;
    uint64_t began, head;
    uint64_t forgotten; /* the place of the newest entry that is gone */
    memo latest;
};

static void entry_clear(void *entry)
{
    g_bytes_unref(((history_entry *)entry)->frame);
}

static void entry_release(void *entry)
{
    g_rc_box_release_full(entry, entry_clear);
}

history *history_new(size_t max_bytes, uint64_t now_us)
{
    history *past = g_new(history, 1);
    *past = (history){.entries = g_ptr_array_new(),
                      .max_bytes = max_bytes / 2,
                      .began = now_us,
                      .head = now_us,
                      .forgotten = now_us};
    memo_init(&past->latest, max_bytes / 2, entry_release);
    return past;
}

void history_free(history *past)
{
    for (guint i = past->first; i < past->entries->len; i++)
        entry_release(past->entries->pdata[i]);
    g_ptr_array_unref(past->entries);
    memo_clear(&past->latest);
    g_free(past);
}

bytes history_frame(const history_entry *entry)
{
    bytes frame;
    frame.data = g_bytes_get_data(entry->frame, &frame.size);
    return frame;
}

size_t history_bundled_size(const history_entry *entry)
{
    return ENVELOPE_ENTRY_HEAD + strlen(entry->topic) + g_bytes_get_size(entry->frame);
}

void history_bundle(const history_entry *entry, bool retained, GByteArray *out)
{
    envelope_add_entry(
        out, &(envelope_entry){retained, bytes_of_text(entry->topic), history_frame(entry)});
}

static size_t cost_of(const history_entry *entry)
{
    return BOOKKEEPING_BYTES + history_bundled_size(entry);
}

static void make_room(history *past, size_t cost)
{
    while (past->bytes && past->bytes + cost > past->max_bytes) {
        history_entry *oldest = past->entries->pdata[past->first++];
        past->forgotten = oldest->place;
        past->bytes -= cost_of(oldest);
        entry_release(oldest);
    }
    if (past->first > past->entries->len / 2) {
        g_ptr_array_remove_range(past->entries, 0, past->first);
        past->first = 0;
    }
}

static memo_key key_of(const history *past, const char *topic, bool retained_only)
{
    memo_key key = memo_key_of(&past->latest, bytes_of_text(topic));
    key.words[0] ^= retained_only;
    return key;
}

static void note_latest(history *past, history_entry *entry, bool retained_only)
{
    memo_put(&past->latest, key_of(past, entry->topic, retained_only), g_rc_box_acquire(entry),
             cost_of(entry), INT64_MAX);
}

const history_entry *history_add(history *past, const char *topic, bytes frame, bool retained,
                                 uint64_t stored_us, uint64_t now_us)
{
    size_t topic_size = strlen(topic) + 1;
    history_entry *entry = g_rc_box_alloc(sizeof *entry + topic_size);
    entry->place = past->head = MAX(past->head + 1, now_us);
    entry->stored_us = stored_us && stored_us < past->began ? stored_us : UINT64_MAX;
    entry->frame = g_bytes_new(frame.data, frame.size);
    memcpy(entry->topic, topic, topic_size);

    make_room(past, cost_of(entry));
    g_ptr_array_add(past->entries, entry);
    past->bytes += cost_of(entry);
    /* A frame from before this run is read late, and must not displace one from during it. */
    for (int retained_only = 0; retained_only <= retained; retained_only++) {
        const history_entry *other =
            entry->stored_us == UINT64_MAX ? NULL : history_latest(past, topic, retained_only);
        if (!other || other->stored_us != UINT64_MAX)
            note_latest(past, entry, retained_only);
    }
    return entry;
}

uint64_t history_head(const history *past)
{
    return past->head;
}

const history_entry *history_latest(const history *past, const char *topic, bool retained_only)
{
    return memo_get(&past->latest, key_of(past, topic, retained_only));
}

history_reader history_reader_at(const history *past, const char *filter, uint64_t after)
{
    bool was_here_before = after > CLOCK_SKEW_US && after < past->began;
    return (history_reader){filter, was_here_before ? after - CLOCK_SKEW_US : past->began};
}

bool history_wants(const history_reader *reader, const history_entry *entry)
{
    return entry->stored_us > reader->floor_us && topic_matches(reader->filter, entry->topic) &&
           topic_is_internal(entry->topic) == topic_is_internal(reader->filter);
}

static guint find_first_after(const history *past, uint64_t place)
{
    guint low = past->first, high = past->entries->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (((const history_entry *)past->entries->pdata[middle])->place <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

envelope_bundle history_read(const history *past, const history_reader *reader, uint64_t after,
                             size_t room, GByteArray *out)
{
    envelope_bundle bundle = {.from = after, .to = after, .lost = after < past->forgotten};
    guint start = find_first_after(past, after);
    size_t size = 0;
    for (guint i = start; i < past->entries->len; i++) {
        const history_entry *entry = past->entries->pdata[i];
        size_t needed = history_wants(reader, entry) ? history_bundled_size(entry) : 0;
        if (i - start == MOST_LOOKED_AT || (size && needed && size + needed > room)) {
            bundle.more = true;
            return bundle;
        }
        if (needed)
            history_bundle(entry, false, out);
        size += needed;
        bundle.to = entry->place;
    }
    bundle.to = past->head;
    return bundle;
}
