/* An adaptor joins twice, once to seal and once to open. A full spool pauses the connection that
 * fills it, and were that also the other spool's way out, two full spools would wait for each other
 * for ever. Joining may take any time, so threads do it. */
#include "services/smqtt-bridge/adaptor.h"

#include "common/runtime/shape.h"
#include "common/sdk/core/topic.h"
#include "common/sdk/member/member.h"
#include "common/sdk/mqtt/client.h"
#include "services/smqtt-bridge/courier.h"

enum { JOIN_TIMEOUT_MS = 5000, JOIN_RETRY_MS = 500, STALL_MS = 1000 };

struct adaptor {
    const adaptor_config *own;
    metrics *registry;
    uint32_t number;
    char *client_id, *state_folder;
    wrap_key spool_key;
    mqtt_link *local;
    courier *inward, *outward;
    GHashTable *devices; /* number -> ferrule_member */
    int *seal_qos;       /* how each filter of `seal` is subscribed to; at first -1 */
    _Atomic bool has_subscribed;
    _Atomic int64_t ticked_ms, stalled_ms, resumed_ms;
    GThread *joiners[2];
    _Atomic bool stopping;

    GMutex lock;
    ferrule_client *sealer, *opener; /* each is NULL until it has joined */
    _Atomic bool outward_is_full;
    ferrule_error trouble;
};

static ferrule_client *sealer_of(adaptor *gateway, ferrule_error *error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    if (!gateway->sealer)
        error_format(error, FERRULE_UNREACHABLE, "adaptor %s: %s", gateway->own->name,
                     gateway->trouble.message);
    return gateway->sealer;
}

static void on_refusal(void *context, const char *topic G_GNUC_UNUSED, ferrule_reason reason)
{
    adaptor *gateway = context;
    ++*metrics_get(gateway->registry, "ferrule_adaptor_refused_total",
                   "Frames that an adaptor refused, by reason.", "adaptor", gateway->own->name,
                   "reason", ferrule_reason_name(reason), NULL);
}

static void on_trouble(void *context, const ferrule_error *trouble)
{
    log_warning("trouble in an adaptor", "adaptor", ((adaptor *)context)->own->name, "reason",
                trouble->message);
}

/* From the local broker to the groups. */

/* A plain message is dated by its arrival. But what is read just after the process has been frozen,
 * or its machine suspended, may have lain in the socket since that began. */
static int64_t arrival_time(const adaptor *gateway)
{
    int64_t now_ms = clock_wall_ms(), ticked_ms = gateway->ticked_ms;
    if (now_ms - ticked_ms > STALL_MS)
        return ticked_ms;
    return now_ms - gateway->resumed_ms < STALL_MS ? gateway->stalled_ms : now_ms;
}

static void note_tick(adaptor *gateway)
{
    int64_t now_ms = clock_wall_ms();
    if (now_ms - gateway->ticked_ms > STALL_MS) {
        gateway->stalled_ms = gateway->ticked_ms;
        gateway->resumed_ms = now_ms;
    } else if (now_ms < gateway->resumed_ms) { /* the clock has been set back */
        gateway->resumed_ms = 0;
    }
    gateway->ticked_ms = now_ms;
}

static void send_inward(adaptor *gateway, pb_frame message, int64_t time_ms)
{
    message.received_ms = time_ms;
    courier_accept(gateway->inward, &message);
}

static void on_device_message(void *context, const ferrule_message *message)
{
    if (!message->last_known)
        send_inward(context,
                    courier_frame(message->topic, (bytes){message->payload, message->size}, 1,
                                  message->retained),
                    message->time_ms ? message->time_ms : clock_wall_ms());
}

static bool is_device_topic(adaptor *gateway, const char *topic)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, gateway->devices);
    for (void *device; g_hash_table_iter_next(&all, NULL, &device);)
        if (topic_matches(((ferrule_member *)device)->who.topics, topic))
            return true;
    return false;
}

