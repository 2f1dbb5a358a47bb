#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "services/anomalyd/detect/payload.h"

enum { NOW_MS = 1000000 };

/* `expected` lists the readings as name=value, with @time if that is not NOW_MS. */
static void expect(const char *text, payload_result result, const char *expected)
{
    payload parsed = {0};
    g_autoptr(GString) found = g_string_new(NULL);
    g_autofree uint8_t *exact = g_memdup2(text, strlen(text));
    assert_int_equal(payload_parse(&parsed, exact, strlen(text), NOW_MS), result);
    for (size_t index = 0; index < parsed.count; index++) {
        const payload_reading *reading = &parsed.readings[index];
        g_string_append_printf(found, " %s=%g", reading->name, reading->value);
        if (reading->time_ms != NOW_MS)
            g_string_append_printf(found, "@%" G_GINT64_FORMAT, reading->time_ms);
    }
    payload_clear(&parsed);
    assert_string_equal(g_strchug(found->str), expected);
}

static void bare_values(void **state)
{
    expect(" -20.5e1\r\n", PAYLOAD_READINGS, "=-205");
    expect("\"20.4\"", PAYLOAD_READINGS, "=20.4");
    expect("\ufeff20.4\r\n", PAYLOAD_READINGS, "=20.4");
    expect("20,4", PAYLOAD_UNREADABLE, "");
    expect("ON", PAYLOAD_READINGS, "=1");
    expect("Unavailable", PAYLOAD_UNAVAILABLE, "");
    expect("", PAYLOAD_UNAVAILABLE, "");
    expect("20.4 or so", PAYLOAD_UNREADABLE, "");
}

static void nested_json_is_named_by_path(void **state)
{
    expect("{\"a\":{\"t\":20.4},\"b\":{\"t\":nan}}", PAYLOAD_READINGS, "a.t=20.4 b.t=nan");
    expect("{\"t\":\"20.4\"}", PAYLOAD_READINGS, "t=20.4");
    expect("{ \"Time\": \"2024-01-01T00:00:00\", \"ENERGY\": {\"Power\": [7, 8]}, \"POWER\": "
           "\"OFF\" }",
           PAYLOAD_READINGS, "Time=nan ENERGY.Power.0=7 ENERGY.Power.1=8 POWER=0");
    expect("{\"ieee\":\"0x00158d0001\",\"contact\":true,\"update\":{},\"t\\u00b0\\\"\":1e999}",
           PAYLOAD_READINGS, "ieee=nan contact=1 t\u00b0\"=nan");
    expect("\ufeff{\r\n\"t\": 1\r\n}\r\n", PAYLOAD_READINGS, "t=1");
    expect("[1,{\"t\":2}]", PAYLOAD_READINGS, "0=1 1.t=2");
}

static void broken_json_gives_nothing(void **state)
{
    const char *whole = "{\"a\":[1,{\"b\\n\":\"2\"}],\"c\":3}";
    for (size_t length = 1; length < strlen(whole); length++) {
        g_autofree char *start = g_strndup(whole, length);
        expect(start, PAYLOAD_UNREADABLE, "");
    }
    expect("{\"a\":1}}", PAYLOAD_UNREADABLE, "");
    g_autofree char *deep = g_strnfill(100000, '[');
    expect(deep, PAYLOAD_UNREADABLE, "");
}

static void nesting_stops_at_its_limit(void **state)
{
    expect("[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]", PAYLOAD_READINGS,
           "0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0=1");
    expect("[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]", PAYLOAD_UNREADABLE, "");
}

static void an_overlong_name_costs_only_its_own_reading(void **state)
{
    g_autofree char *name = g_strnfill(PAYLOAD_MAX_NAME, 'x');
    g_autofree char *text = g_strdup_printf("{\"a\":{\"%s\":{\"t\":1},\"u\":2}}", name);
    expect(text, PAYLOAD_READINGS, "a.u=2");
}

static void senml_carries_base_fields_forward(void **state)
{
    expect("[{\"n\":\"a\",\"v\": NaN},{\"n\":\"b\",\"v\":-inf},{\"n\":\"c\",\"v\":\"2\"}]",
           PAYLOAD_READINGS, "a=nan b=nan c=2");
    expect("[{\"bv\":10},{\"n\":\"t\",\"v\":1}]", PAYLOAD_READINGS, "=nan t=11");
    expect(
        "[{\"bn\":\"pump/\",\"bt\":1700000000,\"bv\":10,\"n\":\"t\",\"t\":-5,\"v\":1.5},"
        "{\"n\":\"t\",\"v\":2},{\"bn\":\"fan/\",\"n\":\"on\",\"vb\":true},{\"n\":\"kwh\",\"s\":7}]",
        PAYLOAD_READINGS,
        "pump/t=11.5@1699999995000 pump/t=12@1700000000000 fan/on=1@1700000000000 "
        "fan/kwh=7@1700000000000");
    expect("[{\"n\":\"t\",\"t\":-5,\"v\":1},{\"n\":\"t\",\"v\":2}]", PAYLOAD_READINGS,
           "t=1@995000 t=2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bare_values),
        cmocka_unit_test(nested_json_is_named_by_path),
        cmocka_unit_test(broken_json_gives_nothing),
        cmocka_unit_test(nesting_stops_at_its_limit),
        cmocka_unit_test(an_overlong_name_costs_only_its_own_reading),
        cmocka_unit_test(senml_carries_base_fields_forward),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
