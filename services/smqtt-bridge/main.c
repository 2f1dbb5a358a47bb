#include "common/sdk/member/file.h"
#include "services/smqtt-bridge/adaptor.h"
#include "services/smqtt-bridge/broker.h"
#include "services/smqtt-bridge/gateway/gateway.h"

typedef struct {
    GPtrArray *brokers, *adaptors, *gateways;
} bridge;

static void stop(void *state)
{
    bridge *service = state;
    g_ptr_array_unref(service->gateways);
    g_ptr_array_unref(service->adaptors);
    for (guint i = 0; i < service->brokers->len; i++)
        broker_finish(service->brokers->pdata[i]);
    g_ptr_array_unref(service->brokers);
    g_free(service);
}

static bool assemble(bridge *service, const service_context *context, const bridge_config *config,
                     ferrule_error *error)
{
    if (!file_make_directory(config->state_folder, error))
        return false;
    for (guint i = 0; i < config->brokers->len; i++) {
        broker *site = broker_new(context, config, config->brokers->pdata[i], error);
        if (!site)
            return false;
        g_ptr_array_add(service->brokers, site);
    }
    for (guint i = 0; i < config->cascades->len; i++) {
        const cascade_config *cascade = config->cascades->pdata[i];
        if (!broker_add_cascade(
                service->brokers->pdata[bridge_config_find_broker(config, cascade->from)],
                service->brokers->pdata[bridge_config_find_broker(config, cascade->to)], cascade,
                error))
            return false;
    }
    for (guint i = 0; i < config->adaptors->len; i++) {
        adaptor *member = adaptor_new(context, config, config->adaptors->pdata[i], error);
        if (!member)
            return false;
        g_ptr_array_add(service->adaptors, member);
    }
    for (guint i = 0; i < config->gateways->len; i++) {
        gateway *door = gateway_new(context, config, config->gateways->pdata[i], error);
        if (!door)
            return false;
        g_ptr_array_add(service->gateways, door);
    }
    for (guint i = 0; i < service->brokers->len; i++)
        broker_start(service->brokers->pdata[i]);
    return true;
}

static void *start(const service_context *context, const void *config, ferrule_error *error)
{
    bridge *service = g_new(bridge, 1);
    *service = (bridge){g_ptr_array_new_with_free_func((GDestroyNotify)broker_free),
                        g_ptr_array_new_with_free_func((GDestroyNotify)adaptor_free),
                        g_ptr_array_new_with_free_func((GDestroyNotify)gateway_free)};
    if (assemble(service, context, config, error))
        return service;
    stop(service);
    return NULL;
}

static bool is_ready(void *state, ferrule_error *problem)
{
    bridge *service = state;
    ferrule_error one;
    bool ready = true;
    for (guint i = 0; i < service->brokers->len; i++) {
        if (!broker_is_ready(service->brokers->pdata[i], &one)) {
            *problem = one;
            ready = false;
        }
    }
    for (guint i = 0; ready && i < service->adaptors->len; i++)
        ready = adaptor_is_ready(service->adaptors->pdata[i], problem);
    return ready;
}

static void describe(void *state, pb_service_status *status)
{
    bridge *service = state;
    for (guint i = 0; i < service->brokers->len; i++)
        broker_describe(service->brokers->pdata[i], status);
}

/* Adaptors and a gateway's clients reach keyd through a broker, like any other member. */
static bool stands_alone(const void *config)
{
    return ((const bridge_config *)config)->brokers->len == 0;
}

int main(int argc, char **argv)
{
    static const service_definition definition = {
        .name = "smqtt-bridge",
        .summary = "Relays sealed frames and key requests between MQTT brokers and NATS, and "
                   "serves MQTT-SN.",
        .environment_prefix = BRIDGE_ENVIRONMENT,
        .fields = bridge_config_fields,
        .config_size = sizeof(bridge_config),
        .stands_alone = stands_alone,
        .check_config = bridge_config_check,
        .start = start,
        .is_ready = is_ready,
        .describe = describe,
        .stop = stop,
    };
    return service_main(&definition, argc, argv);
}
