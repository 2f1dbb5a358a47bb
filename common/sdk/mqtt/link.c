#include "common/sdk/mqtt/link_private.h"

static void subscription_free(void *data)
{
    g_free(((subscription *)data)->filter);
    g_free(data);
}

static bool create_driver(mqtt_link *link, const char *client_id, ferrule_error *error)
{
    uint64_t random;
    crypto_random(&random, sizeof random);
    g_autofree char *drawn_id = g_strdup_printf("ferrule%016" G_GINT64_MODIFIER "x", random);
    link->driver = link->endpoint.datagrams ? &link_sn_driver : &link_paho_driver;
    return link->driver->create(link, client_id ? client_id : drawn_id, error);
}

mqtt_link *mqtt_link_new(const mqtt_link_options *options, ferrule_error *error)
{
    mqtt_link *link = g_new0(mqtt_link, 1);
    link->options = *options;
    link->bell = -1;
    link->subscriptions = g_ptr_array_new_with_free_func(subscription_free);
    g_mutex_init(&link->lock);
    g_cond_init(&link->work);
    g_cond_init(&link->progress);
    if (!mqtt_endpoint_init(&link->endpoint, options, error) ||
        !create_driver(link, options->client_id, error)) {
        mqtt_link_free(link);
        return NULL;
    }
    return link;
}

void mqtt_link_close(mqtt_link *link)
{
    if (!link)
        return;
    g_mutex_lock(&link->lock);
    link->closing = true;
    wake_all(link);
    g_mutex_unlock(&link->lock);
    if (link->thread)
        g_thread_join(g_steal_pointer(&link->thread));
    if (link->transport)
        link->driver->destroy(link);
    link->transport = NULL;
}

void mqtt_link_free(mqtt_link *link)
{
    if (!link)
        return;
    mqtt_link_close(link);
    free_all(&link->urgent);
    free_all(&link->waiting);
    free_all(&link->in_flight);
    g_free(link->will);
    g_free(link->will_copy);
    file_close(link->bell);
    g_ptr_array_unref(link->subscriptions);
    mqtt_endpoint_clear(&link->endpoint);
    g_cond_clear(&link->progress);
    g_cond_clear(&link->work);
    g_mutex_clear(&link->lock);
    g_free(link);
}

void mqtt_link_subscribe(mqtt_link *link, const char *filter, int flags)
{
    subscription *wanted = g_new(subscription, 1);
    *wanted = (subscription){link, g_strdup(filter), flags, UNSENT};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    g_ptr_array_add(link->subscriptions, wanted);
    wake_thread(link);
}

void mqtt_link_publish(mqtt_link *link, const char *topic, bytes payload, int flags)
{
    g_autofree publication *message = publication_new(link, topic, payload, flags);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (!(flags & MQTT_URGENT)) {
        message->serial = link->serial++;
        link->queued_bytes += cost_of(message);
        g_queue_push_tail_link(&link->waiting, &g_steal_pointer(&message)->node);
    } else if (link->state == ONLINE) {
        g_queue_push_tail_link(&link->urgent, &g_steal_pointer(&message)->node);
    }
    if (flags & MQTT_URGENT || link->in_flight.length < link->limits.window)
        wake_thread(link);
}

void mqtt_link_set_will(mqtt_link *link, const char *topic, bytes payload, int flags)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    g_free(link->will);
    link->will = publication_new(link, topic, payload, flags);
    link->will_state = WILL_NEW;
    wake_thread(link);
}

void mqtt_link_pause(mqtt_link *link, bool paused)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    link->pauses += paused ? 1 : -1;
    wake_thread(link);
}

bool mqtt_link_is_paused(mqtt_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return link->pauses > 0;
}

bool mqtt_link_uses_datagrams(const mqtt_link *link)
{
    return link->endpoint.datagrams;
}

static bool is_ready(const mqtt_link *link)
{
    for (guint i = 0; i < link->subscriptions->len; i++)
        if (((subscription *)link->subscriptions->pdata[i])->state != CONFIRMED)
            return false;
    return link->state == ONLINE && link->will_state == WILL_LODGED;
}

bool mqtt_link_is_ready(mqtt_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return is_ready(link);
}

size_t mqtt_link_queued_bytes(mqtt_link *link)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return link->queued_bytes;
}

static ferrule_error why_not_ready(const mqtt_link *link)
{
    ferrule_error reason = link->trouble;
    if (reason.status == FERRULE_OK)
        error_format(&reason, FERRULE_UNREACHABLE, "the broker at %s is not answering",
                     link->endpoint.url);
    return reason;
}

/* A first connection that fails is reported at once; later ones may be a broker restarting. */
bool mqtt_link_await_ready(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    while (!is_ready(link)) {
        ferrule_status status = link->trouble.status;
        bool hopeless =
            status != FERRULE_OK && (status != FERRULE_UNREACHABLE || !link->has_connected);
        if (hopeless || !wait_until(link, &link->progress, deadline_ms))
            return error_set(error, why_not_ready(link).status, "%s", why_not_ready(link).message);
    }
    return true;
}

static bool await_queue_within(mqtt_link *link, size_t limit, uint32_t timeout_ms,
                               ferrule_error *error)
{
    while (link->queued_bytes > limit) {
        uint64_t settled = link->settled;
        int64_t deadline_ms = clock_steady_ms() + timeout_ms;
        while (link->settled == settled && wait_until(link, &link->progress, deadline_ms))
            continue;
        if (link->settled == settled)
            return error_set(error, FERRULE_UNREACHABLE, "%s", why_not_ready(link).message);
    }
    return true;
}

bool mqtt_link_await_room(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    return await_queue_within(link, MQTT_LINK_QUEUE_BYTES, timeout_ms, error);
}

bool mqtt_link_await_sent(mqtt_link *link, uint32_t timeout_ms, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&link->lock);
    if (!await_queue_within(link, 0, timeout_ms, error))
        return false;
    ferrule_status status = link->rejection.status;
    link->rejection.status = FERRULE_OK;
    return status == FERRULE_OK || error_set(error, status, "%s", link->rejection.message);
}
