/* The two ends of the pipeline benchmark.
 *
 *     bench-pipeline publish PORT PASSWORD FILE RATE [IDENTITY]
 *     bench-pipeline subscribe PORT PASSWORD FILTER COUNT
 *
 * FILE has topics and payloads, each after a two-byte length. With an identity, whose keys are in
 * its cache, the payloads are sealed: beforehand if RATE is 0, which is as fast as the broker takes
 * them, and else as they are sent. Times are printed in seconds of the monotonic clock. */
#include <stdio.h>

#include "bench/wire.h"
#include "common/sdk/member/member.h"

/* A flood takes its acknowledgements in batches. Waking for each would cost a third of a core,
 * which a real plant's devices do not take from the broker's machine. */
enum { WINDOW = 200, FLOOD_PAUSE_US = 500 };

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

static void seal(ferrule_member *member, record *message)
{
    uint8_t frame[UINT16_MAX + FERRULE_MAX_OVERHEAD];
    ferrule_error error;
    size_t size = ferrule_member_seal(member, clock_wall_ms(), message->topic,
                                      message->payload->data, message->payload->len, frame, &error);
    if (!size)
        wire_fail(error.message);
    buffer_append(g_byte_array_set_size(message->payload, 0), (bytes){frame, size});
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

static void publish(wire *link, const char *path, double rate, const char *identity_path)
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
    for (guint i = 0; member && rate == 0 && i < records->len; i++)
        seal(member, &g_array_index(records, record, i));

    double began = seconds();
    for (guint next = 0; next < records->len || link->unacknowledged; wire_exchange(link, 1)) {
        double due = rate == 0 ? records->len : MIN((seconds() - began) * rate, records->len);
        for (; next < due && link->unacknowledged < WINDOW; next++) {
            record *message = &g_array_index(records, record, next);
            if (member && rate != 0)
                seal(member, message);
            wire_publish(link, message->topic, bytes_of_array(message->payload), 1);
        }
        if (rate == 0)
            g_usleep(FLOOD_PAUSE_US);
    }
    printf("{\"began\": %.6f, \"ended\": %.6f}\n", began, seconds());
}

static void count_message(void *left, bytes topic G_GNUC_UNUSED, bytes payload G_GNUC_UNUSED)
{
    --*(long *)left;
}

static void subscribe(wire *link, const char *filter, long count)
{
    link->on_message = count_message;
    link->context = &count;
    wire_subscribe(link, filter, 1);
    fputs("subscribed\n", stderr);
    while (count > 0)
        wire_exchange(link, 1000);
    link->context = NULL;
    printf("{\"ended\": %.6f}\n", seconds());
}

int main(int argc, char **argv)
{
    if (argc < 6)
        wire_fail("see bench/pipeline.c for the arguments");
    wire link = {0};
    wire_connect(&link, (int)strtol(argv[2], NULL, 10), argv[3]);
    if (strcmp(argv[1], "publish") == 0)
        publish(&link, argv[4], g_ascii_strtod(argv[5], NULL), argv[6]);
    else
        subscribe(&link, argv[4], strtol(argv[5], NULL, 10));
    return EXIT_SUCCESS;
}
