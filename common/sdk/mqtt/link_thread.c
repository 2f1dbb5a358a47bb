/* The link's thread, which decides what its driver does next, and the news that a driver brings. */
#include "common/sdk/mqtt/link_private.h"

enum {
    TICK_MS = 50,
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 3000,
    CLOSING_MS = 2000,
    WAKE_EVERY = 16
};

void link_went_online(mqtt_link *link, link_limits limits)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    link->state = ONLINE;
    link->has_connected = link->just_connected = true;
    link->limits = limits;
    link->retry_ms = FIRST_RETRY_MS;
    link->trouble.status = FERRULE_OK;
    wake_all(link);
}

void link_went_offline(mqtt_link *link, const ferrule_error *reason)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (link->state == OFFLINE)
        return;
    if (link->state != LEAVING && !link->untried_addresses) {
        link->trouble_is_new |= link->trouble.status == FERRULE_OK;
        link->trouble = *reason;
        link->retry_at_ms = clock_steady_ms() + link->retry_ms;
        link->retry_ms = MIN(2 * link->retry_ms + g_random_int_range(0, 50), LAST_RETRY_MS);
    }
    link->state = OFFLINE;
    for (guint i = 0; i < link->subscriptions->len; i++)
        ((subscription *)link->subscriptions->pdata[i])->state = UNSENT;
    free_all(&link->urgent);
    wake_all(link);
}

void link_subscription_answered(subscription *wanted, bool accepted)
{
    mqtt_link *link = wanted->link;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (wanted->state != SENT)
        return; /* of a connection that has gone */
    wanted->state = accepted ? CONFIRMED : REFUSED;
    if (!accepted) {
        error_format(&link->trouble, FERRULE_DENIED,
                     "the broker at %s refused a subscription to %s; check its access list",
                     link->endpoint.url, wanted->filter);
        link->trouble_is_new = true;
    }
    wake_all(link);
}

void link_will_answered(mqtt_link *link, bool accepted)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (link->will_state == WILL_SENT)
        link->will_state = accepted ? WILL_LODGED : WILL_REFUSED;
    wake_all(link);
}

void link_settle(publication *message, const char *rejection)
{
    mqtt_link *link = message->link;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (rejection && link->rejection.status == FERRULE_OK)
        error_format(&link->rejection, FERRULE_DENIED,
                     "the broker at %s rejected a message on %.100s: %s", link->endpoint.url,
                     message->topic, rejection);
    g_queue_unlink(&link->in_flight, &message->node);
    link->queued_bytes -= cost_of(message);
    link->settled++;
    g_free(message);
    /* Waking for every acknowledgement would cost a context switch a message. */
    bool is_run_of_one = link->limits.window == 1 && link->waiting.length % WAKE_EVERY != 0;
    if (link->in_flight.length <= link->limits.window / 2 && !is_run_of_one)
        wake_all(link);
}

void link_requeue(publication *message)
{
    mqtt_link *link = message->link;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    g_queue_unlink(&link->in_flight, &message->node);
    GList *later = link->waiting.head;
    while (later && ((publication *)later->data)->serial < message->serial)
        later = later->next;
    g_queue_insert_before_link(&link->waiting, later, &message->node);
    wake_thread(link);
}

/* Each step is entered and left with the lock held, and calls the driver without it. */

/* The driver may need the will for some time, during which a caller may replace it. */
static const publication *copy_will(mqtt_link *link)
{
    const publication *will = link->will;
    g_free(link->will_copy);
    link->will_copy =
        will ? publication_new(link, will->topic, (bytes){will->payload, will->size}, will->flags)
             : NULL;
    return link->will_copy;
}

static void begin_connecting(mqtt_link *link)
{
    const publication *will = copy_will(link);
    link->will_state = WILL_LODGED;
    link->state = CONNECTING;
    g_mutex_unlock(&link->lock);
    link->driver->connect(link, will);
    g_mutex_lock(&link->lock);
}

static void begin_leaving(mqtt_link *link)
{
    bool for_good = link->closing;
    link->state = LEAVING;
    g_mutex_unlock(&link->lock);
    link->driver->leave(link, for_good);
    g_mutex_lock(&link->lock);
}

static void send_will(mqtt_link *link)
{
    const publication *will = copy_will(link);
    link->will_state = WILL_SENT;
    g_mutex_unlock(&link->lock);
    link->driver->change_will(link, will);
    g_mutex_lock(&link->lock);
}

static bool send_a_subscription(mqtt_link *link)
{
    for (guint i = 0; i < link->subscriptions->len; i++) {
        subscription *wanted = link->subscriptions->pdata[i];
        if (wanted->state != UNSENT)
            continue;
        wanted->state = SENT;
        g_mutex_unlock(&link->lock);
        link->driver->subscribe(link, wanted);
        g_mutex_lock(&link->lock);
        return true;
    }
    return false;
}

