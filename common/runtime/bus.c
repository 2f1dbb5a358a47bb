#include "common/runtime/bus.h"

#include "common/runtime/log.h"

#define INBOX_ROOT "_INBOX."

enum { WAIT_MS = 3000, PING_MS = 2000, RECONNECT_MS = 200, LISTENER_BYTES = 16 << 20 };

static const char *check_url(const char *url)
{
    bool known = g_str_has_prefix(url, "nats://") || g_str_has_prefix(url, "tls://");
    return known && !strchr(url, '@') ? NULL
                                      : "nats://HOST:PORT or tls://HOST:PORT, without credentials";
}

const config_field bus_config_fields[] = {
    CONFIG_FIELD(bus_config, url, CONFIG_TEXTS, .check = check_url),
    CONFIG_FIELD(bus_config, username, CONFIG_TEXT, .check = config_check_name),
    CONFIG_FIELD(bus_config, password, CONFIG_TEXT, ),
    CONFIG_FIELD(bus_config, ca_file, CONFIG_PATH, ),
    CONFIG_FIELD(bus_config, replicas, CONFIG_NUMBER, .fallback = "1", .least = 1, .most = 5),
    {0},
};

struct bus {
    natsConnection *connection;
    jsCtx *jetstream;
    char *url;
    char *inbox_prefix;
    uint32_t replicas;
    _Atomic uint64_t epoch;
    _Atomic bool closing;
    _Atomic bool reconnecting;
    _Atomic int subscriptions; /* that the library's threads have not finished with */
    int64_t next_complaint_ms;
};

struct bus_listener {
    natsSubscription *subscription;
    mailbox *box;
    bus_handler handle;
    void *context;
};

/* What a subscription holds until its last callback, which may come after its listener has gone. */
typedef struct {
    bus *link;
    mailbox *box;
} subscription_holds;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(natsOptions, natsOptions_Destroy)

void bus_explain(natsStatus status, const char *doing, const char *subject, ferrule_error *error)
{
    /* The last error reads "(file.c:123): what the server said". */
    natsStatus last;
    const char *detail = nats_GetLastError(&last);
    detail = detail && last == status ? strstr(detail, "): ") : NULL;
    error_format(error, FERRULE_UNREACHABLE, "cannot %s %s on NATS: %s", doing, subject,
                 detail ? detail + 3 : natsStatus_GetText(status));
}

static void on_connected(natsConnection *connection G_GNUC_UNUSED, void *context)
{
    bus *link = context;
    link->reconnecting = false;
    link->epoch++;
}

static void on_closed(natsConnection *connection G_GNUC_UNUSED, void *context)
{
    ((bus *)context)->reconnecting = false;
}

static void on_disconnected(natsConnection *connection G_GNUC_UNUSED, void *context)
{
    bus *link = context;
    link->reconnecting = true;
    if (!link->closing)
        log_warning("lost the connection to NATS; reconnecting", "url", link->url);
}

static void on_error(natsConnection *connection, natsSubscription *subscription G_GNUC_UNUSED,
                     natsStatus status, void *context)
{
    const char *detail = NULL;
    natsConnection_GetLastError(connection, &detail);
    if (log_is_due(&((bus *)context)->next_complaint_ms))
        log_warning("NATS reports an error", "error",
                    detail && *detail ? detail : natsStatus_GetText(status));
}

/* The library ignores a URL's scheme, and has one setting for all servers. */
static bool wants_tls(const bus_config *config)
{
    for (char **url = config->url; *url; url++)
        if (g_str_has_prefix(*url, "tls://"))
            return true;
    return config->ca_file != NULL;
}

