#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <math.h>

#include "services/anomalyd/detect/codec.h"

static void fields_have_one_form_on_every_machine(void **state)
{
    g_autofree uint8_t *bytes = g_malloc(CODEC_MAX_BYTES);
    codec writer = {.out = bytes};
    double values[] = {0, 1};
    codec_number(&writer, 300, 0);
    CODEC_DOUBLES(&writer, values);
    g_free(codec_text(&writer, "ab", 0));
    const uint8_t expected[] = {0xac, 0x02, 0x00, 0xbf, 0xe0, 0x03, 0x02, 'a', 'b'};
    assert_int_equal(writer.used, sizeof expected);
    assert_memory_equal(bytes, expected, sizeof expected);

    codec reader = {.in = expected, .size = sizeof expected};
    double read[2];
    assert_int_equal(codec_number(&reader, 0, 300), 300);
    CODEC_DOUBLES(&reader, read);
    g_autofree char *text = codec_text(&reader, NULL, 2);
    assert_true(read[0] == 0 && read[1] == 1 && !reader.damaged);
    assert_string_equal(text, "ab");
}

static void values_out_of_range_are_damage(void **state)
{
    codec number = {.in = (const uint8_t[]){5}, .size = 1};
    assert_int_equal(codec_number(&number, 0, 4), 0);
    assert_true(number.damaged);

    codec infinity = {.in = (const uint8_t[]){0xff, 0xe0, 0x03}, .size = 3};
    double value = 0;
    CODEC_DOUBLES(&infinity, value);
    assert_true(infinity.damaged && isfinite(value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_have_one_form_on_every_machine),
        cmocka_unit_test(values_out_of_range_are_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
