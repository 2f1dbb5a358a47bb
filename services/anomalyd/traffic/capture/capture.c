#include "services/anomalyd/traffic/capture/capture.h"

#include <pcap/pcap.h>
#include <sodium.h>

#include "common/runtime/command.h"
#include "common/sdk/member/file.h"
#include "services/anomalyd/traffic/capture/conversation.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcap_t, pcap_close)

typedef struct {
    uint64_t key;
    GList place;
    conversation *talk;
} connection;

typedef struct {
    const capture_options *options;
    capture_summary *summary;
    uint8_t hash_key[crypto_shorthash_KEYBYTES];
    GHashTable *by_ends;
    GQueue recent; /* the latest heard first */
    size_t held_bytes;
} reader;

/* The same in both directions. */
static uint64_t key_of(const reader *input, const tcp_segment *segment)
{
    bool swap = memcmp(&segment->from, &segment->to, sizeof(tcp_end)) > 0;
    const tcp_end ends[2] = {swap ? segment->to : segment->from,
                             swap ? segment->from : segment->to};
    uint64_t key;
    crypto_shorthash((uint8_t *)&key, (const uint8_t *)ends, sizeof ends, input->hash_key);
    return key;
}

static void end_connection(reader *input, connection *ended)
{
    input->held_bytes -= conversation_held_bytes(ended->talk);
    conversation_end(ended->talk);
    g_queue_unlink(&input->recent, &ended->place);
    g_hash_table_remove(input->by_ends, &ended->key);
}

/* NULL for a stray acknowledgement or close. */
static connection *connection_of(reader *input, const tcp_segment *segment)
{
    uint64_t key = key_of(input, segment);
    connection *found = g_hash_table_lookup(input->by_ends, &key);
    if (found && conversation_is_replaced_by(found->talk, segment))
        end_connection(input, g_steal_pointer(&found));
    if (found) {
        g_queue_unlink(&input->recent, &found->place);
    } else if (segment->data.size || segment->flags & TCP_SYN) {
        found = g_new(connection, 1);
        *found = (connection){
            key, {.data = found}, conversation_new(input->options, input->summary, segment)};
        g_hash_table_insert(input->by_ends, &found->key, found);
    }
    if (found)
        g_queue_push_head_link(&input->recent, &found->place);
    return found;
}

static void read_segment(reader *input, const tcp_segment *segment, int64_t time_us)
{
    connection *current = connection_of(input, segment);
    if (!current)
        return;
    input->held_bytes -= conversation_held_bytes(current->talk);
    bool closed = conversation_add(current->talk, segment, time_us);
    input->held_bytes += conversation_held_bytes(current->talk);
    if (closed)
        end_connection(input, current);
    for (; input->recent.length > CAPTURE_MAX_CONNECTIONS ||
           input->held_bytes > CAPTURE_MAX_HELD_BYTES;
         input->summary->abandoned_connections++)
        end_connection(input, input->recent.tail->data);
}

static void read_frames(pcap_t *file, reader *input)
{
    const int64_t latest_second = INT64_C(1) << 36;
    int link_type = pcap_datalink(file), outcome;
    struct pcap_pkthdr *header;
    for (const u_char *frame; (outcome = pcap_next_ex(file, &header, &frame)) == 1;) {
        input->summary->frames++;
        tcp_segment segment;
        segment_result result = segment_parse(link_type, (bytes){frame, header->caplen}, &segment);
        input->summary->fragments += result == SEGMENT_FRAGMENT;
        input->summary->tunnelled += result == SEGMENT_TUNNEL;
        if (result == SEGMENT_TCP)
            read_segment(input, &segment,
                         CLAMP(header->ts.tv_sec, 0, latest_second) * G_USEC_PER_SEC +
                             CLAMP(header->ts.tv_usec, 0, G_USEC_PER_SEC));
    }
    input->summary->truncated = outcome == PCAP_ERROR;
    g_strlcpy(input->summary->damage, pcap_geterr(file), sizeof input->summary->damage);
    while (input->recent.tail)
        end_connection(input, input->recent.tail->data);
}