static void on_local_message(void *context, const char *topic, bytes payload, int qos,
                             bool retained)
{
    adaptor *gateway = context;
    frame_view view;
    ferrule_reason shape = topic_is_valid(topic) ? shape_of(payload, &view) : FERRULE_OVERSIZED;
    ferrule_member *device =
        shape == FERRULE_ACCEPTED
            ? g_hash_table_lookup(gateway->devices, GUINT_TO_POINTER(view.header.sender))
            : NULL;
    if (device) {
        ferrule_member_receive(device, clock_wall_ms(), topic, payload.data, payload.size,
                               retained);
        ferrule_member_tick(device, clock_wall_ms());
    } else if (shape != FERRULE_MALFORMED || is_device_topic(gateway, topic)) {
        /* Plaintext must not pass for a device's, nor a frame be sealed twice. */
        on_refusal(gateway, topic, shape == FERRULE_ACCEPTED ? FERRULE_UNKNOWN_SENDER : shape);
    } else if (!topic_is_internal(topic) && topic_matches_any(gateway->own->seal, topic)) {
        send_inward(gateway, courier_frame(topic, payload, qos, retained), arrival_time(gateway));
    }
}

/* Sealing dates a message anew, so an old command must stop here. */
static bool seal(void *context, const pb_frame *message, ferrule_error *error)
{
    ferrule_client *client = sealer_of(context, error);
    if (!client)
        return false;
    int64_t max_age_ms = client_max_age(client, message->topic) * INT64_C(1000);
    if (max_age_ms && (message->retained || clock_wall_ms() - message->received_ms > max_age_ms))
        return error_set(error, FERRULE_DENIED,
                         "a command was retained, or has passed its maximum age");
    return ferrule_publish(client, message->topic, message->sealed.data, message->sealed.len,
                           max_age_ms ? FERRULE_QOS_1 : courier_flags(message), error);
}

static bool flush_sealed(void *context, ferrule_error *error)
{
    ferrule_client *client = sealer_of(context, error);
    return client && ferrule_flush(client, error);
}

/* From the groups to the local broker. */

static void on_opened(void *context, const ferrule_message *opened)
{
    adaptor *gateway = context;
    if (opened->id.sender == gateway->number || opened->last_known ||
        !topic_matches_any(gateway->own->open, opened->topic))
        return;
    pb_frame message = courier_frame(opened->topic, (bytes){opened->payload, opened->size}, 1,
                                     opened->retained && !opened->max_age_seconds);
    if (opened->max_age_seconds && !opened->will)
        message.expires_ms = opened->time_ms + opened->max_age_seconds * INT64_C(1000);
    courier_accept(gateway->outward, &message);
}

/* Not before the adaptor has subscribed there, or the broker would hand a retained message back to
 * it, to be sealed again as its own. */
static bool pass_outward(void *context, const pb_frame *message, ferrule_error *error)
{
    adaptor *gateway = context;
    if (!gateway->has_subscribed)
        return error_set(error, FERRULE_UNREACHABLE, "adaptor %s is joining", gateway->own->name);
    return courier_publish_to_link(gateway->local, message, error);
}

static bool flush_outward(void *context, ferrule_error *error)
{
    return courier_flush_link(((adaptor *)context)->local, error);
}

static void on_outward_pressure(void *context, bool full)
{
    adaptor *gateway = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    gateway->outward_is_full = full;
    if (gateway->opener)
        mqtt_link_pause(client_link(gateway->opener), full);
}

static ferrule_client *join_to_seal(adaptor *gateway, ferrule_error *error)
{
    const ferrule_options options = {.handlers = {.on_trouble = on_trouble, .context = gateway},
                                     .state_directory = gateway->state_folder,
                                     .timeout_ms = JOIN_TIMEOUT_MS,
                                     .sign_each = gateway->own->sign_each};
    return ferrule_connect(gateway->own->identity, &options, error);
}

static ferrule_client *join_to_open(adaptor *gateway, ferrule_error *error)
{
    const ferrule_options options = {
        .handlers = {on_opened, on_refusal, on_trouble, gateway},
        .client_id = gateway->client_id,
        .persistent = true,
        .state_directory = gateway->state_folder,
        .timeout_ms = JOIN_TIMEOUT_MS,
    };
    if (gateway->outward_is_full) {
        error_format(error, FERRULE_UNREACHABLE, "its spool is full");
        return NULL;
    }
    g_autoptr(ferrule_client) client = ferrule_connect(gateway->own->identity, &options, error);
    for (char **filter = gateway->own->open; client && *filter; filter++)
        if (!client_subscribe(client, *filter, 1 | MQTT_KEEP_RETAIN, error))
            return NULL;
    return g_steal_pointer(&client);
}

/* A plain message has no date, so commands are taken at QoS 0: the broker then does not queue them
 * while the adaptor is away, to be sealed as new when it returns. A group can become one of
 * commands at any time. */
