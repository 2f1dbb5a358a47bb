/* Joins a member to an MQTT link. One lock guards the member, and handlers run under it. */
#include "common/sdk/mqtt/client.h"

#include "common/sdk/core/topic.h"
#include "common/sdk/member/member.h"

enum { DEFAULT_TIMEOUT_MS = 10 * 1000, POLL_MS = 50 };

_Static_assert((int)FERRULE_RETAIN == (int)MQTT_RETAIN, "flags pass straight to the link");
_Static_assert((int)MQTT_LINK_DRAFTS <= (int)BURST_MAX_FRAMES &&
                   (int)MQTT_LINK_DRAFT_ROOM >=
                       CRYPTO_SIGNATURE_SIZE + BURST_MAX_PATH - CRYPTO_DIGEST_SIZE,
               "the link's drafts make one burst");

typedef struct {
    char *topic;
    secret_bytes *payload;
    int flags;
} plain_message;

struct ferrule_client {
    ferrule_member *member;
    mqtt_link *link;
    uint32_t timeout_ms;
    char *reply_topic;
    bool connected; /* ferrule_connect has returned, so trouble has nowhere to go but the handler */

    GMutex lock;
    GCond keys_changed;
    _Atomic(GThread *) holder; /* so that a handler can call back in */
    GByteArray *frame;
    plain_message *will;
    sender_epoch will_epoch;
    GQueue deferred; /* published by a handler, which cannot wait, while a key was on its way */
    size_t deferred_bytes;

    /* The link's thread signs, with a copy of the member's key so that no handler holds it up. */
    bool sign_each;
    GMutex signer_lock;
    crypto_signer signer; /* written under both locks */
    uint8_t deployment[DEPLOYMENT_ID_SIZE];
};

static plain_message *plain_message_new(const char *topic, bytes payload, int flags)
{
    plain_message *message = g_new(plain_message, 1);
    *message = (plain_message){g_strdup(topic), buffer_copy(payload), flags};
    return message;
}

static void plain_message_free(void *data)
{
    plain_message *message = data;
    g_free(message->topic);
    secret_bytes_free(message->payload);
    g_free(message);
}

static bool is_in_handler(const ferrule_client *client)
{
    return client->holder == g_thread_self();
}

/* g_autoptr(turn) held = take_turn(client); is NULL in a handler, which has the lock already. */
typedef ferrule_client turn;

static turn *take_turn(ferrule_client *client)
{
    if (is_in_handler(client))
        return NULL;
    g_mutex_lock(&client->lock);
    client->holder = g_thread_self();
    return client;
}

static void end_turn(turn *client)
{
    client->holder = NULL;
    g_mutex_unlock(&client->lock);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(turn, end_turn)

/* Lets others have a turn until keys may have changed. False once the deadline has passed. */
static bool await_keys(ferrule_client *client, int64_t deadline_ms)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= deadline_ms)
        return false;
    client->holder = NULL;
    g_cond_wait_until(&client->keys_changed, &client->lock, (now_ms + POLL_MS) * 1000);
    client->holder = g_thread_self();
    return true;
}

static uint8_t *frame_room(ferrule_client *client, size_t payload_size)
{
    size_t room = MIN(payload_size, FERRULE_MAX_PAYLOAD) + FERRULE_MAX_OVERHEAD;
    return g_byte_array_set_size(client->frame, (guint)room)->data;
}

static void follow_signer(ferrule_client *client)
{
    const crypto_signer *current = &client->member->signer;
    if (memcmp(client->signer.public_key, current->public_key, CRYPTO_PUBLIC_SIZE) == 0)
        return;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&client->signer_lock);
    client->signer = *current;
}

static bool seal_and_queue(ferrule_client *client, const char *topic, bytes payload, int flags,
                           ferrule_error *error)
{
    bytes_writer frame = {.data = frame_room(client, payload.size)};
    frame.capacity = client->frame->len;
    /* On an idle link a message is sure to leave alone. */
    bool sign_now = client->sign_each || mqtt_link_queued_bytes(client->link) == 0;
    bool is_draft = false;
    member_set_time(client->member, clock_wall_ms());
    if (!sender_draft(client->member, topic, payload, &frame, sign_now ? NULL : &is_draft, error))
        return false;
    follow_signer(client);
    mqtt_link_publish(client->link, topic, bytes_written(&frame),
                      flags | (is_draft ? MQTT_DRAFT : 0));
    return true;
}

