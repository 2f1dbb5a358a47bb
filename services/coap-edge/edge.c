#include "services/coap-edge/edge.h"

#include "common/runtime/shape.h"
#include "common/runtime/witness.h"
#include "common/sdk/core/topic.h"
#include "services/coap-edge/backhaul.h"
#include "services/coap-edge/key_desk.h"
#include "services/coap-edge/proxy.h"

enum { TICK_MS = 50, TURNS_IN_A_ROW = 64 };

static const struct {
    const char *name, *help, *reason;
    size_t offset;
} figures[] = {
#define DROPPED "ferrule_edge_dropped_total", "Messages that were not served, by the reason."
    {DROPPED, "malformed", offsetof(responder_counts, malformed)},
    {DROPPED, "duplicate", offsetof(responder_counts, duplicates)},
    {DROPPED, "oversized", offsetof(responder_counts, oversized)},
    {DROPPED, "overloaded", offsetof(responder_counts, overloads)},
    {"ferrule_edge_requests_total", "Whole requests.", NULL, offsetof(responder_counts, requests)},
    {"ferrule_edge_challenges_total", "Echo options sent to addresses not yet proved.", NULL,
     offsetof(responder_counts, challenges)},
    {"ferrule_edge_notifications_total", "Notifications sent to observers.", NULL,
     offsetof(responder_counts, notifications)},
    {"ferrule_edge_observers", "Observations now held.", NULL,
     offsetof(responder_counts, observers)},
};

struct edge {
    station *post;
    responder *desk;
    board *wall;
    backhaul *path;
    key_desk *keys;
    proxy *gateway;
    witness *refusals;
    uv_poll_t *input;
    timer *tick;
    metric *counts[G_N_ELEMENTS(figures)];
    metric *accepted, *unsealed, *deferred;
};

static bool is_write(coap_pdu_code_t method)
{
    return method == COAP_REQUEST_CODE_POST || method == COAP_REQUEST_CODE_PUT;
}

/* So that a sensor can send a reading and sleep. Such a request is longer than its answer. */
static bool is_publication(const packet *request)
{
    frame_view view;
    return is_write(request->code) && shape_of(request->payload, &view) == FERRULE_ACCEPTED &&
           view.header.kind <= FRAME_WILL;
}

static void publish(edge *site, inquiry *asked)
{
    if (!topic_is_valid(asked->path) || topic_is_internal(asked->path)) {
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_BAD_REQUEST, "not a topic"));
    } else if (backhaul_accept(site->path, asked->path, asked->payload,
                               asked->method == COAP_REQUEST_CODE_PUT)) {
        ++*site->accepted;
        inquiry_answer(asked, (answer){.code = COAP_RESPONSE_CODE_CHANGED});
    } else {
        ++*site->deferred;
        inquiry_answer(asked,
                       answer_error(COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE, "the spool is full"));
    }
}

static void take_frame(edge *site, inquiry *asked)
{
    frame_view view;
    ferrule_reason shape = shape_of(asked->payload, &view);
    if (shape == FERRULE_OVERSIZED) {
        inquiry_answer(asked, (answer){.code = COAP_RESPONSE_CODE_REQUEST_TOO_LARGE});
    } else if (shape != FERRULE_ACCEPTED) {
        ++*site->unsealed;
        if (topic_is_valid(asked->path))
            witness_see(site->refusals, asked->path, asked->payload.size);
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_UNSUPPORTED_CONTENT_FORMAT,
                                           "coap-edge takes only sealed frames"));
    } else if (view.header.kind == FRAME_REQUEST) {
        proxy_take(site->gateway, asked);
    } else if (view.header.kind <= FRAME_WILL && is_write(asked->method) && !asked->origin) {
        publish(site, asked);
    } else {
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_BAD_REQUEST,
                                           "that kind of frame does not go with this request"));
    }
}

