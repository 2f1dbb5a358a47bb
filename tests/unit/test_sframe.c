#include "common/sdk/core/sframe.h"
#include "tests/unit/kit.h"

/* Some key ids and counters are too large for Jansson's integers, so they are read as strings. */
static json_t *load_vectors(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(SHARED_DATA "/sframe/rfc9605-test-vectors.json", &text, NULL, NULL))
        skip();
    g_autoptr(GRegex) number = g_regex_new("(\"(?:kid|ctr)\": *)(\\d+)", 0, 0, NULL);
    g_autofree char *quoted = g_regex_replace(number, text, -1, 0, "\\1\"\\2\"", 0, NULL);
    return json_loads(quoted, 0, NULL);
}

static sframe_header header_of(const json_t *vector)
{
    return (sframe_header){
        g_ascii_strtoull(json_string_value(json_object_get(vector, "kid")), NULL, 10),
        g_ascii_strtoull(json_string_value(json_object_get(vector, "ctr")), NULL, 10)};
}

static void every_header_of_rfc_9605_is_written_and_read(void **state)
{
    g_autoptr(json_t) vectors = load_vectors();
    json_t *headers = json_object_get(vectors, "header");
    assert_int_equal(json_array_size(headers), 289);
    for (size_t i = 0; i < json_array_size(headers); i++) {
        json_t *vector = json_array_get(headers, i);
        sframe_header header = header_of(vector);
        uint8_t buffer[SFRAME_MAX_HEADER];
        bytes_writer out = BYTES_WRITER(buffer);
        sframe_write_header(&out, header);
        assert_same_bytes(bytes_written(&out), kit_hex(vector, "encoded"));

        bytes_reader reader = {.rest = kit_hex(vector, "encoded")};
        sframe_header read = sframe_read_header(&reader);
        assert_true(bytes_read_all(&reader));
        assert_memory_equal(&read, &header, sizeof header);
    }
}

static void check_suite(json_t *vector, sframe_suite suite)
{
    sframe_key key = {0};
    sframe_header header = header_of(vector);
    bytes metadata = kit_hex(vector, "metadata"), plain = kit_hex(vector, "pt");
    assert_true(sframe_key_derive(&key, suite, kit_hex(vector, "base_key"), header.key_id));
    assert_same_bytes(BYTES_OF(key.salt), kit_hex(vector, "sframe_salt"));

    uint8_t buffer[128], opened[128];
    bytes_writer out = BYTES_WRITER(buffer);
    assert_true(sframe_seal(&key, header, metadata, plain, &out));
    assert_same_bytes(bytes_written(&out), kit_hex(vector, "ct"));

    bytes_reader reader = {.rest = kit_hex(vector, "ct")};
    header = sframe_read_header(&reader);
    assert_true(sframe_open(&key, header, metadata, reader.rest, opened));
    assert_memory_equal(opened, plain.data, plain.size);
    assert_false(sframe_open(&key, header, bytes_of_text("other"), reader.rest, opened));
    sframe_key_clear(&key);
}

static void both_aes_gcm_suites_match_rfc_9605(void **state)
{
    g_autoptr(json_t) vectors = load_vectors();
    json_t *suites = json_object_get(vectors, "sframe");
    int checked = 0;
    for (size_t i = 0; i < json_array_size(suites); i++) {
        uint64_t suite = kit_number(json_array_get(suites, i), "cipher_suite");
        if (suite == SFRAME_AES_128_GCM_SHA256 || suite == SFRAME_AES_256_GCM_SHA512) {
            check_suite(json_array_get(suites, i), suite);
            checked++;
        }
    }
    assert_int_equal(checked, 2);
}

static void a_header_that_is_padded_or_cut_short_is_refused(void **state)
{
    const bytes headers[] = {
        {(const uint8_t[]){0x08, 0x07}, 2},       /* 7 fits in the first byte */
        {(const uint8_t[]){0x09, 0x00, 0xff}, 3}, /* 255 fits in one more */
        {(const uint8_t[]){0x90, 0x01}, 2},
        {0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        bytes_reader reader = {.rest = headers[i]};
        sframe_read_header(&reader);
        assert_true(reader.failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_header_of_rfc_9605_is_written_and_read),
        cmocka_unit_test(both_aes_gcm_suites_match_rfc_9605),
        cmocka_unit_test(a_header_that_is_padded_or_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
