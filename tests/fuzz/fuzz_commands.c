/* Administrators' commands. Whatever one does, keyd can report it, grant on it, and undo it. */
#include "tests/fuzz/fuzz_plant.h"

static GByteArray *sample_command(void)
{
    pb_group_settings group = {pb_group_settings_empty().base,
                               "line2",
                               1,
                               (char *[]){"line2/#"},
                               METHOD(SLOTTED),
                               AUTH(GROUP),
                               30,
                               true,
                               60,
                               600,
                               60,
                               600,
                               3600};
    pb_set_rights rights = {
        pb_set_rights_empty().base, "scada", "line2", true, true, true, INT64_MAX};
    pb_add_member member = {pb_add_member_empty().base, "pump", MEMBER_KIND(TOKEN)};
    pb_schedule schedule = {pb_schedule_empty().base, 1, 1};
    pb_permit permit = pb_permit_empty();
    permit.action = "learn";
    permit.until_ms = 1;
    pb_change changes[] = {
        {.kind_case = CHANGE(SET_GROUP), .set_group = &group},
        {.kind_case = CHANGE(SET_RIGHTS), .set_rights = &rights},
        {.kind_case = CHANGE(SET_SCHEDULE), .set_schedule = &schedule},
        {.kind_case = CHANGE(PERMIT), .permit = &permit},
        {.kind_case = CHANGE(REVOKE_MEMBER), .revoke_member = "sensor"},
        {.kind_case = CHANGE(REMOVE_GROUP), .remove_group = "line1"},
        {.kind_case = CHANGE(ADD_MEMBER), .add_member = &member},
    };
    pb_change *pointers[G_N_ELEMENTS(changes)];
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        changes[i].base = pb_change_empty().base;
        pointers[i] = &changes[i];
    }
    pb_admin_command order = pb_admin_command_empty();
    order.changes = pointers;
    order.n_changes = G_N_ELEMENTS(changes);
    order.list_groups = order.list_members = order.show_deployment = true;
    return message_pack(&order);
}

static void grant_to(const plant *site, const policy *rules, const char *name)
{
    const pb_member *member = roster_member_named(site->state, name);
    gate_pass pass = {.request = {.member = member->number, .operation = JOIN_GET_KEYS}};
    memcpy(pass.proven_key, ((join_member_keys *)member->keys.data)->agreement, CRYPTO_PUBLIC_SIZE);
    bytes_writer records = {.data = site->reply->data, .capacity = GRANTER_MAX_RECORDS};
    granter_answer(site->issuer, rules, &pass, &(grant_head){0}, &records);
    keychain chain;
    keychain_init(&chain, site->ring->public_keys.id);
    g_assert_true(
        keychain_accept(&chain, KEYCHAIN_ALL_GROUPS, bytes_written(&records), site->now_ms));
    keychain_clear(&chain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    plant *site = fuzz_plant_get()->site;
    g_autoptr(GByteArray) sample = sample_command();
    g_auto(spliced) encoded =
        splice_sample(bytes_of_array(sample), &(bytes_reader){.rest = {data, size}});
    g_autoptr(pb_admin_command) order = pb_admin_command_unpack(bytes_of_spliced(encoded));
    if (!order)
        return 0;
    g_autoptr(secret_bytes) before = roster_encode_snapshot(site->state);
    g_autoptr(pb_admin_result) result = pb_admin_result_new();
    policy rules = plant_policy(site);
    rules.manages_keyring = false;
    if (!command_apply(&rules, order, result, NULL))
        g_assert_nonnull(command_describe(order, result->failed_change - 1).action);
    policy_upkeep(&rules);
    command_add_reports(&rules, order, result);
    json_decref(message_to_json(result));
    grant_to(site, &rules, "scada");

    roster_undo(site->state);
    g_autoptr(secret_bytes) after = roster_encode_snapshot(site->state);
    g_assert_cmpmem(before->data, before->len, after->data, after->len);
    return 0;
}
