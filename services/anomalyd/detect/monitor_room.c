/* Makes room for new series when every place is taken, as it will be in a plant that renames its
 * devices. A device may be forgotten once it has been quiet for an hour, and for as long as it
 * takes to count as silent; those quiet for longest go first, and one that still reports never
 * does.
 *
 * Nothing is forgotten while there is room, so a dead sensor's alert stays open. Only the stream's
 * clock counts, and only when a message asks for a place, so a replay forgets the same devices at
 * the same message, and a sender's wrong clock can push nobody out. */
#include "services/anomalyd/detect/incidents.h"
#include "services/anomalyd/detect/monitor_private.h"

#define LEAST_QUIET_MS 3600e3

void monitor_set_stream_time(monitor *watcher, int64_t time_ms)
{
    watcher->stream_ms = time_ms;
}

/* How many places are freed at a time, so that one search serves many newcomers. */
static uint32_t spare_places(const monitor *watcher)
{
    return MAX(watcher->context.options.max_series / 16, 1);
}

static bool has_places(const monitor *watcher, uint32_t wanted)
{
    return watcher->context.totals.series + wanted <= watcher->context.options.max_series;
}

static void announce_limit(monitor *watcher, bool open, int64_t time_ms)
{
    monitor_incident report = {.topic = watcher->turned_away,
                               .field = "",
                               .score = 1,
                               .opened_ms = watcher->turned_away_ms,
                               .closed_ms = open ? 0 : MAX(time_ms, watcher->turned_away_ms),
                               .open = open};
    incidents_announce(&watcher->context, report, CAUSE_SERIES_LIMIT, "");
}

void monitor_review_limit(monitor *watcher, int64_t time_ms)
{
    if (!watcher->turned_away || !has_places(watcher, spare_places(watcher)))
        return;
    announce_limit(watcher, false, time_ms);
    g_clear_pointer(&watcher->turned_away, g_free);
}

static double expiry_ms(const device *source)
{
    double quiet_ms = LEAST_QUIET_MS;
    for (guint index = 0; index < source->fields->len; index++) {
        const pace *timing = &device_field(source, index)->stream.timing;
        quiet_ms = MAX(quiet_ms, (double)pace_deadline(timing) - timing->heard_ms);
    }
    return (double)source->heard_ms + quiet_ms;
}

static int by_time_heard(const void *one, const void *other)
{
    const device *first = *(device *const *)one, *second = *(device *const *)other;
    return (first->heard_ms > second->heard_ms) - (first->heard_ms < second->heard_ms);
}

/* The longest quiet first. Notes when there can next be another. */
static GPtrArray *find_expired(monitor *watcher)
{
    GPtrArray *expired = g_ptr_array_new();
    double now_ms = (double)watcher->stream_ms;
    watcher->next_expiry_ms = now_ms + LEAST_QUIET_MS;
    for (guint index = 0; index < watcher->devices->len; index++) {
        double expires_ms = expiry_ms(watcher->devices->pdata[index]);
        watcher->next_expiry_ms = MIN(watcher->next_expiry_ms, expires_ms);
        if (expires_ms <= now_ms)
            g_ptr_array_add(expired, watcher->devices->pdata[index]);
    }
    g_ptr_array_sort(expired, by_time_heard); /* stable */
    return expired;
}

static void forget_expired(monitor *watcher)
{
    g_autoptr(GPtrArray) expired = find_expired(watcher);
    if (expired->len == 0)
        return;
    for (guint index = 0; index < expired->len && !has_places(watcher, spare_places(watcher));
         index++) {
        device *source = expired->pdata[index];
        device_retire(source, &watcher->context, watcher->stream_ms);
        g_hash_table_remove(watcher->by_topic, source->topic);
    }
    gsize count;
    g_autofree void **before = g_ptr_array_steal(watcher->devices, &count);
    for (gsize index = 0; index < count; index++) {
        if (g_hash_table_contains(watcher->by_topic, ((device *)before[index])->topic))
            g_ptr_array_add(watcher->devices, before[index]);
        else
            device_free(before[index]);
    }
    monitor_review_limit(watcher, watcher->stream_ms);
}

bool monitor_find_place(monitor *watcher, const char *topic)
{
    if (!has_places(watcher, 1) && (double)watcher->stream_ms >= watcher->next_expiry_ms)
        forget_expired(watcher);
    if (has_places(watcher, 1))
        return true;
    if (!watcher->turned_away) {
        watcher->turned_away = g_strdup(topic);
        watcher->turned_away_ms = watcher->parsed.time_ms;
        announce_limit(watcher, true, 0);
    }
    return false;
}
