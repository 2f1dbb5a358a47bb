#include "common/runtime/times.h"
#include "tests/unit/kit.h"
#include "tests/unit/sample_config.h"

#define WHOLE                                                                                      \
    "max_age: 15m\nmethod: Update\nuntil: 2027-03-31\nmonitor: yes\n"                              \
    "store:\n  port: 010\n  spool: state/spool\n"                                                  \
    "brokers:\n  - name: hall\n    topics: &usual [a/#, b]\n"                                      \
    "  - {name: yard, topics: *usual}\n  - name: roof\n"

static void assert_reads_as_whole(bytes text)
{
    g_auto(sample_config) config = {0};
    assert_true(sample_config_parse(text, &config, NULL));
    assert_true(config.max_age == 900 && config.method == 2 && config.monitor);
    assert_string_equal(times_format_short(config.until).text, "2027-03-31T23:59:59Z");
    assert_int_equal(config.store.port, 10);
    assert_string_equal(config.store.spool, "/etc/state/spool");
    assert_int_equal(config.brokers->len, 3);
    const sample_broker *yard = config.brokers->pdata[1], *roof = config.brokers->pdata[2];
    assert_true(g_strv_equal((const char **)yard->topics, (const char *[]){"a/#", "b", NULL}));
    assert_true(g_strv_equal((const char **)roof->topics, (const char *[]){"#", NULL}));
}

static void a_file_reads_the_same_with_a_bom_crlf_or_utf16(void **state)
{
    assert_reads_as_whole(bytes_of_text(WHOLE));
    g_autoptr(GString) saved = g_string_new("\xEF\xBB\xBF" WHOLE);
    g_string_replace(saved, "\n", "\r\n", 0);
    assert_reads_as_whole(bytes_of_text(saved->str));
    glong units;
    g_autofree gunichar2 *wide = g_utf8_to_utf16(saved->str, -1, NULL, &units, NULL);
    assert_reads_as_whole((bytes){(uint8_t *)wide, 2 * units});
}

static void assert_refused(const char *text, const char *message)
{
    g_auto(sample_config) config = {0};
    ferrule_error error;
    assert_false(sample_config_parse(bytes_of_text(text), &config, &error));
    assert_int_equal(error.status, FERRULE_INVALID);
    assert_contains(error.message, message);
}

