/* Replicas hear each other's heartbeats and deal the partitions out in the order of their names.
 * That only says who should hold what; the leases decide who does. */
#include "common/runtime/telemetry.h"
#include "services/anomalyd/lookout.h"
#include "services/anomalyd/tenancy.h"

enum { TICK_MS = 100, HEARTBEAT_MS = 500 };

typedef struct {
    const service_context *context;
    partition_commons commons;
    GHashTable *peers; /* replica -> when it was last heard */
    bus_listener *heartbeats;
    timer *tick;
    int64_t next_heartbeat_ms;
    uint64_t epoch;      /* of the bus when the streams were last seen to exist */
    tenancy *plots;      /* the partitions, and then the lookout */
    uint32_t partitions; /* 0 until the telemetry stream has been found */
    uint32_t rank, replicas;
    ferrule_error trouble;
} anomalyd;

static void beat(anomalyd *service, bool leaving)
{
    pb_heartbeat heartbeat = pb_heartbeat_empty();
    heartbeat.replica = (char *)service->context->instance;
    heartbeat.leaving = leaving;
    bus_publish(service->context->bus, SUBJECT_ANOMALYD_ALIVE, NULL, &heartbeat);
    service->next_heartbeat_ms = clock_steady_ms() + HEARTBEAT_MS;
}

static void on_heartbeat(void *context, natsMsg *taken)
{
    anomalyd *service = context;
    g_autoptr(natsMsg) message = taken;
    g_autoptr(pb_heartbeat) heartbeat = pb_heartbeat_unpack(bus_data(message));
    int64_t now_ms = clock_steady_ms();
    if (!heartbeat || strcmp(heartbeat->replica, service->context->instance) == 0)
        return;
    if (heartbeat->leaving)
        g_hash_table_remove(service->peers, heartbeat->replica);
    else if (g_hash_table_insert(service->peers, g_strdup(heartbeat->replica),
                                 g_memdup2(&now_ms, sizeof now_ms)))
        beat(service, false); /* so that a newcomer hears of us at once */
}

static void count_replicas(anomalyd *service)
{
    int64_t oldest_ms = clock_steady_ms() - service->commons.config->lease * INT64_C(1000);
    GHashTableIter peers;
    g_hash_table_iter_init(&peers, service->peers);
    service->rank = 0;
    for (void *name, *heard_ms; g_hash_table_iter_next(&peers, &name, &heard_ms);) {
        if (*(int64_t *)heard_ms < oldest_ms)
            g_hash_table_iter_remove(&peers);
        else
            service->rank += strcmp(name, service->context->instance) < 0;
    }
    service->replicas = g_hash_table_size(service->peers) + 1;
}

static uint32_t count_plots(const anomalyd *service)
{
    return service->partitions ? service->partitions + 1 : 0;
}

static bool is_wanted(const anomalyd *service, uint32_t plot)
{
    return plot % service->replicas == service->rank &&
           (plot < service->partitions || service->commons.config->traffic.enabled);
}

static void end_tenancies(anomalyd *service)
{
    for (uint32_t i = 0; i < count_plots(service); i++)
        tenancy_end(&service->plots[i]);
    g_clear_pointer(&service->plots, g_free);
    service->partitions = 0;
}

/* Looks again after each reconnection, since NATS may have come back with nothing. */
static bool find_partitions(anomalyd *service)
{
    bus *link = service->context->bus;
    uint64_t epoch = bus_epoch(link);
    if (service->partitions && service->epoch == epoch)
        return true;
    uint32_t count = tenancy_ensure_streams(link, service->commons.config, &service->trouble)
                         ? telemetry_count_partitions(link, &service->trouble)
                         : 0;
    if (count == 0)
        return false;
    if (count != service->partitions) {
        end_tenancies(service);
        service->plots = g_new(tenancy, count + 1);
        service->partitions = count;
        for (uint32_t i = 0; i <= count; i++)
            service->plots[i] = (tenancy){.commons = &service->commons,
                                          .number = i < count ? i : LOOKOUT_NUMBER,
                                          .kind = i < count ? &partition_kind : &lookout_kind,
                                          .trouble = {FERRULE_UNREACHABLE, "starting"}};
    }
    service->epoch = epoch;
    service->trouble.status = FERRULE_OK;
    return true;
}

static gboolean is_unused(void *digest, void *model G_GNUC_UNUSED, void *context)
{
    const anomalyd *service = context;
    for (uint32_t i = 0; i < service->partitions; i++)
        if (service->plots[i].tenant &&
            strcmp(partition_model(service->plots[i].tenant), digest) == 0)
            return false;
    return true;
}

