/* A cascade publishes on the link that its target is read from, which under MQTT 5 does not hear
 * itself. A frame that comes round again by some other way is known by its digest.
 *
 * A full spool pauses its source's link. Two full cascades that face each other would so wait for
 * ever, each for the link that the other has paused; therefore a full cascade whose target is
 * paused makes a detour, over a connection of its own. */
#include "services/smqtt-bridge/cascade.h"

#include "common/sdk/core/topic.h"
#include "services/smqtt-bridge/courier.h"

enum { RECENT_FRAMES = 1 << 16 };

struct cascade {
    const cascade_config *own;
    const broker_config *far_end;
    mqtt_link *source, *target;
    mqtt_link *detour; /* usually NULL; the courier's thread owns it */
    courier *path;
    uint64_t recent[RECENT_FRAMES];
};

void cascade_offer(cascade *onward, const pb_frame *frame)
{
    if (!topic_matches_any(onward->own->topics, frame->topic))
        return;
    uint64_t digest[CRYPTO_DIGEST_SIZE / sizeof(uint64_t)];
    bytes topic = {(uint8_t *)frame->topic, strlen(frame->topic) + 1};
    crypto_digest((uint8_t *)digest, (bytes[]){topic, bytes_of_field(frame->sealed)}, 2);
    uint64_t *slot = &onward->recent[digest[0] % RECENT_FRAMES];
    if (*slot != digest[1])
        courier_accept(onward->path, frame);
    *slot = digest[1];
}

static bool reroute(void *sink)
{
    cascade *onward = sink;
    bool is_stalled = mqtt_link_is_paused(onward->source) && mqtt_link_is_paused(onward->target);
    if (is_stalled == (onward->detour != NULL))
        return false;
    const connection_config *connection = &onward->far_end->connection;
    g_autofree char *client_id = connection->client_id ? g_strjoin("-", connection->client_id,
                                                                   "from", onward->own->from, NULL)
                                                       : NULL;
    mqtt_link_options options = connection_options(connection);
    options.client_id = client_id;
    g_clear_pointer(&onward->detour, mqtt_link_free);
    if (is_stalled && (onward->detour = mqtt_link_new(&options, NULL)))
        mqtt_link_start(onward->detour);
    return true;
}

static mqtt_link *route_of(const cascade *onward)
{
    return onward->detour ? onward->detour : onward->target;
}

static bool publish(void *sink, const pb_frame *frame, ferrule_error *error)
{
    return courier_publish_to_link(route_of(sink), frame, error);
}

static bool flush(void *sink, ferrule_error *error)
{
    return courier_flush_link(route_of(sink), error);
}

cascade *cascade_new(const service_context *service, const bridge_config *config,
                     const cascade_config *own, mqtt_link *source, mqtt_link *target,
                     ferrule_error *error)
{
    cascade *onward = g_new0(cascade, 1);
    onward->own = own;
    onward->far_end = config->brokers->pdata[bridge_config_find_broker(config, own->to)];
    onward->source = source;
    onward->target = target;
    g_autofree char *name = g_strconcat(own->from, ".to.", own->to, NULL);
    const courier_options options = {.name = name,
                                     .on_pressure = courier_pause_link,
                                     .source = source,
                                     .publish = publish,
                                     .flush = flush,
                                     .reroute = reroute,
                                     .sink = onward};
    if ((onward->path = courier_new(service, config, &options, error)))
        return onward;
    cascade_free(onward);
    return NULL;
}

void cascade_finish(cascade *onward)
{
    pump_finish(courier_pump(onward->path));
}

void cascade_free(cascade *onward)
{
    courier_free(onward->path);
    mqtt_link_free(onward->detour);
    g_free(onward);
}
