#include "services/coap-edge/proxy.h"

#include "common/sdk/coap/caller.h"
#include "common/sdk/core/topic.h"

enum { TIMEOUT_MS = 20 * 1000, MAX_DIAGNOSTIC = 120 };

struct proxy {
    const GPtrArray *devices;
    GPtrArray *callers; /* one for each */
    GQueue unanswered;
    metric *answered, *unlisted, *unreachable;
};

/* One request on its way through; or one observer's notifications, which are sealed for it alone.
 */
typedef struct {
    owner base;
    proxy *gateway;
    GList link;
    inquiry *asked; /* until it is answered */
    watch *observed;
    call *onward;
} passage;

static void passage_release(owner *base)
{
    passage *way = (passage *)base;
    call_cancel(way->onward);
    g_free(way);
}

static void answer_first(passage *way, answer given)
{
    g_queue_unlink(&way->gateway->unanswered, &way->link);
    if (way->onward && packet_is_success(given.code))
        way->observed = inquiry_watch(way->asked);
    inquiry_answer(way->asked, given);
    if (way->observed)
        owner_take(way->observed, &way->base);
    else
        passage_release(&way->base);
}

static answer answer_of(const outcome *result)
{
    if (!result->code)
        return answer_error(COAP_RESPONSE_CODE_GATEWAY_TIMEOUT,
                            "the device does not answer coap-edge; check that it is running");
    size_t size = result->payload.size;
    return (answer){
        .code = result->code,
        .payload = {result->payload.data, result->failure ? MIN(size, MAX_DIAGNOSTIC) : size}};
}

static void on_outcome(void *context, const outcome *result)
{
    passage *way = context;
    if (!result->continues)
        way->onward = NULL;
    if (!way->observed) {
        ++*(result->code ? way->gateway->answered : way->gateway->unreachable);
        answer_first(way, answer_of(result));
        return;
    }
    watch_notify(way->observed, answer_of(result));
    if (!result->continues)
        watch_end(way->observed);
}

static caller *find_device(const proxy *gateway, const inquiry *asked)
{
    for (guint i = 0; topic_is_valid(asked->path) && i < gateway->devices->len; i++) {
        const device_config *device = gateway->devices->pdata[i];
        caller *line = gateway->callers->pdata[i];
        if (topic_matches_any(device->topics, asked->path) &&
            (!asked->origin || strcmp(asked->origin, caller_origin(line)) == 0))
            return line;
    }
    return NULL;
}

void proxy_take(proxy *gateway, inquiry *asked)
{
    caller *line = find_device(gateway, asked);
    if (!line) {
        ++*gateway->unlisted;
        inquiry_answer(asked, answer_error(asked->origin ? COAP_RESPONSE_CODE_PROXYING_NOT_SUPPORTED
                                                         : COAP_RESPONSE_CODE_NOT_FOUND,
                                           "coap-edge lists no such device; to publish or "
                                           "subscribe, name a topic instead of a URL"));
        return;
    }
    inquiry *kept = inquiry_keep(asked);
    if (!kept)
        return;
    const question onward = {.method = kept->method,
                             .path = kept->path,
                             .payload = kept->payload,
                             .observe = kept->observe};
    passage *way = g_new(passage, 1);
    *way = (passage){.base = {passage_release},
                     .gateway = gateway,
                     .link.data = way,
                     .asked = kept,
                     .onward = caller_ask(line, &onward, on_outcome, way)};
    g_queue_push_tail_link(&gateway->unanswered, &way->link);
}

static metric *count_of(metrics *registry, const char *result)
{
    return metrics_get(registry, "ferrule_edge_proxied_total",
                       "Sealed requests for device servers, by what became of them.", "result",
                       result, NULL);
}

proxy *proxy_new(station *post, const edge_config *config, metrics *registry, ferrule_error *error)
{
    proxy *gateway = g_new(proxy, 1);
    *gateway = (proxy){.devices = config->devices,
                       .callers = g_ptr_array_new_with_free_func((GDestroyNotify)caller_free),
                       .answered = count_of(registry, "answered"),
                       .unlisted = count_of(registry, "unlisted"),
                       .unreachable = count_of(registry, "unreachable")};
    for (guint i = 0; i < config->devices->len; i++) {
        const device_config *device = config->devices->pdata[i];
        caller *line = caller_new(
            post, &(caller_options){device->url, device->login, device->window, TIMEOUT_MS}, error);
        if (!line) {
            proxy_free(gateway);
            return NULL;
        }
        g_ptr_array_add(gateway->callers, line);
    }
    return gateway;
}

void proxy_attend(proxy *gateway, int64_t now_ms)
{
    for (guint i = 0; i < gateway->callers->len; i++)
        caller_attend(gateway->callers->pdata[i], now_ms);
}

void proxy_finish(proxy *gateway)
{
    while (gateway && gateway->unanswered.head)
        answer_first(gateway->unanswered.head->data,
                     answer_error(COAP_RESPONSE_CODE_SERVICE_UNAVAILABLE, "coap-edge is stopping"));
}

void proxy_free(proxy *gateway)
{
    if (!gateway)
        return;
    g_ptr_array_unref(gateway->callers);
    g_free(gateway);
}
