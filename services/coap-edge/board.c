/* There are two kinds of observer. A plain one names a topic, and gets each frame as RFC 7641 has
 * it: at once, with no remedy for loss but the next. One with a place names a filter and gets
 * bundles, from which it can see what it missed, and ask again. That one gets only so many before
 * it must ask again anyway, which paces the edge to its link. Neither has a queue of its own. */
#include "services/coap-edge/board.h"

#include "common/sdk/core/topic.h"
#include "services/coap-edge/history.h"

enum { CREDIT = 32, BUNDLE_ROOM = PACKET_MAX_BLOCK - ENVELOPE_BUNDLE_HEAD };

struct board {
    history *past;
    GHashTable *audiences; /* of GQueue of observer, by all of a filter up to its first wildcard */
    memo names;            /* stays empty: it only makes those keys */
    guint wildcards;
    GByteArray *bundle;
};

typedef struct {
    memo_key key;
    GQueue observers;
} audience;

typedef struct {
    owner base;
    board *wall;
    watch *observed;
    audience *among;
    GList link;
    history_reader reader;

    bool has_place;
    bool waits; /* to be asked again */
    uint8_t credit;
    uint64_t sent, confirmed;
    char filter[];
} observer;

board *board_new(size_t history_bytes)
{
    board *wall = g_new(board, 1);
    *wall = (board){
        .past = history_new(history_bytes, (uint64_t)g_get_real_time()),
        .audiences = g_hash_table_new_full(memo_key_hash, memo_keys_equal, g_free, NULL),
        .bundle = g_byte_array_new(),
    };
    memo_init(&wall->names, 0, g_free);
    return wall;
}

void board_free(board *wall)
{
    history_free(wall->past);
    g_hash_table_unref(wall->audiences);
    memo_clear(&wall->names);
    g_byte_array_unref(wall->bundle);
    g_free(wall);
}

static memo_key key_of(const board *wall, const char *topic, size_t size)
{
    return memo_key_of(&wall->names, (bytes){(const uint8_t *)topic, size});
}

/* Whole levels, without the slash that follows them, since "a/#" matches "a". */
static size_t literal_size(const char *filter)
{
    size_t size = strcspn(filter, "+#");
    return size - (size && filter[size]);
}

static bool has_wildcard(const char *filter)
{
    return strpbrk(filter, "+#") != NULL;
}

static void observer_release(owner *base)
{
    observer *one = (observer *)base;
    g_queue_unlink(&one->among->observers, &one->link);
    if (one->among->observers.length == 0)
        g_hash_table_remove(one->wall->audiences, one->among);
    one->wall->wildcards -= has_wildcard(one->filter);
    g_free(one);
}

static observer *observer_new(board *wall, watch *observed, const char *filter, uint64_t after)
{
    size_t size = strlen(filter) + 1;
    observer *one = g_malloc(sizeof *one + size);
    *one = (observer){.base = {observer_release},
                      .wall = wall,
                      .observed = observed,
                      .link.data = one,
                      .reader = history_reader_at(wall->past, one->filter, after),
                      .waits = true};
    memcpy(one->filter, filter, size);
    owner_take(observed, &one->base);

    memo_key key = key_of(wall, filter, literal_size(filter));
    if (!(one->among = g_hash_table_lookup(wall->audiences, &key))) {
        one->among = g_memdup2(&(audience){.key = key}, sizeof(audience));
        g_hash_table_add(wall->audiences, one->among);
    }
    g_queue_push_tail_link(&one->among->observers, &one->link);
    wall->wildcards += has_wildcard(filter);
    return one;
}

static answer answer_with_frame(const history_entry *entry)
{
    return (answer){COAP_RESPONSE_CODE_CONTENT, history_frame(entry), entry->frame};
}

static answer answer_with_bundle(board *wall, const envelope_bundle *bundle)
{
    envelope_write_bundle(wall->bundle, bundle);
    return (answer){.code = COAP_RESPONSE_CODE_CONTENT, .payload = bytes_of_array(wall->bundle)};
}

static void send_bundle(observer *one, const history_entry *entry)
{
    board *wall = one->wall;
    envelope_bundle bundle = {.from = one->sent};
    g_byte_array_set_size(wall->bundle, 0);
    one->waits = bundle.more = one->credit == 0 || history_bundled_size(entry) > BUNDLE_ROOM;
    if (!one->waits) {
        history_bundle(entry, false, wall->bundle);
        one->sent = entry->place;
        one->credit--;
    }
    bundle.to = one->sent;
    watch_notify(one->observed, answer_with_bundle(wall, &bundle));
}

