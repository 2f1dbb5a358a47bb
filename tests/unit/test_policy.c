/* Whom keyd answers, and which keys it grants. */
#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

static plant *plant_with(pb_group_settings settings)
{
    plant *site = plant_new();
    plant_set_group(site, settings);
    return site;
}

static void a_burst_of_joins_shares_one_rekey_and_a_reconnect_causes_none(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.method = METHOD(UPDATE)});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    uint32_t before = plant_generation(site);
    for (int i = 0; i < 20; i++) {
        g_autofree char *name = g_strdup_printf("panel-%d", i);
        plant_enrol(site, name, MEMBER_KIND(KEY_PAIR), SUBSCRIBE);
        plant_wait(site, 100);
    }
    plant_wait(site, SECOND);
    assert_int_equal(plant_generation(site), before + 1);

    device *panel = plant_start(site, (device){.name = "panel-0"});
    device_restart(sensor);
    plant_allow(site, "panel-0", SUBSCRIBE, 0);
    plant_wait(site, HOUR);
    assert_int_equal(plant_generation(site), before + 1);
    assert_string_equal(device_open(panel, device_seal(sensor, "a")), "a");
}

static void an_update_member_opens_nothing_from_before_it_joined_or_after_it_left(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.method = METHOD(UPDATE)});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    parcel *before = device_seal(sensor, "before");
    device *guest = plant_join(site, "guest", SUBSCRIBE);
    assert_string_equal(device_open(guest, before), "!key_not_held");
    assert_string_equal(device_open(guest, device_seal(sensor, "during")), "during");

    guest->offline = true; /* so that it keeps the keys that it has */
    plant_allow(site, "guest", 0, 0);
    parcel *between = device_seal(sensor, "between");
    device_receive(guest, between);
    plant_wait(site, 3 * MINUTE);
    assert_string_equal(device_heard(guest), "!key_not_held");

    guest->offline = false;
    plant_allow(site, "guest", SUBSCRIBE, 0);
    plant_wait(site, 15 * SECOND);
    assert_string_equal(device_open(guest, between), "!key_not_held");
    assert_string_equal(device_open(guest, device_seal(sensor, "again")), "again");
}

static bool holds_slot_at(const device *process, uint32_t generation, int64_t time_ms)
{
    const keychain_group *group = process->member->chain.groups->pdata[0];
    key_position leaf = grant_leaf_at(group->manifest.slot_seconds, time_ms);
    return keychain_find_key(group, generation, leaf, false) != NULL;
}

static void a_slotted_member_gets_exactly_the_slots_of_its_membership_and_lease(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.method = METHOD(SLOTTED)});
    plant_wait(site, 3 * HOUR);
    int64_t start_ms = site->now_ms / HOUR * HOUR;
    device *scada = plant_join(site, "scada", SUBSCRIBE), *guest = plant_join(site, "guest", 0);
    plant_allow(site, "guest", SUBSCRIBE, start_ms + 5 * HOUR);
    for (int hour = -30; hour < 60; hour++) {
        assert_int_equal(holds_slot_at(guest, 1, start_ms + hour * HOUR), hour >= 0 && hour < 5);
        assert_int_equal(holds_slot_at(scada, 1, start_ms + hour * HOUR), hour >= 0 && hour <= 24);
    }
}

static void a_membership_ends_on_time_with_a_rekey(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = plant_join(site, "sensor", PUBLISH), *guest = plant_join(site, "guest", 0);
    int64_t end_ms = site->now_ms + HOUR;
    plant_allow(site, "guest", SUBSCRIBE, end_ms);
    plant_wait(site, end_ms - site->now_ms - 1);
    assert_string_equal(device_open(guest, device_seal(sensor, "a")), "a");
    plant_wait(site, 1);
    assert_int_equal(plant_generation(site), 2);
    assert_string_equal(device_open(guest, device_seal(sensor, "b")), "!no_group");
}

