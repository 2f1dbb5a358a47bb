#include "common/runtime/pump.h"

#include <unistd.h>

#include "common/runtime/command.h"
#include "common/runtime/log.h"
#include "common/runtime/spool.h"
#include "common/sdk/member/clock.h"

enum {
    ROUND_BYTES = 256 * 1024,
    /* A lone record goes at once. Under load, rounds are this far apart, so that each is worth the
     * sink's fixed costs. */
    ROUND_INTERVAL_US = 4000,
    RETRY_MS = 200,
    SYNC_MS = 100,
    DRAIN_MS = 5000,
    FULL_PERCENT = 75,
    ROOM_PERCENT = 50,
};

struct pump {
    pump_options options;
    spool *queue;
    GThread *deliverer, *syncer;
    metric *accepted, *delivered, *retries, *spooled_bytes, *damaged_bytes;

    GMutex lock;
    GCond changed;
    _Atomic bool idle; /* the deliverer is waiting to be woken */
    _Atomic bool full, drained;
    bool stopping;
    ferrule_error trouble, disk_trouble;
};

static bool is_crowded(const pump *flow)
{
    spool_usage usage = spool_get_usage(flow->queue);
    return usage.used > usage.capacity / 100 * (flow->full ? ROOM_PERCENT : FULL_PERCENT);
}

static void update_pressure(pump *flow)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&flow->lock);
    bool full = is_crowded(flow) || flow->disk_trouble.status != FERRULE_OK;
    if (full == flow->full)
        return;
    flow->full = full;
    if (full)
        log_warning("the spool is nearly full; leaving messages with their source", "spool",
                    flow->options.name);
    flow->options.on_pressure(flow->options.source, full);
}

uint8_t *pump_reserve(pump *flow, size_t size)
{
    uint8_t *room = spool_reserve(flow->queue, size);
    if (room)
        return room;
    log_error("the spool is full; stopping, so that nothing more is acknowledged", "spool",
              flow->options.name);
    _exit(EXIT_UNREACHABLE);
}

void pump_commit(pump *flow, size_t size)
{
    spool_commit(flow->queue, size);
    ++*flow->accepted;
    if (!flow->full && is_crowded(flow))
        update_pressure(flow);
    if (flow->idle && atomic_exchange(&flow->idle, false)) {
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&flow->lock);
        g_cond_signal(&flow->changed);
    }
}

/* Retries until the round is delivered; false if told to stop first. */
static bool deliver_round(pump *flow)
{
    for (;;) {
        ferrule_error error;
        bool delivered = flow->options.deliver(flow->options.sink, &error);
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&flow->lock);
        if (delivered) {
            flow->trouble.status = FERRULE_OK;
            return true;
        }
        flow->trouble = error;
        ++*flow->retries;
        if (flow->stopping)
            return false;
        g_cond_wait_until(&flow->changed, &flow->lock, g_get_monotonic_time() + RETRY_MS * 1000);
    }
}

/* False when it is time to stop. */
static bool await_work(pump *flow, int64_t *drain_until_ms)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&flow->lock);
    for (;; g_cond_wait(&flow->changed, &flow->lock)) {
        flow->idle = true;
        bool has_work = spool_get_usage(flow->queue).waiting > 0;
        if (!has_work && !flow->stopping)
            continue;
        flow->idle = false;
        if (flow->stopping && *drain_until_ms == CLOCK_NEVER)
            *drain_until_ms = clock_steady_ms() + DRAIN_MS;
        return has_work && clock_steady_ms() < *drain_until_ms;
    }
}

static void *keep_delivering(void *context)
{
    pump *flow = context;
    int64_t drain_until_ms = CLOCK_NEVER;
    for (bool delivered = deliver_round(flow); delivered && await_work(flow, &drain_until_ms);) {
        int64_t began_us = g_get_monotonic_time(), records = 0;
        uint64_t start = spool_start(flow->queue), position = start;
        for (bytes record;
             position - start < ROUND_BYTES && spool_read(flow->queue, &position, &record);
             records++)
            flow->options.take(flow->options.sink, record);
        if (!(delivered = deliver_round(flow)))
            break;
        spool_trim(flow->queue, position);
        *flow->delivered += records;
        int64_t spare_us = began_us + ROUND_INTERVAL_US - g_get_monotonic_time();
        if (spare_us > 0 && position - start < ROUND_BYTES)
            g_usleep((gulong)spare_us);
    }
    return NULL;
}

