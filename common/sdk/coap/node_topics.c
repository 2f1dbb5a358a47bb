/* Observe promises only the latest state, and a subscriber wants every message. So a feed observes
 * with a place in the edge's history, and each bundle says where it starts. One that does not start
 * at the feed's place means that something was lost, and the feed registers again from there. */
#include "common/sdk/coap/node.h"
#include "common/sdk/core/topic.h"

typedef struct {
    ferrule_coap *coap;
    char *filter;
    call *observation; /* NULL between tries */
    uint64_t place;    /* 0 until the edge has answered */
    bool behind;
    bool over;
    int64_t due_ms;
    ferrule_error failure;
} feed;

static void on_bundle(void *context, const outcome *result);

static void ask_from_place(feed *source)
{
    char query[32];
    g_snprintf(query, sizeof query, ENVELOPE_AFTER "%" G_GUINT64_FORMAT, source->place);
    const question asked = {.method = COAP_REQUEST_CODE_GET,
                            .path = source->filter,
                            .query = query,
                            .observe = true,
                            .urgent = true};
    source->behind = false;
    source->due_ms = CLOCK_NEVER;
    if (source->observation)
        call_renew(source->observation, &asked);
    else
        source->observation = caller_ask(source->coap->edge, &asked, on_bundle, source);
}

static void take_entry(const feed *source, const envelope_entry *entry)
{
    g_autofree char *topic = g_strndup((const char *)entry->topic.data, entry->topic.size);
    if (topic_is_internal(source->filter))
        node_keys_take(source->coap, entry->frame);
    else if (topic_matches(source->filter, topic))
        ferrule_member_receive(source->coap->member, clock_wall_ms(), topic, entry->frame.data,
                               entry->frame.size, entry->retained);
}

static void take_bundle(feed *source, const envelope_bundle *bundle, bytes_reader entries)
{
    if (bundle->from != source->place) {
        source->behind |= bundle->more || bundle->to > source->place;
        return;
    }
    source->place = bundle->to;
    source->behind |= bundle->more;
    for (envelope_entry entry; !source->over && envelope_next_entry(&entries, &entry);)
        take_entry(source, &entry);
    if (bundle->lost && strcmp(source->filter, TOPIC_KEY_NOTICE) == 0)
        ferrule_member_refresh(source->coap->member, clock_wall_ms());
}

static void note_failure(feed *source, const ferrule_error *failure)
{
    bool is_news = source->failure.status == FERRULE_OK && source->place;
    source->failure = *failure;
    source->due_ms = node_retry_time();
    if (is_news && !topic_is_internal(source->filter))
        member_report(source->coap->member, failure);
}

static void on_bundle(void *context, const outcome *result)
{
    feed *source = context;
    envelope_bundle bundle;
    bytes_reader entries;
    if (!result->continues)
        source->observation = NULL;
    if (result->failure) {
        note_failure(source, result->failure);
    } else if (!result->continues || !envelope_read_bundle(result->payload, &bundle, &entries)) {
        ferrule_error failure;
        error_format(&failure, FERRULE_INVALID,
                     "%s does not answer as coap-edge does; check its URL",
                     caller_origin(source->coap->edge));
        note_failure(source, &failure);
    } else {
        source->failure.status = FERRULE_OK;
        source->due_ms = clock_steady_ms() + NODE_RENEW_MS;
        take_bundle(source, &bundle, entries);
        if (source->behind && !call_is_in_flight(source->observation))
            ask_from_place(source);
    }
}

static feed *follow(ferrule_coap *coap, const char *filter)
{
    feed *source = g_new(feed, 1);
    *source = (feed){.coap = coap, .filter = g_strdup(filter)};
    g_ptr_array_add(coap->feeds, source);
    ask_from_place(source);
    return source;
}

void node_topics_follow_keys(ferrule_coap *coap, const char *topic)
{
    follow(coap, topic);
}

void node_topics_free_feed(void *data)
{
    feed *source = data;
    call_cancel(source->observation);
    g_free(source->filter);
    g_free(source);
}

void node_topics_forget(ferrule_coap *coap, const char *filter)
{
    for (guint i = 0; i < coap->feeds->len; i++) {
        feed *source = coap->feeds->pdata[i];
        source->over |=
            source->place && strcmp(source->filter, filter) == 0 && !topic_is_internal(filter);
    }
}

void node_topics_attend(ferrule_coap *coap, int64_t now_ms)
{
    for (guint i = coap->feeds->len; i-- > 0;) {
        feed *source = coap->feeds->pdata[i];
        if (source->over)
            g_ptr_array_remove_index_fast(coap->feeds, i);
        else if (now_ms >= source->due_ms)
            ask_from_place(source);
    }
}

