#include "services/vulnd/data/cpe.h"
#include "services/vulnd/data/names.h"
#include "tests/unit/kit.h"

static void check(char *found, const char *expected)
{
    assert_string_equal(found, expected);
    g_free(found);
}

static void a_vendor_has_one_key(void **state)
{
    check(name_vendor("TP-LINK Technologies Co., Ltd."), "tplink");
    check(name_vendor("tp link"), "tplink");
    check(name_vendor("Schneider Electric Software, LLC"), "schneider");
    check(name_vendor("schneiderelectric"), "schneider");
    check(name_vendor("Allen-Bradley"), "rockwell");
    check(name_vendor("rockwellautomation"), "rockwell");
    check(name_vendor("General Electric (GE)"), "ge");
    check(name_vendor("WEIDMÜLLER"), "weidmueller");
    check(name_vendor("Weidmu\u0308ller"), "weidmueller");
    check(name_vendor("Cisco"), "cisco");
    check(name_vendor("Software AG"), "software");
}

static void a_product_loses_only_what_is_not_its_name(void **state)
{
    check(name_product("siemens", "SIMATIC S7-1200 CPU family (incl. SIPLUS)"), "simatic s7 1200");
    check(name_product("dlink", "D-Link DIR-850L_firmware"), "dir 850l");
    check(name_product("ge", "genie"), "genie");
    check(name_product("openssl", "OpenSSL"), "openssl");
    check(name_product("x", "R6+"), "r6 plus");
}

static void a_name_is_found_only_whole(void **state)
{
    assert_non_null(name_find("in DIR850 and", "dir850", NULL));
    assert_non_null(name_find("DIR-850L, DIR 850.", "dir850", NULL));
    static const char *const others[] = {"DIR-850L",  "DIR-8500", "XDIR-850",
                                         "DIR-850-A", "DIR-850+", "DIR-850.1"};
    for (size_t index = 0; index < G_N_ELEMENTS(others); index++)
        assert_null(name_find(others[index], "dir850", NULL));
}

static void each_form_of_cpe_is_read(void **state)
{
    char full[] = "cpe:2.3:a:eth:l2\\:geth\\/x:1.0:*:*", uri[] = "cpe:/o:a%2bb:c::sp1",
         bad[] = "cpe:2.3:x:a:b";
    cpe_name name;
    assert_true(cpe_parse(full, &name));
    assert_string_equal(name.product, "l2:geth/x");
    assert_string_equal(name.version, "1.0");
    assert_string_equal(name.update, "");
    assert_true(cpe_parse(uri, &name));
    assert_string_equal(name.vendor, "a+b");
    assert_string_equal(name.update, "sp1");
    assert_false(cpe_parse(bad, &name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vendor_has_one_key),
        cmocka_unit_test(a_product_loses_only_what_is_not_its_name),
        cmocka_unit_test(a_name_is_found_only_whole),
        cmocka_unit_test(each_form_of_cpe_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
