#include "ferrule_bus.h"

#include <jansson.h>
#include <nats/nats.h>
#include <sodium.h>

enum { PIECE = 512 * 1024, WAIT_MS = 10 * 1000, PULL = 100 };

#define LABEL "ferrule v1 message"

struct bus {
    json_t *config, *credential;
    const char *name;
    natsConnection *connection;
    jsCtx *store;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(natsMsg, natsMsg_Destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(natsOptions, natsOptions_Destroy)

void bus_fail(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    _Exit(2);
}

static void check(natsStatus status)
{
    if (status != NATS_OK)
        bus_fail(natsStatus_GetText(status));
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_t *load(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    json_error_t error;
    json_t *document = json_load_file(path, 0, &error);
    if (!document)
        bus_fail(error.text);
    return document;
}

bus *bus_open(const char *folder)
{
    bus *link = g_new0(bus, 1);
    link->config = load(folder, "config/client.yaml");
    link->credential = load(folder, "secrets/admin.json");
    const json_t *login = json_object_get(link->config, "bus");
    link->name = text_at(login, "username");
    g_autofree char *inboxes = g_strconcat("_INBOX.", link->name, NULL);
    g_autofree char *authority =
        g_build_filename(folder, "config", text_at(login, "ca_file"), NULL);
    g_autoptr(natsOptions) options = NULL;
    check(natsOptions_Create(&options));
    check(natsOptions_SetURL(options,
                             json_string_value(json_array_get(json_object_get(login, "url"), 0))));
    check(natsOptions_SetUserInfo(options, link->name, text_at(login, "password")));
    check(natsOptions_SetCustomInboxPrefix(options, inboxes));
    if (text_at(login, "ca_file")) {
        check(natsOptions_SetSecure(options, true));
        check(natsOptions_LoadCATrustedCertificates(options, authority));
    }
    check(natsConnection_Connect(&link->connection, options));
    check(natsConnection_JetStream(&link->store, link->connection, NULL));
    if (sodium_init() < 0)
        bus_fail("libsodium could not start");
    return link;
}

void bus_close(bus *link)
{
    jsCtx_Destroy(link->store);
    natsConnection_Destroy(link->connection);
    nats_CloseAndWait(WAIT_MS);
    json_decref(link->config);
    json_decref(link->credential);
    g_free(link);
}

ProtobufCBinaryData bus_pack(const void *message)
{
    uint8_t *data = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

static void *unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size)
{
    void *message = protobuf_c_message_unpack(type, NULL, size, data);
    if (!message)
        bus_fail("a message does not parse");
    return message;
}

static void *unpack_message(const ProtobufCMessageDescriptor *type, const natsMsg *message)
{
    return unpack(type, natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
}

static natsMsg *ask(bus *link, const char *subject, const void *data, size_t size)
{
    natsMsg *reply;
    check(natsConnection_Request(&reply, link->connection, subject, data, (int)size, WAIT_MS));
    return reply;
}

void bus_follow_alerts(bus *link, void (*show)(const Ferrule__V1__Incident *alert))
{
    const char *order = "{\"stream_name\": \"FERRULE_INCIDENTS\", \"config\": "
                        "{\"ack_policy\": \"none\", \"inactive_threshold\": 60000000000}}";
    natsMsg *made = ask(link, "$JS.API.CONSUMER.CREATE.FERRULE_INCIDENTS", order, strlen(order));
    const char *consumer = text_at(json_loads(natsMsg_GetData(made), 0, NULL), "name");
    if (!consumer)
        bus_fail(natsMsg_GetData(made));
    char *next = g_strconcat("$JS.API.CONSUMER.MSG.NEXT.FERRULE_INCIDENTS.", consumer, NULL);
    char *inbox = g_strconcat("_INBOX.", link->name, ".", consumer, NULL);
    char *pull = g_strdup_printf("{\"batch\": %d, \"expires\": 2000000000}", PULL);
    natsSubscription *news;
    check(natsConnection_SubscribeSync(&news, link->connection, inbox));
    for (;;) {
        check(natsConnection_PublishRequestString(link->connection, next, inbox, pull));
        for (int left = PULL; left > 0; left--) {
            g_autoptr(natsMsg) message = NULL;
            check(natsSubscription_NextMsg(&message, news, WAIT_MS));
            if (!natsMsg_GetReply(message)) /* the pull has expired */
                break;
            Ferrule__V1__Incident *alert =
                unpack_message(&ferrule__v1__incident__descriptor, message);
            show(alert);
            ferrule__v1__incident__free_unpacked(alert, NULL);
        }
    }
}

static void submit(bus *link, const char *key, const Ferrule__V1__JobRequest *request)
{
    ProtobufCBinaryData whole = bus_pack(request);
    Ferrule__V1__Parcel parcel = FERRULE__V1__PARCEL__INIT;
    parcel.head = (ProtobufCBinaryData){MIN(whole.len, PIECE), whole.data};
    for (size_t at = PIECE; at < whole.len; at += PIECE) {
        g_autofree char *subject = g_strdup_printf("ferrule.uploads.%s.%u", key, ++parcel.pieces);
        check(js_Publish(NULL, link->store, subject, whole.data + at,
                         (int)MIN(whole.len - at, PIECE), NULL, NULL));
    }
    ProtobufCBinaryData packed = bus_pack(&parcel);
    g_autofree char *subject = g_strconcat("ferrule.jobs.", key, NULL);
    check(js_Publish(NULL, link->store, subject, packed.data, (int)packed.len, NULL, NULL));
    g_free(packed.data);
    g_free(whole.data);
}

/* Looks until the message is stored. */
static natsMsg *fetch(bus *link, const char *service, const char *subject)
{
    g_autofree char *upper = g_ascii_strup(service, -1);
    g_autofree char *get =
        g_strconcat("$JS.API.DIRECT.GET.FERRULE_RESULTS_", upper, ".", subject, NULL);
    for (;; g_usleep(100 * 1000)) {
        g_autoptr(natsMsg) reply = ask(link, get, NULL, 0);
        if (natsMsgHeader_Get(reply, "Nats-Sequence", &(const char *){NULL}) == NATS_OK)
            return g_steal_pointer(&reply);
    }
}

Ferrule__V1__JobResult *bus_run(bus *link, const char *service,
                                const Ferrule__V1__JobRequest *request)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *key = g_strjoin(".", service, link->name, id, NULL);
    g_autofree char *subject = g_strconcat("ferrule.results.", key, NULL);
    submit(link, key, request);
    g_autoptr(natsMsg) head = fetch(link, service, subject);
    Ferrule__V1__Parcel *parcel = unpack_message(&ferrule__v1__parcel__descriptor, head);
    g_autoptr(GString) whole =
        g_string_new_len((char *)parcel->head.data, (gssize)parcel->head.len);
    for (uint32_t number = 1; number <= parcel->pieces; number++) {
        g_autofree char *name = g_strdup_printf("%s.%u", subject, number);
        g_autoptr(natsMsg) piece = fetch(link, service, name);
        g_string_append_len(whole, natsMsg_GetData(piece), natsMsg_GetDataLength(piece));
    }
    ferrule__v1__parcel__free_unpacked(parcel, NULL);
    Ferrule__V1__JobResult *result =
        unpack(&ferrule__v1__job_result__descriptor, whole->str, whole->len);
    if (result->status)
        bus_fail(result->message);
    return result;
}

static void read_key(const bus *link, const char *name, uint8_t *out, size_t size)
{
    const char *hex = text_at(link->credential, name);
    if (!hex || strlen(hex) != 2 * size ||
        sodium_hex2bin(out, size, hex, 2 * size, NULL, NULL, NULL))
        bus_fail("secrets/admin.json is damaged");
}

typedef struct {
    char label[sizeof LABEL - 1];
    uint8_t digest[crypto_hash_sha256_BYTES];
} statement;

static statement state(const bus *link, const char *type, ProtobufCBinaryData body)
{
    statement claim = {.label = LABEL};
    uint8_t deployment[16];
    read_key(link, "deployment", deployment, sizeof deployment);
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    crypto_hash_sha256_update(&hash, deployment, sizeof deployment);
    crypto_hash_sha256_update(&hash, (const uint8_t *)type, strlen(type) + 1);
    crypto_hash_sha256_update(&hash, body.data, body.len);
    crypto_hash_sha256_final(&hash, claim.digest);
    return claim;
}

static ProtobufCBinaryData sign(const bus *link, const Ferrule__V1__AdminCommand *command)
{
    uint8_t seed[crypto_sign_SEEDBYTES], public_key[crypto_sign_PUBLICKEYBYTES];
    uint8_t secret[crypto_sign_SECRETKEYBYTES], signature[crypto_sign_BYTES];
    read_key(link, "secret", seed, sizeof seed);
    crypto_sign_seed_keypair(public_key, secret, seed);
    Ferrule__V1__Signed envelope = FERRULE__V1__SIGNED__INIT;
    envelope.body = bus_pack(command);
    statement claim = state(link, "ferrule.v1.AdminCommand", envelope.body);
    crypto_sign_detached(signature, NULL, (uint8_t *)&claim, sizeof claim, secret);
    envelope.public_key = (ProtobufCBinaryData){sizeof public_key, public_key};
    envelope.signature = (ProtobufCBinaryData){sizeof signature, signature};
    ProtobufCBinaryData packed = bus_pack(&envelope);
    g_free(envelope.body.data);
    return packed;
}

Ferrule__V1__AdminResult *bus_administer(bus *link, Ferrule__V1__AdminCommand command)
{
    uint8_t nonce[16], anchor[crypto_sign_PUBLICKEYBYTES];
    randombytes_buf(nonce, sizeof nonce);
    command.nonce = (ProtobufCBinaryData){sizeof nonce, nonce};
    command.time_ms = g_get_real_time() / 1000;
    ProtobufCBinaryData request = sign(link, &command);
    g_autoptr(natsMsg) reply = ask(link, "ferrule.admin", request.data, request.len);
    g_free(request.data);

    Ferrule__V1__Signed *answer = unpack_message(&ferrule__v1__signed__descriptor, reply);
    statement claim = state(link, "ferrule.v1.AdminResult", answer->body);
    read_key(link, "anchor", anchor, sizeof anchor);
    if (answer->signature.len != crypto_sign_BYTES ||
        crypto_sign_verify_detached(answer->signature.data, (uint8_t *)&claim, sizeof claim,
                                    anchor))
        bus_fail("the answer is not from keyd");
    Ferrule__V1__AdminResult *result =
        unpack(&ferrule__v1__admin_result__descriptor, answer->body.data, answer->body.len);
    ferrule__v1__signed__free_unpacked(answer, NULL);
    if (result->nonce.len != sizeof nonce || memcmp(result->nonce.data, nonce, sizeof nonce) != 0)
        bus_fail("the answer is to another command");
    if (result->status)
        bus_fail(result->message);
    return result;
}
