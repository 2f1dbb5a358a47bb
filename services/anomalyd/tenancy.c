#include "services/anomalyd/tenancy.h"

#include "services/anomalyd/incident_store.h"
#include "services/anomalyd/model_store.h"

enum { LOOK_MS = 200, RENEWALS_PER_LEASE = 5 };

bool tenancy_ensure_streams(bus *link, const anomalyd_config *config, ferrule_error *error)
{
    const stream_plan leases = {.name = STREAM_LEASES,
                                .subject = SUBJECT_LEASES "*",
                                .max_megabytes = 16,
                                .latest_only = true};
    const stream_plan checkpoints = {.name = STREAM_CHECKPOINTS,
                                     .subject = SUBJECT_CHECKPOINTS ">",
                                     .max_megabytes = config->checkpoint_megabytes,
                                     .refuse_when_full = true};
    return stream_ensure(link, &leases, error) && stream_ensure(link, &checkpoints, error) &&
           incidents_ensure(link, error) && model_store_ensure(link, error);
}

static const service_context *service_of(const tenancy *plot)
{
    return plot->commons->service;
}

static int64_t lease_ms(const tenancy *plot)
{
    return plot->commons->config->lease * INT64_C(1000);
}

static char *subject_of(const tenancy *plot)
{
    return g_strdup_printf(SUBJECT_LEASES "%u", plot->number);
}

/* Any user of the bus can have NATS send its answer to a lease's subject. That is no lease, and the
 * last real one stands. */
static bool read_lease(tenancy *plot)
{
    g_autofree char *subject = subject_of(plot);
    g_autoptr(GByteArray) stored = NULL;
    uint64_t sequence;
    if (!stream_get_last(service_of(plot)->bus, STREAM_LEASES, subject, &sequence, &stored,
                         &plot->trouble))
        return false;
    if (!plot->lease || sequence != plot->sequence)
        plot->unchanged_since_ms = clock_steady_ms();
    pb_lease *found = stored ? pb_lease_unpack(bytes_of_array(stored)) : pb_lease_new();
    bool is_stray = stored && (!found || stored->len == 0);
    if (is_stray && plot->lease) {
        message_free(found);
    } else {
        message_free(plot->lease);
        plot->lease = found ? found : pb_lease_new();
    }
    plot->sequence = sequence;
    return true;
}

static bool is_ours(const tenancy *plot)
{
    return strcmp(plot->lease->owner, service_of(plot)->instance) == 0;
}

static void let_go(tenancy *plot)
{
    g_clear_pointer(&plot->tenant, plot->kind->close);
}

static stream_outcome write_once(tenancy *plot, const char *owner,
                                 const pb_checkpoint_name *checkpoint)
{
    pb_lease lease = pb_lease_empty();
    lease.owner = (char *)owner;
    lease.checkpoint = (pb_checkpoint_name *)(checkpoint ? checkpoint : plot->lease->checkpoint);
    g_autofree char *subject = subject_of(plot);
    g_autoptr(GByteArray) packed = message_pack(&lease);
    stream_outcome outcome = stream_append(service_of(plot)->bus, subject, bytes_of_array(packed),
                                           &plot->sequence, &plot->trouble);
    if (outcome == STREAM_STORED) {
        message_free(plot->lease);
        plot->lease = pb_lease_unpack(bytes_of_array(packed));
        plot->trouble.status = FERRULE_OK;
        plot->next_look_ms = clock_steady_ms() + lease_ms(plot) / RENEWALS_PER_LEASE;
    }
    return outcome;
}

/* With no `checkpoint`, the lease keeps the one it names. A conflict may be with a write of our own
 * whose answer was lost; any other ends the tenancy. */
static bool write_lease(tenancy *plot, const char *owner, const pb_checkpoint_name *checkpoint)
{
    stream_outcome outcome = write_once(plot, owner, checkpoint);
    if (outcome != STREAM_CONFLICT || !read_lease(plot))
        return outcome == STREAM_STORED;
    if (is_ours(plot))
        return write_once(plot, owner, checkpoint) == STREAM_STORED;
    if (plot->tenant)
        log_warning("another replica has taken a partition", "partition", LOG_NUMBER(plot->number));
    let_go(plot);
    return false;
}

