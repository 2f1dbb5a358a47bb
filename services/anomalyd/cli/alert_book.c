#include "services/anomalyd/cli/alert_book.h"

#include "common/runtime/loop.h"
#include "common/runtime/timer.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/clock.h"

enum { CHECK_MS = 20, PATIENCE_MS = 5000 };

struct alert_book {
    const admin_session *session;
    uv_loop_t *loop;
    event_loop *own_loop; /* or NULL */
    alert_book_options options;
    follower *orders, *incidents;
    timer *check;
    GPtrArray *alerts;
    guint kept; /* how many the last pass left */
    GHashTable *by_id;
    GHashTable *acknowledgements, *mutes; /* object -> pb_permit */
    int64_t heard_ms;
};

static void alert_free(void *data)
{
    message_free(((alert *)data)->incident);
    g_free(((alert *)data)->first_kind);
    g_free(data);
}

static void on_order(void *context, const natsMsg *message,
                     follower_position position G_GNUC_UNUSED)
{
    alert_book *book = context;
    const deployment_keys *keys = &book->session->credential.deployment;
    g_autoptr(pb_signed) envelope = pb_signed_unpack(bus_data(message));
    g_autoptr(pb_permit) permit =
        message_verify(envelope, &ferrule__v1__permit__descriptor, keys->id, keys->anchor);
    book->heard_ms = clock_steady_ms();
    if (!permit ||
        (strcmp(permit->action, PERMIT_ACK) != 0 && strcmp(permit->action, PERMIT_MUTE) != 0))
        return;
    GHashTable *table =
        strcmp(permit->action, PERMIT_ACK) == 0 ? book->acknowledgements : book->mutes;
    const pb_permit *earlier = g_hash_table_lookup(table, permit->object);
    char *object = permit->object;
    if (!earlier ||
        earlier->time_ms < permit->time_ms) /* a copy of an old mute does not revive it */
        g_hash_table_replace(table, object, g_steal_pointer(&permit));
}

static void on_incident(void *context, const natsMsg *message, follower_position position)
{
    alert_book *book = context;
    pb_incident *incident = pb_incident_unpack(bus_data(message));
    book->heard_ms = clock_steady_ms();
    if (!incident)
        return;
    alert *entry = g_hash_table_lookup(book->by_id, incident->id);
    if (!entry) {
        g_ptr_array_add(book->alerts, entry = g_new0(alert, 1));
        g_hash_table_insert(book->by_id, g_strdup(incident->id), entry);
        entry->first_kind = g_strdup(incident->kind);
    }
    message_free(entry->incident);
    entry->incident = incident;
    entry->position = position;
    if (book->options.on_event)
        book->options.on_event(book->options.context, entry);
}

static void start_incidents(void *context)
{
    alert_book *book = context;
    if (!book->incidents && follower_has_caught_up(book->orders))
        book->incidents = follower_new(book->session->link, book->loop,
                                       &(follower_options){STREAM_INCIDENTS, SUBJECT_INCIDENTS ">",
                                                           .on_message = on_incident, book});
}

alert_book *alert_book_new(const admin_session *session, uv_loop_t *loop,
                           const alert_book_options *options)
{
    alert_book *book = g_new(alert_book, 1);
    *book = (alert_book){
        .session = session,
        .loop = loop,
        .options = *options,
        .orders = follower_new(session->link, loop,
                               &(follower_options){STREAM_ALERT_ORDERS, SUBJECT_ALERT_ORDERS,
                                                   .on_message = on_order, book}),
        .check = timer_new(loop, CHECK_MS, start_incidents, book),
        .alerts = g_ptr_array_new_with_free_func(alert_free),
        .by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .acknowledgements = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free),
        .mutes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free),
        .heard_ms = clock_steady_ms(),
    };
    return book;
}

void alert_book_free(alert_book *book)
{
    timer_free(book->check);
    follower_free(book->incidents);
    follower_free(book->orders);
    g_hash_table_unref(book->mutes);
    g_hash_table_unref(book->acknowledgements);
    g_hash_table_unref(book->by_id);
    g_ptr_array_unref(book->alerts);
    g_clear_pointer(&book->own_loop, event_loop_free);
    g_free(book);
}