static void send_deferred(ferrule_client *client)
{
    for (plain_message *next; (next = g_queue_peek_head(&client->deferred));) {
        ferrule_error error;
        bool sent =
            seal_and_queue(client, next->topic, bytes_of_array(next->payload), next->flags, &error);
        if (!sent && error.status == FERRULE_UNREACHABLE)
            return;
        client->deferred_bytes -= sizeof *next + next->payload->len;
        plain_message_free(g_queue_pop_head(&client->deferred));
        if (!sent)
            member_report(client->member, &error);
    }
}

static bool renew_will(ferrule_client *client, ferrule_error *error)
{
    const plain_message *will = client->will;
    sender_epoch epoch = sender_epoch_of(client->member, will->topic);
    if (epoch.generation && memcmp(&epoch, &client->will_epoch, sizeof epoch) == 0)
        return true;
    uint8_t *frame = frame_room(client, will->payload->len);
    size_t size =
        sender_seal_will(client->member, will->topic, bytes_of_array(will->payload), frame, error);
    if (size) {
        client->will_epoch = epoch;
        mqtt_link_set_will(client->link, will->topic, (bytes){frame, size}, will->flags);
    }
    return size != 0;
}

/* What the link calls. */

static void on_message(void *context, const char *topic, bytes payload, int qos G_GNUC_UNUSED,
                       bool retained)
{
    ferrule_client *client = context;
    g_autoptr(turn) held = take_turn(client);
    if (!topic_is_internal(topic)) {
        ferrule_member_receive(client->member, clock_wall_ms(), topic, payload.data, payload.size,
                               retained);
    } else if (strcmp(topic, client->reply_topic) == 0 || strcmp(topic, TOPIC_KEY_NOTICE) == 0) {
        ferrule_member_key_message(client->member, clock_wall_ms(), payload.data, payload.size);
        send_deferred(client);
        g_cond_broadcast(&client->keys_changed);
    }
}

static void on_connect(void *context)
{
    ferrule_client *client = context;
    g_autoptr(turn) held = take_turn(client);
    ferrule_member_refresh(client->member, clock_wall_ms());
}

static void on_tick(void *context)
{
    ferrule_client *client = context;
    g_autoptr(turn) held = take_turn(client);
    ferrule_member_tick(client->member, clock_wall_ms());
    send_deferred(client);
    if (client->will && client->connected)
        renew_will(client, NULL);
}

static void sign_drafts(void *context, bytes_writer *drafts, size_t count)
{
    ferrule_client *client = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&client->signer_lock);
    frame_sign_drafts(drafts, count, client->deployment, &client->signer);
}

static void on_link_trouble(void *context, const ferrule_error *trouble)
{
    ferrule_client *client = context;
    g_autoptr(turn) held = take_turn(client);
    if (client->connected)
        member_report(client->member, trouble);
}

/* What the member calls. */

static void send_key_request(void *context, const uint8_t *request, size_t size)
{
    mqtt_link_publish(((ferrule_client *)context)->link, TOPIC_KEY_REQUEST, (bytes){request, size},
                      MQTT_URGENT);
}

static bool check_flags(int flags, int allowed, ferrule_error *error)
{
    return ((flags & ~allowed) == 0 && (flags & MQTT_QOS_MASK) <= FERRULE_QOS_2) ||
           error_set(error, FERRULE_INVALID, "QoS is 0, 1 or 2");
}

static bool make_member(ferrule_client *client, const char *identity_path,
                        const ferrule_options *options, ferrule_error *error)
{
    if (options->persistent && !options->client_id)
        return error_set(error, FERRULE_INVALID, "a persistent session needs a client id");
    const ferrule_member_options member = {
        .handlers = options->handlers,
        .send_key_request = send_key_request,
        .transport = client,
        .state_directory = options->state_directory,
        .consumer = options->client_id,
        .keep_waiting_frames = options->persistent,
    };
    client->member = ferrule_member_new(identity_path, &member, clock_wall_ms(), error);
    if (client->member && options->max_messages)
        client->member->max_deliveries = options->max_messages;
    return client->member != NULL;
}

