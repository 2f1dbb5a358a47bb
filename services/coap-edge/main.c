#include <sys/resource.h>

#include "services/coap-edge/edge.h"

/* Each connection takes a descriptor, and the usual soft limit is below max_peers. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void *start(const service_context *context, const void *config, ferrule_error *error)
{
    raise_descriptor_limit();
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
