#include "common/runtime/descriptors.h"
#include "services/coap-edge/edge.h"

static void *start(const service_context *context, const void *config, ferrule_error *error)
{
    descriptors_raise_limit();
    return edge_new(context, config, error);
}

static bool is_ready(void *state, ferrule_error *problem)
{
    return edge_is_ready(state, problem);
}

static void stop(void *state)
{
    edge_free(state);
}

int main(int argc, char **argv)
{
    static const service_definition definition = {
        .name = "coap-edge",
        .summary = "Relays sealed frames and key requests between CoAP devices and NATS.",
        .environment_prefix = "FERRULE_EDGE",
        .fields = edge_config_fields,
        .config_size = sizeof(edge_config),
        .check_config = edge_config_check,
        .start = start,
        .is_ready = is_ready,
        .stop = stop,
    };
    return service_main(&definition, argc, argv);
}