static bool make_link(ferrule_client *client, const ferrule_options *options, ferrule_error *error)
{
    const identity *who = &client->member->who;
    const identity_broker *broker = &who->broker;
    const mqtt_link_options link = {
        .url = options->broker ? options->broker : broker->url,
        .username = options->username ? options->username : broker->username,
        .password = options->username || options->password ? options->password : broker->password,
        .ca_file = options->ca_file,
        .ca_pem = broker->ca_pem,
        .certificate_file = options->certificate_file,
        .key_file = options->key_file,
        .client_id = options->client_id,
        .mqtt_3_1_1 = options->mqtt_3_1_1,
        .persistent = options->persistent,
        .on_message = on_message,
        .on_connect = on_connect,
        .on_trouble = on_link_trouble,
        .on_tick = on_tick,
        .finish_drafts = sign_drafts,
        .context = client,
    };
    if (!(client->link = mqtt_link_new(&link, error)))
        return false;
    client->sign_each = options->sign_each || mqtt_link_uses_datagrams(client->link);
    memcpy(client->deployment, who->deployment, sizeof client->deployment);
    client->reply_topic = g_strdup_printf(TOPIC_KEY_REPLY "%u", who->number);
    if (who->kind != IDENTITY_SEND_ONLY) {
        mqtt_link_subscribe(client->link, client->reply_topic, FERRULE_QOS_0);
        mqtt_link_subscribe(client->link, TOPIC_KEY_NOTICE, FERRULE_QOS_0);
    }
    mqtt_link_start(client->link);
    return mqtt_link_await_ready(client->link, client->timeout_ms, error);
}

static bool join(ferrule_client *client, const ferrule_options *options, ferrule_error *error)
{
    g_autoptr(turn) held = take_turn(client);
    if (options->will_topic) {
        if (!check_flags(options->will_flags, MQTT_QOS_MASK | MQTT_RETAIN, error))
            return false;
        if (options->will_size > UINT16_MAX - FERRULE_MAX_OVERHEAD)
            return error_set(error, FERRULE_INVALID, "MQTT limits a will to 64 KiB; shorten it");
        client->will = plain_message_new(options->will_topic,
                                         (bytes){options->will_payload, options->will_size},
                                         options->will_flags);
    }
    int64_t deadline_ms = clock_steady_ms() + client->timeout_ms;
    while (!member_is_settled(client->member, error) ||
           (client->will && !renew_will(client, error)))
        if (error->status != FERRULE_UNREACHABLE || !await_keys(client, deadline_ms))
            return false;
    client->connected = true;
    return true;
}

ferrule_client *ferrule_connect(const char *identity_path, const ferrule_options *options,
                                ferrule_error *error)
{
    const ferrule_options defaults = {0};
    ferrule_error ignored;
    options = options ? options : &defaults;
    error = error ? error : &ignored;

    ferrule_client *client = g_new0(ferrule_client, 1);
    client->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    client->frame = g_byte_array_new();
    g_mutex_init(&client->lock);
    g_mutex_init(&client->signer_lock);
    g_cond_init(&client->keys_changed);
    if (make_member(client, identity_path, options, error) && make_link(client, options, error) &&
        join(client, options, error) &&
        mqtt_link_await_ready(client->link, client->timeout_ms, error))
        return client;
    ferrule_close(client);
    return NULL;
}

static bool publish_from_handler(ferrule_client *client, const char *topic, bytes payload,
                                 int flags, ferrule_error *error)
{
    if (mqtt_link_queued_bytes(client->link) + client->deferred_bytes > 2 * MQTT_LINK_QUEUE_BYTES)
        return error_set(error, FERRULE_UNREACHABLE,
                         "too much is waiting to be sent, and a handler cannot wait for room");
    if (client->deferred.length == 0) {
        if (seal_and_queue(client, topic, payload, flags, error))
            return true;
        if (error->status != FERRULE_UNREACHABLE)
            return false;
    }
    g_queue_push_tail(&client->deferred, plain_message_new(topic, payload, flags));
    client->deferred_bytes += sizeof(plain_message) + payload.size;
    return true;
}

