/* The runtime's small parts: metrics, messages, the log, mailboxes and partitions. */
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/runtime/admin.h"
#include "common/runtime/log.h"
#include "common/runtime/mailbox.h"
#include "common/runtime/metrics.h"
#include "common/runtime/telemetry.h"
#include "tests/unit/kit.h"

static void metrics_render_by_family_with_labels_escaped(void **state)
{
    metrics *registry = metrics_new();
    ++*metrics_get(registry, "frames_total", "Frames.", "broker", "a\"b\\c\n", "qos", "1", NULL);
    *metrics_get(registry, "frames", "Waiting.", NULL) = -3;
    ++*metrics_get(registry, "frames_total", "Frames.", "broker", "hall", NULL);
    ++*metrics_get(registry, "frames_total", "Frames.", "broker", "hall", NULL);
    g_autoptr(GString) text = metrics_render(registry);
    assert_string_equal(text->str, "# HELP frames Waiting.\n"
                                   "# TYPE frames gauge\n"
                                   "frames -3\n"
                                   "# HELP frames_total Frames.\n"
                                   "# TYPE frames_total counter\n"
                                   "frames_total{broker=\"a\\\"b\\\\c\\n\",qos=\"1\"} 1\n"
                                   "frames_total{broker=\"hall\"} 2\n");
    metrics_free(registry);
}

static void a_histograms_buckets_are_cumulative_and_include_their_bounds(void **state)
{
    metrics *registry = metrics_new();
    histogram *delays = metrics_add_histogram(registry, "delay", "Delays.");
    const int64_t microseconds[] = {-5, 1000, 1001, 100000000};
    for (size_t i = 0; i < G_N_ELEMENTS(microseconds); i++)
        histogram_observe(delays, microseconds[i]);
    g_autoptr(GString) text = metrics_render(registry);
    assert_contains(text->str, "delay_bucket{le=\"0.001\"} 2\ndelay_bucket{le=\"0.002\"} 3\n");
    assert_contains(text->str, "delay_bucket{le=\"60\"} 3\ndelay_bucket{le=\"+Inf\"} 4\n"
                               "delay_sum 100.002001\ndelay_count 4\n");
    metrics_free(registry);
}

static char *json_text_of(const void *message)
{
    g_autoptr(json_t) object = message_to_json(message);
    return json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII);
}

static void a_message_becomes_json_with_words_hex_and_valid_text(void **state)
{
    pb_administrator auditor = {pb_administrator_empty().base, "caf\xe9", ROLE(READ_ONLY),
                                field_of_bytes(BYTES_OF("\xab"))};
    pb_deployment_report report = pb_deployment_report_empty();
    report.n_administrators = 1;
    report.administrators = (pb_administrator *[]){&auditor};
    report.signing_key_ms = -1;
    g_autofree char *text = json_text_of(&report);
    assert_contains(text,
                    "{\"schedule\":null,\"administrators\":[{\"name\":\"caf\\uFFFD\","
                    "\"role\":\"read-only\",\"public_key\":\"ab00\"}],\"signing_key_ms\":-1,");
    auditor.role = 99;
    g_autofree char *newer = json_text_of(&auditor);
    assert_contains(newer, "\"role\":\"unknown\"");
}

static void a_number_that_json_cannot_hold_becomes_null(void **state)
{
    pb_incident incident = pb_incident_empty();
    incident.score = NAN;
    g_autofree char *text = json_text_of(&incident);
    assert_contains(text, "\"score\":null");
}

static void a_signed_message_holds_for_one_type_deployment_and_key(void **state)
{
    const uint8_t here[DEPLOYMENT_ID_SIZE] = {1}, elsewhere[DEPLOYMENT_ID_SIZE] = {2};
    const ProtobufCMessageDescriptor *type = &ferrule__v1__audit_head__descriptor;
    admin_credential one, other;
    admin_credential_draw_key(&one);
    admin_credential_draw_key(&other);
    const uint8_t *key = one.signer.public_key;
    pb_audit_head head = pb_audit_head_empty();
    head.index = 7;
    g_autoptr(pb_signed) envelope = message_sign(&head, here, &one.signer);
    g_autoptr(pb_audit_head) verified = message_verify(envelope, type, here, key);
    assert_int_equal(verified->index, 7);
    assert_null(message_verify(envelope, &ferrule__v1__schedule__descriptor, here, key));
    assert_null(message_verify(envelope, type, elsewhere, key));
    assert_null(message_verify(envelope, type, here, other.signer.public_key));
    envelope->body.data[1]++;
    assert_null(message_verify(envelope, type, here, key));
}

