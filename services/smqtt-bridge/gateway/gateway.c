#include "common/runtime/address.h"
#include "common/runtime/descriptors.h"
#include "services/smqtt-bridge/gateway/session.h"

enum { READS_AT_ONCE = 64, RECEIVE_BUFFER = 4 << 20, GATEWAY_ID = 1 };

/* A full buffer is loss like any other, and the peer or a retry makes it good. */
void gateway_send(gateway *door, const peer_address *to, const mqttsn_packet *packet)
{
    bytes_writer datagram = BYTES_WRITER(door->out);
    mqttsn_packet_write(&datagram, packet);
    if (!datagram.failed)
        sendto(door->socket, datagram.data, datagram.size, 0, &to->any, sizeof *to);
}

void gateway_report(gateway *door, const char *reason)
{
    if (log_is_due(&door->next_log_ms))
        log_warning("trouble with a gateway's broker", "gateway", door->config->name, "broker",
                    door->config->broker.url, "reason", reason);
}

/* A stranger is told that it has no session, in no more bytes than it sent. DISCONNECT itself gets
 * no answer, or one forged datagram could set two gateways answering each other for ever. */
static datagram_result take_datagram(gateway *door, const peer_address *from, bytes datagram)
{
    mqttsn_packet packet;
    if (!mqttsn_packet_parse(datagram, &packet))
        return DATAGRAM_MALFORMED;
    if (packet.type == MQTTSN_CONNECT)
        return session_connect(door, from, &packet);
    if (packet.type == MQTTSN_PUBLISH && packet.qos < 0)
        return uplink_publish_anonymously(door, &packet);
    if (packet.type == MQTTSN_SEARCHGW) {
        gateway_send(door, from, &(mqttsn_packet){.type = MQTTSN_GWINFO, .code = GATEWAY_ID});
        return DATAGRAM_ACCEPTED;
    }
    session *client =
        packet.type == MQTTSN_PINGREQ ? session_find_sleeper(door, from, packet.body) : NULL;
    if (client || (client = g_hash_table_lookup(door->by_address, from)))
        return session_receive(client, &packet);
    if (packet.type != MQTTSN_DISCONNECT && packet.type > MQTTSN_CONNECT)
        gateway_send(door, from, &(mqttsn_packet){.type = MQTTSN_DISCONNECT});
    return DATAGRAM_UNEXPECTED;
}

static void on_readable(uv_poll_t *poll, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    gateway *door = poll->data;
    for (int i = 0; i < READS_AT_ONCE; i++) {
        peer_address from = {.largest = {0}};
        ssize_t size = recvfrom(door->socket, door->in, sizeof door->in, 0, &from.any,
                                &(socklen_t){sizeof from});
        if (size < 0)
            return;
        ++*door->datagrams[take_datagram(door, &from, (bytes){door->in, (size_t)size})];
    }
}

static guint hash_address(const void *address)
{
    return (guint)(mqttsn_fingerprint(&(mqttsn_packet){.body = {address, sizeof(peer_address)}}) >>
                   32);
}

static gboolean addresses_are_equal(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(peer_address)) == 0;
}

static void add_metrics(gateway *door, metrics *registry)
{
    static const char *const datagrams[DATAGRAM_RESULTS] = {
        "accepted", "malformed", "duplicate", "oversized", "refused", "congested", "unexpected"};
    static const char *const deliveries[DELIVERY_RESULTS] = {"sent", "withheld", "oversized",
                                                             "overflowed", "rejected"};
    const char *name = door->config->name;
    for (size_t i = 0; i < DATAGRAM_RESULTS; i++)
        door->datagrams[i] = metrics_get(registry, "ferrule_gateway_datagrams_total",
                                         "Datagrams from MQTT-SN clients, by what became of them.",
                                         "gateway", name, "result", datagrams[i], NULL);
    for (size_t i = 0; i < DELIVERY_RESULTS; i++)
        door->deliveries[i] = metrics_get(registry, "ferrule_gateway_deliveries_total",
                                          "Messages for MQTT-SN clients, by what became of them.",
                                          "gateway", name, "result", deliveries[i], NULL);
    door->clients = metrics_get(registry, "ferrule_gateway_clients",
                                "MQTT-SN clients, sleeping ones included.", "gateway", name, NULL);
    door->retries =
        metrics_get(registry, "ferrule_gateway_retries_total",
                    "Datagrams sent again for want of an answer.", "gateway", name, NULL);
    door->lost = metrics_get(registry, "ferrule_gateway_clients_lost_total",
                             "MQTT-SN clients that fell silent without disconnecting.", "gateway",
                             name, NULL);
}

static file_descriptor open_socket(const gateway_config *config, ferrule_error *error)
{
    struct addrinfo *address = address_resolve(config->listen);
    file_descriptor opened =
        address ? socket(address->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    bool bound = opened >= 0 && bind(opened, address->ai_addr, address->ai_addrlen) == 0;
    g_clear_pointer(&address, freeaddrinfo);
    if (bound) {
        setsockopt(opened, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER}, sizeof(int));
        return opened;
    }
    file_close(opened);
    error_format(error, FERRULE_INVALID,
                 "gateway %s cannot listen on UDP %s, which may be in use or not this machine's; "
                 "change its listen",
                 config->name, config->listen);
    return -1;
}

gateway *gateway_new(const service_context *service, const bridge_config *bridge,
                     const gateway_config *config, ferrule_error *error)
{
    upstream_route *route = upstream_route_new(service->loop, &config->broker, error);
    file_descriptor listener = route ? open_socket(config, error) : -1;
    if (listener < 0) {
        upstream_route_free(route);
        return NULL;
    }
    gateway *door = g_new0(gateway, 1);
    door->config = config;
    door->loop = service->loop;
    door->socket = listener;
    door->route = route;
    door->by_address = g_hash_table_new(hash_address, addresses_are_equal);
    door->by_client_id = g_hash_table_new(g_str_hash, g_str_equal);
    add_metrics(door, service->metrics);
    descriptors_raise_limit();
    uv_poll_init(door->loop, &door->poll, listener);
    door->poll.data = door;
    uv_poll_start(&door->poll, UV_READABLE, on_readable);
    g_autofree char *name = g_strconcat(config->name, ".refused", NULL);
    if (!service->bus || (door->refusals = witness_new(service, &bridge->telemetry,
                                                       bridge->state_folder, name, error)))
        return door;
    gateway_free(door);
    return NULL;
}

static void on_closed(uv_handle_t *poll)
{
    g_free(poll->data);
}

void gateway_free(gateway *door)
{
    g_autoptr(GList) clients = g_hash_table_get_values(door->by_client_id);
    for (GList *node = clients; node; node = node->next)
        session_end(node->data, true);
    witness_free(door->refusals);
    upstream_close(door->anonymous);
    upstream_route_free(door->route);
    g_hash_table_unref(door->by_address);
    g_hash_table_unref(door->by_client_id);
    uv_close((uv_handle_t *)&door->poll, on_closed);
    file_close(door->socket);
}