static void old_keys_are_dropped_at_both_ends_after_the_retention(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){.retention_seconds = DAY / SECOND});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    device *scada = plant_join(site, "scada", SUBSCRIBE);
    parcel *first = device_seal(sensor, "1"), *second = device_seal(sensor, "2");
    PLANT_DO(site, ROTATE_GROUP, .rotate_group = "line1");
    plant_wait(site, 23 * HOUR);
    device_restart(scada);
    assert_string_equal(device_open(scada, first), "1");
    plant_wait(site, 2 * HOUR);
    assert_string_equal(device_open(scada, second), "!key_not_held");
    device_restart(scada);
    assert_string_equal(device_open(scada, second), "!key_not_held");
    PLANT_DO(site, ROTATE_GROUP, .rotate_group = "line1");
    assert_int_equal(roster_group_named(site->state, "line1")->generations[0]->number, 2);
}

static void group_filters_never_overlap(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    pb_group_settings other = pb_group_settings_empty();
    other.name = "ovens";
    other.n_topics = 1;
    other.topics = (char *[]){"+/oven"};
    assert_false(PLANT_TRY(site, ADD_GROUP, .add_group = &other));
    assert_contains(site->error.message, "+/oven overlaps line1/# of group line1");
}

static gate_verdict admit_last_request(plant *site)
{
    gate_pass pass;
    return gate_admit(site->door, site->state, bytes_of_array(site->last_request), site->now_ms,
                      &pass);
}

/* The request that the member would send now, which does not reach keyd. */
static void administrators_generations_and_filters_stop_at_their_limits(void **state)
{
    g_autoptr(plant) site = plant_new();
    plant_set_group(site, (pb_group_settings){0});
    for (int i = 0; i < POLICY_MAX_GENERATIONS; i++)
        PLANT_DO(site, ROTATE_GROUP, .rotate_group = "line1");
    assert_int_equal(roster_group_named(site->state, "line1")->generations[0]->number, 2);

    policy rules = plant_policy(site);
    for (int i = 1; i <= 256; i++) {
        g_autofree char *name = g_strdup_printf("%032d", i);
        pb_administrator wanted = {pb_administrator_empty().base, .name = name,
                                   .public_key = field_of_bytes(bytes_of_text(name)),
                                   .role = ROLE(READ_ONLY)};
        assert_int_equal(policy_add_administrator(&rules, &wanted, &site->error), i < 256);
    }
    assert_contains(site->error.message, "256 administrators");

    for (int i = 1; i <= 16; i++) { /* the last would make it 1 MiB, but for line1's */
        g_autofree char *name = g_strdup_printf("g%02d", i);
        g_autoptr(pb_group_settings) wanted = pb_group_settings_new();
        message_set_text(&wanted->name, name);
        for (int n = 0; n < POLICY_MAX_FILTERS; n++)
            MESSAGE_APPEND(wanted, topics, g_strdup_printf("%s/%01020d", name, n));
        assert_int_equal(policy_set_group(&rules, wanted, false, &site->error), i < 16);
    }
    assert_contains(site->error.message, "filters of all groups");
}

static void intercept_request(device *process)
{
    process->offline = true;
    ferrule_member_refresh(process->member, process->site->now_ms);
}

static void a_request_passes_once_and_only_with_a_challenge_of_the_last_minute(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    device *sensor = plant_join(site, "sensor", PUBLISH);
    assert_int_equal(device_statistics(sensor).key_requests, 2);
    intercept_request(sensor);
    assert_int_equal(admit_last_request(site), GATE_PASSED);
    for (int second = 0; second < 300; second++, site->now_ms += SECOND)
        assert_int_not_equal(admit_last_request(site), GATE_PASSED);
    intercept_request(sensor);
    assert_int_equal(admit_last_request(site), GATE_CHALLENGED);
    assert_int_equal(admit_last_request(site), GATE_REPLAYED);
}

static void a_keyd_that_has_restarted_does_not_honour_earlier_challenges(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    plant_join(site, "sensor", PUBLISH);
    gate_free(site->door);
    site->door = gate_new(site->ring, site->now_ms);
    assert_int_equal(admit_last_request(site), GATE_CHALLENGED);
}

