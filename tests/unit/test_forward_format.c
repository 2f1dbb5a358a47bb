#include <math.h>

#include "services/anomalyd/forward/format.h"
#include "tests/unit/kit.h"

#define NOW_MS INT64_C(1800000000000) /* 2027-01-15T08:00:00Z */

static pb_incident sample(void)
{
    pb_incident incident = pb_incident_empty();
    incident.id = "3fa9";
    incident.topic = "line1/oven";
    incident.kind = "offset";
    incident.reason = "It jumped";
    incident.opened_ms = NOW_MS - 1000;
    return incident;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void labels_outlast_a_change_of_kind(void **state)
{
    (void)state;
    pb_incident incident = sample();
    const alert event = {.incident = &incident, .first_kind = "offset"};
    g_autoptr(json_t) opened = format_alertmanager(&event, NOW_MS, 60 * 1000);
    incident.kind = "drift";
    incident.closed_ms = NOW_MS - 500;
    g_autoptr(json_t) closed = format_alertmanager(&event, NOW_MS, 60 * 1000);
    assert_true(json_equal(json_object_get(opened, "labels"), json_object_get(closed, "labels")));
    assert_null(json_object_get(json_object_get(opened, "labels"), "field"));
    assert_string_equal(text_at(opened, "endsAt"), "2027-01-15T08:01:00.000Z");
    assert_string_equal(text_at(closed, "endsAt"), "2027-01-15T07:59:59.500Z");
}

static void a_fast_clock_does_not_put_off_a_resolution(void **state)
{
    (void)state;
    pb_incident incident = sample();
    incident.opened_ms = NOW_MS + 1000;
    incident.closed_ms = NOW_MS + 2000;
    g_autoptr(json_t) closed =
        format_alertmanager(&(alert){.incident = &incident, .first_kind = "offset"}, NOW_MS, 1000);
    assert_string_equal(text_at(closed, "startsAt"), "2027-01-15T08:00:00.000Z");
    assert_string_equal(text_at(closed, "endsAt"), "2027-01-15T08:00:00.000Z");
}

static void what_json_cannot_hold_still_makes_an_event(void **state)
{
    (void)state;
    pb_incident incident = sample();
    incident.field = "caf\xe9";
    incident.score = NAN;
    g_autoptr(json_t) event = format_webhook(&(alert){.incident = &incident});
    assert_string_equal(text_at(event, "field"), "caf\xef\xbf\xbd");
    assert_true(json_is_null(json_object_get(event, "score")));
}

static void cef_escapes_its_header_and_cuts_values_between_characters(void **state)
{
    (void)state;
    g_autoptr(GString) field = g_string_new(NULL);
    for (int i = 0; i < 5000; i++)
        g_string_append(field, "\xc3\xa9");
    pb_incident incident = sample();
    incident.kind = "a|b\\";
    incident.field = field->str;
    g_autoptr(GString) record = format_cef(&(alert){.incident = &incident}, "host", NOW_MS);
    assert_contains(record->str, "|a\\|b\\\\|Anomaly opened|");
    assert_true(g_utf8_validate(record->str, -1, NULL));
    assert_contains(record->str, "\xc3\xa9... cfp1Label");
    assert_true(g_str_has_suffix(record->str, " msg=It jumped\n"));
}

static void the_longest_record_fits_what_receivers_must_take(void **state)
{
    (void)state;
    g_autofree char *text = g_strnfill(5000, '='), *host = g_strnfill(300, ' ');
    pb_incident incident = sample();
    incident.id = incident.kind = incident.topic = incident.field = incident.reason = text;
    incident.opened_ms = incident.closed_ms = INT64_MAX;
    g_autoptr(GString) record = format_cef(&(alert){.incident = &incident}, host, NOW_MS);
    assert_in_range(record->len, 1900, 2048);
    assert_contains(record->str, "__ ferrule - - - CEF:0|");
    assert_true(g_str_has_suffix(record->str, "\\=...\n"));
}

static void a_flood_names_its_senders(void **state)
{
    (void)state;
    pb_incident incident = sample();
    g_autoptr(json_t) fault = format_webhook(&(alert){.incident = &incident});
    assert_null(json_object_get(fault, "senders"));
    incident.senders = (char *[]){"pump-7"};
    incident.n_senders = 1;
    g_autoptr(json_t) flood = format_webhook(&(alert){.incident = &incident});
    assert_string_equal(json_string_value(json_array_get(json_object_get(flood, "senders"), 0)),
                        "pump-7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_outlast_a_change_of_kind),
        cmocka_unit_test(a_fast_clock_does_not_put_off_a_resolution),
        cmocka_unit_test(what_json_cannot_hold_still_makes_an_event),
        cmocka_unit_test(cef_escapes_its_header_and_cuts_values_between_characters),
        cmocka_unit_test(the_longest_record_fits_what_receivers_must_take),
        cmocka_unit_test(a_flood_names_its_senders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