bool alert_book_has_caught_up(const alert_book *book)
{
    return book->incidents && follower_has_caught_up(book->incidents);
}

bool alert_book_catch_up(alert_book *book, ferrule_error *error)
{
    while (!alert_book_has_caught_up(book)) {
        if (clock_steady_ms() - book->heard_ms > PATIENCE_MS)
            return error_set(
                error, FERRULE_UNREACHABLE, "cannot read the alerts: %s",
                follower_trouble(book->incidents ? book->incidents : book->orders)->message);
        uv_run(book->loop, UV_RUN_ONCE);
        start_incidents(book);
    }
    return true;
}

alert_book *alert_book_read(const admin_session *session, ferrule_error *error)
{
    event_loop *loop = event_loop_new();
    g_autoptr(alert_book) book = alert_book_new(session, &loop->uv, &(alert_book_options){0});
    book->own_loop = loop;
    return alert_book_catch_up(book, error) ? g_steal_pointer(&book) : NULL;
}

void alert_book_drop_closed(alert_book *book)
{
    if (book->alerts->len <= 2 * book->kept)
        return;
    gsize count;
    g_autofree void **before = g_ptr_array_steal(book->alerts, &count);
    for (gsize i = 0; i < count; i++) {
        alert *entry = before[i];
        if (!entry->incident->closed_ms) {
            g_ptr_array_add(book->alerts, entry);
            continue;
        }
        g_hash_table_remove(book->by_id, entry->incident->id);
        alert_free(entry);
    }
    book->kept = book->alerts->len;
}

const GPtrArray *alert_book_alerts(const alert_book *book)
{
    return book->alerts;
}

const alert *alert_book_find(const alert_book *book, const char *id)
{
    return g_hash_table_lookup(book->by_id, id);
}

const char *alert_book_acknowledger(const alert_book *book, const pb_incident *incident)
{
    const pb_permit *permit = g_hash_table_lookup(book->acknowledgements, incident->id);
    return permit ? permit->actor : NULL;
}

bool alert_book_is_muted(const alert_book *book, const pb_incident *incident, int64_t time_ms)
{
    GHashTableIter mutes;
    g_hash_table_iter_init(&mutes, book->mutes);
    for (void *value; g_hash_table_iter_next(&mutes, NULL, &value);) {
        const pb_permit *mute = value;
        if (mute->time_ms <= time_ms && time_ms < mute->until_ms &&
            topic_matches(mute->object, incident->topic))
            return true;
    }
    return false;
}

static int by_filter(const void *one, const void *other)
{
    return strcmp(((const pb_permit *)one)->object, ((const pb_permit *)other)->object);
}

GList *alert_book_mutes(const alert_book *book, int64_t now_ms)
{
    GList *in_force = NULL;
    GHashTableIter mutes;
    g_hash_table_iter_init(&mutes, book->mutes);
    for (void *mute; g_hash_table_iter_next(&mutes, NULL, &mute);)
        if (((pb_permit *)mute)->until_ms > now_ms)
            in_force = g_list_prepend(in_force, mute);
    return g_list_sort(in_force, by_filter);
}

bool alert_book_give_order(admin_session *session, const pb_permit *order, ferrule_error *error)
{
    const stream_plan plan = {
        .name = STREAM_ALERT_ORDERS, .subject = SUBJECT_ALERT_ORDERS, .max_megabytes = 32};
    g_autoptr(pb_signed) permit =
        stream_ensure(session->link, &plan, error) ? admin_get_permit(session, order, error) : NULL;
    g_autoptr(GByteArray) packed = permit ? message_pack(permit) : NULL;
    return permit && stream_append(session->link, SUBJECT_ALERT_ORDERS, bytes_of_array(packed),
                                   &(uint64_t){STREAM_ANY}, error) == STREAM_STORED;
}
