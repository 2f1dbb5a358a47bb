/* Configuration files, and with them durations and times. */
#include "common/runtime/times.h"
#include "tests/fuzz/splice.h"
#include "tests/unit/sample_config.h"

static const char sample[] = "max_age: 15m\nmethod: update\nuntil: 2027-03-31T17:00:00+01:00\n"
                             "monitor: yes\nstore: {port: 1883, spool: \"a/b\"}\n"
                             "brokers:\n- &hall\n  name: hall\n  topics: [a/#, b]\n- *hall\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(spliced) text =
        splice_sample(bytes_of_text(sample), &(bytes_reader){.rest = {data, size}});
    g_auto(sample_config) config = {0};
    ferrule_error error;
    if (!sample_config_parse(bytes_of_spliced(text), &config, &error))
        g_assert_true(g_str_has_prefix(error.message, "/etc/plant.yaml:"));

    g_autofree char *word = g_strndup(size ? (const char *)data : "", size);
    uint32_t seconds, again;
    if (times_parse_duration("duration", word, &seconds, NULL))
        g_assert_true(
            times_parse_duration("again", times_format_duration(seconds).text, &again, NULL) &&
            again == seconds);
    int64_t time_ms;
    if (times_parse("time", word, &time_ms, NULL))
        g_assert_true(time_ms > 0);
    return 0;
}