static void each_error_names_the_file_line_key_and_fix(void **state)
{
    const char *cases[][2] = {
        {"store:\n  port: 12abc",
         "/etc/plant.yaml:2: store.port is \"12abc\"; write a whole number from 1 to 65535"},
        {"store: {port: 65536}", ":1: store.port is \"65536\"; write a whole number"},
        {"store: {port: -1}", ":1: store.port is \"-1\"; write a whole number"},
        {"store: {port: [1]}", ":1: store.port must be a single value"},
        {"store: {spool: \"a\\0b\"}", ":1: store.spool must be a single value"},
        {"\nstore:\n  prot: 1",
         ":3: store.prot is not a known key; the keys here are: port, spool"},
        {"monitor: no\nMonitor: yes", ":2: Monitor is given twice; remove one"},
        {"monitor: maybe", ":1: monitor is \"maybe\"; write one of: true, false"},
        {"method: slotted", ":1: method is \"slotted\"; write one of: static, update"},
        {"max_age: 1.5h", ":1: max_age: \"1.5h\" is not a duration; write one like 90s"},
        {"until: 03/04/2027", ":1: until: \"03/04/2027\" is not a date"},
        {"store: 1", ":1: store must be lines of \"key: value\""},
        {"brokers: {name: a}", ":1: brokers must be a list, with \"- \" before each item"},
        {"brokers:\n- topics: a",
         ":2: brokers[0].name is missing; add it, or set SAMPLE_BROKERS_0_NAME"},
        {"brokers:\n- name: a\n  topics: a#", ":3: brokers[0].topics[0] is \"a#\"; write an MQTT"},
        {"brokers:\n- name: a\n  topics:\n  - #", "put quotes around one that starts with #"},
        {"brokers:\n- name: a\n  topics: #",
         ":3: brokers[0].topics must be a value, or [] for none"},
        {"brokers:\n- name: a\n  topics: a/b, c/d", ":3: brokers[0].topics must be in brackets"},
        {"monitor: no\n---\nmonitor: yes", "not valid YAML: a second document"},
        {"store:\n\tport: 1", "/etc/plant.yaml:2: not valid YAML: a tab; indent with spaces"},
        {"monitor: no\n\n# 20 \xB0\n", "/etc/plant.yaml:3: not valid YAML: invalid leading UTF-8"},
        {"monitor: no\nuntil: *nothing", "/etc/plant.yaml:2: not valid YAML"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void the_environment_overrides_the_file_and_is_named_when_wrong(void **state)
{
    g_auto(sample_config) config = {0};
    g_setenv("SAMPLE_STORE_PORT", "8883", TRUE);
    g_setenv("SAMPLE_BROKERS_1_NAME", "dock", TRUE);
    g_setenv("SAMPLE_BROKERS_1_TOPICS", "dock/#, quay", TRUE);
    assert_true(sample_config_parse(bytes_of_text(WHOLE), &config, NULL));
    assert_int_equal(config.store.port, 8883);
    assert_string_equal(((sample_broker *)config.brokers->pdata[1])->name, "dock");
    assert_true(g_strv_equal((const char **)((sample_broker *)config.brokers->pdata[1])->topics,
                             (const char *[]){"dock/#", "quay", NULL}));
    g_setenv("SAMPLE_STORE_PORT", "12abc", TRUE);
    assert_refused("", "SAMPLE_STORE_PORT is \"12abc\"; write a whole number");
    g_unsetenv("SAMPLE_STORE_PORT");
    g_unsetenv("SAMPLE_BROKERS_1_TOPICS");
    assert_refused("brokers: [{name: only}]", "SAMPLE_BROKERS_1_NAME names no key, or an item");
    g_unsetenv("SAMPLE_BROKERS_1_NAME");
    g_setenv("SAMPLE_STORE_PROT", "8883", TRUE);
    assert_refused(WHOLE, "SAMPLE_STORE_PROT names no key");
    g_unsetenv("SAMPLE_STORE_PROT");
}

static GString *repeat(GString *text, const char *part, int times)
{
    while (times-- > 0)
        g_string_append(text, part);
    return text;
}

static void a_small_file_cannot_stand_for_a_vast_one(void **state)
{
    g_autoptr(GString) deep = repeat(g_string_new(NULL), "[", 1000000);
    assert_refused(deep->str, "nested too deeply");

    g_autoptr(GString) many = g_string_new("brokers: [&b {name: a, topics: [");
    repeat(g_string_append(repeat(many, "a,", 1000), "]},"), "*b,", 1000);
    assert_refused(g_string_append(many, "]")->str, "use fewer aliases");

    g_autoptr(GString) large = g_string_new("brokers: [&b {name: ");
    repeat(g_string_append(repeat(large, "a", 100000), "},"), "*b,", 1000);
    assert_refused(g_string_append(large, "]")->str, "use fewer aliases");

    g_autoptr(GString) anchors = repeat(g_string_new("["), "&a b,", 1000);
    assert_refused(anchors->str, "too many anchors");
}

static void durations_are_whole_numbers_with_one_unit(void **state)
{
    const char *right[][2] = {{"90", "90s"},   {"600s", "10m"}, {"12 H", "12h"},
                              {"030d", "30d"}, {"0", "0s"},     {"4294967295", "4294967295s"}};
    const char *wrong[] = {"", "m", "-1", "+1", "1ms", "1h30m", "1w", "4294967296", "49711d"};
    uint32_t seconds;
    for (size_t i = 0; i < G_N_ELEMENTS(right); i++) {
        assert_true(times_parse_duration("--age", right[i][0], &seconds, NULL));
        assert_string_equal(times_format_duration(seconds).text, right[i][1]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_false(times_parse_duration("--age", wrong[i], &seconds, NULL));
}

static void times_are_unambiguous_and_utc_unless_they_say_otherwise(void **state)
{
    const char *right[] = {"2027-03-31T16:00:00Z", "2027-03-31T17:00:00+01:00", "2027-03-31 16:00",
                           "31.03.2027 16:00", "3/31/2027 16:00"};
    const char *wrong[] = {"", "01/02/2027", "2027-02-30", "2027-03", "1969-12-31", "tomorrow"};
    int64_t time_ms;
    for (size_t i = 0; i < G_N_ELEMENTS(right); i++) {
        assert_true(times_parse("--until", right[i], &time_ms, NULL));
        assert_string_equal(times_format(time_ms + 7).text, "2027-03-31T16:00:00.007Z");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_false(times_parse("--until", wrong[i], &time_ms, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_the_same_with_a_bom_crlf_or_utf16),
        cmocka_unit_test(each_error_names_the_file_line_key_and_fix),
        cmocka_unit_test(the_environment_overrides_the_file_and_is_named_when_wrong),
        cmocka_unit_test(a_small_file_cannot_stand_for_a_vast_one),
        cmocka_unit_test(durations_are_whole_numbers_with_one_unit),
        cmocka_unit_test(times_are_unambiguous_and_utc_unless_they_say_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
