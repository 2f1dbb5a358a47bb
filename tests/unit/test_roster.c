#include "tests/unit/keyd_rig.h"
#include "tests/unit/kit.h"

static char *pick(GRand *random, char *const *words, int count)
{
    return words[g_rand_int_range(random, 0, count)];
}

/* Few names, so that changes collide. Many are refused, which must be undone as cleanly. */
static void change_at_random(const policy *rules, GRand *random)
{
    char *member = pick(random, (char *[]){"m0", "m1", "m2", "m3"}, 4);
    char *group = pick(random, (char *[]){"g0", "g1", "g2"}, 3);
    uint32_t bits = g_rand_int(random);
    pb_group_settings settings = pb_group_settings_empty();
    settings.name = group;
    settings.n_topics = 1;
    settings.topics = &group;
    settings.method = METHOD(STATIC) + group[1] - '0';
    settings.monitor = (bits & 1) != 0;
    settings.retention_seconds = settings.overlap_seconds = 5;
    pb_add_member added = {
        .name = member, .kind = MEMBER_KIND(CERTIFICATE), .monitor = bits % 5 == 0};
    pb_set_rights rights = {.member = member,
                            .group = group,
                            .publish = (bits & 1) != 0,
                            .subscribe = (bits & 2) != 0,
                            .exactly = (bits & 4) != 0,
                            .until_ms = bits & 8 ? rules->now_ms + 5 * SECOND : 0};
    pb_change changes[] = {
        {.kind_case = CHANGE(SET_GROUP), .set_group = &settings},
        {.kind_case = CHANGE(SET_GROUP), .set_group = &settings},
        {.kind_case = CHANGE(REMOVE_GROUP), .remove_group = group},
        {.kind_case = CHANGE(ROTATE_GROUP), .rotate_group = group},
        {.kind_case = CHANGE(ADD_MEMBER), .add_member = &added},
        {.kind_case = CHANGE(ADD_MEMBER), .add_member = &added},
        {.kind_case = CHANGE(SET_RIGHTS), .set_rights = &rights},
        {.kind_case = CHANGE(SET_RIGHTS), .set_rights = &rights},
        {.kind_case = CHANGE(SET_RIGHTS), .set_rights = &rights},
        {.kind_case = CHANGE(REVOKE_MEMBER), .revoke_member = member},
        {.kind_case = CHANGE(ROTATE_MEMBER), .rotate_member = member},
        {.kind_case = CHANGE(ROTATE_SIGNING_KEY)},
    };
    pb_change *change = &changes[g_rand_int_range(random, 0, G_N_ELEMENTS(changes))];
    g_autoptr(pb_admin_result) result = pb_admin_result_new();
    if (command_apply(rules, &(pb_admin_command){.n_changes = 1, .changes = &change}, result, NULL))
        roster_add_receipt(rules->state, (bytes){(uint8_t *)&bits, sizeof bits}, rules->now_ms);
}

static void apply(roster *state, secret_bytes *taken)
{
    g_autoptr(secret_bytes) encoded = taken;
    g_autoptr(pb_entry) entry = pb_entry_unpack(bytes_of_array(encoded));
    assert_true(roster_apply(state, entry));
}

static void assert_same_roster(const roster *one, const roster *other)
{
    g_autoptr(secret_bytes) first = roster_encode_snapshot(one);
    g_autoptr(secret_bytes) second = roster_encode_snapshot(other);
    assert_same_bytes(bytes_of_array(first), bytes_of_array(second));
    for (char name[] = "m0"; name[1] < '4'; name[1]++) {
        const pb_member *here = roster_member_named(one, name);
        const pb_member *there = roster_member_named(other, name);
        assert_int_equal(here ? here->number : 0, there ? there->number : 0);
    }
}

static void assert_memberships_are_sound(const roster *state)
{
    ROSTER_EACH (node, state->members) {
        const pb_member *member = g_tree_node_value(node);
        assert_true(state->next_expiry_ms <= roster_member_expiry(member));
        assert_false(member->revoked_ms && member->n_memberships);
        for (size_t i = 0; i < member->n_memberships; i++)
            assert_non_null(roster_group(state, member->memberships[i]->group));
    }
}

/* The follower sees only the entries that were kept, so it also shows what an undo must restore. */
static void undo_restores_everything_and_the_log_rebuilds_the_rest(void **state)
{
    g_autoptr(plant) site = plant_new();
    g_autoptr(roster) follower = roster_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    message_set_bytes(&site->state->deployment->authorities, BYTES_OF("any will do"));
    apply(follower, roster_encode_snapshot(site->state));
    for (int round = 0; round < 1000; round++, site->now_ms += SECOND) {
        policy rules = plant_policy(site);
        policy_upkeep(&rules);
        for (int changes = g_rand_int_range(random, 0, 8); changes > 0; changes--)
            change_at_random(&rules, random);
        if (g_rand_boolean(random)) {
            roster_undo(site->state);
        } else {
            apply(follower, round % 10 ? roster_encode_changes(site->state)
                                       : roster_encode_snapshot(site->state));
            roster_keep(site->state);
        }
        assert_false(roster_has_changes(site->state));
        assert_same_roster(site->state, follower);
        assert_memberships_are_sound(site->state);
        assert_memberships_are_sound(follower);
        roster_trim(site->state, site->now_ms, UINT64_MAX);
        roster_trim(follower, site->now_ms, UINT64_MAX);
    }
    assert_true(follower->revocations.kept > 100);
}

static void an_entry_that_is_not_whole_changes_nothing(void **state)
{
    g_autoptr(plant) site = plant_new();
    plant_set_group(site, (pb_group_settings){0});
    g_autoptr(secret_bytes) before = roster_encode_snapshot(site->state);
    g_autoptr(pb_entry) entry = pb_entry_unpack(bytes_of_array(before));
    entry->groups[0]->generations[0]->key.len--;
    assert_false(roster_apply(site->state, entry));
    g_autoptr(secret_bytes) after = roster_encode_snapshot(site->state);
    assert_same_bytes(bytes_of_array(after), bytes_of_array(before));
}

static void a_receipt_lasts_while_its_command_could_pass(void **state)
{
    g_autoptr(plant) site = plant_new();
    roster_add_receipt(site->state, BYTES_OF("nonce"), site->now_ms);
    roster_keep(site->state);
    roster_trim(site->state, site->now_ms + ROSTER_COMMAND_WINDOW_MS, 0);
    assert_non_null(roster_receipt(site->state, BYTES_OF("nonce")));
    roster_trim(site->state, site->now_ms + HOUR, 0);
    assert_null(roster_receipt(site->state, BYTES_OF("nonce")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(undo_restores_everything_and_the_log_rebuilds_the_rest),
        cmocka_unit_test(an_entry_that_is_not_whole_changes_nothing),
        cmocka_unit_test(a_receipt_lasts_while_its_command_could_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
