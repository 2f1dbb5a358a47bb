/* The two ends of the pipeline benchmark.
 *
 *     bench-pipeline publish PORT PASSWORD FILE RATE [IDENTITY [BURST]]
 *     bench-pipeline client PORT PASSWORD FILE IDENTITY [sign-each]
 *     bench-pipeline subscribe PORT PASSWORD FILTER COUNT
 *     bench-pipeline lone PORT PASSWORD TOPIC IDENTITY
 *     bench-pipeline verify
 *
 * FILE has topics and payloads, each after a two-byte length. With an identity, whose keys are in
 * its cache, the payloads are sealed: beforehand and BURST at a time if RATE is 0, which is as fast
 * as the broker takes them, and else one by one as they are sent. `client` gives them all to
 * ferrule_publish. Times are printed in seconds of the monotonic clock. */
#include <sodium.h>
#include <stdio.h>

#include "bench/wire.h"
#include "common/sdk/member/member.h"
#include "common/sdk/mqtt/client.h"

/* A flood takes its acknowledgements in batches. Waking for each would cost a third of a core,
 * which a real plant's devices do not take from the broker's machine. */
enum { WINDOW = 200, FLOOD_PAUSE_US = 500 };

enum { LONE_TURNS = 501, LONE_PAUSE_US = 2000, VERIFICATIONS = 10000 };

typedef struct {
    char *topic;
    GByteArray *payload;
} record;

static double seconds(void)
{
    return (double)g_get_monotonic_time() / 1e6;
}

static void ask_nobody(void *transport G_GNUC_UNUSED, const uint8_t *request G_GNUC_UNUSED,
                       size_t size G_GNUC_UNUSED)
{
}

static void seal(ferrule_member *member, record *records, size_t count)
{
    g_autofree ferrule_outgoing *messages = g_new(ferrule_outgoing, count);
    for (size_t i = 0; i < count; i++) {
        const GByteArray *plain = records[i].payload;
        messages[i] = (ferrule_outgoing){records[i].topic, plain->data, plain->len,
                                         g_malloc(plain->len + FERRULE_MAX_BURST_OVERHEAD), 0};
    }
    ferrule_error error;
    if (ferrule_member_seal_many(member, clock_wall_ms(), messages, count, &error) < count)
        wire_fail(error.message);
    for (size_t i = 0; i < count; i++) {
        g_byte_array_unref(records[i].payload);
        records[i].payload = g_byte_array_new_take(messages[i].frame, messages[i].frame_size);
    }
}

static GArray *read_records(const char *path)
{
    ferrule_error error;
    g_autoptr(secret_bytes) file = file_read(path, 1 << 30, &error);
    if (!file)
        wire_fail(error.message);
    GArray *records = g_array_new(FALSE, FALSE, sizeof(record));
    for (bytes_reader reader = {.rest = bytes_of_array(file)};
         reader.rest.size && !reader.failed;) {
        bytes topic = bytes_read_sized(&reader, 2);
        record message = {g_strndup((const char *)topic.data, topic.size),
                          buffer_copy(bytes_read_sized(&reader, 2))};
        g_array_append_val(records, message);
    }
    return records;
}

static void publish(wire *link, const char *path, double rate, const char *identity_path,
                    guint burst)
{
    GArray *records = read_records(path);
    ferrule_error error;
    ferrule_member *member = NULL;
    /* Begun a while ago, so that it has stopped waiting for keyd and uses its cache. */
    if (identity_path &&
        !(member = ferrule_member_new(identity_path,
                                      &(ferrule_member_options){.send_key_request = ask_nobody},
                                      clock_wall_ms() - 10000, &error)))
        wire_fail(error.message);
    for (guint i = 0; member && rate == 0 && i < records->len; i += burst)
        seal(member, &g_array_index(records, record, i), MIN(burst, records->len - i));

    double began = seconds();
    for (guint next = 0; next < records->len || link->unacknowledged; wire_exchange(link, 1)) {
        double due = rate == 0 ? records->len : MIN((seconds() - began) * rate, records->len);
        for (; next < due && link->unacknowledged < WINDOW; next++) {
            record *message = &g_array_index(records, record, next);
            if (member && rate != 0)
                seal(member, message, 1);
            wire_publish(link, message->topic, bytes_of_array(message->payload), 1);
        }
        if (rate == 0)
            g_usleep(FLOOD_PAUSE_US);
    }
    printf("{\"began\": %.6f, \"ended\": %.6f}\n", began, seconds());
}

static ferrule_client *connect_client(const char *identity_path, bool sign_each)
{
    ferrule_error error;
    ferrule_client *client =
        ferrule_connect(identity_path, &(ferrule_options){.sign_each = sign_each}, &error);
    if (!client)
        wire_fail(error.message);
    return client;
}