/* Only now, so that a long queue does not hold room that is not yet needed. */
static publication *make_room(mqtt_link *link, publication *draft)
{
    publication *roomy =
        publication_with_room(link, draft->topic, (bytes){draft->payload, draft->size},
                              draft->flags & ~MQTT_DRAFT, MQTT_LINK_DRAFT_ROOM);
    roomy->serial = draft->serial;
    g_queue_insert_before_link(&link->waiting, &draft->node, &roomy->node);
    g_queue_unlink(&link->waiting, &draft->node);
    g_free(draft);
    return roomy;
}

/* Company makes a draft longer, which must not put it over the broker's limit. */
static bool may_have_company(const mqtt_link *link, const publication *draft)
{
    return packet_size_of(draft, MQTT_LINK_DRAFT_ROOM) <= link->limits.packet_size;
}

/* Like a database's group commit: nothing waits for company, and whatever came while the link was
 * busy is finished together. No other thread takes from the queue, so the drafts stay put. */
static void finish_drafts(mqtt_link *link)
{
    publication *messages[MQTT_LINK_DRAFTS];
    bytes_writer drafts[MQTT_LINK_DRAFTS];
    size_t count = 0,
           most = may_have_company(link, link->waiting.head->data) ? MQTT_LINK_DRAFTS : 1;
    for (GList *node = link->waiting.head, *next; node && count < most; node = next) {
        publication *message = node->data;
        next = node->next;
        if (!(message->flags & MQTT_DRAFT) || (count && !may_have_company(link, message)))
            continue;
        message = messages[count] = make_room(link, message);
        drafts[count++] = (bytes_writer){.data = message->payload,
                                         .capacity = message->size + MQTT_LINK_DRAFT_ROOM,
                                         .size = message->size};
    }
    g_mutex_unlock(&link->lock);
    link->options.finish_drafts(link->options.context, drafts, count);
    g_mutex_lock(&link->lock);
    for (size_t i = 0; i < count; i++) {
        link->queued_bytes += drafts[i].size - messages[i]->size;
        messages[i]->size = drafts[i].size;
    }
}

static bool send_a_publication(mqtt_link *link)
{
    bool urgent = link->urgent.length > 0;
    if (!urgent && (link->waiting.length == 0 || link->in_flight.length >= link->limits.window))
        return false;
    if (!urgent && ((publication *)link->waiting.head->data)->flags & MQTT_DRAFT) {
        finish_drafts(link);
        return true;
    }
    publication *message = g_queue_pop_head_link(urgent ? &link->urgent : &link->waiting)->data;
    if (!urgent)
        g_queue_push_tail_link(&link->in_flight, &message->node);
    g_mutex_unlock(&link->lock);
    bool taken = link->driver->publish(link, message);
    g_mutex_lock(&link->lock);
    return taken;
}

static void call_unlocked(mqtt_link *link, void (*handler)(void *))
{
    g_mutex_unlock(&link->lock);
    if (handler)
        handler(link->options.context);
    g_mutex_lock(&link->lock);
}

static void report_trouble(mqtt_link *link)
{
    ferrule_error trouble = link->trouble;
    link->trouble_is_new = false;
    g_mutex_unlock(&link->lock);
    if (link->options.on_trouble && trouble.status != FERRULE_OK)
        link->options.on_trouble(link->options.context, &trouble);
    g_mutex_lock(&link->lock);
}

/* False if there was nothing to do. */
static bool take_a_step(mqtt_link *link, int64_t now_ms)
{
    if (link->trouble_is_new) {
        report_trouble(link);
    } else if (link->state == OFFLINE && !link->pauses && now_ms >= link->retry_at_ms) {
        begin_connecting(link);
    } else if (link->state != ONLINE || link->driver->is_busy(link)) {
        return false;
    } else if (link->pauses || link->will_state == WILL_REFUSED) {
        begin_leaving(link);
    } else if (link->will_state == WILL_NEW) {
        send_will(link);
    } else if (send_a_subscription(link)) {
        return true;
    } else if (link->just_connected) {
        link->just_connected = false;
        call_unlocked(link, link->options.on_connect);
    } else {
        return send_a_publication(link);
    }
    return true;
}

static void *run(void *data)
{
    mqtt_link *link = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    for (int64_t tick_ms = 0; !link->closing;) {
        int64_t now_ms = clock_steady_ms();
        if (now_ms >= tick_ms) {
            tick_ms = now_ms + TICK_MS;
            call_unlocked(link, link->options.on_tick);
        } else if (!take_a_step(link, now_ms) && !link->closing) {
            link->driver->attend(link, tick_ms);
        }
    }
    if (link->state == ONLINE)
        begin_leaving(link);
    int64_t deadline_ms = clock_steady_ms() + CLOSING_MS;
    while (link->state != OFFLINE && link->state != ONLINE && clock_steady_ms() < deadline_ms)
        link->driver->attend(link, deadline_ms);
    return NULL;
}

void mqtt_link_start(mqtt_link *link)
{
    link->retry_ms = FIRST_RETRY_MS;
    link->thread = g_thread_new("mqtt-link", run, link);
}