/* Apart from delivery, so that neither a slow disk nor a frozen sink holds up the other. */
static void *keep_synced(void *context)
{
    pump *flow = context;
    for (bool last = false; !last;) {
        int64_t next_us = g_get_monotonic_time() + SYNC_MS * 1000;
        last = flow->drained;
        ferrule_error error;
        bool synced = spool_sync(flow->queue, &error);
        g_mutex_lock(&flow->lock);
        flow->disk_trouble = synced ? (ferrule_error){0} : error;
        g_mutex_unlock(&flow->lock);
        update_pressure(flow);

        spool_usage usage = spool_get_usage(flow->queue);
        *flow->spooled_bytes = (int64_t)usage.waiting;
        *flow->damaged_bytes = (int64_t)usage.damaged;
        if (!flow->drained)
            g_usleep((gulong)MAX(next_us - g_get_monotonic_time(), 0));
    }
    return NULL;
}

pump *pump_new(const pump_options *options, ferrule_error *error)
{
    spool *queue = spool_open(options->spool_path, (size_t)options->spool_megabytes << 20, error);
    if (!queue)
        return NULL;
    metrics *registry = options->registry;
    const char *name = options->name;
    pump *flow = g_new(pump, 1);
    *flow = (pump){
        .options = *options,
        .queue = queue,
        .trouble = {FERRULE_UNREACHABLE, "starting"},
        .accepted = metrics_get(registry, "ferrule_spool_accepted_total",
                                "Messages written to a spool.", "spool", name, NULL),
        .delivered = metrics_get(registry, "ferrule_spool_delivered_total",
                                 "Messages passed on from a spool.", "spool", name, NULL),
        .retries = metrics_get(registry, "ferrule_spool_retries_total",
                               "Failed attempts to pass messages on.", "spool", name, NULL),
        .spooled_bytes = metrics_get(registry, "ferrule_spool_waiting_bytes",
                                     "Bytes waiting in a spool.", "spool", name, NULL),
        .damaged_bytes =
            metrics_get(registry, "ferrule_spool_damaged_bytes_total",
                        "Bytes of a spool that failed their checksum.", "spool", name, NULL),
    };
    flow->options.name = g_strdup(name);
    g_mutex_init(&flow->lock);
    g_cond_init(&flow->changed);
    update_pressure(flow);
    flow->deliverer = g_thread_new("deliver", keep_delivering, flow);
    flow->syncer = g_thread_new("sync", keep_synced, flow);
    return flow;
}

void pump_finish(pump *flow)
{
    if (!flow || !flow->deliverer)
        return;
    g_mutex_lock(&flow->lock);
    flow->stopping = true;
    g_cond_signal(&flow->changed);
    g_mutex_unlock(&flow->lock);
    g_thread_join(g_steal_pointer(&flow->deliverer));
    flow->drained = true;
    g_thread_join(flow->syncer);
}

void pump_free(pump *flow)
{
    if (!flow)
        return;
    pump_finish(flow);
    ferrule_error error;
    if (!spool_sync(flow->queue, &error))
        log_error("cannot sync the spool", "reason", error.message);
    spool_close(flow->queue);
    g_free((char *)flow->options.name);
    g_cond_clear(&flow->changed);
    g_mutex_clear(&flow->lock);
    g_free(flow);
}

bool pump_is_ready(pump *flow, ferrule_error *problem)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&flow->lock);
    const ferrule_error *worst = flow->disk_trouble.status ? &flow->disk_trouble : &flow->trouble;
    return worst->status == FERRULE_OK || error_set(problem, worst->status, "%s", worst->message);
}