static void publish_by_client(const char *path, const char *identity_path, bool sign_each)
{
    GArray *records = read_records(path);
    g_autoptr(ferrule_client) client = connect_client(identity_path, sign_each);
    ferrule_error error;
    double began = seconds();
    for (guint i = 0; i < records->len; i++) {
        const record *message = &g_array_index(records, record, i);
        if (!ferrule_publish(client, message->topic, message->payload->data, message->payload->len,
                             FERRULE_QOS_1, &error))
            wire_fail(error.message);
    }
    if (!ferrule_flush(client, &error))
        wire_fail(error.message);
    printf("{\"began\": %.6f, \"ended\": %.6f}\n", began, seconds());
}

typedef struct {
    long messages, signatures;
    size_t bytes;
    uint8_t signature[CRYPTO_SIGNATURE_SIZE]; /* the latest */
} tally;

static void count_message(void *context, bytes topic G_GNUC_UNUSED, bytes payload)
{
    tally *seen = context;
    frame_view view;
    seen->messages++;
    seen->bytes += payload.size;
    if (frame_parse(payload, &view) == FERRULE_ACCEPTED && view.trailer.size) {
        seen->signatures += memcmp(seen->signature, view.trailer.data, sizeof seen->signature) != 0;
        memcpy(seen->signature, view.trailer.data, sizeof seen->signature);
    }
}

static void listen_to(wire *link, const char *filter, tally *seen)
{
    link->on_message = count_message;
    link->context = seen;
    wire_subscribe(link, filter, 1);
}

static void subscribe(wire *link, const char *filter, long count, tally *seen)
{
    listen_to(link, filter, seen);
    fputs("subscribed\n", stderr);
    while (seen->messages < count)
        wire_exchange(link, 1000);
    printf("{\"ended\": %.6f, \"signatures\": %ld, \"bytes\": %zu}\n", seconds(), seen->signatures,
           seen->bytes);
}

/* From ferrule_publish on an idle link to a subscriber's socket. The default client takes turns
 * with one that signs inside the call. */
static void time_lone_messages(wire *link, const char *topic, const char *identity_path,
                               tally *seen)
{
    static const uint8_t payload[64];
    ferrule_client *clients[] = {connect_client(identity_path, false),
                                 connect_client(identity_path, true)};
    listen_to(link, topic, seen);
    for (long turn = 0; turn < 2 * LONE_TURNS; turn++) {
        ferrule_error error;
        wire_exchange(link, 0);
        g_usleep(LONE_PAUSE_US);
        double began = seconds();
        if (!ferrule_publish(clients[turn % 2], topic, payload, sizeof payload, FERRULE_QOS_1,
                             &error))
            wire_fail(error.message);
        while (seen->messages <= turn)
            wire_exchange(link, 1000);
        printf("%s%.6f", turn ? ", " : "{\"delays\": [", seconds() - began);
    }
    puts("]}");
    ferrule_close(clients[0]);
    ferrule_close(clients[1]);
}

static void time_verifications(void)
{
    uint8_t public_key[crypto_sign_PUBLICKEYBYTES], secret_key[crypto_sign_SECRETKEYBYTES];
    uint8_t signature[crypto_sign_BYTES], message[48] = {0};
    if (sodium_init() < 0 || crypto_sign_keypair(public_key, secret_key) != 0 ||
        crypto_sign_detached(signature, NULL, message, sizeof message, secret_key) != 0)
        wire_fail("libsodium could not sign");
    clock_t began = clock();
    for (int i = 0; i < VERIFICATIONS; i++)
        if (crypto_sign_verify_detached(signature, message, sizeof message, public_key) != 0)
            wire_fail("libsodium could not verify");
    printf("{\"rate\": %.0f}\n", VERIFICATIONS / ((double)(clock() - began) / CLOCKS_PER_SEC));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "verify") == 0) {
        time_verifications();
        return EXIT_SUCCESS;
    }
    if (argc < 6)
        wire_fail("see bench/pipeline.c for the arguments");
    wire link = {0};
    tally seen = {0};
    wire_connect(&link, (int)strtol(argv[2], NULL, 10), argv[3]);
    if (strcmp(argv[1], "publish") == 0)
        publish(&link, argv[4], g_ascii_strtod(argv[5], NULL), argv[6],
                argc > 7 ? (guint)strtoul(argv[7], NULL, 10) : 1);
    else if (strcmp(argv[1], "client") == 0)
        publish_by_client(argv[4], argv[5], argc > 6);
    else if (strcmp(argv[1], "lone") == 0)
        time_lone_messages(&link, argv[4], argv[5], &seen);
    else
        subscribe(&link, argv[4], strtol(argv[5], NULL, 10), &seen);
    return EXIT_SUCCESS;
}
