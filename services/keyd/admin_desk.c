#include "services/keyd/commands.h"
#include "services/keyd/desk.h"

struct admin_desk {
    replica *copy;
    metrics *registry;
    desk_allowance strangers, administrators;
};

typedef struct {
    admin_desk *desk;
    const pb_signed *envelope;
    const pb_admin_command *order;
    pb_admin_result *result;
    ferrule_error refusal;
    int may_record; /* -1 until it is asked, so that a retry does not ask again */
} hearing;

admin_desk *admin_desk_new(replica *copy, metrics *registry)
{
    admin_desk *desk = g_new(admin_desk, 1);
    *desk = (admin_desk){.copy = copy, .registry = registry};
    return desk;
}

void admin_desk_free(admin_desk *desk)
{
    g_free(desk);
}

static replica_decision record_refusal(hearing *job, const policy *rules, bool authorised)
{
    uint32_t failed = job->result->failed_change;
    audit_event event = command_describe(job->order, failed ? failed - 1 : 0);
    event.time_ms = rules->now_ms;
    event.actor = rules->actor;
    event.detail = job->refusal.message;
    event.result = authorised ? AUDIT_FAILED : AUDIT_DENIED;
    bool is_stranger = strchr(rules->actor, ' ') != NULL; /* no name has a space */
    if (job->may_record < 0)
        job->may_record = desk_may_record(
            is_stranger ? &job->desk->strangers : &job->desk->administrators, rules->now_ms);
    roster_undo(rules->state);
    if (authorised ? job->order->dry_run : !job->may_record)
        return REPLICA_DISCARD;
    if (job->may_record)
        audit_append(rules->state, event);
    if (authorised) { /* so that a replay cannot succeed once the obstacle is gone */
        pb_receipt *receipt = roster_add_receipt(rules->state, bytes_of_field(job->order->nonce),
                                                 job->order->time_ms);
        message_set_text(&receipt->refusal, job->refusal.message);
    }
    return REPLICA_COMMIT;
}

static replica_decision hear(const policy *general, void *context)
{
    hearing *job = context;
    const pb_admin_command *order = job->order;
    message_free(job->result);
    job->result = pb_admin_result_new();
    job->refusal = (ferrule_error){0};

    g_autofree char *actor = NULL;
    bool authorised = command_authorise(general, job->envelope, order, &actor, &job->refusal);
    policy rules = *general;
    rules.actor = actor;
    rules.dry_run = order->dry_run;
    if (!authorised)
        return record_refusal(job, &rules, false);
    if (order->n_changes == 0)
        return REPLICA_COMMIT_IF_CHANGED;
    const pb_receipt *earlier = roster_receipt(rules.state, bytes_of_field(order->nonce));
    if (earlier && *earlier->refusal) {
        error_format(&job->refusal, FERRULE_INVALID, "%s", earlier->refusal);
        return REPLICA_DISCARD;
    }
    /* A repeat commits too: the first attempt may have been stored and not yet synced. */
    if (earlier) {
        message_set_text(&job->result->message, "it was done at an earlier attempt");
        return REPLICA_COMMIT;
    }
    if (!command_apply(&rules, order, job->result, &job->refusal))
        return record_refusal(job, &rules, true);
    if (order->dry_run)
        return REPLICA_DISCARD;
    roster_add_receipt(rules.state, bytes_of_field(order->nonce), order->time_ms);
    return REPLICA_COMMIT;
}

/* The NATS client would refuse a larger one, and the administrator would hear nothing. */
static bool check_size(const hearing *job, ferrule_error *error)
{
    enum { ENVELOPE = 256 };
    size_t size = protobuf_c_message_get_packed_size(&job->result->base) + ENVELOPE;
    return (int64_t)size <= natsConnection_GetMaxPayload(bus_connection(job->desk->copy->link)) ||
           error_set(error, FERRULE_SYSTEM,
                     "keyd did as it was asked, but its answer of %zu bytes is over NATS's "
                     "max_payload; raise that",
                     size);
}

static bool carry_out(hearing *job, ferrule_error *error)
{
    replica *copy = job->desk->copy;
    if (!replica_refresh(copy, error) || !replica_transact(copy, hear, job, error))
        return false;
    if (job->refusal.status != FERRULE_OK) {
        *error = job->refusal;
        return false;
    }
    if ((job->order->seal_audit && !audit_archive(copy->link, copy->state, error)) ||
        (copy->log.snapshot_master_key != copy->state->deployment->master_key &&
         !replica_compact(copy, error)))
        return false;
    policy rules = replica_policy(copy, "keyd");
    command_add_reports(&rules, job->order, job->result);
    if (job->result->deployment)
        job->result->deployment->syncs_store = copy->config->sync_folder != NULL;
    return check_size(job, error);
}

static void count(const admin_desk *desk, const char *result)
{
    ++*metrics_get(desk->registry, "ferrule_keyd_commands_total",
                   "Administrators' commands, by result.", "result", result, NULL);
}

void admin_desk_serve(admin_desk *desk, const natsMsg *request)
{
    static const char *const results[] = {"done", "invalid", "denied", "unavailable", "failed"};
    g_autoptr(pb_signed) envelope = pb_signed_unpack(bus_data(request));
    g_autoptr(pb_admin_command) order =
        envelope ? pb_admin_command_unpack(bytes_of_field(envelope->body)) : NULL;
    if (!order) {
        count(desk, "malformed");
        return;
    }
    hearing job = {.desk = desk, .envelope = envelope, .order = order, .may_record = -1};
    ferrule_error error = {0};
    bool done = carry_out(&job, &error);
    g_autoptr(pb_admin_result) outcome = job.result, refusal = pb_admin_result_new();
    pb_admin_result *result = done ? outcome : refusal;
    if (!done) {
        result->status = error.status;
        result->failed_change = outcome ? outcome->failed_change : 0;
        message_set_text(&result->message, error.message);
    }
    message_set_bytes(&result->nonce, (bytes){order->nonce.data, MIN(order->nonce.len, 16)});
    count(desk, results[result->status]);
    const keyring *ring = desk->copy->ring;
    g_autoptr(pb_signed) reply = message_sign(result, ring->public_keys.id, &ring->anchor);
    bus_publish(desk->copy->link, natsMsg_GetReply(request), NULL, reply);
}
