/* Connects through each MQTT-SN gateway as a device would, which tries its broker's login too. */
#include "services/cli/doctor.h"

enum { WAIT_MS = 2 * DOCTOR_WAIT_SECONDS * 1000 };

static void check_gateway(doctor *visit, const gateway_config *gateway)
{
    g_autofree char *url = g_strconcat("mqtt-sn://", gateway->listen, NULL);
    ferrule_error error;
    mqtt_link *link = mqtt_link_new(&(mqtt_link_options){.url = url}, &error);
    if (link)
        mqtt_link_start(link);
    if (link && mqtt_link_await_ready(link, WAIT_MS, &error))
        doctor_fine(visit, "%s: %s takes a client through to its broker", gateway->name, url);
    else
        doctor_problem(visit,
                       "start the bridge, or correct that gateway's broker or max_clients in "
                       "smqtt-bridge.yaml",
                       "%s: %s", gateway->name, error.message);
    mqtt_link_free(link);
}

void doctor_check_gateways(doctor *visit)
{
    const bridge_config *bridge = visit->bridge;
    if (!bridge)
        doctor_blocked(visit, &visit->no_bridge_config);
    else if (bridge->gateways->len == 0)
        doctor_fine(visit, "the bridge has no MQTT-SN gateway");
    for (guint i = 0; bridge && i < bridge->gateways->len; i++)
        check_gateway(visit, bridge->gateways->pdata[i]);
}
