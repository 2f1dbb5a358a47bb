/* Many members at once, through the broker and the bridge, for the keyd benchmark.
 *
 * bench-keyd join FOLDER PORT PASSWORD GROUP COUNT   enrols them, and times their first join
 * bench-keyd rekey FOLDER PORT PASSWORD GROUP COUNT  then revokes one, and times the rest's move
 * bench-keyd peer URL SYNC_FOLDER COUNT              one durable compare-and-set at a time
 *
 * With PORT 0 they reach keyd over NATS, as the peer does.
 * A member counts once it has opened its reply, checked the manifest's signature and found the key.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/wire.h"
#include "common/runtime/stream.h"
#include "common/sdk/core/topic.h"
#include "services/keyd/cli/intake.h"
#include "services/keyd/cli/orders.h"

enum { AT_ONCE = 2000, PER_COMMAND = 2000, PATIENCE_SECONDS = 300 };

typedef struct {
    join_request request;
    join_pair_key pair;
    join_reply_key key;
    GByteArray *reply;
    uint32_t generation;
} device;

typedef struct {
    wire link;
    admin_session *session;
    char *inbox; /* and these replies, if they use the bus */
    natsSubscription *replies;
    const char *group;
    device *devices;
    size_t count, done;
    uint32_t announced;
} crowd;

static double seconds(void)
{
    return (double)g_get_monotonic_time() / 1e6;
}

static void require(bool condition, const ferrule_error *error)
{
    if (!condition)
        wire_fail(error ? error->message : "a key message was not as it should be");
}

static void enrol_some(crowd *all, size_t first, size_t count)
{
    ferrule_error error;
    g_autoptr(intake) batch = intake_new(all->session, NULL, &error);
    for (size_t i = first; i < first + count; i++) {
        g_autofree char *name = g_strdup_printf("%s-%zu", all->group, i);
        enrolment_wish wish = {.name = name, .kind = MEMBER_KIND(KEY_PAIR)};
        require(intake_add(batch, &wish, &error), &error);
        pb_set_rights *rights = orders_add_rights(batch->order, name, all->group);
        rights->publish = rights->subscribe = true;
    }
    require(intake_seal(batch, &error) && intake_finish(batch, NULL, &error), &error);
    for (size_t i = 0; i < count; i++) {
        const identity *who = &((enrolment *)batch->members->pdata[i])->who;
        device *one = &all->devices[first + i];
        *one = (device){.request = {.member = who->number, .operation = JOIN_GET_KEYS},
                        .reply = g_byte_array_new()};
        require(identity_private_keys(who, who->kind, who->secret, &one->pair, &(crypto_signer){0}),
                NULL);
    }
}

static void ask(crowd *all, device *one)
{
    uint8_t buffer[JOIN_MAX_MESSAGE];
    bytes_writer message = BYTES_WRITER(buffer);
    crypto_random(one->request.nonce, sizeof one->request.nonce);
    require(join_request_seal(&one->request, &one->pair, &message), NULL);
    pb_key_request request = pb_key_request_empty();
    request.request = field_of_bytes(bytes_written(&message));
    if (all->replies)
        bus_publish(all->session->link, SUBJECT_KEY_REQUEST, all->inbox, &request);
    else
        wire_publish(&all->link, TOPIC_KEY_REQUEST, bytes_written(&message), 0);
}

static void take_reply(crowd *all, device *one)
{
    bytes_reader reader = {.rest = bytes_of_array(one->reply)};
    grant_head head = grant_read_head(&reader);
    if (head.status == GRANT_CHALLENGE) {
        memcpy(one->request.challenge, head.challenge, sizeof head.challenge);
        ask(all, one);
        return;
    }
    grant_record issuer, record;
    grant_key key;
    require(head.status == GRANT_DONE && grant_next_record(&reader, &issuer), NULL);
    uint32_t before = one->generation;
    while (grant_next_record(&reader, &record)) {
        if (record.type == GRANT_MANIFEST)
            require(grant_record_is_signed(record, all->session->credential.deployment.id,
                                           issuer.value.data),
                    NULL);
        if (record.type == GRANT_KEY && grant_parse_key(record.value, &key))
            one->generation = MAX(one->generation, key.generation);
    }
    require(one->generation > before, NULL);
    memset(one->request.challenge, 0,
           sizeof head.challenge); /* it would have expired by the next */
    all->done++;
}

static void take_piece(crowd *all, size_t member, bytes payload)
{
    size_t index = member - all->devices->request.member;
    join_piece piece = {0};
    require(index < all->count && join_piece_parse(payload, &piece), NULL);
    device *one = &all->devices[index];
    if (piece.index == 0)
        require(join_reply_key_derive(&one->key, &one->pair, one->request.nonce, piece.salt), NULL);
    bytes_writer room = buffer_extend(one->reply, JOIN_PIECE_PAYLOAD);
    require(join_piece_open(&one->key, &piece, &room), NULL);
    buffer_keep(one->reply, &room);
    if (piece.index + 1 == piece.count) {
        join_reply_key_clear(&one->key);
        take_reply(all, one);
        g_byte_array_set_size(one->reply, 0);
    }
}

