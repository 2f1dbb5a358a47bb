#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "services/vulnd/code/unit.h"

static code_unit *parse(const char *source, const code_parse_options *options)
{
    return code_unit_parse("f.c", source, strlen(source), options);
}

static void assert_prepared(const char *source, const code_parse_options *options,
                            const char *expected)
{
    g_autoptr(code_unit) unit = parse(source, options);
    g_autoptr(GArray) tokens = code_tokenise(unit->text, strlen(unit->text), 1);
    g_autoptr(GString) spaced = g_string_new(NULL);
    for (guint i = 0; i < tokens->len; i++) {
        const code_token *token = &g_array_index(tokens, code_token, i);
        g_string_append_printf(spaced, "%s%.*s", i ? " " : "", (int)token->length, token->text);
    }
    assert_string_equal(spaced->str, expected);
}

static void macros_expand_as_a_compiler_would(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"#define A 1\n#define B A + A\nx = B;\n#undef A\ny = B;", "x = 1 + 1 ; y = A + A ;"},
        {"#define F(a, b) b(a)\nx = F((1, 2), g) + F;", "x = g ( ( 1 , 2 ) ) + F ;"},
        {"#define J(a, b) a##b\nx = J(p, 1) + J(, q) + J(r, );", "x = p1 + q + r ;"},
        {"#define L(f, ...) g(f, ##__VA_ARGS__)\nx = L(1) + L(1, 2, 3);",
         "x = g ( 1 ) + g ( 1 , 2 , 3 ) ;"},
        {"#define x y + x\n#define y x\nz = x;", "z = x + x ;"},
        {"#define M -\nx = -M 1;", "x = - - 1 ;"},
        {"#define P (a)\nx = P;", "x = ( a ) ;"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_prepared(cases[i][0], NULL, cases[i][1]);
}

static void conditions_choose_one_branch(void **state G_GNUC_UNUSED)
{
    static const char source[] =
        "#if V >= 2 * 2 && !defined(OLD)\na;\n#elif defined OLD || 1 / 0\nb;\n"
        "#else\nc;\n#endif\n";
    assert_prepared(source, NULL, "c ;");
    assert_prepared(source, &(code_parse_options){.defines = (const char *[]){"V=4", NULL}}, "a ;");
    assert_prepared(source, &(code_parse_options){.defines = (const char *[]){"V=4", "OLD", NULL}},
                    "b ;");
    assert_prepared(source, &(code_parse_options){.assume_features = true}, "b ;");

    g_autoptr(code_unit) unit = parse(source, NULL);
    assert_int_equal(unit->gaps->len, 2);
    const code_gap *gap = &g_array_index(unit->gaps, code_gap, 0);
    assert_int_equal(gap->first_line, 2);
    assert_int_equal(gap->last_line, 2);
    assert_string_equal(gap->reason, "the branch #if V >= 2 * 2 && !defined(OLD)");
}

/* Whatever is put between the tokens, each stays on its line. */
static void lines_never_move(void **state G_GNUC_UNUSED)
{
    static const char *const fillers[] = {
        "\n",   "/* a\nb */",           "// c \\\n d\n",        "\\\n",
        "\r\n", "\n#define X \\\n 1\n", "\n#if 0\n'\n#endif\n", " "};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 100; round++) {
        g_autoptr(GString) source = g_string_new("char *s = \"a\\\nb\";");
        for (int i = 0; i < 8; i++)
            g_string_append(source, fillers[g_rand_int_range(random, 0, G_N_ELEMENTS(fillers))]);
        uint32_t line = 1;
        for (const char *at = source->str; *at; at++)
            line += *at == '\n';
        g_autoptr(code_unit) unit = parse(g_string_append(source, " void f(void) {}")->str, NULL);
        assert_true(unit->clean);
        assert_int_equal(((code_function *)unit->functions->pdata[0])->first_line, line);
    }
}

static void unknown_macros_still_parse(void **state G_GNUC_UNUSED)
{
    static const char *const sources[] = {
        "TEST(a, b) { g(); }",
        "API int CALL f(void) { char *s = va_arg(l, char *); s = container_of(p, struct a, b); }",
        "void f(void) { LOCK(m)\n g();\n UNLOCK\n}",
        "void f(int n) { switch (n) { case 1 ... 5: break; } end: }",
        "void f(void) { __asm__ volatile(\"nop\" : : : \"memory\"); COMPARE(a, <, b); }",
        "void f(void) { printf(\"%\" PRIu64 \" \" NAME(x) \"\\n\", n); }",
        "void A::f(std::vector<int> &v) const { for (auto &x : v) g(x); }",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autoptr(code_unit) unit = parse(sources[i], NULL);
        if (!unit->clean || unit->functions->len != 1)
            fail_msg("%s", unit->text);
    }
}

static void a_broken_function_is_marked_and_its_neighbour_is_not(void **state G_GNUC_UNUSED)
{
    g_autoptr(code_unit) unit = parse("void f(void) { x = ) 1; }\nvoid g(void) { }", NULL);
    assert_false(unit->clean);
    assert_int_equal(unit->functions->len, 2);
    assert_true(((code_function *)unit->functions->pdata[0])->partial);
    assert_false(((code_function *)unit->functions->pdata[1])->partial);
}

static void macros_that_blow_up_are_cut_off(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) source = g_string_new("#define M0\n");
    for (int i = 1; i < 40; i++)
        g_string_append_printf(source, "#define M%d M%d M%d\n", i, i - 1, i - 1);
    g_autoptr(code_unit) unit = parse(g_string_append(source, "M39\n")->str, NULL);
    assert_non_null(strstr(g_array_index(unit->gaps, code_gap, 0).reason, "without bound"));
}

static void deep_nesting_is_left_out_and_marked(void **state G_GNUC_UNUSED)
{
    g_autofree char *open = g_strnfill(20000, '('), *close = g_strnfill(20000, ')');
    g_autofree char *source = g_strdup_printf("int f(void) { return %s1%s; }", open, close);
    g_autoptr(code_unit) unit = parse(source, NULL);
    assert_true(((code_function *)unit->functions->pdata[0])->partial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(macros_expand_as_a_compiler_would),
        cmocka_unit_test(conditions_choose_one_branch),
        cmocka_unit_test(lines_never_move),
        cmocka_unit_test(unknown_macros_still_parse),
        cmocka_unit_test(a_broken_function_is_marked_and_its_neighbour_is_not),
        cmocka_unit_test(macros_that_blow_up_are_cut_off),
        cmocka_unit_test(deep_nesting_is_left_out_and_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