static bool checkpoint(tenancy *plot, const char *owner)
{
    bool changed = plot->kind->has_changed(plot->tenant);
    g_autoptr(pb_checkpoint_name) name =
        changed ? plot->kind->save(plot->tenant, &plot->trouble) : NULL;
    if (changed && !name) {
        log_warning("cannot write a checkpoint", "partition", LOG_NUMBER(plot->number), "reason",
                    plot->trouble.message);
        return false;
    }
    if (!write_lease(plot, owner, name))
        return false;
    if (name)
        checkpoint_drop_older((checkpoint_shelf){service_of(plot)->bus, NULL, plot->number}, name);
    return true;
}

static void schedule_checkpoint(tenancy *plot)
{
    /* Scattered, so that the partitions do not all stop to write at once. */
    double interval_ms = plot->commons->config->checkpoint_interval * 1000.0;
    plot->next_checkpoint_ms =
        clock_steady_ms() + (int64_t)(interval_ms * g_random_double_range(0.5, 1));
}

static bool is_checkpoint_due(const tenancy *plot, int64_t now_ms)
{
    return now_ms >= plot->next_checkpoint_ms ||
           (plot->kind->must_save_now && plot->kind->must_save_now(plot->tenant));
}

static void try_to_take(tenancy *plot)
{
    if (!read_lease(plot))
        return;
    if (*plot->lease->owner && !is_ours(plot) &&
        clock_steady_ms() - plot->unchanged_since_ms < lease_ms(plot)) {
        error_format(&plot->trouble, FERRULE_UNREACHABLE,
                     "waiting for replica %s to give up partition %u", plot->lease->owner,
                     plot->number);
        return;
    }
    if (!write_lease(plot, service_of(plot)->instance, NULL))
        return;
    plot->tenant =
        plot->kind->open(plot->commons, plot->number, plot->lease->checkpoint, &plot->trouble);
    /* Still holding the lease proves that no successor removed the checkpoint while it was read. */
    ferrule_error reason = plot->trouble;
    if (!plot->tenant && reason.status == FERRULE_INVALID && plot->lease->checkpoint &&
        write_lease(plot, service_of(plot)->instance, NULL)) {
        log_error("cannot read a checkpoint; learning again from the stored telemetry", "partition",
                  LOG_NUMBER(plot->number), "reason", reason.message);
        plot->tenant = plot->kind->open(plot->commons, plot->number, NULL, &plot->trouble);
    }
    if (plot->tenant)
        log_info("took a partition", "partition", LOG_NUMBER(plot->number));
    schedule_checkpoint(plot);
}

void tenancy_end(tenancy *plot)
{
    /* Without a new checkpoint, the next owner reads again from the old one. */
    if (plot->tenant && !checkpoint(plot, "") && plot->tenant)
        write_lease(plot, "", NULL);
    let_go(plot);
    g_clear_pointer(&plot->lease, message_free);
}

void tenancy_tick(tenancy *plot, bool wanted)
{
    int64_t now_ms = clock_steady_ms();
    ferrule_error failure;
    if (!wanted) {
        tenancy_end(plot);
    } else if (plot->tenant && !plot->kind->tick(plot->tenant, &failure)) {
        log_warning("going back to the last checkpoint", "partition", LOG_NUMBER(plot->number),
                    "reason", failure.message);
        let_go(plot);
    } else if (plot->tenant && is_checkpoint_due(plot, now_ms)) {
        checkpoint(plot, service_of(plot)->instance);
        schedule_checkpoint(plot);
    } else if (now_ms >= plot->next_look_ms) {
        plot->next_look_ms = now_ms + LOOK_MS;
        if (plot->tenant)
            write_lease(plot, service_of(plot)->instance, NULL);
        else
            try_to_take(plot);
    }
}