static void review_subscriptions(adaptor *gateway)
{
    ferrule_client *client = sealer_of(gateway, NULL);
    for (size_t i = 0; client && gateway->own->seal[i]; i++) {
        const char *filter = gateway->own->seal[i];
        int qos = client_max_age(client, filter) ? 0 : 1;
        if (qos == gateway->seal_qos[i])
            continue;
        gateway->seal_qos[i] = qos;
        mqtt_link_subscribe(gateway->local, filter, qos | MQTT_NO_ECHO | MQTT_KEEP_RETAIN);
        if (qos == 0)
            log_info("a filter covers commands, so the local broker will queue nothing on it",
                     "adaptor", gateway->own->name, "filter", filter);
    }
    gateway->has_subscribed = client != NULL;
}

static void on_local_tick(void *context)
{
    note_tick(context);
    review_subscriptions(context);
}

/* NULL if told to stop first. */
static ferrule_client *keep_joining(adaptor *gateway,
                                    ferrule_client *(*join)(adaptor *, ferrule_error *))
{
    for (; !gateway->stopping; g_usleep(JOIN_RETRY_MS * 1000)) {
        ferrule_error trouble;
        ferrule_client *client = join(gateway, &trouble);
        if (client)
            return client;
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
        gateway->trouble = trouble;
    }
    return NULL;
}

static void *start_sealer(void *context)
{
    adaptor *gateway = context;
    ferrule_client *client = keep_joining(gateway, join_to_seal);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    gateway->sealer = client;
    return NULL;
}

static void *start_opener(void *context)
{
    adaptor *gateway = context;
    ferrule_client *client = keep_joining(gateway, join_to_open);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    gateway->opener = client;
    if (client && gateway->outward_is_full)
        mqtt_link_pause(client_link(client), true);
    return NULL;
}

static void ask_nobody(void *transport G_GNUC_UNUSED, const uint8_t *request G_GNUC_UNUSED,
                       size_t size G_GNUC_UNUSED)
{
}

static bool add_device(adaptor *gateway, const char *path, ferrule_error *error)
{
    g_auto(identity) who = {0};
    if (!identity_load(path, &who, error))
        return false;
    if (who.kind != IDENTITY_SEND_ONLY ||
        g_hash_table_contains(gateway->devices, GUINT_TO_POINTER(who.number)))
        return error_set(error, FERRULE_INVALID,
                         "%s is listed twice, or is not from: ferrule device add", path);
    g_autofree char *consumer = g_strdup_printf("device-%u", who.number);
    const ferrule_member_options options = {
        .handlers = {on_device_message, on_refusal, on_trouble, gateway},
        .send_key_request = ask_nobody,
        .state_directory = gateway->state_folder,
        .consumer = consumer};
    ferrule_member *device = ferrule_member_new(path, &options, clock_wall_ms(), error);
    if (device)
        g_hash_table_insert(gateway->devices, GUINT_TO_POINTER(who.number), device);
    return device != NULL;
}

static bool load_identities(adaptor *gateway, const bridge_config *config, const char *stem,
                            ferrule_error *error)
{
    g_auto(identity) who = {0};
    g_autofree char *key_path = bridge_state_path(config, stem, ".key");
    if (!identity_load(gateway->own->identity, &who, error) ||
        !file_keep_random(key_path, &gateway->spool_key, sizeof gateway->spool_key, error) ||
        !(gateway->client_id = connection_client_id(config, NULL, stem, error)))
        return false;
    if (connection_leads_to(&gateway->own->local, who.broker.url))
        return error_set(
            error, FERRULE_INVALID,
            "adaptor %s: local.url is the broker that carries its sealed frames, which "
            "must not see plaintext; give the adaptor a broker of its own",
            gateway->own->name);
    gateway->number = who.number;
    for (char **path = gateway->own->devices; *path; path++)
        if (!add_device(gateway, *path, error))
            return false;
    return true;
}