bool capture_read_stream(FILE *stream, const char *name, const capture_options *options,
                         capture_summary *summary, ferrule_error *error)
{
    char problem[PCAP_ERRBUF_SIZE];
    g_autoptr(pcap_t) file = pcap_fopen_offline(stream, problem);
    if (!file) {
        fclose(stream);
        return error_set(error, FERRULE_INVALID,
                         "%s is not a pcap or pcapng file (%s); if it is compressed, unpack it",
                         name, problem);
    }
    if (!segment_knows_link(pcap_datalink(file)))
        return error_set(error, FERRULE_INVALID,
                         "%s has frames of the type %s; capture on Ethernet, loopback or \"any\"",
                         name, pcap_datalink_val_to_description_or_dlt(pcap_datalink(file)));
    *summary = (capture_summary){0};
    g_autoptr(GHashTable) by_ends =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    reader input = {.options = options, .summary = summary, .by_ends = by_ends};
    randombytes_buf(input.hash_key, sizeof input.hash_key);
    read_frames(file, &input);
    return true;
}

bool capture_set_port(capture_options *options, int port, ferrule_error *error)
{
    options->port = (uint16_t)port;
    return options->port == port || error_set(error, FERRULE_INVALID, "--port is from 1 to 65535");
}

bool capture_read(const char *path, const capture_options *options, capture_summary *summary,
                  ferrule_error *error)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    return stream ? capture_read_stream(stream, path, options, summary, error)
                  : file_fail(error, "read", path);
}

char **capture_caveats(const capture_summary *summary)
{
    /* libpcap reads no pcapng whose interfaces differ in type or snapshot length. */
    bool is_mixed = g_str_has_prefix(summary->damage, "an interface has");
    g_autofree char *cause =
        g_strdup_printf(" (%s); %s", summary->damage,
                        is_mixed ? "capture each interface to a file of its own"
                                 : "only what comes before it was read");
    const struct {
        uint64_t count;
        const char *before, *after;
    } parts[] = {
        {summary->truncated ? summary->frames + 1 : 0,
         is_mixed ? "the capture cannot be read from frame "
                  : "the capture is truncated or damaged at frame ",
         cause},
        {summary->tls_connections, "TLS is unreadable, and hides ",
         " connection(s); capture where the traffic is not encrypted"},
        {summary->web_connections, "MQTT over WebSocket is not read: ", " connection(s)"},
        {summary->unreadable_bytes, "",
         " byte(s) of MQTT connections were not captured, or are malformed"},
        {summary->fragments, "IP fragments are not put together: ", " frame(s)"},
        {summary->tunnelled,
         "GRE, ERSPAN and IP tunnels are not opened: ", " frame(s); capture outside the tunnel"},
        {summary->nameless, "",
         " message(s) have only a topic alias that was set before the capture began"},
        {summary->abandoned_connections, "",
         " idle connection(s) were dropped at the limits on memory"},
    };
    g_autoptr(GStrvBuilder) sentences = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *sentence = g_strdup_printf("%s%" G_GUINT64_FORMAT "%s", parts[i].before,
                                                    parts[i].count, parts[i].after);
        if (parts[i].count)
            g_strv_builder_add(sentences, sentence);
    }
    return g_strv_builder_end(sentences);
}

bool capture_review(const char *path, const capture_summary *summary, ferrule_error *error)
{
    g_auto(GStrv) caveats = capture_caveats(summary);
    g_autofree char *name = command_printable(path);
    if (summary->packets == 0)
        return error_set(error, FERRULE_INVALID, "%s has no readable MQTT: %s", path,
                         *caveats ? *caveats
                                  : "if its broker is not on port 1883, name that with --port");
    for (char **caveat = caveats; *caveat; caveat++)
        fprintf(stderr, "ferrule: %s: %s\n", name, *caveat);
    return true;
}
