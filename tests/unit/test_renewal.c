/* Enrolment by token and by certificate, and the rotation of members' and keyd's own keys. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/sdk/member/certificate.h"
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

static plant *plant_with_group(void)
{
    plant *site = plant_new();
    plant_set_group(site, (pb_group_settings){0});
    return site;
}

static void copy_identity(const plant *site, const char *from, const char *to)
{
    g_autofree char *source = plant_path(site, from), *target = plant_path(site, to);
    g_autoptr(secret_bytes) content = file_read(source, 4096, NULL);
    assert_true(file_write(target, bytes_of_array(content), NULL));
}

static void assert_denied(const device *process, const char *cause)
{
    ferrule_error error;
    assert_false(ferrule_member_ready(process->member, &error));
    assert_int_equal(error.status, FERRULE_DENIED);
    assert_contains(error.message, cause);
}

/* Each sender publishes once a second, and every frame must be delivered. */
static void run_traffic(device *scada, device *one, device *other, int seconds)
{
    uint64_t before = device_statistics(scada).delivered;
    for (int i = 0; i < seconds; i++) {
        device_receive(scada, device_seal(one, "x"));
        device_receive(scada, device_seal(other, "y"));
        plant_wait(scada->site, SECOND);
    }
    assert_int_equal(device_statistics(scada).delivered - before, 2 * seconds);
}

static void scheduled_rotations_lose_no_frame_of_two_processes_with_one_identity(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *twin = plant_start(site, (device){.name = "sensor"});
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    crypto_signer first = sensor->member->signer;
    pb_schedule schedule = pb_schedule_empty();
    schedule.member_seconds = 5;
    schedule.signing_seconds = 7;
    plant_set_group(site, (pb_group_settings){.rotate_seconds = 3});
    PLANT_DO(site, SET_SCHEDULE, .set_schedule = &schedule);
    run_traffic(scada, sensor, twin, 30);
    assert_memory_not_equal(&sensor->member->signer, &first, sizeof first);
    assert_in_range(site->state->deployment->signing_key_ms, site->now_ms - 8 * SECOND,
                    site->now_ms);
}

static void a_previous_key_signs_for_the_overlap_and_gets_no_more_keys(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    copy_identity(site, "sensor", "stolen");
    device *thief = plant_start(site, (device){.name = "stolen"});
    parcel *in_flight = device_seal(sensor, "in-flight");
    thief->offline = true;
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    plant_wait(site, 11 * MINUTE);
    assert_string_equal(device_open(scada, in_flight), "in-flight");
    assert_string_equal(device_open(scada, device_seal(thief, "x")), "!bad_signature");
    thief->offline = false;
    plant_wait(site, 15 * SECOND);
    assert_denied(thief, "has a newer key");
}

static void a_process_that_misses_two_rotations_finds_the_key_in_its_file(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *twin = plant_start(site, (device){.name = "sensor"});
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    twin->offline = true;
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    twin->offline = false;
    plant_wait(site, 6 * MINUTE);
    run_traffic(scada, sensor, twin, 2);
}

static void a_crash_at_any_step_of_a_rotation_loses_nothing(void **state)
{
    enum { SECRET_SAVED, KEYD_TOLD, SECRET_PROMOTED, STEPS };
    for (int step = 0; step < STEPS; step++) {
        g_autoptr(plant) site = plant_with_group();
        device *sensor = plant_join(site, "sensor", PUBLISH);
        device *scada = plant_join(site, "scada", SUBSCRIBE);
        assert_true(renewal_begin(sensor->member, NULL));
        join_member_keys next;
        assert_true(
            identity_public_keys(IDENTITY_KEY_PAIR, sensor->member->who.next_secret, &next));
        sensor->offline = step == SECRET_SAVED;
        site->loses_replies = step == KEYD_TOLD;
        plant_wait(site, 100);
        const pb_member *record = roster_member_named(site->state, "sensor");
        assert_int_equal(field_equals(record->keys, (bytes){(uint8_t *)&next, sizeof next}),
                         step != SECRET_SAVED);
        assert_int_equal(sensor->member->who.has_next_secret, step != SECRET_PROMOTED);

        sensor->offline = site->loses_replies = false;
        device_restart(sensor);
        assert_false(sensor->member->who.has_next_secret);
        assert_memory_equal(sensor->member->signer.public_key, next.signing, sizeof next.signing);
        assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
    }
}

static void a_shared_secret_rotates_and_cannot_publish_where_frames_are_signed(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *sensor = plant_join(site, "sensor", PUBLISH);
    plant_enrol(site, "panel", MEMBER_KIND(SHARED_SECRET), SUBSCRIBE);
    copy_identity(site, "panel", "old");
    device *panel = plant_start(site, (device){.name = "panel"});
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "panel");
    assert_string_equal(device_open(panel, device_seal(sensor, "a")), "a");
    assert_denied(plant_start(site, (device){.name = "old"}), "has a newer key");

    pb_set_rights wanted = {.member = "panel", .group = "line1", .publish = true};
    assert_false(PLANT_TRY(site, SET_RIGHTS, .set_rights = &wanted));
    assert_contains(site->error.message, "cannot sign");
}

static void a_token_works_once(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    plant_enrol(site, "sensor", MEMBER_KIND(TOKEN), PUBLISH);
    copy_identity(site, "sensor", "copy");
    device *sensor = plant_start(site, (device){.name = "sensor"});
    assert_denied(plant_start(site, (device){.name = "copy"}), "token was already used");
    plant_wait(site, 2 * DAY);
    assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
}