static void on_message(void *context, bytes topic, bytes payload)
{
    crowd *all = context;
    g_autofree char *text = g_strndup((const char *)topic.data, topic.size);
    join_notice notice;
    if (join_notice_parse(payload, &notice))
        all->announced = MAX(all->announced, notice.generation);
    else
        take_piece(all, strtoul(strrchr(text, '/') + 1, NULL, 10), payload);
}

static void listen_once(crowd *all)
{
    g_autoptr(natsMsg) message = NULL;
    if (!all->replies)
        wire_exchange(&all->link, 100);
    if (!all->replies || natsSubscription_NextMsg(&message, all->replies, 100) != NATS_OK)
        return;
    g_autoptr(pb_key_deliveries) reply = pb_key_deliveries_unpack(bus_data(message));
    require(reply && reply->n_deliveries == 1, NULL);
    for (size_t i = 0; i < reply->deliveries[0]->n_messages; i++)
        take_piece(all, reply->deliveries[0]->member,
                   bytes_of_field(reply->deliveries[0]->messages[i]));
}

static void connect_crowd(crowd *all, int port, const char *password)
{
    if (port == 0) {
        all->inbox = bus_new_inbox(all->session->link);
        natsConnection_SubscribeSync(&all->replies, bus_connection(all->session->link), all->inbox);
        return;
    }
    wire_connect(&all->link, port, password);
    wire_subscribe(&all->link, TOPIC_KEY_REPLY "+", 0);
    wire_subscribe(&all->link, TOPIC_KEY_NOTICE, 0);
}

static void fetch_keys(crowd *all, size_t count)
{
    all->done = 0;
    double began = seconds();
    for (size_t next = 0; all->done < count; listen_once(all)) {
        for (; next < count && next < all->done + AT_ONCE; next++)
            ask(all, &all->devices[next]);
        if (seconds() - began > PATIENCE_SECONDS)
            wire_fail("some members were never answered");
    }
}

static double time_rekey(crowd *all)
{
    ferrule_error error;
    g_autofree char *name = g_strdup_printf("%s-%zu", all->group, all->count - 1);
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    orders_add_named(order, CHANGE(REVOKE_MEMBER), name);
    double began = seconds();
    g_autoptr(pb_admin_result) result = admin_send(all->session, order, NULL, &error);
    require(result, &error);
    while (!all->replies && all->announced <= all->devices->generation)
        wire_exchange(&all->link, 100);
    fetch_keys(all, all->count - 1);
    return seconds() - began;
}

static void run_crowd(char **argv, bool rekey)
{
    ferrule_error error;
    crowd all = {.link = {.on_message = on_message, .context = &all},
                 .session = admin_open(argv[0], &error),
                 .group = argv[3],
                 .count = strtoul(argv[4], NULL, 10)};
    require(all.session, &error);
    all.devices = g_new(device, all.count);
    double began = seconds();
    for (size_t first = 0; first < all.count; first += PER_COMMAND)
        enrol_some(&all, first, MIN(all.count - first, PER_COMMAND));
    double enrolled = seconds();
    connect_crowd(&all, (int)strtol(argv[1], NULL, 10), argv[2]);
    fetch_keys(&all, all.count);
    double joined = seconds();
    printf("{\"enrol_seconds\": %.6f, \"join_seconds\": %.6f, \"rekey_seconds\": %.6f}\n",
           enrolled - began, joined - enrolled, rekey ? time_rekey(&all) : 0);
    natsSubscription_Destroy(all.replies);
    admin_close(all.session);
}

static void run_peer(char **argv)
{
    ferrule_error error;
    g_autoptr(bus) link = bus_connect(
        &(bus_config){.url = (char *[]){argv[0], NULL}, .replicas = 1}, BUS_NOW, &error);
    require(link &&
                stream_ensure(
                    link, &(stream_plan){.name = "PEER", .subject = "peer", .max_megabytes = 64},
                    &error),
            &error);
    int folder = open(argv[1], O_RDONLY | O_CLOEXEC);
    uint8_t entry[200] = {0};
    stream_extent extent;
    require(stream_measure(link, "PEER", &extent, &error), &error);
    uint64_t last = extent.last;
    double began = seconds();
    for (size_t left = strtoul(argv[2], NULL, 10); left; left--)
        require(stream_append(link, "peer", (bytes){entry, sizeof entry}, &last, &error) ==
                        STREAM_STORED &&
                    syncfs(folder) == 0,
                &error);
    printf("{\"join_seconds\": %.6f}\n", seconds() - began);
}

int main(int argc, char **argv)
{
    if (argc == 5 && strcmp(argv[1], "peer") == 0)
        run_peer(argv + 2);
    else if (argc == 7)
        run_crowd(argv + 2, strcmp(argv[1], "rekey") == 0);
    else
        wire_fail("see bench/keyd.c for the arguments");
    return EXIT_SUCCESS;
}