static void hostile_text_stays_inside_one_printable_log_line(void **state)
{
    int real = dup(STDERR_FILENO), capture = memfd_create("log", 0);
    dup2(capture, STDERR_FILENO);
    log_warning("refused", "topic", "a\n{\"level\":\"error\"}\x1b[2J\xc2\x9b\xff", "count",
                LOG_NUMBER(3));
    dup2(real, STDERR_FILENO);
    char text[512] = {0};
    ssize_t size = pread(capture, text, sizeof text - 1, 0);
    close(capture);
    close(real);

    for (ssize_t i = 0; i < size; i++)
        assert_int_equal(g_ascii_isprint(text[i]), i < size - 1);
    g_autoptr(json_t) line = json_loads(text, 0, NULL);
    assert_string_equal(json_string_value(json_object_get(line, "level")), "warning");
    assert_string_equal(json_string_value(json_object_get(line, "count")), "3");
    assert_string_equal(json_string_value(json_object_get(line, "topic")),
                        "a\n{\"level\":\"error\"}\x1b[2J\xc2\x9b\xef\xbf\xbd");
}

typedef struct {
    mailbox *box;
    int handled, last;
} reader;

static void take(void *context, void *item)
{
    reader *own = context;
    g_autofree int *number = item;
    assert_int_equal(*number, own->handled++);
    if (*number == own->last)
        mailbox_close(own->box);
}

static bool post(mailbox *box, int number, size_t size)
{
    return mailbox_post(box, g_memdup2(&number, sizeof number), size);
}

static void *post_until_closed(void *box)
{
    for (int number = 0; post(box, number, 0);)
        number++;
    mailbox_release(box);
    return NULL;
}

static void a_mailbox_keeps_order_and_may_close_under_a_thread_that_posts(void **state)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    reader own = {.last = 1000};
    own.box = mailbox_new(&loop, 1 << 24, take, g_free, &own);
    GThread *poster = g_thread_new(NULL, post_until_closed, mailbox_hold(own.box));
    uv_run(&loop, UV_RUN_DEFAULT);
    g_thread_join(poster);
    assert_int_equal(own.handled, 1001);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static void a_full_mailbox_discards_until_it_is_read(void **state)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    reader own = {.last = 1};
    own.box = mailbox_new(&loop, 1000, take, g_free, &own);
    assert_true(post(own.box, 0, 1000));
    assert_false(post(own.box, -1, 1));
    uv_run(&loop, UV_RUN_ONCE);
    assert_true(post(own.box, 1, 1));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(own.handled, 2);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static void a_sparkplug_nodes_messages_share_a_partition(void **state)
{
    uint32_t birth = telemetry_hash("spBv1.0/Hall 2/NBIRTH/press");
    assert_int_equal(telemetry_hash("spBv1.0/Hall 2/DDATA/press/ram"), birth);
    assert_int_not_equal(telemetry_hash("spBv1.0/Hall 2/NBIRTH/oven"), birth);
    assert_int_not_equal(telemetry_hash("spBv1.0/Hall 3/NBIRTH/press"), birth);
    assert_int_equal(telemetry_hash("spBv1.0/"), 0);
    assert_int_equal(telemetry_hash("123456789"), 0xCBF43926); /* CRC-32, in every release */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metrics_render_by_family_with_labels_escaped),
        cmocka_unit_test(a_histograms_buckets_are_cumulative_and_include_their_bounds),
        cmocka_unit_test(a_message_becomes_json_with_words_hex_and_valid_text),
        cmocka_unit_test(a_number_that_json_cannot_hold_becomes_null),
        cmocka_unit_test(a_signed_message_holds_for_one_type_deployment_and_key),
        cmocka_unit_test(hostile_text_stays_inside_one_printable_log_line),
        cmocka_unit_test(a_mailbox_keeps_order_and_may_close_under_a_thread_that_posts),
        cmocka_unit_test(a_full_mailbox_discards_until_it_is_read),
        cmocka_unit_test(a_sparkplug_nodes_messages_share_a_partition),
    };
    return cmocka_run_group_tests(tests, kit_start_crypto, NULL);
}
