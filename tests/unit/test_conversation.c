/* One MQTT connection, cut into segments in many ways. */
#include <pcap/dlt.h>

#include "common/ml/random.h"
#include "services/anomalyd/traffic/capture/conversation.h"
#include "tests/unit/kit.h"

#define FIRST_SEQUENCE UINT32_C(0xFFFFFF00) /* so that it wraps */

typedef struct {
    capture_options options;
    capture_summary summary;
    conversation *talk;
    GByteArray *stream;
    GString *heard;
} rig;

static void on_packet(void *context, const capture_event *event)
{
    if (event->topic)
        g_string_append_printf(((rig *)context)->heard, "%s:%s:%zu ", event->client, event->topic,
                               event->size);
}

static void add_packet(rig *bench, mqtt_packet packet)
{
    bytes_writer out = buffer_extend(bench->stream, mqtt_packet_room(&packet));
    mqtt_packet_write(&out, MQTT_5, &packet);
    buffer_keep(bench->stream, &out);
}

/* Returns where it starts. */
static size_t add_message(rig *bench, const char *topic, size_t size, bytes properties)
{
    size_t start = bench->stream->len;
    g_autofree uint8_t *payload = g_malloc0(size + 1);
    add_packet(bench, (mqtt_packet){.type = MQTT_PUBLISH,
                                    .topic = bytes_of_text(topic),
                                    .properties = properties,
                                    .payload = {payload, size}});
    return start;
}

static tcp_segment segment_at(uint32_t sequence, uint8_t flags, bytes data)
{
    return (tcp_segment){
        .from.port = 50000, .to.port = 4000, .sequence = sequence, .flags = flags, .data = data};
}

static void begin(rig *bench)
{
    *bench = (rig){.options = {.on_packet = on_packet, .context = bench},
                   .stream = g_byte_array_new(),
                   .heard = g_string_new(NULL)};
    tcp_segment opening = segment_at(FIRST_SEQUENCE - 1, TCP_SYN, (bytes){0});
    bench->talk = conversation_new(&bench->options, &bench->summary, &opening);
    conversation_add(bench->talk, &opening, 0);
    add_packet(bench, (mqtt_packet){.type = MQTT_CONNECT, .client_id = bytes_of_text("c")});
}

static void deliver(rig *bench, size_t from, size_t to)
{
    to = MIN(to, bench->stream->len);
    tcp_segment segment = segment_at(FIRST_SEQUENCE + (uint32_t)from, TCP_ACK,
                                     (bytes){bench->stream->data + from, to - from});
    assert_false(conversation_add(bench->talk, &segment, 0));
}

static void expect(rig *bench, const char *heard, size_t unreadable_bytes)
{
    conversation_end(bench->talk);
    assert_string_equal(bench->heard->str, heard);
    assert_int_equal(bench->summary.unreadable_bytes, unreadable_bytes);
    g_string_free(bench->heard, TRUE);
    g_byte_array_unref(bench->stream);
}

static void any_cut_order_and_overlap_gives_the_same_messages(void **state)
{
    enum { MOST_PIECES = 1000 };
    const bytes alias = {(const uint8_t[]){MQTT_TOPIC_ALIAS, 0, 7}, 3};
    for (uint64_t seed = 0; seed < 200; seed++) {
        random_source random = {seed};
        rig bench;
        begin(&bench);
        add_message(&bench, "a/b", 0, alias);
        add_message(&bench, "long", 700, (bytes){0});
        add_message(&bench, "", 9, alias);
        size_t step = 1 + random_below(&random, 80), order[MOST_PIECES];
        size_t pieces = (bench.stream->len + step - 1) / step;
        random_permutation(&random, order, pieces);
        for (size_t i = 0; i < pieces; i++)
            for (size_t copies = 1 + random_below(&random, 2); copies; copies--)
                deliver(&bench, order[i] * step, (order[i] + 1) * step + random_below(&random, 9));
        expect(&bench, "c:a/b:0 c:long:700 c:a/b:9 ", 0);
    }
}