static bool check_filter(ferrule_coap *coap, const char *filter, ferrule_error *error)
{
    if (!coap->subscribes)
        return error_set(error, FERRULE_INVALID, "to receive, open with handlers.on_message");
    return node_may_wait(coap, error) && member_may_subscribe(coap->member, filter, error) &&
           node_check_path(filter, error) && node_caller(coap, NULL, error);
}

bool ferrule_coap_subscribe(ferrule_coap *coap, const char *filter, ferrule_error *error)
{
    if (!check_filter(coap, filter, error))
        return false;
    feed *source = follow(coap, filter);
    /* Once it has a place, a handler may forget it. */
    while (g_ptr_array_find(coap->feeds, source, NULL) && !source->place) {
        if (source->failure.status != FERRULE_OK) {
            error_format(error, source->failure.status, "%s", source->failure.message);
            g_ptr_array_remove(coap->feeds, source);
            return false;
        }
        if (!node_wait(coap, error))
            return false;
    }
    return true;
}

typedef struct {
    ferrule_coap *coap;
    const char *topic;
    bool done;
    ferrule_error failure;
} reading;

static void on_latest(void *context, const outcome *result)
{
    reading *job = context;
    job->done = true;
    if (result->failure)
        job->failure = *result->failure;
    else
        ferrule_member_receive(job->coap->member, clock_wall_ms(), job->topic, result->payload.data,
                               result->payload.size, true);
}

bool ferrule_coap_read(ferrule_coap *coap, const char *topic, ferrule_error *error)
{
    if (!check_filter(coap, topic, error))
        return false;
    reading job = {.coap = coap, .topic = topic};
    const ferrule_member *member = coap->member;
    uint64_t delivered = member->statistics.delivered;
    int64_t deadline_ms = clock_steady_ms() + coap->timeout_ms;
    caller_ask(coap->edge, &(question){.method = COAP_REQUEST_CODE_GET, .path = topic}, on_latest,
               &job);
    while ((!job.done || (member->book.held.length && clock_steady_ms() < deadline_ms)) &&
           node_wait(coap, error))
        continue;
    if (job.failure.status != FERRULE_OK)
        return error_set(error, job.failure.status, "%s", job.failure.message);
    if (member->statistics.delivered > delivered)
        return true;
    if (member->book.held.length)
        return error_set(error, FERRULE_UNREACHABLE,
                         "the latest frame on %.100s is waiting for keyd; run: ferrule status",
                         topic);
    return error_set(error, FERRULE_DENIED, "the latest frame on %.100s was refused", topic);
}

static void on_confirmation(void *context, const outcome *result)
{
    ferrule_coap *coap = context;
    coap->unconfirmed--;
    if (result->failure && coap->publish_failure.status == FERRULE_OK)
        coap->publish_failure = *result->failure;
}

static bool check_confirmations(ferrule_coap *coap, ferrule_error *error)
{
    ferrule_status status = coap->publish_failure.status;
    coap->publish_failure.status = FERRULE_OK;
    return status == FERRULE_OK || error_set(error, status, "a message was not confirmed: %s",
                                             coap->publish_failure.message);
}

static bool await_room(ferrule_coap *coap, ferrule_error *error)
{
    enum { MAX_UNCONFIRMED = 1024 };
    if (coap->in_handler)
        return coap->unconfirmed < MAX_UNCONFIRMED ||
               error_set(error, FERRULE_UNREACHABLE,
                         "too much is waiting to be sent, and a handler cannot wait for room");
    while (!caller_has_room(coap->edge))
        if (!node_wait(coap, error))
            return false;
    return true;
}

bool ferrule_coap_publish(ferrule_coap *coap, const char *topic, const void *payload, size_t size,
                          bool retain, ferrule_error *error)
{
    ferrule_error ignored;
    error = error ? error : &ignored;
    if (!node_check_path(topic, error) || !node_caller(coap, NULL, error) ||
        !await_room(coap, error) || !check_confirmations(coap, error))
        return false;
    const question asked = {.method = retain ? COAP_REQUEST_CODE_PUT : COAP_REQUEST_CODE_POST,
                            .path = topic,
                            .payload = node_seal_patiently(coap, FRAME_PUBLICATION, topic,
                                                           (bytes){payload, size}, error)};
    if (!asked.payload.size)
        return false;
    coap->unconfirmed++;
    caller_ask(coap->edge, &asked, on_confirmation, coap);
    node_send_now(coap, coap->edge);
    return true;
}

bool ferrule_coap_flush(ferrule_coap *coap, ferrule_error *error)
{
    while (coap->unconfirmed)
        if (!node_wait(coap, error))
            return false;
    return check_confirmations(coap, error);
}
