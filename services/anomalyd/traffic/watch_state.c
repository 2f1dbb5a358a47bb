/* A watch as records: its head, then each topic of the baseline from the longest silent on, then
 * each open incident. Every code_ function both writes and reads. */
#include "services/anomalyd/detect/codec.h"
#include "services/anomalyd/traffic/watch_private.h"

enum { VERSION = 1, SAVED_NAMES = TRAFFIC_MAX_NAMED };

typedef enum { RECORD_HEAD, RECORD_TOPIC, RECORD_FINDING } record_type;

#define CODE_TIME(record, field) CODEC_FIELD(record, field, WATCH_LATEST_US)
#define CODE_COUNT(record, field) CODEC_FIELD(record, field, UINT64_MAX)

static void code_meter(codec *record, meter *gauge)
{
    CODEC_DOUBLES(record, gauge->usual);
    CODEC_FIELD(record, gauge->seconds, UINT16_MAX);
    CODEC_FIELD(record, gauge->strikes, METER_FLOODING);
    if (!gauge->strikes)
        return;
    CODEC_DOUBLES(record, gauge->since_first_strike);
    CODE_TIME(record, gauge->first_strike_us);
    CODE_TIME(record, gauge->strike_us);
    CODE_COUNT(record, gauge->incident);
}

static void code_head(codec *record, traffic_watch *watch)
{
    for (size_t i = 0; i < ATLAS_KEY_SIZE; i++)
        CODEC_FIELD(record, watch->known.hash_key[i], UINT8_MAX);
    CODE_COUNT(record, watch->messages);
    CODE_COUNT(record, watch->known.forgotten);
    CODE_COUNT(record, watch->book.withheld);
    CODE_TIME(record, watch->first_us);
    CODE_TIME(record, watch->now_us);
    CODE_TIME(record, watch->book.set_back_us);
    CODE_COUNT(record, watch->floods.latest);
    CODEC_FIELD(record, watch->knows_names, true);
    for (flood_measure measure = 0; measure < FLOOD_MEASURES; measure++)
        code_meter(record, &watch->floods.totals[measure]);
}

static void code_topic(codec *record, atlas_topic *topic)
{
    CODE_TIME(record, topic->account.since_us);
    CODE_TIME(record, topic->last_us);
    CODEC_DOUBLES(record, topic->account.messages);
    CODEC_DOUBLES(record, topic->account.bytes);
    code_meter(record, &topic->messages);
    code_meter(record, &topic->bytes);
}

static void code_tally(codec *record, tally *counts)
{
    g_autoptr(GPtrArray) leaders = tally_leaders(counts);
    size_t count = codec_number(record, MIN(leaders->len, SAVED_NAMES), SAVED_NAMES);
    for (size_t i = 0; i < count; i++) {
        const tally_entry *entry = record->out ? leaders->pdata[i] : NULL;
        g_autofree char *name = codec_text(record, entry ? entry->name : NULL, TRAFFIC_MAX_NAME);
        uint64_t times = codec_number(record, entry ? entry->count : 0, UINT64_MAX);
        if (!entry)
            tally_add(counts, name, times);
    }
}

static void code_finding(codec *record, finding *found)
{
    CODE_COUNT(record, found->key);
    CODE_COUNT(record, found->id);
    CODEC_FIELD(record, found->kind, TRAFFIC_KIND_COUNT - 1);
    CODEC_FIELD(record, found->measure, FLOOD_MEASURES - 1);
    CODEC_DOUBLES(record, found->rate);
    CODEC_DOUBLES(record, found->usual);
    CODE_TIME(record, found->opened_us);
    CODE_TIME(record, found->patience_us);
    CODE_TIME(record, found->seen.began_us);
    CODE_TIME(record, found->seen.last_us);
    CODE_COUNT(record, found->seen.messages);
    g_autofree char *detail = found->detail;
    found->detail = codec_text(record, detail, TRAFFIC_MAX_NAME);
    code_tally(record, &found->seen.topics);
    code_tally(record, &found->seen.senders);
    code_tally(record, &found->seen.notes);
}

/* A byte of a name takes at most two. */
G_STATIC_ASSERT((3 * SAVED_NAMES + 1) * (2 * TRAFFIC_MAX_NAME + 20) + 200 < CODEC_MAX_BYTES);

static codec begin_record(uint8_t *buffer, record_type type)
{
    codec record = {.out = buffer};
    codec_number(&record, VERSION, VERSION);
    codec_number(&record, type, RECORD_FINDING);
    return record;
}

bool traffic_watch_save(traffic_watch *watch, traffic_record_writer write, void *context)
{
    g_autofree uint8_t *buffer = g_malloc(CODEC_MAX_BYTES);
    codec record = begin_record(buffer, RECORD_HEAD);
    code_head(&record, watch);
    bool written = write(context, buffer, record.used);
    for (const GList *link = watch->known.baseline.tail; written && link; link = link->prev) {
        atlas_topic *topic = link->data;
        record = begin_record(buffer, RECORD_TOPIC);
        g_free(codec_text(&record, topic->name, TRAFFIC_MAX_NAME));
        code_topic(&record, topic);
        written = write(context, buffer, record.used);
    }
    GHashTableIter open;
    g_hash_table_iter_init(&open, watch->book.open);
    for (void *found; written && g_hash_table_iter_next(&open, NULL, &found);) {
        record = begin_record(buffer, RECORD_FINDING);
        code_finding(&record, found);
        written = write(context, buffer, record.used);
    }
    return written;
}

static void restore_topic(codec *record, traffic_watch *watch)
{
    g_autofree char *name = codec_text(record, NULL, TRAFFIC_MAX_NAME);
    record->damaged |= atlas_find(&watch->known, name) != NULL;
    if (record->damaged)
        return;
    atlas_topic *topic = atlas_add(&watch->known, name, watch->now_us);
    code_topic(record, topic);
    atlas_establish(&watch->known, topic, watch->now_us);
}

bool traffic_watch_restore(traffic_watch *watch, bytes stored, ferrule_error *error)
{
    codec record = {.in = stored.data, .size = stored.size};
    if (codec_number(&record, 0, UINT64_MAX) > VERSION)
        return error_set(error, FERRULE_SYSTEM,
                         "the traffic baseline is from a newer Ferrule; upgrade this replica");
    record_type type = (record_type)codec_number(&record, 0, RECORD_FINDING);
    finding draft = {0};
    if (type == RECORD_TOPIC) {
        restore_topic(&record, watch);
    } else if (type == RECORD_FINDING) {
        code_finding(&record, &draft);
        draft.set_back_us = watch->book.set_back_us;
        findings_keep(&watch->book, &draft);
    } else if (g_hash_table_size(watch->known.topics) == 0) {
        code_head(&record, watch);
    }
    return (!record.damaged && record.used == record.size) ||
           error_set(error, FERRULE_INVALID, "the traffic baseline is damaged");
}
