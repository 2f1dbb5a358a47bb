/* The service around a set of job kinds: its configuration, its workers, and the queue's upkeep. */
#include "common/runtime/config_export.h"
#include "common/runtime/incidents.h"
#include "common/runtime/jobs/child.h"
#include "common/runtime/jobs/sandbox.h"
#include "common/runtime/jobs/worker.h"

enum { TICK_MS = 200, MEASURE_MS = 2000, LEASES_TO_SWEEP = 4, FIXED_SECTIONS = 3, DAY = 24 * 3600 };

/* Each kind's settings follow it. */
typedef struct {
    service_config common;
    job_limits jobs;
} job_config;

typedef struct {
    worker_commons commons;
    GPtrArray *threads;
    bus_listener *roll_call;
    timer *tick;
    int64_t next_measure_ms;
    bool is_idle; /* the queue was empty when it was last measured */
    job_sweep sweep;
    ferrule_error trouble;
} job_host;

typedef struct {
    const job_service *service;
    config_field fields[FIXED_SECTIONS + JOB_MAX_KINDS + 1];
} job_layout;

static const config_field limit_fields[] = {
    CONFIG_FIELD(job_limits, workers, CONFIG_NUMBER, .fallback = "2", .least = 1, .most = 256),
    CONFIG_FIELD(job_limits, attempts, CONFIG_NUMBER, .fallback = "3", .least = 1, .most = 100),
    CONFIG_FIELD(job_limits, lease, CONFIG_LENGTH, .fallback = "15s"),
    CONFIG_FIELD(job_limits, time_limit, CONFIG_LENGTH, .fallback = "30m"),
    CONFIG_FIELD(job_limits, memory_megabytes, CONFIG_NUMBER, .fallback = "2048", .least = 16,
                 .most = 1 << 20),
    {0},
};

static bool check_config(const void *config, ferrule_error *error)
{
    return ((const job_config *)config)->jobs.time_limit <= 7 * DAY ||
           error_set(error, FERRULE_INVALID, "jobs.time_limit is at most 7d");
}

/* A failed measurement may mean that NATS came back empty, so the queue is then made again. */
static void tick(void *context)
{
    job_host *host = context;
    worker_commons *commons = &host->commons;
    if (commons->may_take && clock_steady_ms() < host->next_measure_ms)
        return;
    uint64_t depth = 0;
    commons->may_take =
        (commons->may_take ||
         (incidents_ensure(commons->context->bus, &host->trouble) &&
          job_queue_ensure(commons->queue, commons->orders.limits->lease, &host->trouble))) &&
        job_queue_depth(commons->queue, &depth, &host->trouble);
    if (commons->may_take)
        *metrics_get(commons->context->metrics, "ferrule_jobs_queued",
                     "Jobs that are waiting or running, at any replica.", "program",
                     commons->queue->service, NULL) = (int64_t)depth;
    host->is_idle = commons->may_take && depth == 0;
    if (host->is_idle)
        job_queue_sweep(commons->queue, &host->sweep, clock_steady_ms(),
                        (int64_t)commons->orders.limits->lease * LEASES_TO_SWEEP * 1000);
    host->next_measure_ms = clock_steady_ms() + MEASURE_MS;
}

static void on_roll_call(void *context, natsMsg *taken)
{
    const job_host *host = context;
    g_autoptr(natsMsg) request = taken;
    pb_job_roll_call answer = pb_job_roll_call_empty();
    answer.idle = host->is_idle;
    if (host->commons.may_take && natsMsg_GetReply(request))
        bus_publish(host->commons.context->bus, natsMsg_GetReply(request), NULL, &answer);
}

static void stop(void *state)
{
    job_host *host = state;
    timer_free(host->tick);
    bus_listener_free(host->roll_call);
    host->commons.stopping = true;
    g_ptr_array_unref(host->threads);
    job_queue_free(host->commons.queue);
    json_decref(host->commons.orders.settings);
    json_decref(host->commons.orders.paths);
    g_mutex_clear(&host->commons.durations_lock);
    g_free(host);
}

static void join(void *thread)
{
    g_thread_join(thread);
}

static runner_orders draw_up_orders(const job_layout *layout, const job_config *config)
{
    runner_orders orders = {layout->service, &config->jobs, json_array(), json_array()};
    for (const config_field *section = layout->fields + FIXED_SECTIONS; section->key; section++)
        json_array_append_new(
            orders.settings,
            config_export(section->fields, (const char *)config + section->offset, orders.paths));
    return orders;
}

static void *start(const service_context *context, const void *config, ferrule_error *error)
{
    const job_layout *layout = context->particulars;
    job_host *host = g_new0(job_host, 1);
    worker_commons *commons = &host->commons;
    commons->context = context;
    commons->cache_secret = ((const job_config *)config)->common.bus.password;
    commons->queue = job_queue_new(context->bus, layout->service->name);
    commons->orders = draw_up_orders(layout, config);
    commons->durations = metrics_add_histogram(context->metrics, "ferrule_job_duration_seconds",
                                               "From taking a job to storing its result.");
    g_mutex_init(&commons->durations_lock);
    host->threads = g_ptr_array_new_with_free_func(join);
    host->trouble = (ferrule_error){FERRULE_UNREACHABLE, "starting"};
    host->tick = timer_new(context->loop, TICK_MS, tick, host);
    if (!(host->roll_call = bus_listen(context->bus, context->loop, commons->queue->workers,
                                       CONSUMER_WORKERS, on_roll_call, host, error))) {
        stop(host);
        return NULL;
    }
    if (!sandbox_can_limit_files())
        log_warning("this kernel has no Landlock, so jobs can read whatever this service can");
    for (uint32_t i = 0; i < commons->orders.limits->workers; i++)
        g_ptr_array_add(host->threads, worker_start(commons));
    return host;
}

static bool is_ready(void *state, ferrule_error *problem)
{
    const job_host *host = state;
    *problem = host->trouble;
    return host->commons.may_take;
}

static size_t aligned(size_t size)
{
    return (size + _Alignof(max_align_t) - 1) / _Alignof(max_align_t) * _Alignof(max_align_t);
}

int job_service_main(const job_service *service, int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], CHILD_OPTION) == 0)
        return child_main(service);
    job_layout layout = {service,
                         {SERVICE_CONFIG_FIELDS,
                          CONFIG_FIELD(job_config, jobs, CONFIG_SECTION, .fields = limit_fields)}};
    size_t size = aligned(sizeof(job_config));
    for (size_t i = 0; service->kinds[i]; i++) {
        const job_kind *kind = service->kinds[i];
        layout.fields[FIXED_SECTIONS + i] =
            (config_field){kind->name, CONFIG_SECTION, size, .fields = kind->fields};
        size += aligned(kind->settings_size);
    }
    g_autofree char *upper = g_ascii_strup(service->name, -1),
                    *prefix = g_strconcat("FERRULE_", upper, NULL);
    const service_definition definition = {
        .name = service->name,
        .summary = service->summary,
        .environment_prefix = prefix,
        .fields = layout.fields,
        .config_size = size,
        .particulars = &layout,
        .check_config = check_config,
        .start = start,
        .is_ready = is_ready,
        .stop = stop,
    };
    return service_main(&definition, argc, argv);
}
