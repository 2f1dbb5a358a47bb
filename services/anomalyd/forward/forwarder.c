/* The stream of incidents is the durable queue, and the bookmark stays before the first event that
 * is not settled.
 *
 * Events go in order while the destination takes them or is away. One that it refuses keeps its
 * place while the others are tried, since the fault may be the destination's; only when it has been
 * refused time and again, with others accepted in between, is it set aside. A close never overtakes
 * its own opening.
 *
 * A mute withholds an opening, and the close too if that falls within a mute. An alert of which the
 * destination has heard is always closed there. */
#include "services/anomalyd/forward/forwarder.h"

#include "common/runtime/log.h"
#include "common/runtime/loop.h"
#include "common/runtime/timer.h"
#include "common/sdk/member/clock.h"
#include "services/anomalyd/forward/format.h"

enum {
    TICK_MS = 100,
    ROUND_MS = 200, /* of sending, between two saves of the bookmark */
    REVIEW_MS = 1000,
    FIRST_RETRY_MS = 250,
    LAST_RETRY_MS = 30 * 1000,
    MAX_STRIKES = 3,
    RESEND_BATCH = 256,
};

typedef struct {
    alert event;
    follower_position previous; /* where the bookmark stays while this is the first */
    uint64_t accepted_before;   /* the forwarder's count when this was last refused */
    unsigned strikes;
} errand;

typedef struct {
    forwarder_options options;
    event_loop *loop;
    alert_book *book;
    timer *tick;
    ferrule_error failure;

    GQueue errands;
    GList *next;          /* the errand to try; NULL for the first */
    GHashTable *openings; /* the ids of the openings among the errands */
    follower_position latest;
    uint64_t accepted;
    bool started, unsaved, was_refused;
    int64_t retry_ms, retry_at_ms, review_at_ms, resend_at_ms, next_complaint_ms;
} forwarder;

static void errand_free(void *data)
{
    message_free(((errand *)data)->event.incident);
    g_free(data);
}

static void add_errand(forwarder *job, alert event)
{
    errand *task = g_new(errand, 1);
    event.incident = message_copy(event.incident);
    *task = (errand){.event = event, .previous = job->latest};
    g_queue_push_tail(&job->errands, task);
    if (job->was_refused && !job->next) { /* it need not sit out another's back-off */
        job->next = job->errands.tail;
        job->retry_at_ms = 0;
    }
    if (!event.incident->closed_ms)
        g_hash_table_add(job->openings, g_strdup(event.incident->id));
}

/* A stream that was made anew repeats sequences, but not times. */
static void on_event(void *context, const alert *changed)
{
    forwarder *job = context;
    if (changed->position.sequence <= job->latest.sequence &&
        changed->position.time_ns <= job->latest.time_ns)
        return;
    if (job->started || !job->options.skip_stored)
        add_errand(job, *changed);
    job->latest = changed->position;
    job->unsaved = true;
}

static bool is_muted(const forwarder *job, const alert *event)
{
    return alert_book_is_muted(job->book, event->incident, clock_wall_ms()) ||
           alert_book_is_muted(job->book, event->incident, event->position.time_ns / 1000000);
}

static bool is_withheld(const forwarder *job, const alert *event)
{
    GHashTable *withheld = job->options.mark->withheld;
    bool may_be = event->incident->closed_ms ? g_hash_table_contains(withheld, event->incident->id)
                                             : g_hash_table_size(withheld) < BOOKMARK_MAX_WITHHELD;
    return may_be && is_muted(job, event);
}

/* Queues the withheld alerts that are still open and no longer muted. */
static void review_withheld(forwarder *job)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, job->options.mark->withheld);
    for (void *id; g_hash_table_iter_next(&all, &id, NULL);) {
        const alert *found = alert_book_find(job->book, id);
        if (!found)
            g_hash_table_iter_remove(&all);
        else if (!found->incident->closed_ms && !g_hash_table_contains(job->openings, id) &&
                 !alert_book_is_muted(job->book, found->incident, clock_wall_ms()))
            add_errand(job, (alert){.incident = found->incident, .first_kind = found->first_kind});
    }
    job->review_at_ms = clock_steady_ms() + REVIEW_MS;
}

static void settle(forwarder *job, GList *node, const char *result, bool withheld)
{
    const pb_incident *incident = ((errand *)node->data)->event.incident;
    const char *state = incident->closed_ms ? "closed" : "open";
    if (withheld && !incident->closed_ms)
        g_hash_table_add(job->options.mark->withheld, g_strdup(incident->id));
    else
        g_hash_table_remove(job->options.mark->withheld, incident->id);
    command_report(job->options.line,
                   json_pack("{ss ss ss}", "id", incident->id, "state", state, "result", result),
                   "%s %s: %s", incident->id, state, result);
    if (!incident->closed_ms)
        g_hash_table_remove(job->openings, incident->id);
    errand_free(node->data);
    g_queue_delete_link(&job->errands, node);
    job->unsaved = true;
}

static void back_off(forwarder *job, const ferrule_error *trouble)
{
    if (!job->retry_ms || log_is_due(&job->next_complaint_ms))
        log_warning("cannot forward; trying again", "destination",
                    destination_name(job->options.target), "reason", trouble->message, "waiting",
                    LOG_NUMBER(job->errands.length));
    job->retry_ms = CLAMP(2 * job->retry_ms, FIRST_RETRY_MS, LAST_RETRY_MS);
    job->retry_at_ms =
        clock_steady_ms() + MAX(job->retry_ms, destination_asked_pause_ms(job->options.target));
}

