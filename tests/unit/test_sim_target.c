/* Choosing a target connects to nothing, and these addresses need no look-up. */
#include "services/anomalyd/sim/target.h"
#include "tests/unit/kit.h"

#define ELSEWHERE "mqtt://192.0.2.1:1883" /* RFC 5737 keeps it for examples */

static void the_default_is_loopback(void **state)
{
    g_auto(sim_target) bare, deployed;
    assert_true(sim_target_choose(&(target_wishes){0}, NULL, &bare, NULL));
    assert_string_equal(bare.host, "127.0.0.1");
    const admin_broker_config own = {"mqtt://[::1]:7000", "member", "secret"};
    assert_true(sim_target_choose(&(target_wishes){0}, &own, &deployed, NULL));
    assert_string_equal(deployed.host, "::1");
    assert_string_equal(deployed.password, "secret");
}

static void another_machine_must_be_named(void **state)
{
    const admin_broker_config own = {ELSEWHERE, "member", "secret"};
    g_auto(sim_target) refused, named;
    ferrule_error error;
    assert_false(sim_target_choose(&(target_wishes){0}, &own, &refused, &error));
    assert_contains(error.message, "--broker " ELSEWHERE);
    assert_true(sim_target_choose(&(target_wishes){.url = ELSEWHERE}, &own, &named, NULL));
    assert_string_equal(named.password, "secret");
}

static void the_deployments_login_goes_to_no_other_broker(void **state)
{
    const admin_broker_config own = {"mqtt://127.0.0.1:7000", "member", "secret"};
    g_auto(sim_target) target;
    assert_true(
        sim_target_choose(&(target_wishes){.url = "mqtt://127.0.0.1:7001"}, &own, &target, NULL));
    assert_true(!target.username && !target.password);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_loopback),
        cmocka_unit_test(another_machine_must_be_named),
        cmocka_unit_test(the_deployments_login_goes_to_no_other_broker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
