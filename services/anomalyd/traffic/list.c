#include "common/runtime/command.h"
#include "common/runtime/times.h"
#include "services/anomalyd/traffic/capture/capture.h"
#include "services/anomalyd/traffic/commands.h"

static json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return json_string(valid);
}

static void on_packet(void *context, const capture_event *event)
{
    static const char *const types[MQTT_AUTH + 1] = {
        NULL,      "CONNECT",  "CONNACK",    "PUBLISH", "PUBACK",      "PUBREC",
        "PUBREL",  "PUBCOMP",  "SUBSCRIBE",  "SUBACK",  "UNSUBSCRIBE", "UNSUBACK",
        "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH"};
    const command_line *line = context;
    const mqtt_packet *packet = &event->packet;
    if (!line->json) {
        g_autofree char *message =
            event->topic
                ? g_strdup_printf("  %s  QoS %u, %zu bytes", event->topic, packet->qos, event->size)
                : g_strdup("");
        command_say("%s  %s %s %s  %s%s", times_format(event->time_us / 1000).text, event->client,
                    event->from_client ? "->" : "<-", event->broker, types[packet->type], message);
        return;
    }
    json_t *object =
        json_pack("{sI sI ss so sb ss si si}", "frame", (json_int_t)event->frame, "time_us",
                  (json_int_t)event->time_us, "broker", event->broker, "client",
                  json_text(event->client), "from_client", event->from_client, "type",
                  types[packet->type], "id", packet->id, "code", packet->code);
    if (event->topic)
        json_object_update_new(object, json_pack("{so si sb sI}", "topic", json_text(event->topic),
                                                 "qos", packet->qos, "retain", packet->retain,
                                                 "size", (json_int_t)event->size));
    command_print_json(object);
}

static bool list(command_line *line, void *context, ferrule_error *error)
{
    capture_options options = {.on_packet = on_packet, .context = line};
    capture_summary summary;
    return capture_set_port(&options, *(int *)context, error) &&
           capture_read(line->operands[0], &options, &summary, error) &&
           capture_review(line->operands[0], &summary, error);
}

int traffic_list_command(int argc, char **argv)
{
    int port = 0;
    const GOptionEntry options[] = {CAPTURE_PORT_OPTION(&port), G_OPTION_ENTRY_NULL};
    const command_syntax syntax = {"ferrule traffic list", "FILE",
                                   "Lists the MQTT packets in a pcap or pcapng file.",
                                   "ferrule traffic list plant.pcap", options};
    return command_run(&syntax, argc, argv, list, &port);
}