static void a_token_expires_and_another_keeps_its_rights(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    plant_enrol(site, "sensor", MEMBER_KIND(TOKEN), PUBLISH);
    plant_wait(site, DAY);
    device *sensor = plant_start(site, (device){.name = "sensor"});
    assert_denied(sensor, "has expired");
    device_stop(sensor);
    plant_enrol(site, "sensor", MEMBER_KIND(TOKEN), 0);
    device_restart(sensor);
    assert_non_null(device_seal(sensor, "a"));
}

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} party;

static void party_clear(party *one)
{
    X509_free(one->certificate);
    EVP_PKEY_free(one->key);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(party, party_clear)

/* With no issuer it is an authority. */
static party certify(const char *name, const party *issuer, int64_t until_ms)
{
    party one = {X509_new(), EVP_EC_gen("P-256")};
    X509_NAME_add_entry_by_txt(X509_get_subject_name(one.certificate), "CN", MBSTRING_UTF8,
                               (const uint8_t *)name, -1, -1, 0);
    issuer = issuer ? issuer : &one;
    X509_set_issuer_name(one.certificate, X509_get_subject_name(issuer->certificate));
    ASN1_TIME_set(X509_getm_notBefore(one.certificate), 0);
    ASN1_TIME_set(X509_getm_notAfter(one.certificate), until_ms / SECOND);
    X509_set_pubkey(one.certificate, one.key);
    X509_set_version(one.certificate, X509_VERSION_3);
    BASIC_CONSTRAINTS constraints = {.ca = issuer == &one ? 0xFF : 0};
    X509_add1_ext_i2d(one.certificate, NID_basic_constraints, &constraints, 1, 0);
    assert_true(X509_sign(one.certificate, issuer->key, EVP_sha256()) > 0);
    return one;
}

static party trust_an_authority(plant *site)
{
    party authority = certify("Plant CA", NULL, site->now_ms + 100 * DAY);
    uint8_t der[1024], *end = der;
    size_t size = i2d_X509(authority.certificate, &end);
    PLANT_DO(site, TRUST_AUTHORITIES, .trust_authorities = {size, der});
    return authority;
}

/* Enrols the member "sensor" to offer that certificate, which this takes. */
static void equip_sensor(plant *site, party taken)
{
    g_auto(party) own = taken;
    g_autofree char *path = plant_path(site, "sensor.pem");
    g_autoptr(BIO) file = BIO_new_file(path, "w");
    PEM_write_bio_X509(file, own.certificate);
    PEM_write_bio_PrivateKey(file, own.key, NULL, NULL, 0, NULL, NULL);
    plant_enrol(site, "sensor", MEMBER_KIND(CERTIFICATE), PUBLISH);
}

static void a_certificate_must_be_trusted_current_and_in_the_members_name(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    g_auto(party) authority = trust_an_authority(site);
    g_auto(party) impostor = certify("Plant CA", NULL, site->now_ms + DAY);
    const struct {
        party offered;
        const char *cause;
    } cases[] = {
        {certify("sensor", &impostor, site->now_ms + DAY), "not from a trusted CA"},
        {certify("sensor-2", &authority, site->now_ms + DAY), "not in its name"},
        {certify("sensor", &authority, site->now_ms - DAY), "has expired"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        equip_sensor(site, cases[i].offered);
        device *sensor = plant_start(site, (device){.name = "sensor"});
        assert_denied(sensor, cases[i].cause);
        device_stop(sensor);
    }
}

static void a_certificate_enrols_a_device_with_a_wrong_clock_until_it_expires(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    g_auto(party) authority = trust_an_authority(site);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    equip_sensor(site, certify("sensor", &authority, site->now_ms + DAY));
    device *sensor = plant_start(site, (device){.name = "sensor", .skew_ms = -1000 * DAY});
    assert_string_equal(device_open(scada, device_seal(sensor, "a")), "a");
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    plant_wait(site, DAY);
    assert_denied(sensor, "has been revoked");
}

static void a_replayed_application_does_not_bring_back_an_old_key(void **state)
{
    g_autoptr(plant) site = plant_with_group();
    g_auto(party) authority = trust_an_authority(site);
    equip_sensor(site, certify("sensor", &authority, site->now_ms + DAY));
    device *sensor =
        plant_start(site, (device){.name = "sensor", .skew_ms = 4 * MINUTE, .offline = true});
    g_autoptr(GByteArray) application = buffer_copy(bytes_of_array(site->last_request));
    sensor->offline = false;
    g_queue_push_tail(&site->requests, g_byte_array_ref(application));
    plant_settle(site);
    PLANT_DO(site, ROTATE_MEMBER, .rotate_member = "sensor");
    g_queue_push_tail(&site->requests, g_byte_array_ref(application));
    plant_settle(site);
    assert_memory_equal(roster_member_named(site->state, "sensor")->keys.data,
                        sensor->member->signer.public_key, CRYPTO_PUBLIC_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scheduled_rotations_lose_no_frame_of_two_processes_with_one_identity),
        cmocka_unit_test(a_previous_key_signs_for_the_overlap_and_gets_no_more_keys),
        cmocka_unit_test(a_process_that_misses_two_rotations_finds_the_key_in_its_file),
        cmocka_unit_test(a_crash_at_any_step_of_a_rotation_loses_nothing),
        cmocka_unit_test(a_shared_secret_rotates_and_cannot_publish_where_frames_are_signed),
        cmocka_unit_test(a_token_works_once),
        cmocka_unit_test(a_token_expires_and_another_keeps_its_rights),
        cmocka_unit_test(a_certificate_must_be_trusted_current_and_in_the_members_name),
        cmocka_unit_test(a_certificate_enrols_a_device_with_a_wrong_clock_until_it_expires),
        cmocka_unit_test(a_replayed_application_does_not_bring_back_an_old_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