static void reading_goes_on_after_a_lost_segment(void **state)
{
    rig bench;
    begin(&bench);
    size_t holed = add_message(&bench, "holed", 500, (bytes){0});
    size_t headless = add_message(&bench, "headless", 500, (bytes){0});
    size_t last = add_message(&bench, "last", 5, (bytes){0});
    deliver(&bench, 0, holed + 100);
    deliver(&bench, holed + 200, headless);
    deliver(&bench, headless + 100, last);
    deliver(&bench, last, SIZE_MAX);
    expect(&bench, "c:holed:500 c:last:5 ", 100 + last - headless);
}

static void an_acknowledgement_ends_the_wait_for_a_segment_that_slipped_by(void **state)
{
    rig bench;
    begin(&bench);
    size_t missed = add_message(&bench, "missed", 5, (bytes){0});
    size_t next = add_message(&bench, "next", 5, (bytes){0});
    deliver(&bench, 0, missed);
    deliver(&bench, next, SIZE_MAX);
    tcp_segment answer = {.from.port = 4000, .to.port = 50000, .flags = TCP_ACK};
    answer.acknowledged = FIRST_SEQUENCE + (uint32_t)missed;
    conversation_add(bench.talk, &answer, 0);
    assert_string_equal(bench.heard->str, "");
    answer.acknowledged = FIRST_SEQUENCE + bench.stream->len;
    conversation_add(bench.talk, &answer, 0);
    assert_string_equal(bench.heard->str, "c:next:5 ");
    expect(&bench, "c:next:5 ", next - missed);
}

static void a_huge_message_is_measured_without_being_held(void **state)
{
    rig bench;
    begin(&bench);
    add_message(&bench, "huge", 5 << 20, (bytes){0});
    add_message(&bench, "next", 1, (bytes){0});
    for (size_t from = 0; from < bench.stream->len; from += 60000) {
        deliver(&bench, from, from + 60000);
        assert_true(conversation_held_bytes(bench.talk) <= CAPTURE_MAX_PACKET + MQTT_MAX_HEAD);
    }
    expect(&bench, "c:huge:5242880 c:next:1 ", 0);
}

static void each_link_layer_leads_to_the_segment(void **state)
{
    static const uint8_t packet[] = "\x45\0\0\x2a\0\0\x40\0\x40\x06\0\0\xc6\x12\0\x02\xc6\x12\0\x01"
                                    "\xc0\0\x07\x5b\0\0\0\x05\0\0\0\0\x50\x18\xff\xff\0\0\0\0"
                                    "\xc0\0padding";
    static const struct {
        int type;
        size_t size;
        uint8_t header[24];
    } links[] = {
        {DLT_RAW, 0, {0}},
        {DLT_NULL, 4, {2}},
        {DLT_LINUX_SLL, 16, {[14] = 8}},
        {DLT_LINUX_SLL2, 20, {8}},
        {DLT_EN10MB, 22, {[12] = 0x88, 0xA8, 0, 1, 0x81, 0, 0, 2, 8}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        g_autoptr(GByteArray) frame = buffer_copy((bytes){links[i].header, links[i].size});
        buffer_append(frame, BYTES_OF(packet));
        tcp_segment segment;
        assert_int_equal(segment_parse(links[i].type, bytes_of_array(frame), &segment),
                         SEGMENT_TCP);
        assert_string_equal(tcp_end_format(&segment.to).text, "198.18.0.1:1883");
        assert_same_bytes(segment.data, BYTES_OF("\xc0"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cut_order_and_overlap_gives_the_same_messages),
        cmocka_unit_test(reading_goes_on_after_a_lost_segment),
        cmocka_unit_test(an_acknowledgement_ends_the_wait_for_a_segment_that_slipped_by),
        cmocka_unit_test(a_huge_message_is_measured_without_being_held),
        cmocka_unit_test(each_link_layer_leads_to_the_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
