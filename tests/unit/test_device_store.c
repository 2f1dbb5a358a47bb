/* A record of version 1, spelt out from the layout in store.c. Devices in the field hold such
 * records, so these bytes are never changed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/sdk/device/device.h"

static const uint8_t stored[] =
    "\x01\x00\x00\x00\x29"                                             /* version, boots */
    "\x2a\x8a\xbf\xa8\xcb\x99\x06\x29"                                 /* identity */
    "\x40\x41\x42\x43\x44\x45\x46\x47\x48\x49\x4a\x4b\x4c\x4d\x4e\x4f" /* secret */
    "\x50\x51\x52\x53\x54\x55\x56\x57\x58\x59\x5a\x5b\x5c\x5d\x5e\x5f"
    "\x01"                                                             /* has a next secret */
    "\x60\x61\x62\x63\x64\x65\x66\x67\x68\x69\x6a\x6b\x6c\x6d\x6e\x6f" /* the next secret */
    "\x70\x71\x72\x73\x74\x75\x76\x77\x78\x79\x7a\x7b\x7c\x7d\x7e\x7f"
    "\x83\x20\xaa\x62\x9e\xcc\x5b\x00"                                 /* topics */
    "\x01\x00\x00\x00\x00\x03\x00\x00\x00\x09\x04\x6c\x69\x6e\x65"     /* group 3, generation 9 */
    "\xa0\xa1\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xaa\xab\xac\xad\xae\xaf" /* its sender key */
    "\x99\x55\xaf\xcb\x9d\x74\xfa\xcc" /* checksum */;

enum { STORED_SIZE = sizeof stored - 1, LAST_BYTE_OF_BOOTS = 4, CHECKSUM_SIZE = 8 };

typedef struct {
    uint8_t record[FERRULE_DEVICE_MAX_RECORD];
    size_t size;
    ferrule_device_topic topics[FERRULE_DEVICE_MAX_TOPICS + 1];
    ferrule_device_options options;
    ferrule_device handle;
} board;

static uint32_t milliseconds(void *context)
{
    return 0;
}

static bool open_network(void *context)
{
    return false;
}

static void close_network(void *context)
{
}

static bool send_bytes(void *context, const uint8_t *data, size_t size)
{
    return false;
}

static int receive_bytes(void *context, uint8_t *data, size_t capacity)
{
    return -1;
}

static size_t load(void *context, uint8_t *record, size_t capacity)
{
    const board *fake = context;
    memcpy(record, fake->record, fake->size);
    return fake->size;
}

static bool save(void *context, const uint8_t *record, size_t size)
{
    board *fake = context;
    memcpy(fake->record, record, fake->size = size);
    return true;
}

/* It has no entropy, so it counts each start, and cannot start on a damaged record. */
static void flash(board *fake)
{
    static const ferrule_device_port port = {milliseconds,  open_network, close_network, send_bytes,
                                             receive_bytes, NULL,         load,          save};
    static const char hex[] = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
    *fake = (board){.size = STORED_SIZE,
                    .topics = {{"line/oven", false, 0}, {"orders/oven", true, 0}},
                    .options = {.identity = {"oven", 7, "shared-secret", hex + 32, hex, hex},
                                .port = &port,
                                .protocol = &ferrule_device_mqtt_sn,
                                .topics = fake->topics,
                                .topic_count = 2,
                                .context = fake}};
    memcpy(fake->record, stored, STORED_SIZE);
}

static ferrule_device_status start(board *fake)
{
    return ferrule_device_start(&fake->handle, &fake->options);
}

static void the_first_version_is_read_and_written_as_ever(void **state)
{
    board fake;
    flash(&fake);
    assert_int_equal(start(&fake), FERRULE_DEVICE_OK);
    const device *self = (const device *)&fake.handle;
    const device_group *group = device_group_covering(self, DEVICE_OWN_TOPICS);
    assert_int_equal(self->boots, 42);
    assert_int_equal(self->who.secret[31], 0x5f);
    assert_true(self->who.has_next_secret);
    assert_int_equal(self->who.next_secret[31], 0x7f);
    assert_string_equal(group->name, "line");
    assert_int_equal(group->number, 3);
    assert_int_equal(group->generation, 9);
    assert_int_equal(group->keys[0].node.key[15], 0xaf);
    assert_null(device_group_covering(self, DEVICE_OWN_TOPICS + 1));

    assert_int_equal(fake.size, STORED_SIZE);
    assert_int_equal(fake.record[LAST_BYTE_OF_BOOTS]--, 42);
    assert_memory_equal(fake.record, stored, STORED_SIZE - CHECKSUM_SIZE);
}

static void new_firmware_takes_only_what_applies_to_it(void **state)
{
    board fake;
    const device *self = (const device *)&fake.handle;
    flash(&fake);
    fake.topics[1].name = "orders/fan";
    assert_int_equal(start(&fake), FERRULE_DEVICE_OK);
    assert_int_equal(self->who.secret[31], 0x5f);
    assert_null(device_group_covering(self, DEVICE_OWN_TOPICS));

    fake.options.identity.secret =
        "1111111111111111111111111111111111111111111111111111111111111111";
    assert_int_equal(start(&fake), FERRULE_DEVICE_OK);
    assert_int_equal(self->who.secret[31], 0x11);
    assert_int_equal(self->boots, 43);
}

static void every_change_and_truncation_is_noticed(void **state)
{
    board fake;
    for (size_t at = 0; at < STORED_SIZE; at++) {
        flash(&fake);
        fake.record[at] ^= 1;
        assert_int_equal(start(&fake), FERRULE_DEVICE_NO_ENTROPY);
        flash(&fake);
        fake.size = at ? at : 1;
        assert_int_equal(start(&fake), FERRULE_DEVICE_NO_ENTROPY);
    }
}

static void topics_are_limited_in_number_and_length(void **state)
{
    board fake;
    char name[FERRULE_DEVICE_MAX_TOPIC + 2] = {0};
    memset(name, 'x', FERRULE_DEVICE_MAX_TOPIC);
    flash(&fake);
    for (size_t i = 0; i <= FERRULE_DEVICE_MAX_TOPICS; i++)
        fake.topics[i].name = name;
    fake.options.topic_count = FERRULE_DEVICE_MAX_TOPICS + 1;
    assert_int_equal(start(&fake), FERRULE_DEVICE_BAD_OPTIONS);
    fake.options.topic_count--;
    assert_int_equal(start(&fake), FERRULE_DEVICE_OK);
    name[FERRULE_DEVICE_MAX_TOPIC] = 'x';
    assert_int_equal(start(&fake), FERRULE_DEVICE_BAD_OPTIONS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_version_is_read_and_written_as_ever),
        cmocka_unit_test(new_firmware_takes_only_what_applies_to_it),
        cmocka_unit_test(every_change_and_truncation_is_noticed),
        cmocka_unit_test(topics_are_limited_in_number_and_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
