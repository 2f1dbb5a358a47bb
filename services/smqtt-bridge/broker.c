#include "services/smqtt-bridge/broker.h"

#include "common/runtime/relay.h"
#include "common/runtime/shape.h"
#include "common/sdk/core/topic.h"
#include "services/smqtt-bridge/cascade.h"
#include "services/smqtt-bridge/census.h"
#include "services/smqtt-bridge/courier.h"
#include "services/smqtt-bridge/downlink.h"
#include "services/smqtt-bridge/key_relay.h"

struct broker {
    const service_context *service;
    const bridge_config *config;
    const broker_config *own;
    mqtt_link *link;
    relay *uplink;
    downlink *commands;
    key_relay *keys;
    census *unprotected;
    GPtrArray *cascades;
    metric *sealed, *observed, *plain, *oversized, *connected;
};

/* The traffic detector needs only the topic, size and time. */
static void withhold(broker *site, pb_frame *frame)
{
    g_autofree char *topic = frame->topic = g_strndup(frame->topic, FERRULE_MAX_TOPIC);
    frame->withheld = true;
    frame->withheld_size = (uint32_t)frame->sealed.len;
    frame->sealed = (ProtobufCBinaryData){0};
    relay_accept(site->uplink, frame);
}

static void take_plain(broker *site, pb_frame *frame)
{
    frame->plain = true;
    frame->received_ms = clock_wall_ms();
    census_saw_plain(site->unprotected, frame->topic, frame->received_ms);
    bool named = topic_matches_any(site->own->plain, frame->topic);
    if (named)
        relay_accept(site->uplink, frame);
    else
        withhold(site, frame);
    ++*(named ? site->observed : site->plain);
}

static void on_message(void *context, const char *topic, bytes payload, int qos, bool retained)
{
    broker *site = context;
    if (topic_is_internal(topic))
        return;
    pb_frame frame = courier_frame(topic, payload, qos, retained);
    frame_view view;
    ferrule_reason shape =
        strlen(topic) > FERRULE_MAX_TOPIC ? FERRULE_OVERSIZED : shape_of(payload, &view);
    if (shape == FERRULE_OVERSIZED) {
        ++*site->oversized;
        withhold(site, &frame);
    } else if (shape != FERRULE_ACCEPTED) {
        take_plain(site, &frame);
    } else {
        ++*site->sealed;
        relay_accept(site->uplink, &frame);
        census_saw_sealed(site->unprotected, topic);
        for (guint i = 0; i < site->cascades->len; i++)
            cascade_offer(site->cascades->pdata[i], &frame);
    }
}

static void on_trouble(void *context, const ferrule_error *trouble)
{
    log_warning("trouble with a broker", "broker", ((broker *)context)->own->name, "reason",
                trouble->message);
}

static metric *count_of(const broker *site, const char *result)
{
    return metrics_get(site->service->metrics, "ferrule_bridge_messages_total",
                       "Messages from a broker, by what they were.", "broker", site->own->name,
                       "result", result, NULL);
}

static bool connect_parts(broker *site, ferrule_error *error)
{
    const broker_config *own = site->own;
    g_autofree char *client_id =
        connection_client_id(site->config, &own->connection, own->name, error);
    mqtt_link_options options = connection_options(&own->connection);
    options.client_id = client_id;
    options.persistent = true;
    options.on_message = on_message;
    options.on_trouble = on_trouble;
    options.context = site;
    if (!client_id || !(site->link = mqtt_link_new(&options, error)))
        return false;
    for (char **filter = own->topics; *filter; filter++)
        mqtt_link_subscribe(site->link, *filter, 1 | MQTT_NO_ECHO | MQTT_KEEP_RETAIN);

    g_autofree char *spool_path = bridge_state_path(site->config, own->name, ".spool");
    const pump_options spool = {.name = own->name,
                                .spool_path = spool_path,
                                .spool_megabytes = site->config->spool_megabytes,
                                .registry = site->service->metrics,
                                .on_pressure = courier_pause_link,
                                .source = site->link};
    return (site->uplink =
                relay_new(site->service->bus, &site->config->telemetry, NULL, spool, error)) &&
           (site->commands =
                downlink_new(site->service, site->config, own->name, site->link, error)) &&
           (site->keys = key_relay_new(site->service, own, error));
}

broker *broker_new(const service_context *service, const bridge_config *config,
                   const broker_config *own, ferrule_error *error)
{
    broker *site = g_new(broker, 1);
    *site = (broker){.service = service,
                     .config = config,
                     .own = own,
                     .unprotected = census_new(own->name),
                     .cascades = g_ptr_array_new_with_free_func((GDestroyNotify)cascade_free)};
    site->sealed = count_of(site, "sealed");
    site->observed = count_of(site, "plain_carried");
    site->plain = count_of(site, "plain_ignored");
    site->oversized = count_of(site, "oversized");
    site->connected = metrics_get(service->metrics, "ferrule_bridge_connected",
                                  "1 while connected to a broker.", "broker", own->name, NULL);
    if (connect_parts(site, error))
        return site;
    broker_finish(site);
    broker_free(site);
    return NULL;
}

bool broker_add_cascade(broker *from, broker *to, const cascade_config *config,
                        ferrule_error *error)
{
    cascade *onward = cascade_new(from->service, from->config, config, from->link, to->link, error);
    if (onward)
        g_ptr_array_add(from->cascades, onward);
    return onward != NULL;
}

/* Together, since Paho is slow to notice a new socket while it waits on another. */
void broker_start(broker *site)
{
    mqtt_link_start(site->link);
    key_relay_start(site->keys);
}

void broker_finish(broker *site)
{
    for (guint i = 0; i < site->cascades->len; i++)
        cascade_finish(site->cascades->pdata[i]);
}

/* The link closes first, so that the spool can be emptied; the pump may still try to pause it. */
void broker_free(broker *site)
{
    downlink_free(site->commands);
    mqtt_link_close(site->link);
    key_relay_free(site->keys);
    relay_free(site->uplink);
    g_ptr_array_unref(site->cascades);
    mqtt_link_free(site->link);
    census_free(site->unprotected);
    g_free(site);
}

bool broker_is_ready(broker *site, ferrule_error *problem)
{
    *site->connected = mqtt_link_is_ready(site->link) && key_relay_is_ready(site->keys);
    if (!pump_is_ready(relay_pump(site->uplink), problem) ||
        !downlink_is_ready(site->commands, problem))
        return false;
    return *site->connected ||
           error_set(problem, FERRULE_UNREACHABLE, "not connected to broker %s at %s",
                     site->own->name, site->own->connection.url);
}

void broker_describe(broker *site, pb_service_status *status)
{
    census_describe(site->unprotected, clock_wall_ms(), status);
}