static natsStatus choose_options(bus *link, const bus_config *config, bus_patience patience,
                                 natsOptions *options)
{
    const natsStatus results[] = {
        natsOptions_SetServers(options, (const char **)config->url,
                               (int)g_strv_length(config->url)),
        natsOptions_SetUserInfo(options, config->username, config->password),
        natsOptions_SetName(options, g_get_prgname()),
        wants_tls(config) ? natsOptions_SetSecure(options, true) : NATS_OK,
        config->ca_file ? natsOptions_LoadCATrustedCertificates(options, config->ca_file) : NATS_OK,
        natsOptions_SetCustomInboxPrefix(options, link->inbox_prefix),
        natsOptions_SetIgnoreDiscoveredServers(options, true),
        natsOptions_SetMaxReconnect(options, -1),
        natsOptions_SetReconnectWait(options, RECONNECT_MS),
        natsOptions_SetPingInterval(options, PING_MS), /* a frozen server is left in seconds */
        natsOptions_SetWriteDeadline(options, WAIT_MS),
        natsOptions_SetFailRequestsOnDisconnect(options, true),
        natsOptions_SetSendAsap(options, true), /* otherwise each write lingers a millisecond */
        natsOptions_UseGlobalMessageDelivery(options, true),
        natsOptions_SetReconnectedCB(options, on_connected, link),
        natsOptions_SetClosedCB(options, on_closed, link),
        natsOptions_SetErrorHandler(options, on_error, link),
        patience == BUS_NOW ? NATS_OK
                            : natsOptions_SetDisconnectedCB(options, on_disconnected, link),
        natsOptions_SetRetryOnFailedConnect(options, patience != BUS_NOW, on_connected, link),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
        if (results[i] != NATS_OK)
            return results[i];
    return NATS_OK;
}

bus *bus_connect(const bus_config *config, bus_patience patience, ferrule_error *error)
{
    if (!config->url[0]) {
        error_format(error, FERRULE_INVALID,
                     "bus.url is missing; add it, as in nats://127.0.0.1:4222");
        return NULL;
    }
    g_autoptr(bus) link = g_new0(bus, 1);
    link->url = g_strjoinv(", ", config->url);
    link->inbox_prefix = g_strconcat(INBOX_ROOT, config->username ? config->username : "any", NULL);
    link->replicas = config->replicas;

    g_autoptr(natsOptions) options = NULL;
    if (natsOptions_Create(&options) != NATS_OK ||
        choose_options(link, config, patience, options) != NATS_OK) {
        error_format(error, FERRULE_INVALID, "the settings under \"bus\" are unusable: %s",
                     nats_GetLastError(NULL));
        return NULL;
    }
    link->reconnecting = true;
    natsStatus status = natsConnection_Connect(&link->connection, options);
    if (status == NATS_OK)
        link->reconnecting = false;
    if (status == NATS_OK || status == NATS_NOT_YET_CONNECTED)
        status = natsConnection_JetStream(&link->jetstream, link->connection,
                                          &(jsOptions){.Wait = WAIT_MS});
    if (status == NATS_OK)
        return g_steal_pointer(&link);
    if (status == NATS_CONNECTION_AUTH_FAILED)
        error_format(error, FERRULE_DENIED, "NATS at %s refused the username and password",
                     link->url);
    else if (status == NATS_SSL_ERROR || status == NATS_SECURE_CONNECTION_WANTED)
        bus_explain(status, "set up TLS with", link->url, error);
    else
        error_format(error, FERRULE_UNREACHABLE, "cannot reach NATS at %s (%s); run: ferrule up",
                     link->url, natsStatus_GetText(status));
    return NULL;
}

void bus_free(bus *link)
{
    if (!link)
        return;
    link->closing = true;
    jsCtx_Destroy(link->jetstream);
    natsConnection_Destroy(link->connection);
    /* Closing the library stops its collector first, which would leak what is still being ended. */
    for (int waited_ms = 0; link->subscriptions && waited_ms < WAIT_MS; waited_ms++)
        g_usleep(1000);
    /* If the library's threads have not ended, a callback may yet look at the link. */
    if (nats_CloseAndWait(WAIT_MS) == NATS_TIMEOUT)
        return;
    g_free(link->inbox_prefix);
    g_free(link->url);
    g_free(link);
}

/* The library gives up for good on a wrong password, and on any error that it does not know. */
static bool explain_closure(const bus *link, ferrule_error *error)
{
    const char *said = NULL;
    natsConnection_GetLastError(link->connection, &said);
    return error_set(error, FERRULE_DENIED,
                     "NATS at %s refused this client (%s); check bus.username and bus.password, "
                     "and the server's log",
                     link->url, said && *said ? said : "it gave no reason");
}

/* The library holds its lock through each try at a silent server, so it is not asked meanwhile. */
bool bus_is_connected(bus *link, ferrule_error *error)
{
    bool may_ask = !link->reconnecting;
    if (may_ask && natsConnection_IsClosed(link->connection))
        return explain_closure(link, error);
    return (may_ask && natsConnection_Status(link->connection) == NATS_CONN_STATUS_CONNECTED) ||
           error_set(error, FERRULE_UNREACHABLE, "not connected to NATS at %s", link->url);
}

uint64_t bus_epoch(bus *link)
{
    return link->epoch;
}

char *bus_new_inbox(bus *link)
{
    g_autofree char *unique = g_uuid_string_random();
    return g_strconcat(link->inbox_prefix, ".", unique, NULL);
}

/* While disconnected the library would buffer, and send what is stale by then. */
bool bus_publish_bytes(bus *link, const char *subject, const char *reply, bytes data)
{
    natsConnection *connection = link->connection;
    return bus_is_connected(link, NULL) &&
           (reply ? natsConnection_PublishRequest(connection, subject, reply, data.data,
                                                  (int)data.size)
                  : natsConnection_Publish(connection, subject, data.data, (int)data.size)) ==
               NATS_OK;
}

bool bus_publish(bus *link, const char *subject, const char *reply, const void *message)
{
    g_autoptr(GByteArray) packed = message_pack(message);
    return subject && bus_publish_bytes(link, subject, reply, bytes_of_array(packed));
}

natsMsg *bus_request(bus *link, const char *subject, bytes data, int64_t timeout_ms,
                     ferrule_error *error)
{
    natsMsg *reply = NULL;
    if (!bus_is_connected(link, error))
        return NULL;
    natsStatus status = natsConnection_Request(&reply, link->connection, subject, data.data,
                                               (int)data.size, timeout_ms);
    if (status == NATS_MAX_PAYLOAD)
        error_format(error, FERRULE_INVALID,
                     "a request of %zu bytes is over NATS's max_payload of %" G_GINT64_FORMAT
                     "; split the job",
                     data.size, natsConnection_GetMaxPayload(link->connection));
    else if (status != NATS_OK)
        bus_explain(status, "get an answer from", subject, error);
    return reply;
}

natsSubscription *bus_subscribe(bus *link, const char *subject, ferrule_error *error)
{
    natsSubscription *subscription = NULL;
    natsStatus status = natsConnection_SubscribeSync(&subscription, link->connection, subject);
    if (status != NATS_OK)
        bus_explain(status, "subscribe to", subject, error);
    return subscription;
}

static void on_message(natsConnection *connection G_GNUC_UNUSED,
                       natsSubscription *subscription G_GNUC_UNUSED, natsMsg *message, void *box)
{
    mailbox_post(box, message, bus_data(message).size);
}

/* NATS does not check a reply subject against its sender's rights. Answering to anything but an
 * inbox would lend the sender this service's. */
static void on_request(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                       void *box)
{
    const char *reply = natsMsg_GetReply(message);
    if (reply && !g_str_has_prefix(reply, INBOX_ROOT))
        natsMsg_Destroy(message);
    else
        on_message(connection, subscription, message, box);
}

static void handle_message(void *context, void *message)
{
    bus_listener *listener = context;
    listener->handle(listener->context, message);
}

static void discard_message(void *message)
{
    natsMsg_Destroy(message);
}

static void on_subscription_ended(void *context)
{
    g_autofree subscription_holds *holds = context;
    mailbox_release(holds->box);
    holds->link->subscriptions--;
}

bus_listener *bus_listen(bus *link, uv_loop_t *loop, const char *subject, const char *queue,
                         bus_handler handle, void *context, ferrule_error *error)
{
    bus_listener *listener = g_new(bus_listener, 1);
    *listener = (bus_listener){.handle = handle, .context = context};
    mailbox *box = listener->box =
        mailbox_new(loop, LISTENER_BYTES, handle_message, discard_message, listener);
    natsSubscription **subscription = &listener->subscription;
    natsMsgHandler take = g_str_has_prefix(subject, INBOX_ROOT) ? on_message : on_request;
    natsStatus status =
        queue ? natsConnection_QueueSubscribe(subscription, link->connection, subject, queue, take,
                                              box)
              : natsConnection_Subscribe(subscription, link->connection, subject, take, box);
    if (status != NATS_OK) {
        bus_explain(status, "subscribe to", subject, error);
        bus_listener_free(listener);
        return NULL;
    }
    subscription_holds *holds = g_new(subscription_holds, 1);
    *holds = (subscription_holds){link, mailbox_hold(box)};
    link->subscriptions++;
    if (natsSubscription_SetOnCompleteCB(*subscription, on_subscription_ended, holds) != NATS_OK)
        on_subscription_ended(holds); /* the connection has closed for good */
    return listener;
}

void bus_listener_free(bus_listener *listener)
{
    if (!listener)
        return;
    natsSubscription_Destroy(listener->subscription);
    mailbox_close(listener->box);
    g_free(listener);
}

natsConnection *bus_connection(bus *link)
{
    return link->connection;
}

jsCtx *bus_jetstream(bus *link)
{
    return link->jetstream;
}

uint32_t bus_replicas(const bus *link)
{
    return link->replicas;
}
