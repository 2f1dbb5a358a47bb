#include "common/sdk/mqttsn/reliable.h"
#include "tests/unit/kit.h"

#define RAW(text) ((bytes){(const uint8_t *)(text), sizeof(text) - 1})

static mqttsn_packet round_trip(bytes datagram)
{
    mqttsn_packet packet = {0};
    uint8_t buffer[512];
    bytes_writer out = BYTES_WRITER(buffer);
    assert_true(mqttsn_packet_parse(datagram, &packet));
    mqttsn_packet_write(&out, &packet);
    assert_same_bytes(bytes_written(&out), datagram);
    for (size_t size = 0; size < datagram.size; size++)
        assert_false(mqttsn_packet_parse((bytes){datagram.data, size}, &(mqttsn_packet){0}));
    return packet;
}

static void packets_are_laid_out_as_specified(void **state)
{
    mqttsn_packet login = round_trip(RAW("\x08\x04\x0C\x01\x00\x3Cid"));
    assert_true(login.will && login.clean && login.seconds == 60);
    assert_same_bytes(login.body, RAW("id"));
    mqttsn_packet publish = round_trip(RAW("\x08\x0C\xF1\x00\x07\x01\x02x"));
    assert_true(publish.duplicate && publish.qos == -1 && publish.retain);
    assert_true(publish.topic_kind == MQTTSN_PREDEFINED && publish.topic_id == 7 &&
                publish.id == 258);
    mqttsn_packet subscribe = round_trip(RAW("\x07\x12\x22\x00\x01on"));
    assert_int_equal(subscribe.topic_id, mqttsn_short_id("on"));
    assert_string_equal(mqttsn_short_name(subscribe.topic_id, (char[3]){0}), "on");
    assert_int_equal(round_trip(RAW("\x04\x18\x01\x00")).seconds, 256);
    assert_int_equal(round_trip(RAW("\x02\x18")).type, MQTTSN_DISCONNECT);
    assert_int_equal(round_trip(RAW("\x02\x07")).type, MQTTSN_WILLTOPIC);
}

static void the_length_grows_to_three_bytes_past_255(void **state)
{
    uint8_t datagram[258] = {255, MQTTSN_WILLMSG};
    assert_int_equal(round_trip((bytes){datagram, 255}).body.size, 253);
    memcpy(datagram, (uint8_t[]){1, 1, 2, MQTTSN_WILLMSG}, 4);
    assert_int_equal(round_trip(BYTES_OF(datagram)).body.size, 254);
}

/* One request on a link that loses nothing. Returns how often it was sent. */
static uint32_t exchange(mqttsn_retry *retry, int64_t *now_ms, int64_t round_trip_ms)
{
    mqttsn_retry_begin(retry, *now_ms);
    *now_ms += round_trip_ms;
    while (retry->due_ms < *now_ms)
        assert_true(mqttsn_retry_again(retry, retry->due_ms));
    uint32_t tries = retry->tries;
    mqttsn_retry_answered(retry, *now_ms);
    return tries;
}

static void the_timeout_follows_a_link_that_changes(void **state)
{
    static const int64_t round_trips_ms[] = {1, 2000, 30, 400};
    mqttsn_retry retry = {0};
    int64_t now_ms = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(round_trips_ms); i++) {
        for (int settling = 0; settling < 60; settling++)
            exchange(&retry, &now_ms, round_trips_ms[i]);
        assert_int_equal(exchange(&retry, &now_ms, round_trips_ms[i]), 1);
        assert_in_range(retry.timeout_ms, round_trips_ms[i], 2 * round_trips_ms[i] + 10);
    }
}

static void a_silent_peer_is_given_up_after_half_a_minute(void **state)
{
    mqttsn_retry retry = {0};
    mqttsn_retry_begin(&retry, 0);
    while (mqttsn_retry_again(&retry, retry.due_ms))
        continue;
    assert_in_range(retry.due_ms, MQTTSN_GIVE_UP_MS, MQTTSN_GIVE_UP_MS + 4000);
    assert_in_range(retry.tries, 5, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_are_laid_out_as_specified),
        cmocka_unit_test(the_length_grows_to_three_bytes_past_255),
        cmocka_unit_test(the_timeout_follows_a_link_that_changes),
        cmocka_unit_test(a_silent_peer_is_given_up_after_half_a_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