static void tell_audience(board *wall, const history_entry *entry, size_t prefix_size)
{
    memo_key key = key_of(wall, entry->topic, prefix_size);
    const audience *among = g_hash_table_lookup(wall->audiences, &key);
    for (const GList *link = among ? among->observers.head : NULL; link; link = link->next) {
        observer *one = link->data;
        if (one->waits || !history_wants(&one->reader, entry))
            continue;
        if (one->has_place)
            send_bundle(one, entry);
        else
            watch_notify(one->observed, answer_with_frame(entry));
    }
}

void board_post(board *wall, const char *topic, bytes frame, bool retained, uint64_t stored_us)
{
    const history_entry *entry =
        history_add(wall->past, topic, frame, retained, stored_us, (uint64_t)g_get_real_time());
    if (g_hash_table_size(wall->audiences) == 0)
        return;
    size_t size = strlen(topic);
    tell_audience(wall, entry, size);
    for (size_t at = 0; wall->wildcards && at < size; at++)
        if (at == 0 || topic[at] == '/')
            tell_audience(wall, entry, at);
}

static void refuse_observer(inquiry *asked)
{
    inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE,
                                       "too many observers; raise coap-edge's max_observers"));
}

static void read_latest(board *wall, inquiry *asked)
{
    const history_entry *entry = history_latest(wall->past, asked->path, false);
    watch *observed = asked->observe ? inquiry_watch(asked) : NULL;
    if (observed)
        observer_new(wall, observed, asked->path, 0)->waits = false;
    if (asked->observe && !observed)
        refuse_observer(asked);
    else if (entry)
        inquiry_answer(asked, answer_with_frame(entry));
    else if (observed)
        inquiry_answer(asked, (answer){.code = COAP_RESPONSE_CODE_CONTENT});
    else
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_NOT_FOUND,
                                           "nothing has been published on this topic of late"));
}

/* Leaves the entries in `wall->bundle`. */
static envelope_bundle gather(board *wall, const history_reader *reader, uint64_t after)
{
    if (after)
        return history_read(wall->past, reader, after, BUNDLE_ROOM, wall->bundle);
    const history_entry *retained = history_latest(wall->past, reader->filter, true);
    if (retained)
        history_bundle(retained, true, wall->bundle);
    return (envelope_bundle){.to = history_head(wall->past)};
}

static envelope_bundle resume(board *wall, watch *observed, const char *filter, uint64_t after)
{
    observer *one = watch_get_owner(observed);
    if (!one || one->base.release != observer_release || !one->has_place ||
        strcmp(one->filter, filter) != 0)
        one = observer_new(wall, observed, filter, after);
    after = MAX(after, one->confirmed); /* an older request may come late */
    uint64_t head = history_head(wall->past);
    envelope_bundle bundle = !one->waits && after == one->sent
                                 ? (envelope_bundle){.from = after, .to = head}
                                 : gather(wall, &one->reader, after);
    one->has_place = true;
    one->confirmed = MIN(after, head);
    one->sent = bundle.to;
    one->waits = bundle.more;
    one->credit = CREDIT;
    return bundle;
}

static void read_from_place(board *wall, inquiry *asked, uint64_t after)
{
    watch *observed = asked->observe ? inquiry_watch(asked) : NULL;
    if (asked->observe && !observed) {
        refuse_observer(asked);
        return;
    }
    history_reader reader = history_reader_at(wall->past, asked->path, after);
    g_byte_array_set_size(wall->bundle, 0);
    envelope_bundle bundle =
        observed ? resume(wall, observed, asked->path, after) : gather(wall, &reader, after);
    inquiry_answer(asked, answer_with_bundle(wall, &bundle));
}

void board_read(board *wall, inquiry *asked)
{
    guint64 after;
    if (!asked->query && topic_is_valid(asked->path))
        read_latest(wall, asked);
    else if (asked->query && g_str_has_prefix(asked->query, ENVELOPE_AFTER) &&
             g_ascii_string_to_unsigned(asked->query + strlen(ENVELOPE_AFTER), 10, 0, G_MAXUINT64,
                                        &after, NULL) &&
             topic_filter_is_valid(asked->path))
        read_from_place(wall, asked, after);
    else
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_BAD_REQUEST,
                                           "GET takes a topic, or a filter and ?after=PLACE"));
}
