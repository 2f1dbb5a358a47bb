#include "common/runtime/witness.h"

#include "common/runtime/relay.h"

enum { SPOOL_MEGABYTES = 8 };

struct witness {
    char *name;
    relay *uplink;
    _Atomic bool full;
};

static void on_pressure(void *source, bool full)
{
    ((witness *)source)->full = full;
}

witness *witness_new(const service_context *service, const telemetry_config *telemetry,
                     const char *state_folder, const char *name, ferrule_error *error)
{
    witness *observer = g_new0(witness, 1);
    observer->name = g_strdup(name);
    g_autofree char *spool_path = g_strconcat(state_folder, "/", name, ".spool", NULL);
    const pump_options spool = {.name = observer->name,
                                .spool_path = spool_path,
                                .spool_megabytes = SPOOL_MEGABYTES,
                                .registry = service->metrics,
                                .on_pressure = on_pressure,
                                .source = observer};
    if ((observer->uplink = relay_new(service->bus, telemetry, (char *[]){NULL}, spool, error)))
        return observer;
    witness_free(observer);
    return NULL;
}

void witness_see(witness *observer, const char *topic, size_t size)
{
    if (!observer || observer->full)
        return;
    pb_frame frame = pb_frame_empty();
    frame.topic = (char *)topic;
    frame.plain = frame.withheld = true;
    frame.withheld_size = (uint32_t)size;
    relay_accept(observer->uplink, &frame);
}

void witness_free(witness *observer)
{
    if (!observer)
        return;
    relay_free(observer->uplink);
    g_free(observer->name);
    g_free(observer);
}
