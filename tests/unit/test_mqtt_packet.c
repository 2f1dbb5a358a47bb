#include "common/sdk/core/mqtt_packet.h"
#include "tests/unit/kit.h"

#define RAW(text) ((bytes){(const uint8_t *)(text), sizeof(text) - 1})

static bool parse(bytes wire, mqtt_version version, mqtt_packet *packet)
{
    mqtt_head head;
    return mqtt_head_read(wire, &head) == MQTT_HEAD_READ &&
           head.size + head.body_size == wire.size &&
           mqtt_packet_parse(&head, (bytes){wire.data + head.size, head.body_size}, version,
                             packet);
}

static mqtt_packet round_trip(bytes wire, mqtt_version version)
{
    mqtt_packet packet = {0};
    assert_true(parse(wire, version, &packet));
    assert_true(mqtt_packet_room(&packet) >= wire.size);
    g_autofree uint8_t *copy = g_malloc(wire.size);
    bytes_writer exact = {.data = copy, .capacity = wire.size};
    mqtt_packet_write(&exact, version, &packet);
    assert_false(exact.failed);
    assert_same_bytes(bytes_written(&exact), wire);
    bytes_writer short_of_room = {.data = copy, .capacity = wire.size - 1};
    mqtt_packet_write(&short_of_room, version, &packet);
    assert_true(short_of_room.failed);
    return packet;
}

static void connects_of_each_version_are_read(void **state)
{
    mqtt_packet old = round_trip(RAW("\x10\x0F\0\6MQIsdp\3\2\0\x3C\0\1a"), MQTT_3_1);
    assert_true(old.version == MQTT_3_1 && old.clean && !old.topic.data && !old.username.data);
    mqtt_packet full =
        round_trip(RAW("\x10\x18\0\4MQTT\4\xEC\0\x0A\0\1a\0\1t\0\0\0\1u\0\1p"), MQTT_3_1_1);
    assert_true(full.qos == 1 && full.retain && !full.clean && full.keep_alive_seconds == 10);
    assert_same_bytes(full.topic, RAW("t"));
    assert_same_bytes(full.password, RAW("p"));

    mqtt_packet five = round_trip(RAW("\x10\x12\0\4MQTT\5\2\0\0\5\x11\0\0\1\0\0\0"), MQTT_5);
    bytes_reader properties = {.rest = five.properties};
    mqtt_property property;
    assert_true(mqtt_next_property(&properties, &property));
    assert_true(property.id == MQTT_SESSION_EXPIRY && property.number == 256);
    assert_false(mqtt_next_property(&properties, &property));
    assert_false(properties.failed);
}

static void the_other_packets_are_read(void **state)
{
    mqtt_packet publish = round_trip(RAW("\x3B\x08\0\1t\1\2\0hi"), MQTT_5);
    assert_true(publish.id == 258 && publish.qos == 1 && publish.retain && publish.duplicate);
    assert_same_bytes(publish.payload, RAW("hi"));
    assert_int_equal(round_trip(RAW("\x20\2\1\5"), MQTT_3_1_1).code, 5);
    assert_int_equal(round_trip(RAW("\x40\2\0\7"), MQTT_5).id, 7);
    assert_int_equal(round_trip(RAW("\x40\4\0\7\x87\0"), MQTT_5).code, 0x87);
    assert_int_equal(round_trip(RAW("\x62\2\0\7"), MQTT_3_1).type, MQTT_PUBREL);
    assert_int_equal(round_trip(RAW("\xC0\0"), MQTT_5).type, MQTT_PINGREQ);

    bytes_reader list = {.rest = round_trip(RAW("\x82\6\0\1\0\1#\1"), MQTT_3_1_1).payload};
    mqtt_filter entry;
    assert_true(mqtt_next_filter(&list, MQTT_SUBSCRIBE, &entry) && entry.options == 1);
    assert_same_bytes(entry.filter, RAW("#"));
    assert_false(mqtt_next_filter(&list, MQTT_SUBSCRIBE, &entry));
}

static void lengths_of_every_width_are_written(void **state)
{
    static const size_t bodies[] = {127, 128, 16383, 16384, 2097151, 2097152};
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        g_autofree uint8_t *payload = g_malloc0(bodies[i]), *wire = g_malloc(bodies[i] + 5);
        mqtt_packet packet = {
            .type = MQTT_PUBLISH, .topic = RAW("t"), .payload = {payload, bodies[i] - 3}};
        bytes_writer out = {.data = wire, .capacity = bodies[i] + 5};
        mqtt_packet_write(&out, MQTT_3_1_1, &packet);
        assert_int_equal(out.size, bodies[i] + 2 + (i + 1) / 2);
        assert_same_bytes(round_trip(bytes_written(&out), MQTT_3_1_1).payload, packet.payload);
    }
}

static void bad_shapes_are_refused(void **state)
{
    mqtt_head head;
    assert_int_equal(mqtt_head_read(RAW("\x30\x80\x80\x80"), &head), MQTT_HEAD_INCOMPLETE);
    assert_int_equal(mqtt_head_read(RAW("\x30\x80\x80\x80\x80"), &head), MQTT_HEAD_MALFORMED);
    assert_int_equal(mqtt_head_read(RAW("\0\0"), &head), MQTT_HEAD_MALFORMED);
    const bytes bad[] = {RAW("\x36\5\0\1t\0\1"),
                         RAW("\x32\5\0\1t\0\0"),
                         RAW("\x30\3\0\2t"),
                         RAW("\x60\2\0\1"),
                         RAW("\xC0\1\0"),
                         RAW("\xF0\0"),
                         RAW("\x10\x0C\0\4HTTP\4\2\0\0\0\0")};
    mqtt_packet packet;
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(parse(bad[i], MQTT_3_1_1, &packet));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(connects_of_each_version_are_read),
        cmocka_unit_test(the_other_packets_are_read),
        cmocka_unit_test(lengths_of_every_width_are_written),
        cmocka_unit_test(bad_shapes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
