#include "services/keyd/desk.h"

enum { TURN_MS = 50, UPKEEP_MS = 250, ANNOUNCE_MS = 10 * 1000 };

typedef struct {
    replica *copy;
    admin_desk *administrators;
    join_desk *members;
    bus_listener *commands, *requests, *announcements;
    timer *turn;
    int64_t upkeep_ms, announce_ms, next_complaint_ms;
    uint64_t epoch;
    ferrule_error trouble;
    metric *groups, *enrolled;
} keyd;

static void on_command(void *context, natsMsg *taken)
{
    g_autoptr(natsMsg) request = taken;
    admin_desk_serve(((keyd *)context)->administrators, request);
}

static void on_request(void *context, natsMsg *request)
{
    keyd *service = context;
    join_desk_enqueue(service->members, request);
    timer_hurry(service->turn);
}

static void on_announce(void *context, natsMsg *request)
{
    natsMsg_Destroy(request);
    ((keyd *)context)->announce_ms = 0;
}

/* A turn serves one batch, and then lets the loop look for commands: revocations go first. */
static void take_turn(void *context)
{
    keyd *service = context;
    replica *copy = service->copy;
    int64_t now_ms = clock_steady_ms();
    if (now_ms < service->upkeep_ms && !join_desk_has_work(service->members))
        return;
    service->upkeep_ms = now_ms + UPKEEP_MS;
    if (!replica_refresh(copy, &service->trouble) ||
        !join_desk_serve(service->members, &service->trouble)) {
        join_desk_drop_all(service->members);
        service->announce_ms = 0;
        return;
    }
    service->trouble.status = FERRULE_OK;
    *service->groups = g_tree_nnodes(copy->state->groups.now);
    *service->enrolled = g_tree_nnodes(copy->state->members.now);
    if (now_ms >= service->announce_ms || service->epoch != bus_epoch(copy->link)) {
        service->announce_ms = now_ms + ANNOUNCE_MS;
        service->epoch = bus_epoch(copy->link);
        replica_announce(copy);
    }
    ferrule_error error;
    if (!replica_compact(copy, &error) && log_is_due(&service->next_complaint_ms))
        log_warning("cannot compact the key store or the journal", "reason", error.message);
    if (join_desk_has_backlog(service->members))
        timer_hurry(service->turn);
}

static void stop(void *state)
{
    keyd *service = state;
    bus_listener_free(service->announcements);
    bus_listener_free(service->requests);
    bus_listener_free(service->commands);
    while (service->members && join_desk_has_backlog(service->members))
        take_turn(service);
    timer_free(service->turn);
    join_desk_free(service->members);
    admin_desk_free(service->administrators);
    replica_free(service->copy);
    g_free(service);
}

static void *start(const service_context *context, const void *config, ferrule_error *error)
{
    replica *copy = replica_new(context, config, error);
    if (!copy)
        return NULL;
    keyd *service = g_new(keyd, 1);
    *service = (keyd){
        .copy = copy,
        .administrators = admin_desk_new(copy, context->metrics),
        .members = join_desk_new(copy, context->metrics),
        .turn = timer_new(context->loop, TURN_MS, take_turn, service),
        .trouble = {FERRULE_UNREACHABLE, "has not read the key store yet"},
        .groups = metrics_get(context->metrics, "ferrule_keyd_groups", "Groups.", NULL),
        .enrolled = metrics_get(context->metrics, "ferrule_keyd_members",
                                "Members, revoked ones included.", NULL),
    };
    bus *link = context->bus;
    uv_loop_t *loop = context->loop;
    if ((service->commands =
             bus_listen(link, loop, SUBJECT_ADMIN, "keyd", on_command, service, error)) &&
        (service->requests =
             bus_listen(link, loop, SUBJECT_KEY_REQUEST, "keyd", on_request, service, error)) &&
        (service->announcements =
             bus_listen(link, loop, SUBJECT_KEY_ANNOUNCE, "keyd", on_announce, service, error)))
        return service;
    stop(service);
    return NULL;
}

static bool is_ready(void *state, ferrule_error *problem)
{
    *problem = ((keyd *)state)->trouble;
    return problem->status == FERRULE_OK;
}

int main(int argc, char **argv)
{
    static const service_definition definition = {
        .name = "keyd",
        .summary = "Keeps Ferrule's members and groups, and grants their keys.",
        .environment_prefix = KEYD_ENVIRONMENT,
        .fields = keyd_config_fields,
        .config_size = sizeof(keyd_config),
        .start = start,
        .is_ready = is_ready,
        .stop = stop,
    };
    return service_main(&definition, argc, argv);
}