static void an_altered_request_gets_no_answer_and_does_not_spoil_the_genuine_one(void **state)
{
    g_autoptr(plant) site = plant_with((pb_group_settings){0});
    plant_join(site, "scada", SUBSCRIBE);
    intercept_request(plant_join(site, "sensor", PUBLISH));
    for (size_t bit = 0; bit < 8 * site->last_request->len; bit++) {
        site->last_request->data[bit / 8] ^= 1 << bit % 8;
        assert_in_range(admit_last_request(site), GATE_MALFORMED, GATE_FORGED);
        site->last_request->data[bit / 8] ^= 1 << bit % 8;
    }
    assert_int_equal(admit_last_request(site), GATE_PASSED);
}

static bool authorise(plant *site, const crypto_signer *signer, int64_t dated_ms, size_t changes)
{
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    order->time_ms = dated_ms;
    message_set_bytes(&order->nonce, BYTES_OF("fifteen letters"));
    if (changes)
        admin_add_change(order, CHANGE(ROTATE_SIGNING_KEY));
    g_autoptr(pb_signed) envelope = message_sign(order, site->ring->public_keys.id, signer);
    policy rules = plant_policy(site);
    g_autofree char *actor = NULL;
    return command_authorise(&rules, envelope, order, &actor, &site->error);
}

static void a_command_needs_a_present_administrator_the_role_and_the_time(void **state)
{
    g_autoptr(plant) site = plant_new();
    admin_credential first, auditor;
    g_autofree char *path = plant_path(site, "admin");
    assert_true(admin_credential_load(path, &first, NULL));
    assert_true(authorise(site, &first.signer, site->now_ms, 1));
    assert_false(authorise(site, &first.signer, site->now_ms - 3 * MINUTE, 1));
    assert_false(authorise(site, &first.signer, site->now_ms + 3 * MINUTE, 1));
    assert_contains(site->error.message, "set the clocks right");

    admin_credential_draw_key(&auditor);
    pb_administrator wanted = {pb_administrator_empty().base, "auditor", ROLE(READ_ONLY),
                               field_of_bytes(BYTES_OF(auditor.signer.public_key))};
    assert_false(authorise(site, &auditor.signer, site->now_ms, 0));
    PLANT_DO(site, ADD_ADMINISTRATOR, .add_administrator = &wanted);
    assert_true(authorise(site, &auditor.signer, site->now_ms, 0));
    assert_false(authorise(site, &auditor.signer, site->now_ms, 1));
    assert_contains(site->error.message, "auditor may only read");
    PLANT_DO(site, REMOVE_ADMINISTRATOR, .remove_administrator = "auditor");
    assert_false(authorise(site, &auditor.signer, site->now_ms, 0));
    assert_false(PLANT_TRY(site, REMOVE_ADMINISTRATOR, .remove_administrator = "admin"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_of_joins_shares_one_rekey_and_a_reconnect_causes_none),
        cmocka_unit_test(an_update_member_opens_nothing_from_before_it_joined_or_after_it_left),
        cmocka_unit_test(a_slotted_member_gets_exactly_the_slots_of_its_membership_and_lease),
        cmocka_unit_test(a_membership_ends_on_time_with_a_rekey),
        cmocka_unit_test(old_keys_are_dropped_at_both_ends_after_the_retention),
        cmocka_unit_test(group_filters_never_overlap),
        cmocka_unit_test(administrators_generations_and_filters_stop_at_their_limits),
        cmocka_unit_test(a_request_passes_once_and_only_with_a_challenge_of_the_last_minute),
        cmocka_unit_test(a_keyd_that_has_restarted_does_not_honour_earlier_challenges),
        cmocka_unit_test(an_altered_request_gets_no_answer_and_does_not_spoil_the_genuine_one),
        cmocka_unit_test(a_command_needs_a_present_administrator_the_role_and_the_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