static void update_gauges(const anomalyd *service)
{
    uint64_t owned = 0, backlog = 0, with_model = 0;
    monitor_totals sum = {0};
    for (uint32_t i = 0; i < service->partitions; i++) {
        const partition *shard = service->plots[i].tenant;
        if (!shard)
            continue;
        monitor_totals totals = partition_totals(shard);
        owned++;
        backlog += partition_backlog(shard);
        with_model += *partition_model(shard) != '\0';
        sum.messages += totals.messages;
        sum.unreadable += totals.unreadable;
        sum.over_limit += totals.over_limit;
        sum.series += totals.series;
        sum.learning += totals.learning;
        sum.open_incidents += totals.open_incidents;
    }
    const struct {
        const char *name, *help;
        uint64_t value;
    } gauges[] = {
        {"ferrule_anomalyd_partitions", "Partitions that this replica holds.", owned},
        {"ferrule_anomalyd_model_partitions", "Those of them that use a trained model.",
         with_model},
        {"ferrule_anomalyd_backlog_batches", "Stored batches that they have yet to read.", backlog},
        {"ferrule_anomalyd_messages", "Messages that they have ever scored, whoever held them.",
         sum.messages},
        {"ferrule_anomalyd_unreadable_messages", "Those of them that held no number.",
         sum.unreadable},
        {"ferrule_anomalyd_readings_over_limit", "Readings that they turned away at max_series.",
         sum.over_limit},
        {"ferrule_anomalyd_series", "Series in them.", sum.series},
        {"ferrule_anomalyd_learning_series", "Series that cannot alarm yet.", sum.learning},
        {"ferrule_anomalyd_open_incidents", "Incidents now open.", sum.open_incidents},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++)
        *metrics_get(service->context->metrics, gauges[i].name, gauges[i].help, NULL) =
            (int64_t)gauges[i].value;
}

static void tick(void *context)
{
    anomalyd *service = context;
    if (!bus_is_connected(service->context->bus, NULL) || !find_partitions(service))
        return;
    count_replicas(service);
    for (uint32_t i = 0; i < count_plots(service); i++) {
        if (clock_steady_ms() >= service->next_heartbeat_ms)
            beat(service, false);
        tenancy_tick(&service->plots[i], is_wanted(service, i));
    }
    g_hash_table_foreach_remove(service->commons.models, is_unused, service);
    update_gauges(service);
    lookout_measure(service->plots[service->partitions].tenant, service->context->metrics);
}

static void stop(void *state)
{
    anomalyd *service = state;
    timer_free(service->tick);
    bus_listener_free(service->heartbeats);
    end_tenancies(service);
    beat(service, true);
    partition_commons_clear(&service->commons);
    g_hash_table_unref(service->peers);
    g_free(service);
}

static void *start(const service_context *context, const void *config, ferrule_error *error)
{
    anomalyd *service = g_new(anomalyd, 1);
    *service = (anomalyd){
        .context = context,
        .peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .tick = timer_new(context->loop, TICK_MS, tick, service),
        .replicas = 1,
        .trouble = {FERRULE_UNREACHABLE, "starting"},
    };
    if (partition_commons_init(&service->commons, context, config, error) &&
        (service->heartbeats = bus_listen(context->bus, context->loop, SUBJECT_ANOMALYD_ALIVE, NULL,
                                          on_heartbeat, service, error)))
        return service;
    stop(service);
    return NULL;
}

static bool is_ready(void *state, ferrule_error *problem)
{
    const anomalyd *service = state;
    *problem = service->trouble;
    for (uint32_t i = 0; i < count_plots(service) && problem->status == FERRULE_OK; i++) {
        const tenancy *plot = &service->plots[i];
        if (plot->tenant && !plot->kind->is_ready(plot->tenant, problem))
            return false;
        if (!plot->tenant && is_wanted(service, i))
            return error_set(problem, FERRULE_UNREACHABLE, "%s",
                             plot->trouble.status ? plot->trouble.message
                                                  : "taking over a partition");
    }
    return problem->status == FERRULE_OK;
}

int main(int argc, char **argv)
{
    static const service_definition definition = {
        .name = "anomalyd",
        .summary = "Watches all traffic for floods and covert channels, and monitored groups for "
                   "sensor faults.",
        .environment_prefix = "FERRULE_ANOMALYD",
        .fields = anomalyd_config_fields,
        .config_size = sizeof(anomalyd_config),
        .start = start,
        .is_ready = is_ready,
        .stop = stop,
    };
    return service_main(&definition, argc, argv);
}