static bool connect_parts(adaptor *gateway, const service_context *service,
                          const bridge_config *config, const char *stem, ferrule_error *error)
{
    g_autofree char *inward_name = g_strconcat(stem, ".seal", NULL),
                    *outward_name = g_strconcat(stem, ".open", NULL);
    g_autofree char *client_id =
        connection_client_id(config, &gateway->own->local, inward_name, error);
    mqtt_link_options local = connection_options(&gateway->own->local);
    local.client_id = client_id;
    local.persistent = true;
    local.on_message = on_local_message;
    local.on_trouble = on_trouble;
    local.on_tick = on_local_tick;
    local.context = gateway;
    if (!client_id || !(gateway->local = mqtt_link_new(&local, error)))
        return false;
    GHashTableIter all;
    g_hash_table_iter_init(&all, gateway->devices);
    for (void *device; g_hash_table_iter_next(&all, NULL, &device);)
        mqtt_link_subscribe(gateway->local, ((ferrule_member *)device)->who.topics,
                            1 | MQTT_NO_ECHO | MQTT_KEEP_RETAIN);

    const courier_options inward = {.name = inward_name,
                                    .key = &gateway->spool_key,
                                    .on_pressure = courier_pause_link,
                                    .source = gateway->local,
                                    .publish = seal,
                                    .flush = flush_sealed,
                                    .sink = gateway};
    const courier_options outward = {.name = outward_name,
                                     .key = &gateway->spool_key,
                                     .on_pressure = on_outward_pressure,
                                     .source = gateway,
                                     .publish = pass_outward,
                                     .flush = flush_outward,
                                     .sink = gateway};
    return (gateway->inward = courier_new(service, config, &inward, error)) &&
           (gateway->outward = courier_new(service, config, &outward, error));
}

adaptor *adaptor_new(const service_context *service, const bridge_config *config,
                     const adaptor_config *own, ferrule_error *error)
{
    g_autofree char *stem = g_strconcat("adaptor.", own->name, NULL);
    adaptor *gateway = g_new(adaptor, 1);
    *gateway = (adaptor){
        .own = own,
        .registry = service->metrics,
        .state_folder = bridge_state_path(config, stem, ".state"),
        .devices = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ferrule_member_free),
        .ticked_ms = clock_wall_ms(),
        .seal_qos = g_new(int, g_strv_length(own->seal)),
        .trouble = {FERRULE_UNREACHABLE, "joining"}};
    for (size_t i = 0; own->seal[i]; i++)
        gateway->seal_qos[i] = -1;
    g_mutex_init(&gateway->lock);
    if (!load_identities(gateway, config, stem, error) ||
        !connect_parts(gateway, service, config, stem, error)) {
        adaptor_free(gateway);
        return NULL;
    }
    mqtt_link_start(gateway->local);
    gateway->joiners[0] = g_thread_new("join", start_sealer, gateway);
    gateway->joiners[1] = *own->open ? g_thread_new("join", start_opener, gateway) : NULL;
    return gateway;
}

void adaptor_free(adaptor *gateway)
{
    gateway->stopping = true;
    for (size_t i = 0; i < G_N_ELEMENTS(gateway->joiners) && gateway->joiners[i]; i++)
        g_thread_join(gateway->joiners[i]);
    pump_finish(courier_pump(gateway->outward));
    mqtt_link_close(gateway->local);
    pump_finish(courier_pump(gateway->inward));
    g_mutex_lock(&gateway->lock);
    ferrule_client *opener = g_steal_pointer(&gateway->opener);
    g_mutex_unlock(&gateway->lock);
    ferrule_close(opener);
    ferrule_close(gateway->sealer);
    courier_free(gateway->outward);
    courier_free(gateway->inward);
    mqtt_link_free(gateway->local);
    g_hash_table_unref(gateway->devices);
    g_free(gateway->seal_qos);
    g_free(gateway->state_folder);
    g_free(gateway->client_id);
    g_mutex_clear(&gateway->lock);
    crypto_wipe(gateway, sizeof *gateway);
    g_free(gateway);
}

static bool is_connected(adaptor *gateway, ferrule_error *problem)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    if (!gateway->sealer || (*gateway->own->open && !gateway->opener))
        return error_set(problem, FERRULE_UNREACHABLE, "adaptor %s: %s", gateway->own->name,
                         gateway->trouble.message);
    return (gateway->has_subscribed && mqtt_link_is_ready(gateway->local) &&
            mqtt_link_is_ready(client_link(gateway->sealer)) &&
            (!gateway->opener || mqtt_link_is_ready(client_link(gateway->opener)))) ||
           error_set(problem, FERRULE_UNREACHABLE,
                     "adaptor %s is not connected to both its brokers", gateway->own->name);
}

bool adaptor_is_ready(adaptor *gateway, ferrule_error *problem)
{
    return is_connected(gateway, problem) &&
           pump_is_ready(courier_pump(gateway->inward), problem) &&
           pump_is_ready(courier_pump(gateway->outward), problem);
}