static bool set_aside(forwarder *job, GList *node, const ferrule_error *reason)
{
    const alert *event = &((errand *)node->data)->event;
    g_autoptr(json_t) record = format_webhook(event);
    if (!bookmark_set_aside(job->options.mark, record, &job->failure))
        return false;
    log_error("the destination will not take an alert; set aside", "id", event->incident->id,
              "reason", reason->message, "file", job->options.mark->rejected_path);
    settle(job, node, "rejected", false);
    return true;
}

static bool has_struck_out(const forwarder *job, errand *task)
{
    task->strikes += task->strikes == 0 || job->accepted > task->accepted_before;
    task->accepted_before = job->accepted;
    return task->strikes > MAX_STRIKES;
}

/* False if that ends the round. */
static bool run_errand(forwarder *job, GList *node)
{
    errand *task = node->data;
    const alert *event = &task->event;
    job->next = node->next;
    if (event->incident->closed_ms && g_hash_table_contains(job->openings, event->incident->id))
        return true;
    if (is_withheld(job, event)) {
        settle(job, node, "muted", true);
        return true;
    }
    ferrule_error trouble;
    delivery outcome = destination_send(job->options.target, &event, 1, &trouble);
    job->was_refused = outcome == DELIVERY_REFUSED;
    if (outcome == DELIVERY_ACCEPTED) {
        job->accepted++;
        job->retry_ms = 0;
        settle(job, node, "forwarded", false);
        return true;
    }
    if (outcome == DELIVERY_REJECTED || (outcome == DELIVERY_REFUSED && has_struck_out(job, task)))
        return set_aside(job, node, &trouble);
    if (outcome == DELIVERY_AWAY)
        job->next = NULL;
    back_off(job, &trouble);
    return false;
}

static bool is_firing(const forwarder *job, const pb_incident *incident)
{
    return !incident->closed_ms && !g_hash_table_contains(job->openings, incident->id) &&
           !g_hash_table_contains(job->options.mark->withheld, incident->id);
}

/* For a destination that forgets an open alert, by design or by restarting. */
static void resend_open_alerts(forwarder *job)
{
    const GPtrArray *alerts = alert_book_alerts(job->book);
    const alert *batch[RESEND_BATCH];
    for (guint i = 0; i < alerts->len;) {
        size_t count = 0;
        for (; i < alerts->len && count < RESEND_BATCH; i++)
            if (is_firing(job, ((alert *)alerts->pdata[i])->incident))
                batch[count++] = alerts->pdata[i];
        ferrule_error trouble;
        if (count &&
            destination_send(job->options.target, batch, count, &trouble) == DELIVERY_AWAY) {
            back_off(job, &trouble);
            return;
        }
    }
    job->resend_at_ms = clock_steady_ms() + destination_resend_ms(job->options.target);
}

static void send_round(forwarder *job)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= job->review_at_ms)
        review_withheld(job);
    if (job->errands.length == 0) /* or a withheld alert's close may still be waiting */
        alert_book_drop_closed(job->book);
    if (now_ms >= job->retry_at_ms && now_ms >= job->resend_at_ms)
        resend_open_alerts(job);
    if (now_ms < job->retry_at_ms)
        return;
    while (job->errands.length && run_errand(job, job->next ? job->next : job->errands.head)) {
        if (clock_steady_ms() - now_ms > ROUND_MS) {
            timer_hurry(job->tick);
            return;
        }
    }
}

static bool save(forwarder *job)
{
    const errand *first = g_queue_peek_head(&job->errands);
    job->options.mark->position = first ? first->previous : job->latest;
    job->unsaved = false;
    return bookmark_save(job->options.mark, &job->failure);
}

static void tick(void *context)
{
    forwarder *job = context;
    ferrule_error trouble;
    if (!bus_is_connected(job->options.session->link, &trouble)) {
        if (trouble.status == FERRULE_DENIED)
            job->failure = trouble;
        else if (log_is_due(&job->next_complaint_ms))
            log_warning("cannot read new alerts", "reason", trouble.message);
    }
    if (!job->started && alert_book_has_caught_up(job->book) && save(job)) {
        job->started = true;
        log_info("forwarding", "destination", destination_name(job->options.target), "waiting",
                 LOG_NUMBER(job->errands.length));
    }
    if (job->started)
        send_round(job);
    if (job->started && job->unsaved)
        save(job);
    fflush(stdout);
    if (job->failure.status != FERRULE_OK)
        event_loop_stop(job->loop);
}

bool forwarder_run(const forwarder_options *options, ferrule_error *error)
{
    g_autoptr(event_loop) loop = event_loop_new();
    g_autoptr(GHashTable) openings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    forwarder job = {.options = *options,
                     .loop = loop,
                     .openings = openings,
                     .latest = options->mark->position,
                     .resend_at_ms = destination_resend_ms(options->target) ? 0 : CLOCK_NEVER,
                     .next_complaint_ms = clock_steady_ms() + REVIEW_MS};
    g_autoptr(alert_book) book = job.book =
        alert_book_new(options->session, &loop->uv, &(alert_book_options){on_event, &job});
    job.tick = timer_new(&loop->uv, TICK_MS, tick, &job);
    event_loop_run(loop);
    timer_free(job.tick);
    g_queue_clear_full(&job.errands, errand_free);
    *error = job.failure;
    return job.failure.status == FERRULE_OK;
}
