/* CoAP messages, URLs, and what Ferrule puts in payloads. What is read must write back the same. */
#include "common/sdk/coap/envelope.h"
#include "common/sdk/coap/locator.h"
#include "common/sdk/coap/packet.h"
#include "tests/fuzz/splice.h"

static const uint8_t sample[] = "\x41\2\0\1t\x31h\x30\x55line1\4oven\107after=1\x81\x16\x41\x0e"
                                "\x8a"
                                "coap://h/a\xff\3\0\0\x32\5valve\3v=2{}";

static void check_same(const GByteArray *written, bytes read)
{
    g_assert_cmpmem(written->data, written->len, read.data, read.size);
}

static void read_envelopes(bytes data)
{
    g_autoptr(GByteArray) first = g_byte_array_new(), second = g_byte_array_new();
    envelope_request request;
    if (envelope_read_request(data, &request)) {
        envelope_write_request(first, &request);
        check_same(first, data);
    }
    envelope_response response;
    if (envelope_read_response(data, &response)) {
        envelope_write_response(second, &response);
        check_same(second, data);
    }
    envelope_bundle bundle;
    envelope_entry entry;
    bytes_reader entries;
    if (envelope_read_bundle(data, &bundle, &entries))
        while (entries.rest.size)
            g_assert_true(envelope_next_entry(&entries, &entry));
}

static void read_url(const char *url)
{
    g_auto(locator) place = {0};
    if (locator_parse(url, &place, NULL))
        g_assert_true(place.port && g_str_has_prefix(place.origin, "coap"));
}

static void read_message(bytes data)
{
    coap_pdu_t *pdu = coap_pdu_init(0, 0, 0, data.size);
    packet message;
    packet_texts room;
    if (data.size >= 4 && coap_pdu_parse(COAP_PROTO_UDP, data.data, data.size, pdu) &&
        packet_read(pdu, &message, &room) == 0) {
        g_assert_true(strlen(message.path) <= FERRULE_MAX_TOPIC);
        if (message.proxy_url)
            read_url(message.proxy_url);
        read_envelopes(message.payload);
        coap_delete_pdu(packet_build(&message, data.size % 2));
    }
    coap_delete_pdu(pdu);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    coap_set_log_level(LOG_EMERG);
    g_auto(spliced) message =
        splice_sample((bytes){sample, sizeof sample - 1}, &(bytes_reader){.rest = {data, size}});
    read_message(bytes_of_spliced(message));
    read_envelopes((bytes){data, size});
    return 0;
}
