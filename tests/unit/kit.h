/* cmocka, and what the tests of the SDK, the runtime and keyd have in common. */
#ifndef TESTS_KIT_H
#define TESTS_KIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/sdk/member/buffer.h"
#include "common/sdk/member/json.h"

#define BYTES_OF(array) ((bytes){(const uint8_t *)(array), sizeof(array)})

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)

static inline void assert_same_bytes(bytes found, bytes expected)
{
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.data, expected.data, expected.size);
}

/* Skips the test if the file is absent. */
static inline json_t *kit_load_json(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        skip();
    json_t *document = json_load_file(path, 0, NULL);
    assert_non_null(document);
    return document;
}

static inline uint64_t kit_number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* The bytes that a hex string spells. They last as long as the object. */
static inline bytes kit_hex(json_t *object, const char *key)
{
    const json_t *text = json_object_get(object, key);
    size_t size = json_string_length(text) / 2;
    g_autofree uint8_t *decoded = g_malloc(size + 1);
    assert_true(json_hex_value(text, decoded, size));
    g_autofree char *name = g_strdup_printf("decoded %zu", json_object_size(object));
    json_t *kept = json_stringn_nocheck((char *)decoded, size);
    json_object_set_new(object, name, kept);
    return (bytes){(const uint8_t *)json_string_value(kept), size};
}

static inline int kit_start_crypto(void **state)
{
    return crypto_start() ? 0 : 1;
}

#endif