bool ferrule_publish(ferrule_client *client, const char *topic, const void *payload, size_t size,
                     int flags, ferrule_error *error)
{
    ferrule_error ignored;
    error = error ? error : &ignored;
    if (!check_flags(flags, MQTT_QOS_MASK | MQTT_RETAIN, error))
        return false;
    if (is_in_handler(client))
        return publish_from_handler(client, topic, (bytes){payload, size}, flags, error);
    if (!mqtt_link_await_room(client->link, client->timeout_ms, error))
        return false;

    g_autoptr(turn) held = take_turn(client);
    int64_t deadline_ms = clock_steady_ms() + client->timeout_ms;
    while (!seal_and_queue(client, topic, (bytes){payload, size}, flags, error))
        if (error->status != FERRULE_UNREACHABLE || !await_keys(client, deadline_ms))
            return false;
    return true;
}

static bool check_outside_handler(const ferrule_client *client, ferrule_error *error)
{
    return !is_in_handler(client) ||
           error_set(error, FERRULE_INVALID, "a handler cannot wait for the broker");
}

static bool await_deferred(ferrule_client *client, ferrule_error *error)
{
    g_autoptr(turn) held = take_turn(client);
    int64_t deadline_ms = clock_steady_ms() + client->timeout_ms;
    while (client->deferred.length)
        if (!await_keys(client, deadline_ms))
            return error_set(error, FERRULE_UNREACHABLE, "messages are still waiting for a key");
    return true;
}

bool ferrule_flush(ferrule_client *client, ferrule_error *error)
{
    return check_outside_handler(client, error) && await_deferred(client, error) &&
           mqtt_link_await_sent(client->link, client->timeout_ms, error);
}

static bool check_subscription(ferrule_client *client, const char *filter, ferrule_error *error)
{
    if (!client->member->handlers.on_message)
        return error_set(error, FERRULE_INVALID, "to subscribe, connect with handlers.on_message");
    g_autoptr(turn) held = take_turn(client);
    return member_may_subscribe(client->member, filter, error);
}

bool client_subscribe(ferrule_client *client, const char *filter, int flags, ferrule_error *error)
{
    if (!check_outside_handler(client, error) || !check_subscription(client, filter, error))
        return false;
    mqtt_link_subscribe(client->link, filter, flags);
    return mqtt_link_await_ready(client->link, client->timeout_ms, error);
}

bool ferrule_subscribe(ferrule_client *client, const char *filter, int qos, ferrule_error *error)
{
    return check_flags(qos, MQTT_QOS_MASK, error) && client_subscribe(client, filter, qos, error);
}

mqtt_link *client_link(const ferrule_client *client)
{
    return client->link;
}

uint32_t client_max_age(ferrule_client *client, const char *filter)
{
    g_autoptr(turn) held = take_turn(client);
    const GPtrArray *groups = client->member->chain.groups;
    for (guint i = 0; i < groups->len; i++) {
        const grant_manifest *manifest = &((keychain_group *)groups->pdata[i])->manifest;
        if (manifest->max_age_seconds && grant_manifest_overlaps(manifest, filter))
            return manifest->max_age_seconds;
    }
    return 0;
}

ferrule_statistics ferrule_get_statistics(ferrule_client *client)
{
    g_autoptr(turn) held = take_turn(client);
    return ferrule_member_statistics(client->member);
}

void ferrule_close(ferrule_client *client)
{
    if (!client)
        return;
    ferrule_error error;
    if (client->link && mqtt_link_is_ready(client->link) && !ferrule_flush(client, &error))
        on_link_trouble(client, &error);
    mqtt_link_free(client->link);
    ferrule_member_free(client->member);
    g_queue_clear_full(&client->deferred, plain_message_free);
    g_clear_pointer(&client->will, plain_message_free);
    g_byte_array_unref(client->frame);
    g_free(client->reply_topic);
    g_cond_clear(&client->keys_changed);
    g_mutex_clear(&client->lock);
    g_mutex_clear(&client->signer_lock);
    crypto_wipe(&client->signer, sizeof client->signer);
    g_free(client);
}