static void on_request(void *context, inquiry *asked)
{
    edge *site = context;
    bool carries = is_write(asked->method) || asked->method == COAP_REQUEST_CODE_FETCH;
    if (asked->origin && !(carries && asked->payload.size))
        inquiry_answer(asked, answer_error(COAP_RESPONSE_CODE_PROXYING_NOT_SUPPORTED,
                                           "coap-edge passes on only sealed requests"));
    else if (asked->method == COAP_REQUEST_CODE_GET)
        board_read(site->wall, asked);
    else if (!carries)
        inquiry_answer(asked, (answer){.code = COAP_RESPONSE_CODE_NOT_ALLOWED});
    else if (!asked->origin && strcmp(asked->path, TOPIC_KEY_REQUEST) == 0)
        key_desk_take(site->keys, asked);
    else
        take_frame(site, asked);
}

static void on_watch_end(void *context G_GNUC_UNUSED, void *former)
{
    ((owner *)former)->release(former);
}

static void attend(edge *site)
{
    int64_t now_ms = clock_steady_ms();
    proxy_attend(site->gateway, now_ms);
    responder_attend(site->desk, now_ms);
}

static void on_input(uv_poll_t *input, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    edge *site = input->data;
    for (int turns = 0; turns < TURNS_IN_A_ROW; turns++) {
        station_count_runts(site->post);
        if (!station_turn(site->post, 0))
            break;
    }
    attend(site);
}

static void tick(void *context)
{
    edge *site = context;
    key_desk_attend(site->keys, clock_steady_ms());
    attend(site);
    responder_counts counts = responder_get_counts(site->desk);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        *site->counts[i] = (int64_t)G_STRUCT_MEMBER(uint64_t, &counts, figures[i].offset);
}

static metric *count_of(metrics *registry, const char *result)
{
    return metrics_get(registry, "ferrule_edge_publications_total",
                       "Publications over CoAP, by what became of them.", "result", result, NULL);
}

static void register_metrics(edge *site, metrics *registry)
{
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        site->counts[i] = metrics_get(registry, figures[i].name, figures[i].help,
                                      figures[i].reason ? "reason" : NULL, figures[i].reason, NULL);
    site->accepted = count_of(registry, "accepted");
    site->unsealed = count_of(registry, "unsealed");
    site->deferred = count_of(registry, "deferred");
}

static bool start_listening(edge *site, const edge_config *config, ferrule_error *error)
{
    site->desk = responder_new(site->post, &(responder_options){
                                               .on_request = on_request,
                                               .is_harmless = is_publication,
                                               .on_watch_end = on_watch_end,
                                               .context = site,
                                               .max_peers = config->max_peers,
                                               .max_observers = config->max_observers,
                                               .proxies = true,
                                           });
    for (guint i = 0; i < config->logins->len; i++)
        if (!station_add_login(site->post, config->logins->pdata[i], error))
            return false;
    for (char **url = config->listen; *url; url++)
        if (!station_listen(site->post, *url, error))
            return false;
    return true;
}

edge *edge_new(const service_context *service, const edge_config *config, ferrule_error *error)
{
    edge *site = g_new0(edge, 1);
    site->wall = board_new((size_t)config->history_megabytes << 20);
    register_metrics(site, service->metrics);
    if (!(site->post = station_new(error)) || !start_listening(site, config, error) ||
        !(site->gateway = proxy_new(site->post, config, service->metrics, error)) ||
        !(site->keys = key_desk_new(service, site->wall, error)) ||
        !(site->path = backhaul_new(service, config, site->wall, error)) ||
        !(site->refusals = witness_new(service, &config->telemetry, config->state_folder,
                                       "coap.refused", error))) {
        edge_free(site);
        return NULL;
    }
    site->tick = timer_new(service->loop, TICK_MS, tick, site);
    site->input = g_new(uv_poll_t, 1);
    uv_poll_init(service->loop, site->input, station_descriptor(site->post));
    site->input->data = site;
    uv_poll_start(site->input, UV_READABLE, on_input);
    return site;
}

static void on_closed(uv_handle_t *handle)
{
    g_free(handle);
}

void edge_free(edge *site)
{
    if (site->input)
        uv_close((uv_handle_t *)site->input, on_closed);
    timer_free(site->tick);
    key_desk_free(site->keys);
    proxy_finish(site->gateway);
    responder_free(site->desk);
    proxy_free(site->gateway);
    station_free(site->post);
    witness_free(site->refusals);
    backhaul_free(site->path);
    board_free(site->wall);
    g_free(site);
}

bool edge_is_ready(edge *site, ferrule_error *problem)
{
    return backhaul_is_ready(site->path, problem);
}
